"""Permutation SHAP for any function of the raw columns, on the probability scale.

An absent column takes its value from a background row. Along a random permutation, each column is switched from the
background value to the explained value and is credited with the change. One permutation's changes sum exactly to the
total difference. Each permutation is also reversed (antithetic sampling), which is exact for pairwise interactions.
"""

from collections.abc import Callable

import numpy as np

MAX_COLUMNS = 30
_MAX_BATCH_VALUES = 2_000_000
_GROUP_COUNT = 300
_SCREENING_ROW_COUNT = 8


def compute_shapley_values(
    predict: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    background: np.ndarray,
    players: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values, with shape (rows, players, classes), and the base value of each class.

    `players` holds each column's player index, so that minor columns can be pooled into one player.
    """
    count, (size, width) = players.max() + 1, background.shape
    start, end = predict(background), predict(rows)
    values = np.empty((len(rows), count, end.shape[1]))
    batch = max(1, _MAX_BATCH_VALUES // (2 * size * count * width))
    for first in range(0, len(rows), batch):
        part = slice(first, first + batch)
        explained = rows[part]
        # switch_steps[row, direction, background row, player] is the step at which that player is switched.
        forwards = rng.permuted(np.broadcast_to(np.arange(count), (len(explained), size, count)), axis=-1)
        switch_steps = np.stack([forwards, count - 1 - forwards], axis=1)
        path = np.empty((*switch_steps.shape[:3], count + 1, end.shape[1]))
        path[..., 0, :], path[..., -1, :] = start, end[part, None, None]
        if count > 1:
            switched = switch_steps[..., None, players] < np.arange(1, count)[:, None]
            mixed = np.where(switched, explained[:, None, None, None], background[:, None])
            path[..., 1:-1, :] = predict(mixed.reshape(-1, width)).reshape(*mixed.shape[:-1], -1)
        values[part] = np.take_along_axis(np.diff(path, axis=3), switch_steps[..., None], axis=3).mean(axis=(1, 2))
    return values, start.mean(axis=0)


def compute_exact_values(
    predict: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, background: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As `compute_shapley_values`, by the `shap` library's enumeration of every subset of the columns."""
    import shap

    explainer = shap.explainers.Exact(predict, shap.maskers.Independent(background, max_samples=len(background)))
    return explainer(rows, silent=True).values, predict(background).mean(axis=0)


def compute_column_influence(
    predict: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    rng: np.random.Generator,
    donors: np.ndarray | None = None,
) -> np.ndarray:
    """Return each column's mean absolute change in prediction when it is taken from `donors`: a cheap first ranking.

    Testing columns singly has quadratic cost, so wide data is first screened in random groups. The columns of the
    groups with the smallest change get an influence of 0.
    """
    donors = rows[rng.permutation(len(rows))] if donors is None else donors
    candidates, influence = np.arange(rows.shape[1]), np.zeros(rows.shape[1])
    while len(candidates) > _GROUP_COUNT:
        subset = rng.permutation(len(rows))[:_SCREENING_ROW_COUNT]
        groups = np.array_split(rng.permutation(candidates), _GROUP_COUNT)
        changes = _measure_changes(predict, rows[subset], donors[subset], groups) / np.sqrt(list(map(len, groups)))
        kept = max(_GROUP_COUNT // 3, _GROUP_COUNT**2 // len(candidates) - _GROUP_COUNT // 10)
        candidates = np.concatenate([groups[each] for each in np.argsort(-changes, kind="stable")[:kept]])
    influence[candidates] = _measure_changes(predict, rows, donors, list(candidates[:, None]))
    return influence


def _measure_changes(
    predict: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, donors: np.ndarray, groups: list[np.ndarray]
) -> np.ndarray:
    baseline, step, changes = predict(rows), max(1, _MAX_BATCH_VALUES // rows.size), []
    for part in (groups[start : start + step] for start in range(0, len(groups), step)):
        mixed = np.repeat(rows[None], len(part), axis=0)
        for copy, columns in zip(mixed, part, strict=True):
            copy[:, columns] = donors[:, columns]
        changed = predict(mixed.reshape(-1, rows.shape[1])).reshape(len(part), *baseline.shape)
        changes.append(np.abs(changed - baseline).mean(axis=(1, 2)))
    return np.concatenate(changes)


def select_top_columns(influence: np.ndarray) -> np.ndarray:
    """Return the indices of the columns that are explained singly, then -1 for the pooled remainder."""
    return np.r_[np.argsort(-influence, kind="stable")[:MAX_COLUMNS], -1]


def assign_players(columns: np.ndarray, width: int) -> np.ndarray:
    """Return the index in `columns` of each of `width` features."""
    players = np.full(width, len(columns) - 1)
    players[columns[columns >= 0]] = np.flatnonzero(columns >= 0)
    return players


def format_pooled_name(width: int) -> str:
    return f"{width - MAX_COLUMNS:,} other columns"
