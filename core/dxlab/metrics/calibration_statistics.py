"""How well binary probabilities match the outcomes: intercept, slope, observed to expected, and a smooth curve.

Repeats are pooled, and the variances are by patient.
"""

import numpy as np
import pandas as pd

from dxlab.metrics import intervals
from dxlab.metrics.intervals import UNDEFINED, Estimate
from dxlab.metrics.logistic import add_intercept, compute_expit, compute_logit, fit_logistic_regression
from dxlab.metrics.predictions import Predictions

_CURVE_POINTS = 41
_MIN_EVENTS_FOR_FOUR_KNOTS = 100
# Harrell's quantiles for the knots of a restricted cubic spline.
_KNOT_QUANTILES = {3: (0.1, 0.5, 0.9), 4: (0.05, 0.35, 0.65, 0.95)}


def compute_calibration_statistics(binary: Predictions) -> dict[str, Estimate]:
    """The intercept is calibration-in-the-large, fitted with the slope held at 1."""
    probability = binary.probabilities[:, 1]
    logits = compute_logit(probability)
    groups = pd.factorize(binary.groups)[0]

    def estimate_coefficient(design: np.ndarray, offset: np.ndarray | float) -> Estimate:
        fit = fit_logistic_regression(design, binary.labels, offset=offset)
        if not fit.has_converged:
            return UNDEFINED
        variance = fit.compute_robust_covariance(design, groups)[-1, -1]
        return intervals.compute_normal_interval(fit.coefficients[-1], binary.variance_factor * variance)

    ratio = intervals.compute_ratio(np.bincount(groups, binary.labels), np.bincount(groups, probability))
    return {
        "calibration_slope": estimate_coefficient(add_intercept(logits), 0.0),
        "calibration_intercept": estimate_coefficient(np.ones((len(logits), 1)), logits),
        "observed_to_expected": intervals.compute_log_interval(
            ratio.value, binary.variance_factor * ratio.variance / max(ratio.value, 1e-12) ** 2
        ),
    }


def compute_smooth_calibration(binary: Predictions) -> pd.DataFrame:
    """Return `observed` with its limits against `predicted`, from a restricted cubic spline in the log-odds.

    The curve spans the central 95% of the predictions, to two decimals. It is empty if the classes are separated.
    """
    logits = compute_logit(binary.probabilities[:, 1])
    events = np.bincount(binary.labels, minlength=2).min() / binary.repeats
    knots = np.quantile(logits, _KNOT_QUANTILES[4 if events >= _MIN_EVENTS_FOR_FOUR_KNOTS else 3])
    low, high = np.quantile(binary.probabilities[:, 1], [0.025, 0.975]).round(2).clip(0.005, 0.995)
    predicted = np.linspace(low, high, _CURVE_POINTS)
    for used_knots in (knots, knots[:0]):  # few distinct predictions allow only a line
        design = _build_spline_basis(logits, used_knots)
        if (fit := fit_logistic_regression(design, binary.labels)).has_converged:
            break
    else:
        return pd.DataFrame(columns=["predicted", "observed", "low", "high"], dtype=float)
    basis = _build_spline_basis(compute_logit(predicted), used_knots)
    covariance = binary.variance_factor * fit.compute_robust_covariance(design, pd.factorize(binary.groups)[0])
    half_widths = intervals.Z * np.sqrt(((basis @ covariance) * basis).sum(axis=1))
    observed, lows, highs = compute_expit(basis @ fit.coefficients + np.outer([0, -1, 1], half_widths))
    return pd.DataFrame({"predicted": predicted, "observed": observed, "low": lows, "high": highs})


def _build_spline_basis(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    if not len(knots) or not (np.diff(knots) > 1e-6).all():
        return add_intercept(values)
    cubes = np.maximum(values[:, None] - knots, 0) ** 3
    terms = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return add_intercept(values, (terms[:, :-1] - terms[:, -1:]) / np.ptp(knots))
