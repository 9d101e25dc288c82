"""`StoredStudy`: the settings, data and fits in a study's files."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dxlab.datasets.class_names import replace_class_titles
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.feature_labels import apply_feature_labels, list_feature_labels
from dxlab.datasets.schema import narrow_type
from dxlab.execution.status import Status, has_status
from dxlab.metrics.calibration import EnsembleWeights
from dxlab.metrics.thresholds import Goal
from dxlab.model_selection.matched_plan import plan_final_training_set
from dxlab.model_selection.nested import CrossValidationResult, FoldResult
from dxlab.model_selection.plan import FINAL
from dxlab.model_selection.search.trials import Trials
from dxlab.model_selection.settings import Settings
from dxlab.models.external import describe_external_models
from dxlab.models.fitted_estimator import FittedLinearModel
from dxlab.models.neural.embedding import replace_head
from dxlab.models.neural.network import FittedNetwork
from dxlab.models.pipeline import FittedPipeline, Predictor
from dxlab.models.registry import AUTO, get_model_title
from dxlab.storage.datasets import load_dataset
from dxlab.storage.directories import is_writable
from dxlab.storage.revision import Revision, read_class_titles, read_feature_labels, read_goal, read_revision
from dxlab.storage.searches import SearchStore
from dxlab.storage.store import StudyStore
from dxlab.storage.study_status import read_status
from dxlab.storage.validations import SavedValidation, read_validations
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.files import MissingFileError, describe_file_problem, read_json, read_npz, translate_read_errors
from dxlab.utils.serialization import from_record


class StoredStudy:
    """Reads a study's files, and caches those that cannot change."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.store = StudyStore(folder)
        self.searches = SearchStore(self.store)
        self._folds: dict[Path, FoldResult] = {}
        self._held_out: CrossValidationResult | None = None
        self._renamed_dataset: tuple[object, Dataset] | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.folder)!r})"

    @cached_property
    def description(self) -> dict[str, Any]:
        """`study.json` as first read. Only the name can change."""
        return self.store.read_description()

    @property
    def id(self) -> str:
        return self.description["id"]

    @property
    def name(self) -> str:
        return self.store.read_description()["name"]

    @cached_property
    def settings(self) -> Settings:
        with translate_read_errors(self.store.description_path):
            return Settings.from_json(self.description["settings"])

    @cached_property
    def _stored_dataset(self) -> Dataset:
        return load_dataset(self.folder, self.id)

    @property
    def dataset(self) -> Dataset:
        """The training samples under the current class names and labels: the same object until those change."""
        names = titles, labels = read_class_titles(self.store), read_feature_labels(self.store)
        if names == (None, None):
            return self._stored_dataset
        renamed = self._renamed_dataset
        if renamed is None or renamed[0] != names:
            dataset = replace_class_titles(self._stored_dataset, titles or self._stored_dataset.class_titles)
            if labels is not None:
                dataset = apply_feature_labels(dataset, dict.fromkeys(list_feature_labels(dataset), "") | dict(labels))
            renamed = self._renamed_dataset = (names, dataset)
        return renamed[1]

    @cached_property
    def _stored_test_dataset(self) -> Dataset:
        return load_dataset(self.store.test_data.directory, self.id)

    @property
    def test_dataset(self) -> Dataset | None:
        """The samples that `settings.test_set` set aside."""
        if self.settings.test_set is None:
            return None
        return replace_class_titles(self._stored_test_dataset, self.dataset.class_titles)

    @cached_property
    def matched_mask(self) -> np.ndarray | None:
        """The samples that the final model is trained on, where `settings.adjust_for` is set."""
        if self.dataset.matching_strata is None:
            return None
        return plan_final_training_set(self.dataset, self.settings.seed).train

    @cached_property
    def assignments(self) -> np.ndarray:
        return read_npz(self.store.assignments_path)["folds"]

    @property
    def status(self) -> Status:
        return read_status(self.folder)

    @property
    def audit_status(self) -> Status | None:
        return read_status(self.store.audit_directory) if has_status(self.store.audit_directory) else None

    @property
    def revision(self) -> Revision:
        """The saved goals and class names, read on each access since another process may change them."""
        return read_revision(self.store)

    @property
    def validations(self) -> list[SavedValidation]:
        """The external validations that are saved with the study, oldest first."""
        return read_validations(self.store)

    def trials(self, model: str, key: str = FINAL) -> pd.DataFrame:
        """Return one row per finished trial of the search on the training set `key`; by default, all samples."""
        if model not in self.settings.spaces:
            raise InputError(f"This study does not tune '{model}'.")
        space = self.settings.spaces[model]
        return (self.searches.read_trials(key, model) or Trials.create_empty(len(space), 1)).to_frame(space)

    def tuned_settings(self, model: str, key: str = FINAL) -> dict[str, Any]:
        trials = self.searches.read_trials(key, model)
        return (
            {}
            if trials is None or trials.best is None
            else trials.get_hyperparameters(self.settings.spaces[model], trials.best)
        )

    def read_held_out(self) -> CrossValidationResult | None:
        """Return the results of the finished folds, or None if there are none."""
        paths = self.store.list_fold_paths()
        if paths and (self._held_out is None or len(paths) != len(self._held_out.folds)):
            self._folds = {p: self._folds.get(p) or FoldResult.from_file(p) for p in paths}
            folds = sorted(self._folds.values(), key=lambda fold: (fold.repeat, fold.fold))
            strata = self.assignments[0] if self.settings.auc_within_folds else None
            self._held_out = CrossValidationResult.from_dataset(folds, self.dataset, strata, self.matched_mask)
        return self._held_out

    def require_finished(self) -> CrossValidationResult:
        self._require_done()
        return self.require_held_out()

    def require_held_out(self) -> CrossValidationResult:
        """As `require_finished`, but also while the job writes its results."""
        held_out = self.read_held_out()
        if held_out is None or len(held_out.folds) < self.settings.tested_folds:
            raise MissingFileError(describe_file_problem(self.store.folds_directory, "missing some of its files"))
        return held_out

    def load_pipeline(self, key: str, name: str) -> FittedPipeline:
        """Return the fit of the candidate `name` on the training set `key`.

        A frozen backbone is stored once, in its final fit, and the other fits hold only their head.
        """
        pipeline = FittedPipeline.from_file(self.store.get_fit_path(key, name))
        candidate = self.settings.candidates[name]
        if candidate.estimator.backbone and isinstance(head := pipeline.fitted_estimator, FittedLinearModel):
            final = FittedPipeline.from_file(self.store.get_fit_path(FINAL, candidate.model))
            return replace(
                pipeline, fitted_estimator=replace_head(narrow_type(final.fitted_estimator, FittedNetwork), head)
            )
        return pipeline

    def load_predictor(self, key: str, ensemble: EnsembleWeights) -> Predictor:
        members = {name: self.load_pipeline(key, name) for name in ensemble.weights}
        return Predictor(members, ensemble)

    @cached_property
    def ensembles(self) -> dict[str, EnsembleWeights]:
        """The calibration of each model refitted on all samples, and the ensemble `auto`."""
        self._require_done()
        return self.read_ensembles()

    def read_ensembles(self) -> dict[str, EnsembleWeights]:
        """As `ensembles`, but also while the job writes its results."""
        return {
            name: from_record(EnsembleWeights, fields) for name, fields in read_json(self.store.ensembles_path).items()
        }

    def get_goal(self, model: str = AUTO) -> Goal:
        """The goal whose threshold is saved with that model."""
        return read_goal(self.store, model) or Goal.get_default(len(self._stored_dataset.classes))

    def get_model_title(self, model: str) -> str:
        return get_model_title(model, self.settings.recipe.kind)

    def describe_ensemble(self) -> str:
        weights = sorted(self.ensembles[AUTO].fractions.items(), key=lambda item: -item[1])
        return "; ".join(f"{self.get_model_title(name)} {weight:.0%}" for name, weight in weights)

    def require_model(self, name: str) -> None:
        if name in self.settings.external_models:
            raise InputError(describe_external_models([name]))
        if name not in self.ensembles:
            raise InputError(f"This study has no model '{name}'. Choose among {format_list(self.ensembles, 40)}.")

    def require_writable(self) -> None:
        if not self.store.exists():
            raise InputError("The study was deleted.")
        if not is_writable(self.folder):
            raise InputError("This study is published for reading only. Upload data of your own to change things.")

    def _require_done(self) -> None:
        if (status := self.status).state != "done":
            if not self.store.exists():
                raise InputError("The study was deleted.")
            message = f"The study is {status.state}, so it has no results yet. Let it finish, or resume it."
            raise InputError(f"{message} {status.error}".strip())

    def read_audit(self) -> dict[str, Any] | None:
        """Return `audit.json` as it was saved, or None if no audit has finished."""
        return read_json(self.store.audit_path) if self.store.audit_path.exists() else None
