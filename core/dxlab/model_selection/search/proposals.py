"""Proposing the next trials, as positions in [0, 1] within each hyperparameter's range.

Proposals come in batches, and a batch follows from the seed and the earlier batches alone. So a search that is
stopped and continued, at any trial, is the same search.
"""

import math
from collections.abc import Sequence

import numpy as np

from dxlab.models.spaces import Range, Space
from dxlab.utils.compat.hyperopt import compute_log_density, fit_parzen_mixture

BATCH_SIZE = 8
_STARTUP_TRIALS = 16
_CANDIDATES = 24
_MAX_GOOD_TRIALS = 25
_MAX_OTHER_TRIALS = 300  # of the other trials; hyperopt down-weights older ones anyway
_GRID_LEVELS = {1: 25, 2: 9, 3: 5, 4: 5}  # by the number of hyperparameters that vary; otherwise 3


def select_good_trials(losses: np.ndarray) -> np.ndarray:
    """Return the ascending indices of the trials that TPE counts as good, by hyperopt's rule."""
    count = min(math.ceil(len(losses) ** 0.5 / 4), _MAX_GOOD_TRIALS)
    return np.sort(np.argsort(losses, kind="stable")[:count])


def propose_batch(method: str, space: Space, positions: np.ndarray, losses: np.ndarray, seed: int) -> np.ndarray:
    """Return the next positions, of shape (up to `BATCH_SIZE`, hyperparameters), given the earlier trials."""
    if method == "grid":
        return _draw_grid_points(space, len(positions), seed)
    rng = np.random.default_rng([seed, len(positions)])
    if method == "random" or len(positions) < _STARTUP_TRIALS:
        return rng.random((BATCH_SIZE, len(space)))
    good = select_good_trials(losses)
    others = np.setdiff1d(np.arange(len(losses)), good)[-_MAX_OTHER_TRIALS:]
    return np.column_stack([_sample_tpe_positions(column[good], column[others], rng) for column in positions.T])


def _sample_tpe_positions(good: np.ndarray, others: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """hyperopt's TPE for one hyperparameter, without `suggest`, whose time goes mostly to interpreting a graph."""
    from scipy.special import ndtr, ndtri

    good_mixture, other_mixture = map(fit_parzen_mixture, (good, others))
    weights, centres, stds = good_mixture
    below, above = ndtr(-centres / stds), ndtr((1 - centres) / stds)
    mass = weights * (above - below)
    components = rng.choice(len(mass), (BATCH_SIZE, _CANDIDATES), p=mass / mass.sum())
    drawn = (centres[components] + stds[components] * ndtri(rng.uniform(below[components], above[components]))).clip(
        0, 1
    )
    log_ratio = compute_log_density(drawn, good_mixture) - compute_log_density(drawn, other_mixture)
    return drawn[np.arange(BATCH_SIZE), log_ratio.argmax(axis=1)]


def get_max_trials(method: str, space: Space) -> float:
    """Return the number of distinct trials: finite for a grid search, or if no hyperparameter varies."""
    size = math.prod(map(len, _list_grid_levels(list(space.values()))))
    return size if method == "grid" or size == 1 else math.inf


def _list_grid_levels(ranges: Sequence[Range]) -> list[list[float]]:
    count = _GRID_LEVELS.get(sum(each.varies for each in ranges), 3)
    return [
        list({each.get_value(p): p for p in np.linspace(0, 1, len(each.choices) or count).tolist()}.values())
        for each in ranges
    ]


def _draw_grid_points(space: Space, start: int, seed: int) -> np.ndarray:
    """In shuffled order, so that a budget below the grid's size still covers every range."""
    levels = _list_grid_levels(list(space.values()))
    shape = [len(each) for each in levels]
    indices = np.random.default_rng(seed).permutation(math.prod(shape))[start : start + BATCH_SIZE]
    return np.column_stack([np.take(*pair) for pair in zip(levels, np.unravel_index(indices, shape), strict=True)])
