"""95% confidence intervals by the leave-one-patient-out jackknife.

Unlike the bootstrap it has a closed form for every score here, so an interval costs one pass over the data.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Z = 1.959964
# Resampling treats the predictions as given, but in cross-validation each patient also trains the models that
# score the others. That adds nothing to the variance for a stable model, and doubles it for one that fits noise.
# Halfway keeps a 95% interval between 91% and 98% at those two extremes.
TRAINING_VARIANCE = 1.5
MIN_PATIENTS_FOR_VARIANCE = 5  # fewer often agree by chance, which would give a narrow interval


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


UNDEFINED = Estimate(np.nan, np.nan, np.nan)


class Jackknife(NamedTuple):
    value: float
    left_out: np.ndarray  # the value without each patient; NaN where it is then undefined
    patients: float  # the number that contribute to the score

    @property
    def variance(self) -> float:
        known = self.left_out[np.isfinite(self.left_out)]
        return float(known.var() * (len(known) - 1)) if len(known) else 0.0


def compute_ratio(numerators: np.ndarray, denominators: np.ndarray) -> Jackknife:
    """Return sum(`numerators`) / sum(`denominators`). Both have one entry for each patient."""
    with np.errstate(invalid="ignore", divide="ignore"):
        left_out = (numerators.sum() - numerators) / (denominators.sum() - denominators)
        return Jackknife(numerators.sum() / denominators.sum(), left_out, int(np.count_nonzero(denominators)))


def compute_pooled_auc(scores: np.ndarray, truth: np.ndarray, groups: np.ndarray) -> Jackknife:
    """Return the fraction of concordant positive-negative pairs, with ties as half. `groups` counts from 0."""
    size = groups.max() + 1
    ranks = np.unique(scores, return_inverse=True)[1]
    positives, negatives = (np.bincount(groups[mask], minlength=size) for mask in (truth, ~truth))

    def count_lower(keys: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """For each sample in `mask`, count the samples outside it with a lower key, with ties as half."""
        others = np.bincount(keys[~mask], minlength=keys.max() + 1)
        return (others.cumsum() - others / 2)[keys[mask]]

    wins = count_lower(ranks, truth)
    wins_by_group = np.bincount(groups[truth], wins, size) + np.bincount(
        groups[~truth], positives.sum() - count_lower(ranks, ~truth), size
    )
    if (positives * negatives).any():  # pairs within one patient were counted from both sides
        keys = np.unique(groups * len(scores) + ranks, return_inverse=True)[1]
        earlier = (negatives.cumsum() - negatives)[groups[truth]]
        wins_by_group -= np.bincount(groups[truth], count_lower(keys, truth) - earlier, size)
    pairs = (positives.sum() - positives) * (negatives.sum() - negatives)
    with np.errstate(invalid="ignore", divide="ignore"):
        value = wins.sum() / (positives.sum() * negatives.sum())
        left_out = (wins.sum() - wins_by_group) / pairs
    return Jackknife(value, left_out, int(min(np.count_nonzero(positives), np.count_nonzero(negatives))))


def compute_macro_average(parts: Sequence[Jackknife]) -> Jackknife:
    """Return the mean over the classes whose score is defined."""
    known = [part for part in parts if np.isfinite(part.value)]
    if len(known) < 2:
        return (known or parts)[0]
    left_out = np.mean([np.where(np.isfinite(p.left_out), p.left_out, p.value) for p in known], axis=0)
    return Jackknife(float(np.mean([p.value for p in known])), left_out, sum(p.patients for p in known))


def compute_mean_auc(probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray | None = None) -> Jackknife:
    """Return the positive class's AUC, or the one-vs-rest macro average for more than two classes."""
    groups, n_classes = np.arange(len(labels)) if groups is None else groups, probabilities.shape[1]
    return compute_macro_average(
        [compute_pooled_auc(probabilities[:, c], labels == c, groups) for c in range(n_classes == 2, n_classes)]
    )


def estimate_interval(repeats: Sequence[Jackknife], *, is_external: bool = False) -> Estimate:
    """Return the mean over `repeats`, with a Wilson interval that matches the jackknife variance.

    Repeats reuse the same patients, so they stabilise the value but do not narrow the interval.
    """
    known = [repeat for repeat in repeats if np.isfinite(repeat.value)]
    if not known:
        return UNDEFINED
    sizes = [len(repeat.left_out) for repeat in known]
    value, variance, patients = np.average([(r.value, r.variance, r.patients) for r in known], 0, sizes)
    return compute_wilson_interval(value, variance, patients, 1 if is_external else TRAINING_VARIANCE)


def compute_wilson_interval(value: float, variance: float, patients: float, variance_factor: float) -> Estimate:
    return Estimate(float(value), *map(float, compute_wilson_limits(value, variance, patients, variance_factor)))


def compute_wilson_limits(value: Any, variance: Any, patients: Any, variance_factor: float) -> tuple[Any, Any]:
    """The first three arguments are scalars, or arrays of one shape."""
    with np.errstate(invalid="ignore", divide="ignore"):
        # A perfect score has zero jackknife variance, so its interval depends only on the patient count.
        has_variance = (variance > 1e-18) & (value > 0) & (value < 1)
        size = np.where(has_variance, np.divide(value * (1 - value), variance), patients)
        size = np.where(np.less(patients, MIN_PATIENTS_FOR_VARIANCE), np.minimum(size, patients), size)
        shrink = variance_factor * Z**2 / size
        centre = (value + shrink / 2) / (1 + shrink)
        half_width = np.sqrt(shrink * value * (1 - value) + shrink**2 / 4) / (1 + shrink)
    return np.clip(centre - half_width, 0, value), np.clip(centre + half_width, value, 1)


def compute_normal_interval(value: float, variance: float) -> Estimate:
    half_width = Z * variance**0.5
    return Estimate(float(value), float(value - half_width), float(value + half_width))


def compute_log_interval(value: float, log_variance: float) -> Estimate:
    """Return an interval for a ratio, which is symmetric on the log scale."""
    if not value > 0:
        return Estimate(float(value), np.nan, np.nan)
    return Estimate(*np.exp(compute_normal_interval(math.log(value), log_variance)).tolist())


def compute_p_value(estimate: Estimate) -> float:
    """Return the two-sided p-value against 0, for an interval from `compute_normal_interval`."""
    if (standard_error := (estimate.high - estimate.low) / (2 * Z)) == 0:
        return float(estimate.value == 0)
    return math.erfc(abs(estimate.value) / standard_error / math.sqrt(2))
