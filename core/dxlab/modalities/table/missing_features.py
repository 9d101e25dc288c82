"""Withholding the decision for samples that lack too many important features."""

import numpy as np

from dxlab.datasets.schema import Schema
from dxlab.explain.shapley import compute_column_influence
from dxlab.modalities.adapters.inference import ModelState, NewSamples

_COVERAGE_RATIOS = (0.25, 0.5)  # of the training samples' mean coverage: the range of the limit
_MAX_DEVIATIONS = 2.0
_TOLERANCE = 1e-9
_PROBE_VALUE_COUNT = 4_000  # probe rows times features
_MIN_PROBE_ROWS = 3
_MAX_PROBE_ROWS = 128


def find_missing_values(schema: Schema, new: NewSamples[np.ndarray]) -> np.ndarray:
    """Return a mask of shape (samples, features). An unseen category is NaN in `new.inputs`, but is not missing."""
    is_missing = np.isnan(new.inputs)
    table = new.table()
    assert table is not None
    for index in np.flatnonzero(schema.is_category & is_missing.any(axis=0)):
        feature = schema.features[index]
        column = table[feature.name]
        column = column.mark_missing([word for word in feature.missing if word not in column.missing])
        is_missing[:, index] &= column.categories.codes < 0
    return is_missing


def estimate_importance(model: ModelState) -> np.ndarray:
    """Return each feature's fraction of the change in probability as it varies over its training quantiles.

    Only the bundle is used. The weights are equal if it has no reference, or if no feature changes the probability.
    """
    feature_count = len(model.schema.features)
    influence = np.zeros(feature_count)
    if model.reference is not None:
        rng = np.random.default_rng(0)
        quantiles = model.reference.quantiles
        row_count = int(np.clip(_PROBE_VALUE_COUNT // feature_count, _MIN_PROBE_ROWS, _MAX_PROBE_ROWS))
        levels = rng.integers(len(quantiles), size=(row_count, feature_count))
        # Half the distribution away, so that every probe moves every feature.
        other_levels = (levels + len(quantiles) // 2) % len(quantiles)
        rows = np.take_along_axis(quantiles, levels, axis=0)
        replacements = np.take_along_axis(quantiles, other_levels, axis=0)
        influence = compute_column_influence(model.predictor.predict_probabilities, rows, rng, replacements)
    if not influence.sum() > 0:
        return np.full(feature_count, 1 / feature_count)
    return influence / influence.sum()


def find_withheld(model: ModelState, is_missing: np.ndarray) -> np.ndarray:
    """Return a mask over the samples that get no decision. `is_missing` has shape (samples, features)."""
    is_withheld = np.asarray(is_missing.all(axis=1))
    rows = np.flatnonzero(is_missing.any(axis=1) & ~is_withheld)
    if len(rows):  # estimating the importance takes time
        for weights, minimum in build_coverage_requirements(model):
            is_withheld[rows] |= np.einsum("sf,f->s", ~is_missing[rows], weights) < minimum
    return is_withheld


def build_coverage_requirements(model: ModelState) -> list[tuple[np.ndarray, float]]:
    """Return (weights, minimum) pairs. A decision needs the weights of a sample's features to sum to each minimum.

    The first asks for one feature of at least average importance, or half of the total importance. The second
    asks for a coverage that is not unusually low for the training samples.
    """
    importance = model.feature_importance
    is_important = importance >= importance.mean() - _TOLERANCE
    return [(np.where(is_important, 1.0, importance), 0.5), (importance, _compute_min_coverage(model))]


def _compute_min_coverage(model: ModelState) -> float:
    importance = model.feature_importance
    missing_rates = np.zeros(len(importance)) if model.reference is None else model.reference.missing_fractions
    mean_coverage = importance @ (1 - missing_rates)
    # An upper bound, which is reached if features go missing together, as a panel of tests does.
    coverage_std = importance @ np.sqrt(missing_rates * (1 - missing_rates))
    usual_minimum = mean_coverage - _MAX_DEVIATIONS * coverage_std
    return float(np.clip(usual_minimum, *(mean_coverage * ratio for ratio in _COVERAGE_RATIOS))) - _TOLERANCE
