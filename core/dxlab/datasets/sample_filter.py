"""`SampleFilter`: keeping or dropping samples by the values of a column."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dxlab.utils.errors import InputError, format_list
from dxlab.utils.value_parsing import normalize_value

# Takes a column's name as typed, and returns its own spelling and each sample's value.
ColumnReader = Callable[[str], tuple[str, np.ndarray]]


@dataclass(frozen=True)
class SampleFilter:
    """Each condition is COLUMN=V1,V2. A sample is kept if it matches every included column and no exclusion."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.include or self.exclude)

    def compute_mask(self, read_column: ColumnReader) -> np.ndarray:
        included: dict[str, np.ndarray] = {}
        for condition in self.include:
            name, matches = match_condition(condition, read_column)
            included[name] = included.get(name, False) | matches
        exclusions = [~match_condition(condition, read_column)[1] for condition in self.exclude]
        is_kept = np.logical_and.reduce([*included.values(), *exclusions])
        if not is_kept.any():
            raise InputError("No sample is left after `include` and `exclude`. Loosen them.")
        return is_kept


def _get_condition_column(condition: str) -> str:
    name, separator, _ = condition.partition("=")
    if not (separator and name.strip()):
        raise InputError(f"A filter has the form COLUMN=V1,V2, as in year=2014,2015; received '{condition}'.")
    return name.strip()


def match_condition(condition: str, read_column: ColumnReader) -> tuple[str, np.ndarray]:
    """Return the column's own spelling, and a mask of the samples that match."""
    name, values = read_column(_get_condition_column(condition))
    codes, distinct = pd.factorize(values)
    keys = [normalize_value(str(value)) for value in distinct]
    text = condition.partition("=")[2]
    requested = [text] if normalize_value(text) in keys else text.split(",")  # a value may hold a comma
    if unknown := set(map(normalize_value, requested)) - set(keys):
        raise InputError(
            f"'{name}' has no value {format_list(sorted(unknown))}. Choose among {format_list(sorted(distinct), 12)}."
        )
    return name, np.isin(keys, list(map(normalize_value, requested)))[codes]
