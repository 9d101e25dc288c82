"""Which fits a study needs, so that each held-out fold has inner predictions that never saw it.

The inner folds of an outer fold are, where possible, the other outer folds. A fit that leaves out folds
i and j then serves twice: it scores j for i's calibration, and i for j's. Five folds need 10 inner fits
and not 20.
"""

import zlib
from dataclasses import dataclass

import numpy as np

from dxlab.grouping.folds import assign_folds
from dxlab.model_selection.folds import exclude_held_out_groups

FINAL = "all"
_SHARED_FOLDS = range(4, 9)  # with fewer the inner training sets are too small, and with more, sharing saves nothing
_OWN_INNER_FOLDS = 4


@dataclass(frozen=True, eq=False)
class TrainingSet:
    key: str
    train: np.ndarray  # a mask over all samples; the fit scores every other sample
    inner: tuple[tuple["TrainingSet", np.ndarray], ...] = ()  # its inner folds, each with the rows that it predicts

    def derive_seed(self, study_seed: int) -> int:
        return zlib.crc32(f"{study_seed} {self.key}".encode()) >> 1

    def get_held_out_indices(self, rows: np.ndarray) -> np.ndarray:
        """Return the indices of `rows` among the samples outside the training set."""
        return (~self.train).cumsum()[rows] - 1


@dataclass(frozen=True, eq=False)
class Split:
    repeat: int
    fold: int
    test: np.ndarray
    outer: TrainingSet

    @property
    def training_sets(self) -> list[TrainingSet]:
        return [self.outer, *(training for training, _ in self.outer.inner)]


def format_split_key(repeat: int, fold: int) -> str:
    return f"{repeat}-{fold}"


def plan_splits(assignments: np.ndarray, labels: np.ndarray, groups: np.ndarray, seed: int) -> list[Split]:
    return [
        _plan_split(repeat, fold, folds, labels, groups, seed)
        for repeat, folds in enumerate(assignments)
        for fold in range(folds.max() + 1)
    ]


def plan_holdout_split(folds: np.ndarray) -> Split:
    """Fold 0 of ten is the test set; fold 1 is used for early stopping and calibration."""
    key = format_split_key(0, 0)
    inner = (TrainingSet(f"{key}+1", folds > 1), np.flatnonzero(folds == 1))
    return Split(0, 0, np.flatnonzero(folds == 0), TrainingSet(key, folds > 0, (inner,)))


def _plan_split(repeat: int, fold: int, folds: np.ndarray, labels: np.ndarray, groups: np.ndarray, seed: int) -> Split:
    key = format_split_key(repeat, fold)
    train = exclude_held_out_groups(folds == fold, groups)
    others = [other for other in range(folds.max() + 1) if other != fold]
    others = others[fold:] + others[:fold]  # so that each fold's networks stop on different patients
    inner = []
    if len(others) + 1 in _SHARED_FOLDS and all(len(np.unique(labels[train & (folds == o)])) > 1 for o in others):
        for other in others:
            pair = f"{repeat}-{min(fold, other)}+{max(fold, other)}"
            inner_train = train & exclude_held_out_groups(folds == other, groups)
            inner.append((TrainingSet(pair, inner_train), np.flatnonzero(train & (folds == other))))
    if not inner or not all(training.train.any() for training, _ in inner):
        inner = draw_inner_folds(key, train, labels, groups, [seed, repeat, fold])
    return Split(repeat, fold, np.flatnonzero(folds == fold), TrainingSet(key, train, tuple(inner)))


def build_final_training_set(labels: np.ndarray, groups: np.ndarray, seed: int) -> TrainingSet:
    """Only networks use its inner folds, for early stopping."""
    all_samples = np.ones(len(labels), bool)
    return TrainingSet(FINAL, all_samples, tuple(draw_inner_folds(FINAL, all_samples, labels, groups, [seed])))


def draw_inner_folds(
    key: str, train: np.ndarray, labels: np.ndarray, groups: np.ndarray, seed: list[int], count: int = _OWN_INNER_FOLDS
) -> list[tuple[TrainingSet, np.ndarray]]:
    inner_folds = np.full(len(labels), -1)
    inner_folds[train] = assign_folds(labels[train], groups[train], count, np.random.default_rng(seed))
    return [
        (TrainingSet(f"{key}.{part}", train & (inner_folds != part)), np.flatnonzero(inner_folds == part))
        for part in np.unique(inner_folds[train])
    ]
