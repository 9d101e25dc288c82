"""Nested cross-validation of a table of readings, as for any other table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import Feature
from dxlab.modalities.table.schema import TableSchema
from dxlab.model_selection.cross_validation import run_cross_validation
from dxlab.model_selection.nested import CrossValidationResult
from dxlab.model_selection.settings import design_study


def build_schema(table: pd.DataFrame) -> TableSchema:
    return TableSchema(tuple(Feature(str(name)) for name in table.columns))


def with_inputs(dataset: Dataset, table: pd.DataFrame) -> Dataset:
    """Replace the features of `dataset` with `table`, keeping its labels, patients and duplicate groups."""
    return replace(
        dataset, schema=build_schema(table), inputs=table.to_numpy(float), duplicate_group_ids=dataset.groups
    )


def cross_validate_readings(
    dataset: Dataset, folds: np.ndarray, models: Sequence[str], seed: int, trainable: np.ndarray | None = None
) -> CrossValidationResult:
    settings = design_study(dataset, models=models, folds=2, repeats=1, seed=seed).settings
    return run_cross_validation(dataset, settings, folds, trainable)
