"""The scores of held-out predictions, each with its confidence interval."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dxlab.metrics import intervals
from dxlab.metrics.intervals import Estimate, Jackknife
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.stratified_auc import compute_auc


class Counts(NamedTuple):
    """Confusion-matrix counts: scalars, or arrays by patient or by threshold."""

    tn: Any
    fp: Any
    fn: Any
    tp: Any


# Each score as (numerator, denominator).
RATIOS: dict[str, Callable[[Counts], tuple[Any, Any]]] = {
    "sensitivity": lambda c: (c.tp, c.tp + c.fn),
    "specificity": lambda c: (c.tn, c.tn + c.fp),
    "ppv": lambda c: (c.tp, c.tp + c.fp),
    "npv": lambda c: (c.tn, c.tn + c.fn),
    "f1": lambda c: (2 * c.tp, 2 * c.tp + c.fp + c.fn),
    "accuracy": lambda c: (c.tp + c.tn, c.tp + c.tn + c.fp + c.fn),
}
TITLES = {
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "f1": "F1",
    "accuracy": "Accuracy",
    "brier": "Brier score",
}
HELP_TEXTS = {
    "auc": "The chance that a positive sample scores above a negative one. 0.5 is guessing.",
    "sensitivity": "Of the positive samples, the fraction that is found. Also called recall.",
    "specificity": "Of the negative samples, the fraction that is cleared.",
    "ppv": "Of the samples called positive, the fraction that is. Also called precision.",
    "npv": "Of the samples called negative, the fraction that is.",
    "f1": "The harmonic mean of sensitivity and PPV.",
    "accuracy": "The fraction of all samples that is called correctly.",
    "brier": "The mean squared error of the probabilities. Lower is better.",
}
HEADLINE_SCORES = ("auc", "sensitivity", "specificity", "ppv", "npv", "accuracy")
# The saved model trains on more patients than any fold's did, so it tends to beat the estimate: by about half a
# standard error in simulations. The AUC's upper limit allows for that; its value and lower limit stay cautious.
_UPPER_LIMIT_INFLATION = 0.25


def compute_all_scores(predictions: Predictions, decisions: np.ndarray) -> dict[str, Estimate]:
    scores = compute_probability_scores(predictions) | compute_decision_scores(predictions, decisions)
    if not np.ptp(predictions.labels):  # these depend on the prevalence, which the sampling has fixed at 0 or 1
        scores |= dict.fromkeys(("ppv", "npv", "f1"), intervals.UNDEFINED)
    return {name: scores[name] for name in TITLES}


def compute_probability_scores(predictions: Predictions) -> dict[str, Estimate]:
    """Return the AUC and Brier score; for more than two classes, their one-vs-rest macro averages."""

    def measure_class(entries: np.ndarray, groups: np.ndarray, positive: int) -> dict[str, Jackknife]:
        probability = predictions.probabilities[entries, positive]
        truth = predictions.labels[entries] == positive
        brier = intervals.compute_ratio(np.bincount(groups, (probability - truth) ** 2), np.bincount(groups))
        return {"auc": compute_auc(probability, truth, groups, predictions.get_strata(entries)), "brier": brier}

    scores = _average_repeats(predictions, measure_class)
    if predictions.is_external:
        return scores
    value, low, high = scores["auc"]
    return scores | {"auc": Estimate(value, low, min(1.0, high + _UPPER_LIMIT_INFLATION * (high - value)))}


def compute_decision_scores(predictions: Predictions, decisions: np.ndarray) -> dict[str, Estimate]:
    def measure_class(entries: np.ndarray, groups: np.ndarray, positive: int) -> dict[str, Jackknife]:
        labels, predicted = predictions.labels[entries], decisions[entries]
        outcome = 2 * (labels == positive) + (predicted == positive)
        size = groups.max() + 1
        counts = Counts(*np.bincount(outcome * size + groups, minlength=4 * size).reshape(4, size))
        scores = {name: intervals.compute_ratio(*parts(counts)) for name, parts in RATIOS.items()}
        if predictions.n_classes > 2:
            scores["accuracy"] = intervals.compute_ratio(np.bincount(groups, labels == predicted), np.bincount(groups))
        return scores

    return _average_repeats(predictions, measure_class)


def _average_repeats(
    predictions: Predictions, measure: Callable[[np.ndarray, np.ndarray, int], dict[str, Jackknife]]
) -> dict[str, Estimate]:
    positives = [1] if predictions.n_classes == 2 else range(predictions.n_classes)
    repeats = []
    for entries in predictions.iter_repeats():
        groups = pd.factorize(predictions.groups[entries])[0]
        classes = [measure(entries, groups, positive) for positive in positives]
        merged = {name: intervals.compute_macro_average([scores[name] for scores in classes]) for name in classes[0]}
        repeats.append(merged | {name: classes[0][name] for name in merged.keys() & {"accuracy"}})
    return {
        name: intervals.estimate_interval([repeat[name] for repeat in repeats], is_external=predictions.is_external)
        for name in repeats[0]
    }


def compute_confusion_matrix(predictions: Predictions, decisions: np.ndarray, titles: Sequence[str]) -> pd.DataFrame:
    """Samples by true class (rows) and decision (columns): the mean over repeats, which may be fractional."""
    size = predictions.n_classes
    counts = np.bincount(predictions.labels * size + decisions, minlength=size**2).reshape(size, size)
    means = counts / predictions.repeats
    if (means % 1 == 0).all():
        means = means.astype(int)
    return pd.DataFrame(means, pd.Index(titles, name="true class"), list(titles))


def format_mean_count(count: float) -> str:
    """Format a mean over repeats with the fewest decimals that keep a fraction from looking like an integer."""
    if abs(count - round(count)) < 1e-6:
        return f"{round(count):,}"
    decimals = next((each for each in (1, 2) if round(count, each) % 1), 3)
    return f"{count:,.{decimals}f}"


def format_score(name: str, value: float) -> str:
    """Format `value`, with an extra digit where rounding would give 0 or a perfect score."""
    if np.isnan(value):
        return "–"
    extra = 0 < value < 0.005 or 0.985 < value < 0.9995
    return f"{value:.{2 + extra}f}" if name in ("auc", "brier", "f1") else f"{value:.{0 + extra}%}"


def format_estimate(name: str, estimate: Estimate) -> str:
    value, low, high = (format_score(name, part) for part in estimate)
    return value if value == "–" else f"{value} ({low.rstrip('%')}–{high.rstrip('%')})"


def format_p_value(value: float, symbol: str = "") -> str:
    """Return a table's "<0.001" or, with a `symbol`, a sentence's "P < 0.001"."""
    if np.isnan(value):
        return "–"
    relation, number = ("<", "0.001") if value < 0.001 else ("=", f"{value:.{3 if value < 0.1 else 2}f}")
    return f"{symbol} {relation} {number}" if symbol else relation.strip("=") + number


def read_estimate(row: Mapping[str, Any], name: str) -> Estimate:
    return Estimate(*np.array([row[name], row[f"{name}_low"], row[f"{name}_high"]], dtype=float))


def format_scores(row: Mapping[str, Any], names: Iterable[str] = TITLES) -> dict[str, str]:
    """Format the scores `names` of a flattened `row` with their intervals, keyed by title."""
    return {TITLES[name]: format_estimate(name, read_estimate(row, name)) for name in names}


def flatten_scores(scores: dict[str, Estimate]) -> dict[str, float | None]:
    """Return the keys of `summary.json`: auc, auc_low, auc_high and so on, with None for undefined."""
    return {
        name + suffix: float(number) if np.isfinite(number) else None
        for name, estimate in scores.items()
        for suffix, number in zip(("", "_low", "_high"), estimate, strict=True)
    }
