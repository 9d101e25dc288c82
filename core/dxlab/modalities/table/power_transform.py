"""A per-column Yeo-Johnson transform, which reduces the skew of laboratory values.

scikit-learn's PowerTransformer optimises column by column, at about 3 ms each; a search over a few
powers for all columns at once is what makes this affordable inside every fold.
"""

import math

import numpy as np

_POWERS = np.linspace(-1.0, 3.0, 9)
_MAX_SEARCHED_ROWS = 2_000
# A wide table is searched on fewer rows; 200 locate a power to well within the spacing of `_POWERS`.
_MIN_SEARCHED_ROWS = 200
_SEARCHED_VALUE_COUNT = 1_000_000


def fit_powers(numbers: np.ndarray) -> np.ndarray:
    """Return shape (7, columns): the clip limits, origin, unit, power, and the slope and offset to original units."""
    minimum, low, origin, high, maximum = np.quantile(numbers, [0, 0.25, 0.5, 0.75, 1], axis=0)
    std = numbers.std(axis=0)
    unit = np.where(high > low, high - low, np.where(std > 0, std, 1.0))
    wide_stride = min(len(numbers) // _MIN_SEARCHED_ROWS, numbers.size // _SEARCHED_VALUE_COUNT)
    sample = (numbers[:: max(math.ceil(len(numbers) / _MAX_SEARCHED_ROWS), wide_stride)] - origin) / unit
    logs = _compute_log_magnitudes(sample)
    log_slope = (np.sign(sample) * logs).mean(axis=0)
    variances = (_apply_power(sample, logs.copy(order="K"), power).var(axis=0) for power in _POWERS)
    likelihood = [
        (power - 1) * log_slope - np.log(each + 1e-300) / 2 for power, each in zip(_POWERS, variances, strict=True)
    ]
    # Columns that are mostly one value, such as 0/1 flags, have no skew to correct.
    power = np.where(high > low, _POWERS[np.argmax(likelihood, axis=0)], 1.0)
    transformed = apply_yeo_johnson((numbers - origin) / unit, power)
    slope = std / np.where(std > 0, np.maximum(transformed.std(axis=0), 1e-300), 1.0)
    offset = numbers.mean(axis=0) - slope * transformed.mean(axis=0)
    # A power stretches the short tail, where one outlier in a new sample would dominate the other features.
    return np.stack([minimum - unit, maximum + unit, origin, unit, power, slope, offset])


def apply_power_transform(numbers: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Transform and overwrite `numbers`. Column means and standard deviations are preserved; scaling is separate."""
    minimum, maximum, origin, unit, power, slope, offset = powers
    values = numbers.clip(minimum, maximum, out=numbers)
    values -= origin
    values /= unit
    values = apply_yeo_johnson(values, power)
    values *= slope
    values += offset
    return values


def apply_yeo_johnson(values: np.ndarray, power: np.ndarray | float) -> np.ndarray:
    return _apply_power(values, _compute_log_magnitudes(values), power)


def _compute_log_magnitudes(values: np.ndarray) -> np.ndarray:
    magnitudes = np.abs(values)
    return np.log1p(magnitudes, out=magnitudes)


def _apply_power(values: np.ndarray, logs: np.ndarray, power: np.ndarray | float) -> np.ndarray:
    """Overwrites `logs`, the log magnitudes of `values`, since this dominates the time to score many rows."""
    above, below = (np.where(each == 0, 1e-12, each) for each in (power, 2 - power))
    exponent = np.copysign(1.0, values)  # branchless: a branch on the sign is mispredicted half of the time
    exponent *= (above - below) / 2
    exponent += (above + below) / 2
    logs *= exponent
    np.expm1(logs, out=logs)
    logs /= exponent
    return np.copysign(logs, values, out=logs)
