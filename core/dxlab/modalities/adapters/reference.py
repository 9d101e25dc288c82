"""Per-feature summaries of a saved model's training data. They contain no patient's row or ID."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dxlab.utils.serialization import Key, Serializable

QUANTILE_LEVELS = (np.arange(17) + 0.5) / 17
MEDIAN_INDEX = len(QUANTILE_LEVELS) // 2
_MIN_FINGERPRINTED_FRACTION = 0.9  # with fewer, a validation would overlook training samples silently
_COLLISION_MARGIN_BITS = 20  # a collision probability of about 1e-6 per new sample


@dataclass(frozen=True, eq=False)
class Reference(Serializable, tag="reference"):
    """The columns are a table's features, or image traits."""

    summarised_count: Annotated[int, Key("summarised")]  # samples
    limits: Annotated[np.ndarray, Key("limits")]  # the lowest and highest value that raises no flag
    quantiles: Annotated[np.ndarray, Key("quantiles")]  # shape (levels, columns)
    # the empirical CDF at each quantile, which differs from the quantile's level where values tie
    cumulative_fractions: Annotated[np.ndarray, Key("below")]
    missing_fractions: Annotated[np.ndarray, Key("gaps")]
    fingerprints: Annotated[np.ndarray, Key("fingerprints")]  # sorted; empty if they would disclose the values
    bits: Annotated[int, Key("bits")]
    mean_image: Annotated[np.ndarray, Key("mean_image")]  # empty for a table

    def find_out_of_range(self, values: np.ndarray) -> np.ndarray:
        return (values < self.limits[0]) | (values > self.limits[1])

    def match_fingerprints(self, fingerprints: np.ndarray) -> np.ndarray:
        return np.isin(fingerprints >> np.uint64(64 - self.bits), self.fingerprints)

    def generate_synthetic_rows(self) -> np.ndarray:
        """Return rows in which each feature follows its training distribution, permuted independently."""
        return np.random.default_rng(0).permuted(self.quantiles, axis=0)


def summarise_values(
    values: np.ndarray, limits: np.ndarray, fingerprints: np.ndarray, sample_count: int, mean_image: np.ndarray
) -> Reference:
    """Summarise `values`, of shape (samples, columns), which are drawn from `sample_count` training samples.

    `limits` has shape (2, columns). `fingerprints` are those of the samples whose values cannot be guessed.
    """
    present_counts = np.isfinite(values).sum(axis=0)
    quantiles = np.take_along_axis(
        np.sort(values, axis=0), (QUANTILE_LEVELS[:, None] * present_counts).astype(int), axis=0
    )
    bits = min(64, sample_count.bit_length() + _COLLISION_MARGIN_BITS)
    prefixes = np.empty(0, np.uint64)
    if len(fingerprints) / sample_count >= _MIN_FINGERPRINTED_FRACTION:
        prefixes = np.unique(fingerprints >> np.uint64(64 - bits))
    missing_fractions = 1 - present_counts / len(values)
    return Reference(
        len(values),
        limits,
        quantiles,
        compute_cumulative_fractions(values, quantiles),
        missing_fractions,
        prefixes,
        bits,
        mean_image,
    )


def compute_cumulative_fractions(values: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Return each column's empirical CDF at `quantiles`, ignoring missing values."""
    return np.stack([(values <= each).sum(axis=0) for each in quantiles]) / np.isfinite(values).sum(axis=0).clip(1)
