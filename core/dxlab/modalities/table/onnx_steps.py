"""The ONNX form of `TableSteps`, applied to raw columns."""

import re
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import pyarrow as pa

from dxlab.datasets.preprocessor import FittedPreprocessor
from dxlab.datasets.schema import Schema, narrow_type
from dxlab.io.tables.column import Column
from dxlab.modalities.table.recipe import ROW_STATISTICS
from dxlab.modalities.table.steps import MAX_MAGNITUDE, ROUNDING_STEP, WITHHELD_CODE, TableSteps
from dxlab.utils.onnx_graph import Graph, Tensor, concatenate, stack, where
from dxlab.utils.value_parsing import normalize_value, read_numbers

_SPACE = r"[\s\p{Z}]"
_NO_MATCH = r"[^\s\S]"


class TableSource:
    """Declares each input when a member first needs it."""

    validity_mask = None

    def __init__(self, graph: Graph, schema: Schema) -> None:
        self.graph, self.schema, is_category = graph, schema, schema.is_category
        self.input_indices = np.where(is_category, is_category.cumsum(), (~is_category).cumsum()) - 1  # per input

    @cached_property
    def numbers(self) -> Tensor:
        description = "The columns that the metadata lists under 'numbers', in that order. NaN is a missing value."
        numbers = self.graph.add_input(
            "numbers", float, ["samples", int((~self.schema.is_category).sum())], description
        )
        for codes in get_missing_codes(self.schema):
            numbers = where(numbers.equals(codes), np.nan, numbers)
        return numbers

    @cached_property
    def categories(self) -> Tensor:
        description = "The columns that the metadata lists under 'categories', in that order. Unknown text is missing."
        return self.graph.add_input("categories", object, ["samples", int(self.schema.is_category.sum())], description)

    def apply_steps(self, steps: FittedPreprocessor) -> Tensor:
        steps = narrow_type(steps, TableSteps)
        numbers = self.numbers.take(self.input_indices[steps.numeric], 1) if steps.numeric.size else None
        return build_table_matrix(
            steps, numbers, [self._match_category(column, code) for column, code in steps.categories]
        )

    def sum_present(self, weights: np.ndarray) -> Tensor:
        """For each sample, the sum of `weights` over the features that are neither missing nor unseen."""
        is_category = self.schema.is_category
        parts = []
        if not is_category.all():
            parts.append((abs(self.numbers) < np.inf).astype(float) @ weights[~is_category, None])
        for column in np.flatnonzero(is_category):
            pattern = "|".join(
                f"(?:{build_category_pattern(each)})" for each in self.schema.features[column].categories or ()
            )
            values = self.categories.take([self.input_indices[column]], 1)
            is_known = values.op("RegexFullMatch", dtype=bool, pattern=pattern or _NO_MATCH)
            parts.append(is_known.astype(float) * weights[column])
        return concatenate(parts, 1).sum(1)

    def _match_category(self, column: int, code: int) -> Tensor:
        known = self.schema.features[column].categories
        assert known is not None
        values = self.categories.take(self.input_indices[column], 1)
        pattern = _NO_MATCH if code == WITHHELD_CODE else build_category_pattern(known[code])
        return values.op("RegexFullMatch", dtype=bool, pattern=pattern)


def get_missing_codes(schema: Schema) -> np.ndarray:
    """Return the missing-value codes, such as -999, with shape (codes, numeric columns), padded with NaN."""
    numeric = [feature for feature in schema.features if feature.categories is None]
    codes = np.full((max((len(feature.missing) for feature in numeric), default=0), len(numeric)), np.nan)
    for column, feature in enumerate(numeric):
        if feature.missing:
            values = read_numbers(pa.array(feature.missing, pa.string()))[1]
            is_code = np.isnan(Column(feature.name, values).mark_missing(feature.missing).numbers)
            codes[: is_code.sum(), column] = values[is_code]
    return codes[np.isfinite(codes).any(axis=1)]


def build_category_pattern(category: str) -> str:
    """Return an RE2 pattern for the strings that `normalize_value` equates with `category`."""
    key = normalize_value(category)
    ending = r"(?:[.,]0{1,2}|\.)?" if re.fullmatch(r"-?\d+", key) else r"\.?" if re.search(r"\w$", key) else ""
    return f"(?i){_SPACE}*(?:{_escape_literal(key)}{ending}|{_escape_literal(category)}){_SPACE}*"


def _escape_literal(text: str) -> str:
    return f"{_SPACE}+".join("".join(rf"\x{{{ord(letter):x}}}" for letter in word) for word in text.split())


def build_table_matrix(steps: TableSteps, numbers: Tensor | None, indicators: list[Tensor]) -> Tensor:
    parts = []
    if numbers is not None:
        numbers = where(abs(numbers) < np.inf, numbers, steps.fill)
        parts.append(
            _standardise_matrix(
                _apply_power_transform(numbers, steps.powers) if steps.powers.size else numbers, steps.scale
            )
        )
    if indicators:
        parts.append(stack(indicators, 1).astype(float))
    if steps.expand:
        parts.append(_compute_row_statistics(parts[0], steps.rounds_shape))
    width = len(steps.numeric) + len(indicators) + ROW_STATISTICS * steps.expand
    matrix = _build_polynomial_features(concatenate(parts, 1), width, steps.polynomial)
    return _standardise_matrix(matrix, steps.rescale).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)


def _standardise_matrix(matrix: Tensor, moments: np.ndarray) -> Tensor:
    return (matrix - moments[0]) / moments[1] if moments.size else matrix


def _apply_power_transform(numbers: Tensor, powers: np.ndarray) -> Tensor:
    """ONNX has no expm1, so a zero exponent, which dxlab replaces with 1e-12, uses a series expansion."""
    minimum, maximum, origin, unit, power, slope, offset = powers
    values = (numbers.clip(minimum, maximum) - origin) / unit
    exponent = where(values >= 0, values.graph.add_constant(power), 2 - power)
    log, is_zero = (abs(values) + 1).op("Log"), exponent.equals(0)
    size = where(is_zero, log + 0.5e-12 * log * log, ((exponent * log).op("Exp") - 1) / where(is_zero, 1, exponent))
    return values.op("Sign") * size * slope + offset


def _compute_row_statistics(matrix: Tensor, rounds_shape: bool) -> Tensor:
    minimum, maximum, mean, std = matrix.min(1), matrix.max(1), matrix.mean(1), matrix.std(1)
    std = where(std > 1e-12 * abs(mean), std, 1)
    z = (matrix - mean.new_axes(1)) / std.new_axes(1)
    square = z * z
    shape = [std, (square * z).mean(1), (square * square).mean(1) - 3]
    if rounds_shape:
        shape[1:] = [(each / ROUNDING_STEP).op("Round") * ROUNDING_STEP for each in shape[1:]]
    return stack([minimum, maximum, mean, matrix.median(1), *(where(maximum > minimum, each, 0) for each in shape)], 1)


def _build_polynomial_features(matrix: Tensor, width: int, degree: int) -> Tensor:
    """In the order of scikit-learn's PolynomialFeatures."""
    parts = [matrix]
    for factors in range(2, degree + 1):
        last, *others = np.array(list(combinations_with_replacement(range(width), factors))).T[::-1]
        parts.append(matrix.take(last, 1))
        for columns in others:
            parts[-1] *= matrix.take(columns, 1)
    return concatenate(parts, 1)
