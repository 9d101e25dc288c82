"""How well a covariate alone predicts the class."""

from collections.abc import Sequence

import numpy as np

from dxlab.datasets.confounder import Strata
from dxlab.grouping.folds import DEFAULT_FOLDS, assign_folds
from dxlab.metrics import intervals
from dxlab.metrics.intervals import Estimate

CHANCE = Estimate(0.5, 0.0, 1.0)
_RESOLUTION_TOLERANCE = 0.03  # of AUC: a finer period must gain more than this


def count_classes(codes: np.ndarray, labels: np.ndarray, class_count: int) -> np.ndarray:
    """Return the sample counts, of shape (codes.max() + 1, class_count)."""
    size = (int(codes.max()) + 1) * class_count
    return np.bincount(codes.astype(np.int64) * class_count + labels, minlength=size).reshape(-1, class_count)


def compute_apparent_auc(strata: Strata, labels: np.ndarray) -> float:
    """Return the in-sample AUC of the stratum prevalence: a cheap upper bound on the cross-validated one."""
    counts = count_classes(strata.codes, labels, int(labels.max()) + 1)
    totals = counts.sum(axis=1)
    aucs = []
    for positives in counts.T:
        order = np.argsort(positives / np.maximum(totals, 1))
        negatives = (totals - positives)[order]
        if pair_count := positives.sum() * negatives.sum():
            aucs.append(positives[order] @ (negatives.cumsum() - negatives / 2) / pair_count)
    return float(np.mean(aucs)) if aucs else 0.5


class AssociationTest:
    """Cross-validates covariates against `labels`, on folds that keep each of `groups` whole."""

    def __init__(self, labels: np.ndarray, groups: np.ndarray) -> None:
        self.labels = labels
        self.groups = np.unique(groups, return_inverse=True)[1]
        self.class_count = max(2, int(labels.max()) + 1)
        self.folds = assign_folds(labels, groups, DEFAULT_FOLDS, np.random.default_rng(0))

    def score_strata(self, codes: np.ndarray) -> Estimate:
        """Score each sample by the class prevalence of its stratum in the other folds."""
        prior = np.bincount(self.labels, minlength=self.class_count) / len(self.labels)
        counts = np.zeros((DEFAULT_FOLDS, int(codes.max()) + 1, self.class_count))
        np.add.at(counts, (self.folds, codes, self.labels), 1)
        training_counts = counts.sum(axis=0) - counts + prior
        prevalence = training_counts / training_counts.sum(axis=2, keepdims=True)
        return self._estimate_auc(prevalence[self.folds, codes])

    def score_trend(self, numbers: np.ndarray) -> Estimate:
        """Score `numbers` as an ordered predictor, in the direction that suits each class."""
        centred = np.nan_to_num(numbers - np.nanmedian(numbers))
        centred -= centred.mean()
        directions = np.sign(np.bincount(self.labels, centred, self.class_count))
        return self._estimate_auc(centred[:, None] * directions)

    def choose_resolution(self, resolutions: Sequence[np.ndarray]) -> tuple[int, Estimate]:
        """Return the index of the coarsest resolution that is about as predictive as the best, and the best AUC."""
        aucs = [self.score_strata(codes) for codes in resolutions]
        best = max(aucs)
        return next(index for index, auc in enumerate(aucs) if auc.value >= best.value - _RESOLUTION_TOLERANCE), best

    def _estimate_auc(self, scores: np.ndarray) -> Estimate:
        auc = intervals.estimate_interval([intervals.compute_mean_auc(scores, self.labels, self.groups)])
        return auc if np.isfinite(auc).all() else CHANCE
