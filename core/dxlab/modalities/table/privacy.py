"""Removing unread columns and rare categories from a table model."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.io.tables.column import MIN_CATEGORY_PATIENTS
from dxlab.modalities.table.steps import WITHHELD_CODE, TableSteps, count_category_patients
from dxlab.models.pipeline import Predictor

_MIN_IDENTIFIER_VALUES = 10
_MIN_SINGLE_CLASS_FRACTION = 0.9


def drop_unread_columns(dataset: Dataset, predictor: Predictor) -> tuple[Dataset, Predictor]:
    """Return the table and the predictor with only the columns that some member reads."""
    columns, narrowed = predictor.restrict_to_used_columns()
    if len(columns) in (0, len(dataset.schema.features)):
        return dataset, predictor
    return _select_columns(dataset, tuple(columns.tolist())), narrowed


def withhold_rare_categories(dataset: Dataset, predictor: Predictor) -> tuple[Dataset, Predictor]:
    """Return the table and the predictor without any category that too few patients have, renumbered to match."""
    recoded, codes_by_column = _drop_rare_codes(dataset)
    members = {}
    for name, member in predictor.members.items():
        steps = member.get_steps(TableSteps)
        pairs = steps.categories.copy()
        for column, codes in codes_by_column.items():
            is_own = pairs[:, 0] == column
            pairs[is_own, 1] = codes[pairs[is_own, 1]]
        members[name] = replace(member, steps=replace(steps, categories=pairs))
    return recoded, Predictor(members, predictor.ensemble)


@lru_cache(maxsize=2)
def _select_columns(dataset: Dataset, columns: tuple[int, ...]) -> Dataset:
    schema = dataset.schema.replace_features(dataset.schema.features[column] for column in columns)
    return replace(dataset, schema=schema, inputs=dataset.matrix[:, columns], duplicate_group_ids=dataset.groups)


@lru_cache(maxsize=2)
def _drop_rare_codes(dataset: Dataset) -> tuple[Dataset, dict[int, np.ndarray]]:
    """Also return, for each changed column, the new code of each old one."""
    features, codes_by_column = list(dataset.schema.features), {}
    is_older = dataset.patient_grouping is None
    declared = {entry.rpartition("=")[2].strip() for entry in dataset.origin.get("missing", ())}
    for column, feature in enumerate(features):
        if is_older:  # its words for a missing value were kept from three rows up
            feature = features[column] = replace(feature, missing=tuple(w for w in feature.missing if w in declared))
        if feature.categories is None:
            continue
        values = dataset.matrix[:, column]
        counts = count_category_patients(values, dataset.groups)
        is_kept = np.pad(counts, (0, len(feature.categories) - len(counts))) >= MIN_CATEGORY_PATIENTS
        if is_older and _is_patient_identifier(values, dataset.labels):
            is_kept[:] = False
        if not is_kept.all():
            features[column] = replace(feature, categories=tuple(np.array(feature.categories, object)[is_kept]))
            codes_by_column[column] = np.where(is_kept, is_kept.cumsum() - 1, WITHHELD_CODE)
    inputs = dataset.matrix.copy() if codes_by_column else dataset.matrix
    for column, codes in codes_by_column.items():
        recoded = np.append(codes, WITHHELD_CODE)[np.nan_to_num(inputs[:, column], nan=-1).astype(int)]
        inputs[:, column] = np.where(recoded == WITHHELD_CODE, np.nan, recoded)
    return replace(
        dataset, schema=dataset.schema.replace_features(features), inputs=inputs, duplicate_group_ids=dataset.groups
    ), codes_by_column


def _is_patient_identifier(values: np.ndarray, labels: np.ndarray) -> bool:
    """Formats 1 to 3 could count each visit as a patient, so there a name is recognised by having one class."""
    is_present = ~np.isnan(values)
    class_counts = count_category_patients(values, labels)[np.unique(values[is_present]).astype(int)]
    return len(class_counts) >= _MIN_IDENTIFIER_VALUES and bool(
        (class_counts == 1).mean() >= _MIN_SINGLE_CLASS_FRACTION
    )
