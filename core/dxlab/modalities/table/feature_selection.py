"""Feature ranking by recursive elimination."""

import numpy as np

from dxlab.models.classical.trees import compute_column_importance


def rank_columns(x: np.ndarray, column_of: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Return the table's column indices by decreasing importance. `column_of` maps each column of `x` to one.

    Importance is recomputed after each elimination, so that near-duplicate columns, which initially split their
    importance, are not both eliminated.
    """
    remaining = np.unique(column_of)
    dropped: list[int] = []
    while len(remaining) > 1:
        used = np.isin(column_of, remaining)
        importance = compute_column_importance(x[:, used], labels, seed, leaf=max(3, len(x) // 100))
        order = remaining[np.argsort(-np.bincount(column_of[used], importance)[remaining], kind="stable")]
        kept = (
            len(remaining) - 1
            if len(remaining) <= 8
            else max(8, int(len(remaining) * (0.7 if len(remaining) < 64 else 0.3)))
        )
        remaining, dropped = order[:kept], [*order[kept:], *dropped]
    return np.array([*remaining, *dropped], int)
