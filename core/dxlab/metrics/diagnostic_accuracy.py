"""Likelihood ratios and the ROC curve's confidence band, for binary predictions. Repeats are pooled."""

import numpy as np
import pandas as pd

from dxlab.metrics import intervals
from dxlab.metrics.calibration_statistics import compute_calibration_statistics
from dxlab.metrics.intervals import UNDEFINED, Estimate
from dxlab.metrics.predictions import Predictions
from dxlab.utils.components import count_distinct_codes

SPECIFICITIES = np.arange(100, -1, -1) / 100
_MAX_RESAMPLES, _MIN_RESAMPLES = 500, 60
_RESAMPLED_ENTRIES = 10_000_000


def compute_binary_statistics(binary: Predictions, decisions: np.ndarray) -> dict[str, Estimate]:
    """Return the calibration statistics and likelihood ratios, without limits if a class has too few patients."""
    statistics = compute_calibration_statistics(binary) | compute_likelihood_ratios(binary, decisions)
    min_count = binary.count_class_patients().min()
    if min_count >= intervals.MIN_PATIENTS_FOR_VARIANCE:
        return statistics
    return {name: UNDEFINED._replace(value=each.value) if min_count else UNDEFINED for name, each in statistics.items()}


def compute_likelihood_ratios(binary: Predictions, decisions: np.ndarray) -> dict[str, Estimate]:
    """A ratio whose denominator is 0 is infinite."""
    groups = pd.factorize(binary.groups)[0]
    truth = binary.labels == 1

    def estimate_ratio(is_called: np.ndarray) -> Estimate:
        counts = [(np.bincount(groups, is_called & mask), np.bincount(groups, mask)) for mask in (truth, ~truth)]
        if not (truth.any() and (~truth).any() and is_called.any()):
            return UNDEFINED
        rates = [hits.sum() / totals.sum() for hits, totals in counts]
        if min(rates) > 0:
            influences = [hits / hits.sum() - totals / totals.sum() for hits, totals in counts]
            variance = np.square(influences[0] - influences[1]).sum()
            return intervals.compute_log_interval(rates[0] / rates[1], binary.variance_factor * variance)
        # An empty count has no log, so the finite limit comes from adding half a patient to every count.
        sizes = np.array([np.count_nonzero(totals) for _, totals in counts])
        hits = sizes * rates + 0.5
        _, low, high = intervals.compute_log_interval(
            np.divide(*hits / (sizes + 1)), binary.variance_factor * (1 / hits - 1 / (sizes + 1)).sum()
        )
        return Estimate(0.0, 0.0, high) if rates[1] else Estimate(np.inf, low, np.inf)

    return {
        "positive_likelihood_ratio": estimate_ratio(decisions == 1),
        "negative_likelihood_ratio": estimate_ratio(decisions != 1),
    }


def compute_roc_band(binary: Predictions) -> pd.DataFrame:
    """Return the `sensitivity` at each of `SPECIFICITIES`, with pointwise limits `low` and `high`.

    Their width comes from a bootstrap over patients, so it includes the uncertainty of the threshold.
    """
    ranks = np.unique(-binary.probabilities[:, 1], return_inverse=True)[1] + 1
    groups = pd.factorize(binary.groups)[0]
    size = groups.max() + 1
    classes = [(ranks[mask], groups[mask]) for mask in (binary.labels == 0, binary.labels == 1)]
    length = ranks.max() + 1

    def read_sensitivities(weights: np.ndarray) -> np.ndarray:
        false, true = (np.bincount(each, weights[members], length).cumsum() for each, members in classes)
        if not (false[-1] and true[-1]):
            return np.full(len(SPECIFICITIES), np.nan)
        # The offset takes the top of a vertical step, and ties are interpolated.
        return np.interp((1 - SPECIFICITIES + 1e-9) * false[-1], false, true) / true[-1]

    rng = np.random.default_rng(0)
    count = int(np.clip(_RESAMPLED_ENTRIES / len(ranks), _MIN_RESAMPLES, _MAX_RESAMPLES))
    resampled = [read_sensitivities(np.bincount(rng.integers(size, size=size), minlength=size)) for _ in range(count)]
    variances = pd.DataFrame(resampled).var().fillna(0)
    patient_count = max(1, count_distinct_codes(classes[1][1]))
    estimates = [
        intervals.compute_wilson_interval(value, variance, patient_count, binary.variance_factor)
        for value, variance in zip(read_sensitivities(np.ones(size)).round(6), variances, strict=True)
    ]
    band = pd.DataFrame(estimates, columns=["sensitivity", "low", "high"])
    # The true curve never falls.
    band["low"] = band["low"].cummax().clip(upper=band["sensitivity"])
    band["high"] = band["high"][::-1].cummin()[::-1].clip(lower=band["sensitivity"])
    return band.assign(specificity=SPECIFICITIES)[["specificity", "sensitivity", "low", "high"]]
