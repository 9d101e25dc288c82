"""The features that a model expects, and how a table's columns become its matrix."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from dxlab.checks.damaged_numbers import check_damaged_numbers, check_mixed_units
from dxlab.checks.duplicate_samples import find_duplicate_rows
from dxlab.datasets.schema import Feature, Schema
from dxlab.io.tables.column import MIN_CATEGORY_PATIENTS, Column
from dxlab.io.tables.reshaping import Reshaping
from dxlab.io.tables.table import Table
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.files import read_npz, to_npz_bytes, write_atomically
from dxlab.utils.serialization import from_record, to_record
from dxlab.utils.units import normalize_unit
from dxlab.utils.value_parsing import normalize_value


def create_feature(column: Column, rows: np.ndarray, patients: np.ndarray) -> Feature:
    """`patients` holds the patient of each of `rows`."""
    categories = None if column.kind == "number" else tuple(column.categories.categories.tolist())
    return Feature(
        column.name, categories, column.list_missing_words(rows, patients), "" if categories else column.unit
    )


def drop_rare_categories(feature: Feature, column: Column, rows: np.ndarray, patients: np.ndarray) -> Feature:
    """Drop the categories whose many rows belong to too few of `patients`. They then count as unseen."""
    if feature.categories is None:
        return feature
    by_category = pd.Series(patients).groupby(column.categories[rows], observed=False)
    is_rare = (by_category.nunique() < MIN_CATEGORY_PATIENTS) & (by_category.size() >= MIN_CATEGORY_PATIENTS)
    return replace(feature, categories=tuple(is_rare.index[~is_rare]))


def encode_column(feature: Feature, column: Column) -> np.ndarray:
    """Return numbers as they are and categories as their index; NaN if missing or never seen."""
    column = column.mark_missing([word for word in feature.missing if word not in column.missing])
    if feature.categories is None:
        if column.kind != "number" and len(column.non_numeric_rows):
            raise InputError(
                f"Column '{column.name}' should hold numbers, but has "
                f"{column.quote_cells(column.non_numeric_rows)}. Correct those cells or leave them empty."
            )
        return column.numbers
    if "-" in feature.categories:
        column = column.restore_spelling("-")
    known = {normalize_value(category): code for code, category in enumerate(feature.categories)}
    codes = [known.get(normalize_value(category), np.nan) for category in column.categories.categories]
    return np.array([*codes, np.nan])[column.categories.codes]


@dataclass(frozen=True)
class TableSchema(Schema[np.ndarray]):
    features: tuple[Feature, ...]
    reshaping: Reshaping = field(default_factory=Reshaping, compare=False)
    kind: ClassVar[str] = "table"

    def encode_table(self, table: Table, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the matrix of `rows` in column-major order, which is how preprocessing reads it."""
        absent = [name for name in self.names if table.find_column(name) is None]
        if absent:
            raise InputError(
                f"The model needs the missing column{'s' if len(absent) > 1 else ''} {format_list(absent)}. "
                f"The table has {format_list(table.columns)}."
            )
        matrix = np.empty((len(np.arange(len(table))[rows]), len(self.features)), order="F")
        for index, feature in enumerate(self.features):
            matrix[:, index] = encode_column(feature, table[feature.name])[rows]
        return matrix

    def encode_new(self, table: Table) -> np.ndarray:
        """As `encode_table`, but raises `InputError` for ambiguous columns, since no check has run on `table`."""
        matrix = self.encode_table(table)
        columns = [table[name] for name in self.names]
        numeric = [column for column, each in zip(columns, self.features, strict=True) if each.categories is None]
        for finding in (*check_damaged_numbers(columns), *check_mixed_units(numeric)):
            raise InputError(finding.message)
        known = {*self.reshaping.repeated_headings, *(name[:-2] for name in self.names if name.endswith("_2"))}
        repeated = set(table.reshaping.repeated_headings) - known
        for index, (feature, column) in enumerate(zip(self.features, columns, strict=True)):
            second = table.find_column(f"{column.name}_2") if column.name in repeated else None
            if second is not None and not second.to_text().equals(column.to_text()):
                raise InputError(f"The table has two different columns named '{column.name}'. Remove or rename one.")
            if feature.unit and column.unit and normalize_unit(feature.unit) != normalize_unit(column.unit):
                raise InputError(
                    f"'{column.name}' is in {column.unit}, but the model was trained in {feature.unit}. Convert it."
                )
            if feature.unit is None and not feature.categories and column.unit == "%" and table.has_percent_formats:
                matrix[:, index] /= 100  # formats 1 to 3 were trained on a workbook's fractions
        return matrix

    def find_duplicates(self, inputs: np.ndarray) -> np.ndarray:
        return find_duplicate_rows(inputs)

    def format_identity(self) -> str:
        """Return the text that a dataset's fingerprint hashes. Studies store the hash, so the text is fixed."""
        features = [f"Feature(name={each.name!r}, categories={each.categories!r})" for each in self.features]
        return f"TableSchema(features=({', '.join(features)}{',' if len(features) == 1 else ''}))"

    def hash_inputs(self, inputs: np.ndarray) -> bytes:
        return hashlib.sha256(np.ascontiguousarray(inputs).data).digest()

    def save_inputs(self, inputs: np.ndarray, folder: Path) -> None:
        write_atomically(folder / "table.npz", to_npz_bytes({"inputs": inputs}))

    def load_inputs(self, folder: Path) -> np.ndarray:
        return read_npz(folder / "table.npz")["inputs"]

    def to_json(self) -> dict:
        saved = {"kind": self.kind, "features": [to_record(feature) for feature in self.features]}
        return saved if self.reshaping == Reshaping() else saved | {"reshaping": to_record(self.reshaping)}

    @classmethod
    def from_json(cls, saved: dict) -> Self:
        features = tuple(from_record(Feature, feature) for feature in saved["features"])
        return cls(features, from_record(Reshaping, saved["reshaping"]) if "reshaping" in saved else Reshaping())
