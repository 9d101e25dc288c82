"""Setting a test set aside before anything is learnt from the data."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dxlab.datasets.corrections import apply_corrections, list_corrections
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.finding import Finding
from dxlab.datasets.flow import extend_flow
from dxlab.datasets.schema import Schema
from dxlab.model_selection.folds import exclude_held_out_groups
from dxlab.utils.errors import InputError, format_count, format_list
from dxlab.utils.value_parsing import normalize_spelling

_MAX_EXCLUDED_FRACTION = 0.25  # of the training samples


def reserve_test_set(dataset: Dataset, selector: str) -> tuple[Dataset, Dataset, str]:
    """Split `dataset` by `selector`, which is COLUMN=VALUE or COLUMN=V1,V2.

    Returns the training samples, the test samples and `selector` as the data spells it. A training sample that
    shares a patient or a duplicate with a test sample is in neither part.
    """
    dataset, column, values = _resolve_selector(dataset, selector)
    selector = f"{column}={','.join(values)}"
    is_test = np.isin(dataset.metadata[column], values)
    if is_test.all():
        raise InputError(f"The test set '{selector}' holds every sample, so none is left to train on.")
    is_training = exclude_held_out_groups(is_test, dataset.groups)
    candidate_count = int((~is_test).sum())
    excluded_count = candidate_count - int(is_training.sum())
    if excluded_count > _MAX_EXCLUDED_FRACTION * candidate_count:
        raise InputError(
            f"The test set '{selector}' is not independent: {excluded_count:,} of the {candidate_count:,} training "
            "samples share a patient or a duplicate with it, and at most a quarter can be left out. Split the data "
            "by patient, or leave out the test set and use cross-validation."
        )
    overlap = "No patient or duplicate is on both sides."
    if excluded_count:
        overlap = (
            "Left out of training for sharing a patient or a duplicate with it: "
            f"{format_count(excluded_count, 'sample')}."
        )
    message = f"The test set '{selector}' ({format_count(int(is_test.sum()), 'sample')}) is set aside. {overlap}"
    if is_test[list(list_corrections(dataset))].any():
        message += " Its samples take no corrections."
    training = _drop_unused_categories(resolve_predefined_split(dataset, column, message).select_rows(is_training))
    test = replace(
        apply_corrections(dataset, {}).select_rows(is_test), findings=(), confounders=(), matching_strata=None
    )
    flow = extend_flow(dataset.flow, "Set aside as the test set", candidate_count)
    flow = extend_flow(flow, "Sharing a patient or a duplicate with the test set", len(training))
    return replace(training, flow=flow), test, selector


def resolve_predefined_split(dataset: Dataset, column: str, message: str) -> Dataset:
    """Replace the `predefined-split` findings of `column` with a handled one that says `message`."""
    others = [finding for finding in dataset.findings if not is_split_finding(finding, column)]
    return replace(dataset, findings=(*others, Finding("predefined-split", message, f"{column}=", is_handled=True)))


def is_split_finding(finding: Finding, column: str) -> bool:
    return finding.code == "predefined-split" and finding.subject.startswith(f"{column}=")


def _resolve_selector(dataset: Dataset, selector: str) -> tuple[Dataset, str, list[str]]:
    separators = [index for index, character in enumerate(selector) if character == "="]
    # A header may itself hold "=".
    index = next((each for each in separators if dataset.find_column(selector[:each])), min(separators, default=0))
    requested = selector[index + 1 :]
    if not index or not requested.strip():
        raise InputError(f"The test set must be given as COLUMN=VALUE, such as set=test; received '{selector}'.")
    dataset, column = dataset.move_to_metadata(selector[:index], "take the test set from")
    spellings = {normalize_spelling(value): value for value in np.unique(dataset.metadata[column]).tolist() if value}
    names = [requested] if normalize_spelling(requested) in spellings else requested.split(",")
    if unknown := [name for name in names if normalize_spelling(name) not in spellings]:
        raise InputError(
            f"'{column}' has no value {format_list(unknown)}. Choose among {format_list(spellings.values(), 20)}."
        )
    return dataset, column, list(dict.fromkeys(spellings[normalize_spelling(name)] for name in names))


def _drop_unused_categories(dataset: Dataset) -> Dataset:
    """A category that only test samples have must not reach the model's schema."""
    if not dataset.schema.is_category.any():
        return dataset
    features = list(dataset.schema.features)
    for index in np.flatnonzero(dataset.schema.is_category):
        codes = np.unique(dataset.matrix[:, index])
        categories = tuple(features[index].format_value(code) for code in codes[~np.isnan(codes)])
        features[index] = replace(features[index], categories=categories)
    schema = dataset.schema.replace_features(features)
    return replace(dataset, schema=schema, inputs=encode_for_schema(dataset, schema))


def encode_for_schema(dataset: Dataset, schema: Schema) -> np.ndarray:
    """Return the table's matrix with the features and category codes of `schema`. Other categories become NaN."""
    columns = pd.Index(dataset.schema.names).get_indexer(schema.names)
    inputs = np.asfortranarray(dataset.matrix[:, columns])
    for index in np.flatnonzero(schema.is_category):
        categories = dataset.schema.features[columns[index]].categories or ()
        codes = {category: code for code, category in enumerate(schema.features[index].categories or ())}
        recoded = np.array([*(codes.get(category, np.nan) for category in categories), np.nan])
        inputs[:, index] = recoded[np.nan_to_num(inputs[:, index], nan=-1).astype(int)]
    return inputs
