"""New rows for a table model: reading, flags, fingerprints and the training reference."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from dxlab.checks.duplicate_samples import find_duplicate_rows
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.io.tables.read_options import ReadOptions
from dxlab.io.tables.table import Table
from dxlab.modalities.adapters.inference import (
    MISSING_FLAG,
    OUT_OF_RANGE_FLAG,
    UNSEEN_CATEGORY_FLAG,
    InferenceAdapter,
    Measurements,
    ModelState,
    NewSamples,
    Uploads,
    read_source_table,
)
from dxlab.modalities.adapters.reference import Reference, summarise_values
from dxlab.modalities.table import missing_features
from dxlab.modalities.table.joining import read_with_labels
from dxlab.modalities.table.scale_check import describe_rescaled_columns, find_out_of_range
from dxlab.modalities.table.schema import TableSchema
from dxlab.model_selection.reserved_set import encode_for_schema

_MAX_SUMMARISED_ROWS = 20_000
_MAX_SUMMARISED_VALUES = 5_000_000
# A row with less information than this could be recovered from its fingerprint by brute force.
_MIN_BITS_PER_ROW = 40


class TableInference(InferenceAdapter[TableSchema, np.ndarray]):
    flag_descriptions: ClassVar = {
        MISSING_FLAG: (
            "A missing value",
            "A number is imputed with the training median, and a category matches no known one.",
        ),
        UNSEEN_CATEGORY_FLAG: ("A category that training never saw", "It counts as none of the known ones."),
        OUT_OF_RANGE_FLAG: ("A value outside the training range", "The model is untested there."),
    }

    def read_samples(
        self, source: Any, schema: TableSchema, reading: ReadOptions, labels: Table | None
    ) -> NewSamples[np.ndarray]:
        if not isinstance(source, str | Path | Uploads):
            source = _to_data_frame(source, schema)
        read = partial(read_source_table, source, expected=schema.names, reshaping=schema.reshaping)
        table = read(reading) if labels is None else read_with_labels(read, reading, labels)
        names = np.arange(1, len(table) + 1)
        return NewSamples(table.name, names, schema.encode_new(table), list(table.notes), lambda: table)

    def check_samples(self, model: ModelState, samples: NewSamples[np.ndarray]) -> str | None:
        if model.reference is None:
            return None
        return describe_rescaled_columns(model.schema, model.reference, samples.inputs)

    def encode_dataset(self, dataset: Dataset, schema: TableSchema) -> np.ndarray:
        return encode_for_schema(dataset, schema)

    def build_probe(self, schema: TableSchema) -> np.ndarray:
        return np.full((1, len(schema.names)), np.nan)

    def build_reference(self, dataset: Dataset) -> Reference:
        inputs = narrow_type(dataset.inputs, np.ndarray)
        row_count = max(500, min(_MAX_SUMMARISED_ROWS, _MAX_SUMMARISED_VALUES // inputs.shape[1]))
        values = inputs[np.random.default_rng(0).permutation(len(inputs))[:row_count]]
        limits = np.stack([np.fmin.reduce(inputs), np.fmax.reduce(inputs)])
        fingerprints = _hash_rows(inputs)[_find_unguessable_rows(inputs)]
        return summarise_values(values, limits, fingerprints, len(inputs), np.empty(0))

    def measure_samples(self, model: ModelState, samples: NewSamples[np.ndarray]) -> Measurements:
        table = samples.table()
        assert table is not None
        is_missing = missing_features.find_missing_values(model.schema, samples)
        flags = {MISSING_FLAG: is_missing, UNSEEN_CATEGORY_FLAG: np.isnan(samples.inputs) & ~is_missing}
        if model.reference:
            flags[OUT_OF_RANGE_FLAG] = find_out_of_range(model.schema, model.reference, samples.inputs)
        used = {table[name].name for name in model.schema.names}
        others = {name: column for name, column in table.columns.items() if name not in used}
        return Measurements(
            model.schema.names, samples.inputs, replace(table, columns=others) if others else None, flags
        )

    def compute_fingerprints(self, schema: TableSchema, inputs: np.ndarray) -> np.ndarray:
        return _hash_rows(inputs)

    def group_duplicates(self, values: np.ndarray, fingerprints: np.ndarray) -> np.ndarray:
        return find_duplicate_rows(values)

    def find_training_duplicates(self, training: Dataset, columns: list[str], values: np.ndarray) -> np.ndarray:
        """For coarse features, where two patients can have the same values by chance."""
        inputs = narrow_type(training.inputs, np.ndarray)[:, pd.Index(training.schema.names).get_indexer(columns)]
        is_equal = np.isin(_hash_rows(values), _hash_rows(inputs))
        return is_equal & (find_duplicate_rows(np.vstack([inputs, values]))[len(inputs) :] < len(inputs))

    def estimate_importance(self, model: ModelState) -> np.ndarray:
        return missing_features.estimate_importance(model)

    def find_withheld(self, model: ModelState, inputs: np.ndarray) -> np.ndarray:
        """An unseen category, such as "pending", tells the model no more than a missing value does."""
        return missing_features.find_withheld(model, np.isnan(inputs))


def _to_data_frame(source: Any, schema: TableSchema) -> pd.DataFrame:
    is_one_patient = isinstance(source, dict | pd.Series) and all(np.ndim(v) == 0 for _, v in source.items())
    frame = pd.DataFrame([source] if is_one_patient else source)
    is_unnamed = isinstance(frame.columns, pd.RangeIndex) and frame.shape[1] == len(schema.names)
    return frame.set_axis(schema.names, axis=1) if is_unnamed else frame


def _find_unguessable_rows(inputs: np.ndarray) -> np.ndarray:
    """Return which rows are too improbable to be found by trying the likeliest combinations of values first."""
    bits = np.zeros(len(inputs))
    for column in inputs.T:
        codes = pd.factorize(column + 0.0, use_na_sentinel=False)[0]
        bits -= np.log2(np.bincount(codes) / len(codes))[codes]
        if bits.min() >= _MIN_BITS_PER_ROW:
            break
    return bits >= _MIN_BITS_PER_ROW


def _hash_rows(inputs: np.ndarray) -> np.ndarray:
    state = np.zeros(len(inputs), np.uint64)
    with np.errstate(over="ignore"):
        for column in inputs.T:
            # Single precision, so that a spreadsheet round trip preserves the hash.
            state += np.nan_to_num(column + 0.0, nan=-3e38).astype(np.float32).view(np.uint32) + np.uint64(1)
            for _ in range(2):
                state *= np.uint64(0x9E3779B97F4A7C15)
                state ^= state >> np.uint64(29)
    return state


ADAPTER = TableInference()
