"""A nomogram of a logistic regression."""

import math
from itertools import groupby

import numpy as np
import pandas as pd

from dxlab.metrics.logistic import compute_logit
from dxlab.plots.chart import Chart, Line, Text
from dxlab.results.printed_regression import PrintedRegression

_RANGE_QUANTILES = (0.025, 0.975)  # the extremes would be single patients' values
_RISKS = (0.5, 0.1, 0.9, 0.01, 0.99, 0.3, 0.7, 0.05, 0.95, 0.2, 0.8, 0.4, 0.6)  # by priority
_CHARACTER_WIDTH = 1.6  # in points, of which the longest axis has 100
_TITLE_POSITION, _MAX_TITLE_LENGTH = -42, 28
_TICK_HEIGHT, _LABEL_HEIGHT = 0.12, 0.34


def list_round_ticks(low: float, high: float, max_count: int) -> np.ndarray:
    """Return multiples of 1, 2 or 5 times a power of ten that enclose `low` and `high`."""
    magnitude = 10.0 ** math.floor(math.log10((high - low) / max_count))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude * max_count >= high - low)
    return step * np.arange(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)


def tabulate_nomogram(regression: PrintedRegression, matrix: np.ndarray, outcome: str) -> pd.DataFrame:
    """Return each tick's `axis`, `value` and `points`. The last axis, of the risk, is in total points."""
    axes = {}
    for column, group in groupby(
        zip(regression.terms, regression.coefficients[1:], strict=True), lambda pair: pair[0].column
    ):
        terms, coefficients = zip(*group, strict=True)
        feature, values = terms[0].feature, matrix[~np.isnan(matrix[:, column]), column]
        if terms[0].code is not None:
            codes = [terms[0].reference, *(term.code for term in terms)]
            axes[feature.title] = pd.Series([0, *coefficients], list(map(feature.format_value, codes)))
            continue
        low, high = np.quantile(values, _RANGE_QUANTILES)
        ticks = np.unique(values)
        if len(ticks) > 2:
            ticks = list_round_ticks(low, high, 8) if high > low else list_round_ticks(ticks[0], ticks[-1], 2)
            if not (values % 1).any():
                ticks = np.unique(ticks.round())
        axes[feature.title] = pd.Series(coefficients[0] * ticks, [f"{tick:z.6g}" for tick in ticks])
    scale = 100 / max(np.ptp(each) for each in axes.values())
    offset = regression.coefficients[0] + sum(each.min() for each in axes.values())
    points = [(title, scale * (each - each.min())) for title, each in axes.items()]
    risks = pd.Series(scale * (compute_logit(np.array(_RISKS)) - offset), [f"{risk:g}" for risk in _RISKS])
    points.append((f"Risk of {outcome}", risks[risks.between(0, sum(each.max() for _, each in points))]))
    return pd.DataFrame(
        [(title, *tick) for title, each in points for tick in each.items()], columns=["axis", "value", "points"]
    )


def build_nomogram(table: pd.DataFrame, outcome: str) -> Chart:
    """`table` is from `tabulate_nomogram`."""
    axes = [(str(title), each.set_index("value")["points"]) for title, each in table.groupby("axis", sort=False)]
    risks = [axis for axis in axes if axis[0] == f"Risk of {outcome}"]
    predictors = [axis for axis in axes if axis[0] != f"Risk of {outcome}"]
    # The totals end where the risk does, which spreads its ticks.
    largest = min([sum(each.max() for _, each in predictors), *(1.1 * each.max() + 1 for _, each in risks)])
    totals = list_round_ticks(0, largest, 10)
    rows = [
        ("Points", pd.Series(range(0, 101, 10), map(str, range(0, 101, 10)))),
        *predictors,
        ("Total points", pd.Series(100 * totals / totals[-1], [f"{each:g}" for each in totals])),
        *((title, 100 * each / totals[-1]) for title, each in risks),
    ]
    x, y, texts = [], [], []
    for row, (title, ticks) in enumerate(rows):
        short_title = title if len(title) <= _MAX_TITLE_LENGTH else f"{title[: _MAX_TITLE_LENGTH - 1]}…"
        labels = _place_labels(ticks, row)
        texts += [Text(_TITLE_POSITION, row, short_title, "left"), *labels]
        x += [ticks.min(), ticks.max(), np.nan]
        y += [row, row, np.nan]
        for label in labels:
            x += [label.x, label.x, np.nan]
            y += [row, row + math.copysign(_TICK_HEIGHT, label.y - row), np.nan]
    return Chart(
        [Line(x, y, is_thin=True)],
        x_range=(_TITLE_POSITION - 1, 108),
        y_range=(len(rows) - 0.4, -0.7),
        texts=tuple(texts),
    )


def _place_labels(ticks: pd.Series, row: int) -> list[Text]:
    """Label an evenly thinned scale above its line, or else each tick that fits above or below."""

    def are_apart(first: Text, second: Text) -> bool:
        gap = _CHARACTER_WIDTH * ((len(first.text) + len(second.text)) / 2 + 1)
        return first.y != second.y or abs(first.x - second.x) >= gap

    labels = [Text(position, row - _LABEL_HEIGHT, str(text)[:16]) for text, position in ticks.items()]
    is_even = len(ticks) > 2 and np.ptp(np.diff(ticks)) < 1e-6
    for step in range(1, len(labels)) if is_even else ():
        if (len(labels) - 1) % step == 0 and all(map(are_apart, labels[::step], labels[step::step])):
            return labels[::step]
    placed: list[Text] = []
    for label in [labels[0], labels[-1]] if is_even else labels:
        options = (label, Text(label.x, row + _LABEL_HEIGHT, label.text))
        placed += [option for option in options if all(are_apart(option, other) for other in placed)][:1]
    return placed
