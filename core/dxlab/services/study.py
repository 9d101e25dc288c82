"""`Study`: the public object, which adds the operations that change or present a scored study."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dxlab.datasets.class_names import ClassNames, resolve_class_titles
from dxlab.datasets.feature_labels import FeatureLabels, apply_feature_labels, list_feature_labels
from dxlab.execution.status import Status, cancel_job, write_status
from dxlab.export.bundle import get_library_versions
from dxlab.inference.external_validation import Validation
from dxlab.metrics.thresholds import Goal
from dxlab.model_selection.settings import Design
from dxlab.models.registry import AUTO
from dxlab.results.scored_study import ScoredStudy, clear_caches
from dxlab.services.derived_files import change_source, wait_for_saves
from dxlab.services.manuscript import write_manuscript
from dxlab.services.setups import VIEW, sweep_setups
from dxlab.services.study_names import MAX_NAME_LENGTH, generate_study_name
from dxlab.services.validating import save_validation
from dxlab.storage.datasets import save_dataset
from dxlab.storage.directories import create_study_directory, remove_study
from dxlab.storage.revision import write_class_titles, write_goal
from dxlab.storage.searches import SearchStore
from dxlab.storage.store import FORMAT, StudyStore
from dxlab.utils.errors import InputError, require_range
from dxlab.utils.files import to_npz_bytes, write_atomically, write_json

if TYPE_CHECKING:
    from dxlab.explain.explanation import Explanation


class Study(ScoredStudy):
    @classmethod
    def from_design(
        cls, design: Design, folder: str | Path, name: str | None = None, searches: SearchStore | None = None
    ) -> "Study":
        """Create an untrained study in `folder`. `searches` holds trials to continue from."""
        dataset, folder = design.dataset, Path(folder)
        description = {
            "format": FORMAT,
            "id": uuid.uuid4().hex,
            "name": name or generate_study_name(dataset, design.settings),
            "created": datetime.now(UTC).isoformat(),
            "data": {"name": dataset.name, "samples": len(dataset), "fingerprint": dataset.fingerprint},
            "settings": design.settings.to_json(),
            "versions": get_library_versions(),
        }
        store = StudyStore(folder)
        with create_study_directory(folder):
            store.fits_directory.mkdir()
            save_dataset(dataset, folder)
            if design.test_dataset is not None:
                store.test_data.directory.mkdir()
                save_dataset(design.test_dataset, store.test_data.directory)
            write_atomically(store.assignments_path, to_npz_bytes({"folds": design.assignments}))
            write_status(folder, Status())
            if searches:
                searches.copy_to(SearchStore(store))
            write_json(store.description_path, description)  # last, since it marks the directory as a study
        return cls(folder.resolve())

    def create_extension(self, folder: str | Path, trials: int | None, minutes: float | None) -> "Study":
        """Create an untrained study with this study's trials and a new budget."""
        return Study.from_design(self.design_extension(trials, minutes), folder, self.name, self.searches)

    def design_extension(self, trials: int | None, minutes: float | None) -> Design:
        self.require_writable()
        if self.settings.search is None:
            raise InputError("This study has no search to extend. Train one that tunes.")
        search = replace(self.settings.search, trials=trials, minutes=minutes)
        return Design(self.dataset, replace(self.settings, search=search), self.assignments, self.test_dataset)

    def design_with_baseline(self, baseline: Sequence[str]) -> Design:
        """Return this study's design, on the same folds, with the features `baseline` also fitted alone."""
        return Design(
            self.dataset, self.settings.with_baseline(self.dataset, baseline), self.assignments, self.test_dataset
        )

    def save_goal(self, goal: Goal, model: str = AUTO) -> None:
        """Make `goal` the operating point of `model` in every score, prediction and file of the study."""
        self.require_writable()
        self.require_model(model)
        require_range("The goal's `positive`", goal.positive, 0, len(self.dataset.classes) - 1)
        with change_source(self):
            write_goal(self.store, model, Goal("likeliest") if goal.kind == "likeliest" else goal)

    def rename_classes(self, class_names: ClassNames) -> None:
        """Change display names, as in {1: "healthy", 2: "cancer"} or "1=healthy,2=cancer".

        A key is a class as the data spells it, or its current name. Raises InputError for an unknown class, and
        for an empty or ambiguous name.
        """
        self.require_writable()
        self._require_done()
        with change_source(self):
            dataset = self.dataset
            titles = resolve_class_titles(class_names, dataset.classes, dataset.class_titles, dataset.value_labels)
            write_class_titles(self.store, dataset.classes, titles)

    def label_features(self, labels: FeatureLabels) -> None:
        """Give features display names and units, as in {"Glucose": "Fasting glucose [mg/dL]"}.

        Files of new samples keep their column names. Raises InputError for an unknown feature or an ambiguous label.
        """
        self.require_writable()
        self._require_done()
        with change_source(self):
            write_json(self.store.feature_labels_path, list_feature_labels(apply_feature_labels(self.dataset, labels)))

    def explain(self, model: str = AUTO, *, exact: bool = False) -> "Explanation":
        """Return SHAP values of up to 200 held-out predictions, for the data's own features.

        Args:
            model: A name on the leaderboard.
            exact: Use the `shap` library's exact explainer, which is much slower, for up to 12 features.

        Returns:
            An explanation whose `values` have shape (samples, features, classes).

        Raises:
            InputError: If the data has no named features, or too many for `exact`.
        """
        from dxlab.results.explanations import explain_study

        return explain_study(self, model, exact=exact)

    def set_name(self, name: str) -> None:
        self.require_writable()
        if not name.strip():
            raise InputError("The name is empty. Type a name for the study.")
        write_json(self.store.description_path, self.description | {"name": " ".join(name.split())[:MAX_NAME_LENGTH]})

    def report(self, *, with_patients: bool = False) -> str:
        """Return the report as HTML. `with_patients` adds patient ids, predictions and a few images."""
        from dxlab.reporting.page import render_report

        return render_report(self, with_patients=with_patients)

    def write_manuscript(self, output_directory: str | Path) -> list[Path]:
        """Write `manuscript.docx`, `figures/` and `tables/` into a new or empty directory, and return their paths."""
        self._require_done()
        return write_manuscript(self, Path(output_directory))

    def validate(self, samples: Any, *, model: str = AUTO, **options: Any) -> Validation:
        """Run `Model.validate` with `options`, and save the result for the report and the manuscript."""
        self.require_writable()
        validation = self.model(model).validate(samples, **options)
        save_validation(self, validation)
        return validation

    def cancel(self) -> None:
        self.require_writable()
        cancel_job(self.folder)

    def cancel_audit(self) -> None:
        self.require_writable()
        cancel_job(self.store.audit_directory)

    def delete(self) -> None:
        """Remove the study's directory, including its copy of the data."""
        self.require_writable()
        for folder in self.store.list_job_directories():
            cancel_job(folder)
        wait_for_saves(self)
        remove_study(self.folder)
        sweep_setups({VIEW + self.folder.name})
        clear_caches()


def open_study(folder: str | Path) -> Study:
    """Open the study in the directory `folder`. Raises `InputError` if it holds none, or one of a later format."""
    study = Study(Path(folder).resolve())
    study.store.require_readable()
    return study
