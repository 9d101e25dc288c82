"""Applying a study's `adjust_for` and `split_by` to its dataset."""

from dataclasses import replace

import numpy as np

from dxlab.confounding.adjustment import prepare_adjustment
from dxlab.confounding.association import AssociationTest, count_classes
from dxlab.confounding.detection import detect_confounders, measure_covariate
from dxlab.confounding.findings import attach_confounders
from dxlab.confounding.matching import MatchingError
from dxlab.datasets.dataset import Dataset
from dxlab.model_selection.matched_plan import plan_final_training_set, plan_study_splits
from dxlab.model_selection.reserved_set import is_split_finding, resolve_predefined_split


def apply_confounder_options(
    dataset: Dataset, *, adjust_for: str | None, split_by: str | None, uses_supplied_masks: bool
) -> tuple[Dataset, str | None]:
    """Return `dataset` with its matching strata and confounders, and `adjust_for` as the data spells it.

    Detection runs again, since a test set or a filter may have removed samples after loading.
    """
    named = []
    if adjust_for is not None:
        dataset, covariate = prepare_adjustment(dataset, adjust_for)
        adjust_for = covariate.name
        named.append(measure_covariate(covariate, AssociationTest(dataset.labels, dataset.groups)))
    elif dataset.matching_strata is not None:  # the data of an earlier study
        dataset = replace(dataset, matching_strata=None)
    if split_by is not None and any(
        is_split_finding(finding, split_by) and not finding.is_handled for finding in dataset.findings
    ):
        dataset = resolve_predefined_split(dataset, split_by, f"Each part of '{split_by}' is held out in turn.")
    confounders = [*named, *(each for each in detect_confounders(dataset) if each.name != adjust_for)]
    dataset = attach_confounders(
        dataset, confounders, adjust_for=adjust_for, split_by=split_by, uses_supplied_masks=uses_supplied_masks
    )
    return dataset, adjust_for


def require_matchable(dataset: Dataset, assignments: np.ndarray, adjust_for: str, seed: int, holdout: bool) -> None:
    """Raise `MatchingError` now, and not after the study is created, if a training set cannot be matched."""
    try:
        plan_final_training_set(dataset, seed)
        plan_study_splits(dataset, assignments, seed, holdout=holdout)
    except MatchingError as error:
        raise MatchingError(f"Cannot adjust for '{adjust_for}'. {error}") from error


def has_mixed_fold(dataset: Dataset, folds: np.ndarray) -> bool:
    """Whether any fold holds two classes, without which there is no AUC within folds."""
    return bool(((count_classes(folds, dataset.labels, len(dataset.classes)) > 0).sum(axis=1) > 1).any())
