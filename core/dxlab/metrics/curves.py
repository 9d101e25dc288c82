"""Scores as functions of the threshold, for one class against the rest. Repeats are pooled."""

import numpy as np
import pandas as pd

from dxlab.metrics import intervals
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import RATIOS, Counts

_MAX_POINTS = 400


def count_at_thresholds(probability: np.ndarray, truth: np.ndarray, thresholds: np.ndarray) -> Counts:
    """Return the confusion counts at each of `thresholds`. A `probability` at the threshold is positive."""
    positives, negatives = np.sort(probability[truth]), np.sort(probability[~truth])
    fn, tn = np.searchsorted(positives, thresholds), np.searchsorted(negatives, thresholds)
    return Counts(tn=tn, fp=len(negatives) - tn, fn=fn, tp=len(positives) - fn)


def compute_threshold_curves(binary: Predictions, thresholds: np.ndarray | None = None) -> pd.DataFrame:
    thresholds = np.linspace(0, 1, 101) if thresholds is None else thresholds
    counts = count_at_thresholds(binary.probabilities[:, 1], binary.labels == 1, thresholds)
    with np.errstate(invalid="ignore"):
        scores = {name: np.divide(*parts(counts)) for name, parts in RATIOS.items()}
    return pd.DataFrame({"threshold": thresholds, **scores})


def compute_operating_points(binary: Predictions) -> pd.DataFrame:
    """Return the scores at distinct thresholds, in descending order: the ROC and precision-recall curves."""
    distinct = np.unique(binary.probabilities[:, 1])
    chosen = np.unique(np.linspace(0, len(distinct) - 1, _MAX_POINTS).round().astype(int))
    return compute_threshold_curves(binary, np.r_[distinct[chosen], np.nextafter(distinct[-1], 2)][::-1])


def compute_calibration_curve(binary: Predictions) -> pd.DataFrame:
    """Return the observed fraction of positives against the predicted probability, in bins of equal size."""
    order = np.argsort(binary.probabilities[:, 1])
    bins = int(np.clip(len(order) / binary.repeats / 20, 2, 10))
    rows = []
    for entries in np.array_split(order, bins):
        groups = pd.factorize(binary.groups[entries])[0]
        observed = intervals.compute_ratio(np.bincount(groups, binary.labels[entries]), np.bincount(groups))
        rows.append(
            (
                binary.probabilities[entries, 1].mean(),
                *intervals.estimate_interval([observed], is_external=binary.is_external),
            )
        )
    return pd.DataFrame(rows, columns=["predicted", "observed", "low", "high"])


def compute_score_histogram(binary: Predictions, bins: int = 25) -> pd.DataFrame:
    edges = np.linspace(0, 1, bins + 1)
    counts = {
        name: np.histogram(binary.probabilities[binary.labels == label, 1], edges)[0] / binary.repeats
        for label, name in enumerate(["negative", "positive"])
    }
    return pd.DataFrame({"probability": (edges[1:] + edges[:-1]) / 2, **counts})
