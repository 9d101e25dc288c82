"""Training each test again, as a study of its own, on folds that all the tests share."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from dxlab.combination.cohort import Cohort
from dxlab.combination.combination import Combination, name_tests
from dxlab.confounding.findings import attach_confounders
from dxlab.execution.status import Status
from dxlab.grouping.folds import DEFAULT_FOLDS
from dxlab.model_selection.settings import Design
from dxlab.services.study import Study, open_study
from dxlab.services.training.job import TrainingJob
from dxlab.storage.store import StudyStore
from dxlab.utils.errors import InputError, require_type
from dxlab.utils.workspace import get_workspace

PREFIX = "common-folds-"


class Panel:
    """Finished studies of one condition, each a test."""

    def __init__(self, studies: Sequence[Study]) -> None:
        self.studies = studies
        self.names = name_tests(studies)

    @cached_property
    def cohort(self) -> Cohort:
        return Cohort.from_datasets([study.dataset for study in self.studies])

    @property
    def directory_names(self) -> list[str]:
        """Derived from the study ids, independently of their order, so that earlier results are reused."""
        ids = sorted(study.id for study in self.studies)
        return [
            f"{PREFIX}{hashlib.sha256(repr(ids).encode()).hexdigest()[:10]}-{ids.index(s.id) + 1}" for s in self.studies
        ]

    def ensure_common_fold_studies(self, folder: Path) -> list[Study]:
        """Return one study per test with its own settings and the common folds, creating any that `folder` lacks."""
        if self.cohort.incompatibility:
            raise InputError(self.cohort.incompatibility)
        settings = [study.settings for study in self.studies]
        folds = self.cohort.assign_folds(min(each.repeats for each in settings), min(each.seed for each in settings))
        common: dict = {"folds": DEFAULT_FOLDS, "repeats": len(folds), "split_by": None, "holdout": False}
        common |= {"auc_within_folds": False, "test_set": None}  # a test set is scored by its own study alone
        studies = []
        for study, person, name in zip(self.studies, self.cohort.patient_indices, self.directory_names, strict=True):
            if not StudyStore(folder / name).exists():
                kept = ~self.cohort.conflicting[person]
                dataset = replace(study.dataset.select_rows(kept), duplicate_group_ids=self.cohort.groups[person[kept]])
                dataset = attach_confounders(
                    dataset,
                    dataset.confounders,
                    adjust_for=study.settings.adjust_for,
                    uses_supplied_masks=study.settings.uses_supplied_masks,
                )
                design = Design(dataset, replace(study.settings, **common), folds[:, person[kept]])
                Study.from_design(design, folder / name, f"{study.name}, on common folds")
            studies.append(open_study(folder / name))
        return studies

    def build_combination(self, retrained: Sequence[Study]) -> Combination:
        notes = list(self.cohort.notes)
        for name, study in zip(self.names, self.studies, strict=True):
            if adjusted := study.summary.get("adjusted_estimate"):
                notes.append(f"These AUCs are pooled, and not adjusted for {adjusted['title']} in '{name}'.")
            if study.settings.test_set is not None:
                notes.append(f"The test set of '{name}' is not used here.")
        return Combination(retrained, self.names, notes)


def combine(
    studies: Sequence[Study], *, out: str | Path | None = None, on_progress: Callable[[Status], None] | None = None
) -> Combination:
    """Retrain studies that share patients on common folds, and score them alone and combined.

    Args:
        studies: Two or more different finished studies, each with two classes.
        out: The parent directory of the retrained studies; by default, the workspace. Those already there are reused.
        on_progress: Called with a `Status` whose `progress` covers all the studies.

    Returns:
        A `Combination`, with `rows`, `gains`, `verdict()`, `in_sequence(...)` and `probability(results)`.

    Raises:
        InputError: If the studies cannot be combined, for example because they share too few patients, or as in
            `train`.
    """
    for study in studies:
        require_type("studies[i]", study, Study, "`dxlab.open_study`")
    panel = Panel(studies)
    retrained = panel.ensure_common_fold_studies(get_workspace() if out is None else Path(out))
    for done, study in enumerate(retrained):

        def report_progress(status: Status, done: int = done) -> None:
            if on_progress:
                on_progress(replace(status, progress=(done + status.progress) / len(retrained), seconds_left=None))

        if study.status.state != "done":
            TrainingJob(study).run(report_progress)
    return panel.build_combination(retrained)
