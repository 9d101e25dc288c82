"""The plan of a study's fits, without excluded samples, and matched where the dataset has `matching_strata`."""

from dataclasses import replace

import numpy as np

from dxlab.confounding.matching import match_samples
from dxlab.datasets.dataset import EXCLUDED, Dataset
from dxlab.model_selection.plan import (
    FINAL,
    Split,
    TrainingSet,
    build_final_training_set,
    draw_inner_folds,
    plan_holdout_split,
    plan_splits,
)

_HOLDOUT_INNER_FOLDS = 9  # one of them validates, as a tenth of the data does without matching


def plan_study_splits(
    dataset: Dataset, assignments: np.ndarray, seed: int, *, holdout: bool = False, trainable: np.ndarray | None = None
) -> list[Split]:
    """`trainable`, a mask of shape (samples,), restricts every training set. All samples are still tested."""
    if holdout:
        splits = [plan_holdout_split(assignments[0])]
    else:
        splits = plan_splits(assignments, dataset.labels, dataset.groups, seed)
    if trainable is not None:
        splits = [_restrict_split(dataset, split, trainable, seed) for split in splits]
    splits = [replace(split, outer=_remove_excluded(dataset, split.outer)) for split in splits]
    return [match_split(dataset, split, seed, holdout=holdout) for split in splits]


def plan_final_training_set(dataset: Dataset, seed: int) -> TrainingSet:
    if dataset.matching_strata is None:
        return _remove_excluded(dataset, build_final_training_set(dataset.labels, dataset.groups, seed))
    return _match_training_set(dataset, TrainingSet(FINAL, dataset.training_labels != EXCLUDED), seed)


def match_split(dataset: Dataset, split: Split, seed: int, *, holdout: bool = False) -> Split:
    if dataset.matching_strata is None:
        return split
    if not holdout:
        return replace(split, outer=_match_training_set(dataset, split.outer, seed))
    outer = _match_training_set(dataset, split.outer, seed, count=_HOLDOUT_INNER_FOLDS)
    return replace(split, outer=replace(outer, inner=outer.inner[:1]))


def _remove_excluded(dataset: Dataset, training: TrainingSet) -> TrainingSet:
    """The inner folds keep their keys, so they are still shared between splits."""
    if dataset.corrected_labels is None:
        return training
    is_included = dataset.corrected_labels != EXCLUDED
    inner = [(_remove_excluded(dataset, each), rows[is_included[rows]]) for each, rows in training.inner]
    return TrainingSet(training.key, training.train & is_included, tuple(each for each in inner if len(each[1])))


def _restrict_split(dataset: Dataset, split: Split, trainable: np.ndarray, seed: int) -> Split:
    train = split.outer.train & trainable
    inner = draw_inner_folds(split.outer.key, train, dataset.labels, dataset.groups, [seed, split.fold], 3)
    return replace(split, outer=TrainingSet(split.outer.key, train, tuple(inner)))


def _match_training_set(dataset: Dataset, training: TrainingSet, seed: int, **options: int) -> TrainingSet:
    """Its inner folds cannot be shared with another split, whose matching reads this split's held-out labels."""
    matched = match_samples(dataset, training.train, training.derive_seed(seed))
    inner = draw_inner_folds(
        training.key, matched, dataset.labels, dataset.groups, [training.derive_seed(seed)], **options
    )
    return TrainingSet(training.key, matched, tuple(inner))
