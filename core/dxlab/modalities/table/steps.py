"""Fitted table preprocessing, which transforms a table's columns into a model's matrix."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd

from dxlab.datasets.preprocessor import FittedPreprocessor
from dxlab.datasets.schema import MAX_CATEGORIES
from dxlab.io.tables.column import MIN_CATEGORY_PATIENTS
from dxlab.modalities.table.power_transform import apply_power_transform
from dxlab.utils.serialization import Key

WITHHELD_CODE = -1  # of an indicator whose category is not exported: it matches no value
# Far beyond any real value, and small enough for the single precision that tree models use.
MAX_MAGNITUDE = 1e30
ROUNDING_STEP = 2.0**-30  # far above rounding errors, and far below what can be measured


@dataclass(frozen=True)
class TableSteps(FittedPreprocessor[np.ndarray], tag="table-steps"):
    """An empty array means that the step is disabled."""

    numeric: Annotated[np.ndarray, Key("numeric")]
    fill: Annotated[np.ndarray, Key("fill")]
    powers: Annotated[np.ndarray, Key("powers")]
    scale: Annotated[np.ndarray, Key("scale")]
    categories: Annotated[np.ndarray, Key("categories")]  # (column, code) for each indicator
    expand: Annotated[bool, Key("expand")]
    polynomial: Annotated[int, Key("polynomial")]
    rescale: Annotated[np.ndarray, Key("rescale")]
    # With three columns or fewer, the kurtosis is a constant, and a model would learn from its rounding errors.
    rounds_shape: Annotated[bool, Key("rounds_shape", since=3)] = False

    @property
    def columns(self) -> np.ndarray:
        return np.union1d(self.numeric, self.categories[:, 0])

    def select_columns(self, columns: np.ndarray) -> "TableSteps":
        """Return the steps restricted to `columns`. Requires `expand` and `polynomial` to be off."""
        kept = np.isin(self.numeric, columns)
        return replace(
            self,
            numeric=self.numeric[kept],
            fill=self.fill[kept],
            powers=self.powers[:, kept] if self.powers.size else self.powers,
            scale=self.scale[:, kept] if self.scale.size else self.scale,
            categories=self.categories[np.isin(self.categories[:, 0], columns)],
        )

    def restrict_to_columns(self, columns: np.ndarray) -> "TableSteps":
        categories = np.column_stack([np.searchsorted(columns, self.categories[:, 0]), self.categories[:, 1]])
        return replace(self, numeric=np.searchsorted(columns, self.numeric), categories=categories)

    def transform_numeric(self, inputs: np.ndarray) -> np.ndarray:
        numbers = inputs[:, self.numeric].astype(float, copy=False)  # a copy, which the steps below change in place
        if (missing_mask := np.isnan(numbers)).any():
            np.copyto(numbers, self.fill, where=missing_mask)
        return _standardise_matrix(
            apply_power_transform(numbers, self.powers) if self.powers.size else numbers, self.scale
        )

    def transform(self, inputs: np.ndarray) -> np.ndarray:
        numbers = self.transform_numeric(inputs)
        indicators = (inputs[:, self.categories[:, 0]] == self.categories[:, 1]).astype(float)
        parts = [numbers, indicators]
        if self.expand:
            parts.append(compute_row_statistics(numbers if numbers.size else indicators))
            if self.rounds_shape:
                parts[-1][:, -2:] = np.rint(parts[-1][:, -2:] / ROUNDING_STEP) * ROUNDING_STEP
        matrix = np.hstack(parts) if self.expand or indicators.size else numbers
        if self.polynomial > 1:
            from sklearn.preprocessing import PolynomialFeatures

            matrix = PolynomialFeatures(self.polynomial, include_bias=False).fit_transform(matrix)
        return _standardise_matrix(matrix, self.rescale).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE, out=matrix)


def compute_row_statistics(matrix: np.ndarray) -> np.ndarray:
    """Each row's minimum, maximum, mean, median, standard deviation, skewness and excess kurtosis."""
    mean, std = compute_moments(matrix.T)
    z = (matrix - mean[:, None]) / std[:, None]
    square = z * z
    varies = np.ptp(matrix, axis=1) > 0
    shape = [varies * (square * z).mean(axis=1), varies * ((square * square).mean(axis=1) - 3)]
    ends = [matrix.min(axis=1), matrix.max(axis=1)]
    return np.column_stack([*ends, mean, np.median(matrix, axis=1), varies * std, *shape])


def compute_medians(numbers: np.ndarray) -> np.ndarray:
    # Sorting puts NaN last; numpy's nanmedian loops over columns in Python.
    ordered, present = np.sort(numbers, axis=0), (~np.isnan(numbers)).sum(axis=0)
    columns = np.arange(numbers.shape[1])
    return np.nan_to_num((ordered[(present - 1) // 2, columns] + ordered[present // 2, columns]) / 2)


def compute_moments(matrix: np.ndarray) -> np.ndarray:
    mean, std = matrix.mean(axis=0), matrix.std(axis=0)
    return np.stack([mean, np.where(std > 1e-12 * np.abs(mean), std, 1.0)])


def _standardise_matrix(matrix: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """In place."""
    if moments.size:
        matrix -= moments[0]
        matrix /= moments[1]
    return matrix


def list_category_codes(inputs: np.ndarray, is_category: np.ndarray, patients: np.ndarray | None = None) -> np.ndarray:
    """Return (column, code) for each category that gets an indicator. By default each row is one patient."""
    pairs = []
    for column in np.flatnonzero(is_category):
        values = inputs[:, column]
        codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        codes = codes[np.argsort(-counts, kind="stable")]
        common = codes[count_category_patients(values, patients)[codes.astype(int)] >= MIN_CATEGORY_PATIENTS]
        pairs += [(column, code) for code in common[:MAX_CATEGORIES]]
    return np.array(pairs, dtype=int).reshape(-1, 2)


def count_category_patients(values: np.ndarray, patients: np.ndarray | None) -> np.ndarray:
    """Return the number of patients for each category code in `values`. `patients` holds integers from 0."""
    is_present = ~np.isnan(values)
    codes = values[is_present].astype(np.int64)
    if patients is not None and len(codes):
        width = codes.max() + 1
        codes = pd.unique(patients[is_present] * width + codes) % width
    return np.bincount(codes)
