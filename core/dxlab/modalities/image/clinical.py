"""Clinical columns, such as age, that a table gives for each image."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dxlab.datasets.schema import MAX_CATEGORIES, Feature
from dxlab.io.images.image_set import ImageSet
from dxlab.io.tables.column import MIN_CATEGORY_PATIENTS
from dxlab.io.tables.table import Table
from dxlab.modalities.image.steps import CLINICAL_VIEW
from dxlab.modalities.table.schema import TableSchema, create_feature
from dxlab.models.pipeline import Predictor
from dxlab.utils.errors import InputError


def create_clinical_features(
    table: Table, names: Sequence[str], table_rows: np.ndarray, patients: np.ndarray
) -> tuple[Feature, ...]:
    """`table_rows` holds each image's row of `table`, or -1, and `patients` its patient's index."""
    rows, patients = table_rows[table_rows >= 0], patients[table_rows >= 0]
    features = []
    for column in dict.fromkeys(table[name] for name in names):
        if column.kind not in ("number", "category"):
            raise InputError(
                f"'{column.name}' holds neither numbers nor categories, so it cannot be a clinical feature."
            )
        feature = create_feature(column, rows, patients)
        if feature.categories is not None:
            # A model names its categories, so one that few patients have could identify them.
            counts = pd.Series(patients).groupby(column.categories[rows], observed=True).nunique()
            common = counts[counts >= MIN_CATEGORY_PATIENTS].nlargest(MAX_CATEGORIES)
            if common.empty:
                raise InputError(
                    f"No value of '{column.name}' is shared by {MIN_CATEGORY_PATIENTS} patients, so it cannot be a "
                    "clinical feature."
                )
            feature = replace(feature, categories=tuple(common.index))
        features.append(feature)
    return tuple(features)


def attach_clinical_values(
    images: ImageSet, features: tuple[Feature, ...], table: Table, table_rows: np.ndarray
) -> ImageSet:
    """Give each image its numbers, and an indicator for each category. What the table lacks is NaN."""
    matrix = TableSchema(features).encode_table(table, table_rows.clip(0))
    matrix[table_rows < 0] = np.nan
    parts = [
        values[:, None]
        if feature.categories is None
        else np.where(np.isnan(values[:, None]), np.nan, values[:, None] == np.arange(len(feature.categories)))
        for feature, values in zip(features, matrix.T, strict=True)
    ]
    pairs = zip(images.records, np.hstack(parts).tolist(), strict=True)
    return replace(images, records=tuple(replace(record, clinical=tuple(values)) for record, values in pairs))


def decode_clinical_values(images: ImageSet, features: tuple[Feature, ...]) -> np.ndarray:
    """Return a column for each feature, with a category as its index."""
    parts = np.split(images.clinical, np.cumsum([len(each.categories or [0]) for each in features]), axis=1)
    matrix = np.empty((len(images), len(features)))
    for index, (feature, part) in enumerate(zip(features, parts, strict=False)):
        matrix[:, index] = (
            np.where(np.isnan(part[:, 0]), np.nan, part.argmax(axis=1)) if feature.categories else part[:, 0]
        )
    return matrix


def uses_clinical_columns(predictor: Predictor) -> bool:
    return any(getattr(member.steps, "view", "") == CLINICAL_VIEW for member in predictor.members.values())
