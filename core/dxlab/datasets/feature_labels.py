"""Display names and units for features, as in `--feature-label "Glucose=Fasting glucose [mg/dL]"`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeAlias

from dxlab.datasets.dataset import Dataset
from dxlab.utils.errors import InputError, format_list

FeatureLabels: TypeAlias = str | Sequence[str] | Mapping[str, str]
MAX_LABEL_LENGTH = 80
_LABEL = re.compile(r"(?P<label>.*?) ?(\[(?P<unit>[^][]*)\])?")


def list_feature_labels(dataset: Dataset) -> dict[str, str]:
    """Return the text that `apply_feature_labels` takes, for each feature that has one."""
    return {
        each.name: f"{each.label} [{each.label_unit}]".lstrip() if each.label_unit else each.label
        for each in dataset.schema.features
        if each.label or each.label_unit
    }


def apply_feature_labels(dataset: Dataset, labels: FeatureLabels | None) -> Dataset:
    """Each label is a name, a unit in square brackets, or both. An empty one restores the column's own.

    Raises `InputError` for an unknown column, and for a label that is too long or names two features.
    """
    if not labels:
        return dataset
    features = {feature.name: feature for feature in dataset.schema.features}
    for column, text in labels.items() if isinstance(labels, Mapping) else _split_pairs(dataset, labels):
        if (name := dataset.find_column(str(column).strip()) or "") not in features:
            raise InputError(f"There is no feature '{column}' to label. Choose among {format_list(features, 30)}.")
        if len(text := " ".join(str(text or "").split())) > MAX_LABEL_LENGTH:
            raise InputError(f"The label of '{name}' may have {MAX_LABEL_LENGTH} characters; it has {len(text)}.")
        match = _LABEL.fullmatch(text)
        assert match is not None
        features[name] = replace(features[name], label=match["label"], label_unit=(match["unit"] or "").strip())
    names = [feature.display_name for feature in features.values()]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"The label '{repeated}' would stand for two features. Give each a different one.")
    labelled = replace(dataset, schema=dataset.schema.replace_features(features.values()))
    vars(labelled)["groups"] = dataset.groups
    return labelled


def _split_pairs(dataset: Dataset, pairs: str | Sequence[str]) -> list[tuple[str, str]]:
    result = []
    for pair in [pairs] if isinstance(pairs, str) else pairs:
        if not (separators := [index for index, character in enumerate(pair) if character == "="]):
            raise InputError(f"A feature's label has the form COLUMN=LABEL [UNIT]; received '{pair}'.")
        index = next((each for each in separators if dataset.find_column(pair[:each].strip())), separators[0])
        result.append((pair[:index], pair[index + 1 :]))
    return result


@lru_cache(maxsize=2)
def rename_to_labels(dataset: Dataset) -> Dataset:
    """Return `dataset` with each label as its feature's name, for a view that only displays it."""
    if not list_feature_labels(dataset):
        return dataset
    features = (replace(feature, name=feature.display_name) for feature in dataset.schema.features)
    return replace(dataset, schema=dataset.schema.replace_features(features))
