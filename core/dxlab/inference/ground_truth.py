"""The true classes and the patients that a file of new samples names, if it does."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from dxlab.datasets.classes import MAX_CLASSES, infer_positive_class, match_classes
from dxlab.datasets.dataset import EXCLUDED
from dxlab.grouping.table_search import search_table
from dxlab.inference.fitted_model import FittedModel
from dxlab.io.tables.table import Column, Table
from dxlab.modalities.table.roles import find_named_target
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.value_parsing import normalize_value

# Two sites that both number their patients from 1 share ids too, but then the classes often disagree.
MIN_LABEL_AGREEMENT = 0.8


@dataclass(frozen=True, eq=False)
class GroundTruth:
    labels: np.ndarray  # indices into the model's classes; `EXCLUDED` for no match
    patients: np.ndarray  # empty text where unknown
    mapping_note: str  # how the file's values were matched to the classes


def propose_target(extras: Table | None, model: FittedModel) -> str | None:
    """Return the column named as the training target, or else a diagnosis-like column whose values match."""
    if extras is None:
        return None
    if (same := extras.find_column(model.about["target"])) and same.kind != "empty":
        return same.name
    with suppress(InputError):
        if (named := find_named_target(extras)) and set(_map_values_to_classes(named, model, ())) - {EXCLUDED}:
            return named.name
    return None


def propose_patient(extras: Table, target: str) -> str | None:
    if column := extras.find_column("patient"):
        return column.name
    used = search_table(extras, target).select_grouping(None).used if extras[target].distinct_count else ()
    return used[0].column if used else None


def _read_patients(extras: Table, target: str, patient: str | None) -> np.ndarray:
    patients = np.full(len(extras), "", object)
    if patient:
        search = search_table(extras, target)
        if (ids := search.select_grouping(patient).ids) is not None:
            patients[search.rows] = ids
    return patients.astype(str)


def read_ground_truth(
    extras: Table, model: FittedModel, target: str, patient: str | None, positive: tuple[str, ...]
) -> GroundTruth:
    column = extras[target]
    matched = _map_values_to_classes(column, model, positive)
    if (matched == EXCLUDED).all():
        raise InputError(
            f"'{column.name}' has only classes that were dropped in training. "
            f"Use patients of {format_list(model.class_names)}."
        )
    parts = [
        f"{format_list(values)} as {title}"
        for label, title in enumerate(model.class_titles)
        if len(values := column.categories.categories[matched == label])
    ]
    patients = _read_patients(extras, column.name, patient)
    reading = f"'{column.name}' is read with {', and '.join(parts[::-1])}."
    return GroundTruth(np.r_[matched, EXCLUDED][column.categories.codes], patients, reading)


def _map_values_to_classes(column: Column, model: FittedModel, positive: tuple[str, ...]) -> np.ndarray:
    """Return the class index of each category of `column`, or `EXCLUDED`."""
    values, is_binary = list(column.categories.categories), len(model.class_names) == 2
    if not 0 < len(values) <= MAX_CLASSES:
        raise InputError(
            f"'{column.name}' has {len(values):,} different values, so it holds no classes. Choose another."
        )
    known = model.class_indices
    matched = np.array([known.get(normalize_value(value), EXCLUDED) for value in values])
    is_known = np.array([normalize_value(value) in known for value in values])
    if positive:
        if not is_binary:
            raise InputError("A positive class is for a model of two classes. Leave it out.")
        named = {known.get(normalize_value(name)) for name in positive}
        if len(values) == 1 and named == {1}:
            return np.where(is_known, matched, 0)  # a set of controls lacks the positive class
        is_positive = np.isin(values, match_classes(positive, values))
        # Only a file that spells its classes as the training data did can hold the dropped ones.
        is_dropped = is_known & (matched == EXCLUDED) & ~is_positive & (matched[is_positive] == 1).all()
        return np.where(is_dropped, EXCLUDED, is_positive)
    if is_known.all() or len(set(matched) - {EXCLUDED}) > 1:
        return matched
    if is_binary and not _is_positive_class_healthy(model) and (inferred := infer_positive_class(values)):
        labels = (np.array(values) == inferred).astype(int)
        if (labels == matched)[is_known].all():
            return labels
    remedy = "Name the positive class (--positive on the command line)" if is_binary else "Rename them"
    if is_binary and len(values) == 1:
        remedy += f": '{values[0]}' if these patients are positive, and '{model.class_names[1]}' if they are negative"
    raise InputError(
        f"'{column.name}' has {format_list(values)}, "
        f"and the model's classes are {format_list(model.class_names)}. {remedy}."
    )


def _is_positive_class_healthy(model: FittedModel) -> bool:
    """Whether the names say that the model detects the absence of the condition, as with `positive="benign"`."""
    negatives, positives = ([text for text, label in model.class_indices.items() if label == side] for side in (0, 1))
    return any(infer_positive_class(pair) == pair[0] for pair in product(negatives, positives))


def normalize_ids(ids: np.ndarray) -> np.ndarray:
    """Return keys that ignore case and, if that merges no ids, the leading zeros that spreadsheets drop."""
    codes, distinct = pd.factorize(ids)
    keys = [normalize_value(each) for each in distinct]
    bare = [key.lstrip("0") or "0" if key.isdigit() else key for key in keys]
    return np.array(bare if len(set(bare)) == len(set(keys)) else keys)[codes]
