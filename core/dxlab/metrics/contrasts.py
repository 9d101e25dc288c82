"""Paired differences between models that scored the same patients."""

import itertools
import math
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from dxlab.metrics import intervals
from dxlab.metrics.intervals import Estimate, Jackknife
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.screening import compute_benefits
from dxlab.metrics.stratified_auc import compute_auc

# What two models share cancels in their difference, and what they fit differently is mostly noise. So the allowance
# for each patient also being trained on is the full one here; see `intervals.TRAINING_VARIANCE`.
TRAINING_VARIANCE = 2.0


def _compute_mean_auc(part: Predictions) -> Jackknife:
    groups = pd.factorize(part.groups, sort=True)[0]
    positives = [1] if part.n_classes == 2 else range(part.n_classes)
    return intervals.compute_macro_average(
        [compute_auc(part.probabilities[:, label], part.labels == label, groups, part.strata) for label in positives]
    )


def _list_repeats(predictions: Predictions) -> list[Predictions]:
    return [predictions.select_entries(entries) for entries in predictions.iter_repeats()]


def _estimate_difference(repeats: Iterable[Iterable[tuple[Jackknife, Jackknife]]], variance_factor: float) -> Estimate:
    """Each repeat holds pairs of scores, whose differences are averaged."""
    differences = [
        Jackknife(
            float(np.mean([a.value - b.value for a, b in pairs])),
            np.mean([a.left_out - b.left_out for a, b in pairs], axis=0),
            0,
        )
        for pairs in map(list, repeats)
    ]
    value, variance = np.mean([(each.value, each.variance) for each in differences], axis=0)
    return intervals.compute_normal_interval(value, variance_factor * variance)


class Contrasts:
    def __init__(self, predictions: Mapping[str, Predictions]) -> None:
        self._aucs = {name: list(map(_compute_mean_auc, _list_repeats(each))) for name, each in predictions.items()}

    def estimate_difference(self, pairs: list[tuple[str, str]]) -> Estimate:
        """Return the mean over `pairs` of the first AUC minus the second, with a paired jackknife interval."""
        by_pair = [zip(self._aucs[first], self._aucs[second], strict=True) for first, second in pairs]
        return _estimate_difference(zip(*by_pair, strict=True), TRAINING_VARIANCE)


def compare_predictions(
    first: Predictions, second: Predictions, positive: int, risk: float, variance_factor: float = TRAINING_VARIANCE
) -> dict[str, Estimate]:
    """Return `first` minus `second` in AUC, Brier score, and the net benefit for `positive` at the threshold `risk`.

    Every repeat of both must hold the same samples in the same groups. Their numbers of repeats may differ.
    """

    def measure_repeat(part: Predictions) -> dict[str, Jackknife]:
        groups = pd.factorize(part.groups, sort=True)[0]
        errors = np.square(part.probabilities - np.eye(part.n_classes)[part.labels]).mean(axis=1)
        benefits = compute_benefits(part, positive, risk)
        return {
            "auc_difference": _compute_mean_auc(part),
            "brier_difference": intervals.compute_ratio(np.bincount(groups, errors), np.bincount(groups)),
            "net_benefit_difference": intervals.compute_ratio(np.bincount(groups, benefits), np.bincount(groups)),
        }

    scores = [list(map(measure_repeat, _list_repeats(each))) for each in (first, second)]
    # Cycling up to a common multiple gives every repeat of a model the same weight.
    pairs = list(itertools.islice(zip(*map(itertools.cycle, scores), strict=True), math.lcm(*map(len, scores))))
    return {
        name: _estimate_difference(([(a[name], b[name])] for a, b in pairs), variance_factor) for name in pairs[0][0]
    }
