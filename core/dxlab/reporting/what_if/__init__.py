"""The data of the what-if component, which the Threshold page and the report both mount."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from dxlab.metrics.curves import compute_score_histogram, compute_threshold_curves, count_at_thresholds
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import HELP_TEXTS, RATIOS, TITLES, Counts, format_mean_count, format_score
from dxlab.metrics.threshold_sweep import sweep_thresholds
from dxlab.metrics.thresholds import Goal, format_threshold
from dxlab.results.operating_point import OperatingPoint, describe_counts
from dxlab.storage.stored_study import StoredStudy

# The grids are fixed, so that no patient's own probability is in a report.
_ROC_THRESHOLDS = np.unique(np.r_[0, 1 / (1 + np.exp(np.linspace(-9, 9, 91))), np.linspace(0, 1, 101), 2])


@cache
def read_asset(suffix: str) -> str:
    """Return the component's script ("js") or style sheet ("css")."""
    paths = sorted(files(__package__).iterdir(), key=lambda path: path.name)
    return "\n".join(path.read_text("utf-8") for path in paths if path.name.endswith(f".{suffix}"))


@lru_cache(maxsize=16)
def tabulate_operating_points(predictions: Predictions, positive: int) -> pd.DataFrame:
    """Return the mean counts, and the scores with their limits, at each position of the slider."""
    binary = predictions.to_one_vs_rest(positive)
    step_count = 100 if 0.1 <= binary.labels.mean() <= 0.9 else 1_000
    thresholds = np.arange(step_count + 1) / step_count
    counts = count_at_thresholds(binary.probabilities[:, 1], binary.labels == 1, thresholds)
    columns = {"threshold": thresholds} | {name: each / binary.repeats for name, each in counts._asdict().items()}
    for name, values in sweep_thresholds(binary, thresholds).items():
        columns |= dict(zip((name, f"{name}_low", f"{name}_high"), values.T, strict=True))
    return pd.DataFrame(columns)


def build_what_if_data(study: StoredStudy, point: OperatingPoint, pinned: OperatingPoint | None = None) -> dict:
    """Return the argument of the component's `setData`. It starts at `point`."""
    predictions = study.require_finished().get_predictions(point.model)
    titles = tuple(point.confusion.columns)
    return _build_grid_data(predictions, point.goal.positive, titles) | {
        "current": _serialize_points(point),
        "pinned": pinned and _serialize_points(pinned),
    }


@lru_cache(maxsize=16)
def _build_grid_data(predictions: Predictions, positive: int, titles: tuple[str, ...]) -> dict[str, Any]:
    binary = predictions.to_one_vs_rest(positive)
    rows = []
    for threshold, *values in tabulate_operating_points(predictions, positive).to_numpy().tolist():
        counts = Counts(*values[:4])
        scores = {name: values[4 + 3 * index : 7 + 3 * index] for index, name in enumerate(RATIOS)}
        sentence = describe_counts(counts, titles[1], Goal("fixed", threshold), threshold)
        rows.append(_serialize_row(threshold, counts, scores, sentence))
    roc = compute_threshold_curves(binary, _ROC_THRESHOLDS)
    return {
        "titles": titles,
        "scores": [{"name": name, "title": TITLES[name], "help": HELP_TEXTS[name]} for name in RATIOS],
        "studyPrevalence": float(binary.labels.mean()),
        "rows": rows,
        "roc": np.column_stack([1 - roc["specificity"], roc["sensitivity"]]).round(4).tolist(),
        "histogram": compute_score_histogram(binary)[["negative", "positive"]].round(2).to_numpy().T.tolist(),
    }


def _serialize_points(point: OperatingPoint) -> list[dict[str, Any]]:
    points = filter(None, (point, point.rule_in))
    return [_serialize_row(each.threshold, each.counts, each.scores, each.describe_counts()) for each in points]


def _serialize_row(
    threshold: float | None, counts: Counts, scores: Mapping[str, Sequence[float]], sentence: str
) -> dict[str, Any]:
    return {
        "threshold": threshold,
        "thresholdText": "not in use" if threshold is None else format_threshold(threshold),
        "sentence": sentence,
        "counts": counts,
        "countTexts": list(map(format_mean_count, counts)),
        # The component derives the predictive values at another prevalence from these.
        "sensitivity": [round(each, 9) for each in scores["sensitivity"]],
        "specificity": [round(each, 9) for each in scores["specificity"]],
        "texts": {name: [format_score(name, each) for each in scores[name]] for name in RATIOS},
    }
