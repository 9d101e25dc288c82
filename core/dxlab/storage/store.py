"""`StudyStore`: the path of every file in a study's directory, and the study's format version."""

from pathlib import Path
from typing import Any

from dxlab.datasets import corrections
from dxlab.model_selection.plan import format_split_key
from dxlab.utils.errors import InputError
from dxlab.utils.files import STUDY_FILE, DamagedFileError, read_json

FORMAT = 7


class DatasetStore:
    """The files of one saved dataset. Its schema names the files that hold its features."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.description_path = directory / "data.json"
        self.arrays_path = directory / "data.npz"
        self.corrections_path = directory / corrections.FILE_NAME


class StudyStore:
    """The layout of a study's directory, which `docs/files.md` describes. No other module hard-codes a file name."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.description_path = directory / STUDY_FILE
        self.training_data = DatasetStore(directory)
        self.test_data = DatasetStore(directory / "test")
        self.assignments_path = directory / "assignments.npz"
        self.class_names_path = directory / "class_names.json"
        self.feature_labels_path = directory / "feature_labels.json"
        self.validations_directory = directory / "validations"
        self.goals_directory = directory / "goals"
        self.published_marker_path = directory / "published"

        self.folds_directory = directory / "folds"
        self.fits_directory = directory / "fits"
        self.epochs_directory = directory / "epochs"
        self.searches_directory = directory / "searches"
        self.trial_counts_path = self.searches_directory / "counts.json"
        self.ensembles_path = directory / "blends.json"
        self.test_probabilities_path = self.test_data.directory / "probabilities.npz"

        self.audit_directory = directory / "audit"
        self.audit_options_path = self.audit_directory / "options.json"
        self.audit_path = directory / "audit.json"
        self.sensors_directory = directory / "sensors"
        self.explanations_directory = directory / "explanations"
        self.exports_directory = directory / "exports"

        self.summary_path = directory / "summary.json"
        self.predictions_path = directory / "predictions.csv"
        self.test_estimate_path = self.test_data.directory / "estimate.json"
        self.test_predictions_path = directory / "test_predictions.csv"
        self.bundle_path = directory / "model.zip"
        self.report_path = directory / "report.html"
        # Holds the sources that the derived files were written from. It exists only while all of them agree.
        self.derived_stamp_path = directory / "derived.stamp"
        self.derived_lock_path = directory / "derived.lock"

    def exists(self) -> bool:
        """Whether the directory holds a study. Its description is written last and deleted first."""
        return self.description_path.exists()

    def read_description(self) -> dict[str, Any]:
        return read_json(self.description_path)

    def require_readable(self) -> None:
        """Raise `InputError` unless the directory holds a study of this format or an earlier one."""
        try:
            is_newer = self.read_description()["format"] > FORMAT
        except DamagedFileError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            message = f"'{self.directory}' is not a dxlab study. Name a folder that holds {STUDY_FILE}."
            raise InputError(message) from error
        if is_newer:
            raise InputError(f"'{self.directory}' was saved by a newer dxlab. Upgrade dxlab to open it.")

    def get_goal_path(self, model: str) -> Path:
        return self.goals_directory / f"{model}.json"

    def get_validation_path(self, key: str) -> Path:
        return self.validations_directory / f"{key}.npz"

    def list_validation_paths(self) -> list[Path]:
        return list(self.validations_directory.glob(self.get_validation_path("[!.]*").name))

    def get_fold_path(self, repeat: int, fold: int) -> Path:
        return self.folds_directory / f"{format_split_key(repeat, fold)}.npz"

    def get_fit_path(self, key: str, model: str) -> Path:
        """`key` names the training set, here and in the other methods."""
        return self.fits_directory / f"{key}.{model}.npz"

    def get_epochs_path(self, key: str, model: str) -> Path:
        return self.epochs_directory / f"{key}.{model}.jsonl"

    def get_trials_path(self, key: str, model: str) -> Path:
        return self.searches_directory / f"{key}.{model}.npz"

    def get_audit_test_path(self, digest: str) -> Path:
        return self.audit_directory / f"test-{digest}.json"

    def get_explanation_path(self, model: str, variant: str | None = None) -> Path:
        """`variant` is "brief", "exact", "maps", or "maps-" and the index of a channel."""
        return self.explanations_directory / (f"{model}.npz" if variant is None else f"{model}.{variant}.npz")

    def list_fold_paths(self) -> list[Path]:
        return list(self.folds_directory.glob("*.npz"))

    def list_goal_paths(self) -> list[Path]:
        # Cheaper than `glob`, which matters since every access to a summary comes here.
        paths = self.goals_directory.iterdir() if self.goals_directory.exists() else ()
        return sorted(path for path in paths if path.suffix == ".json")

    def list_recomputable_paths(self) -> list[Path]:
        """Return the existing files that are computed again when they are absent."""
        array_directories = (self.folds_directory, self.searches_directory, self.explanations_directory)
        json_directories = (
            self.searches_directory,
            self.exports_directory,
            self.audit_directory,
            self.sensors_directory,
        )
        return [
            *(path for directory in array_directories for path in directory.glob("*.npz")),
            *(path for directory in json_directories for path in directory.glob("*.json")),
            *filter(Path.exists, (self.audit_path, self.test_estimate_path, self.test_probabilities_path)),
        ]

    def list_job_directories(self) -> list[Path]:
        """Return the directories in which the training, the audit and the sensors keep their status."""
        return list(filter(Path.exists, (self.directory, self.audit_directory, self.sensors_directory)))

    def get_epochs_pattern(self) -> str:
        """Return the glob of every epoch log, relative to the study's directory."""
        return self.get_epochs_path("*", "*").relative_to(self.directory).as_posix()

    def list_audit_test_paths(self) -> list[Path]:
        return list(self.audit_directory.glob(self.get_audit_test_path("*").name))

    def list_training_input_paths(self) -> list[Path]:
        """Return the files that a training task reads."""
        return [path for pattern in ("*.json", "*.npz", "images/*") for path in self.directory.glob(pattern)]

    def list_audit_input_paths(self, models: list[str]) -> list[Path]:
        """Return the files that an audit task reads, with the first repeat's fits of `models`."""
        fit_patterns = [self.get_fit_path("0-*", model).name for model in models]
        return [
            *self.list_training_input_paths(),
            *self.list_fold_paths(),
            *self.searches_directory.glob("*.json"),
            *(path for pattern in fit_patterns for path in self.fits_directory.glob(pattern)),
        ]
