"""`Dataset`: the samples, labels and patient ids of any modality."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dxlab.datasets.confounder import Confounder
from dxlab.datasets.finding import Finding
from dxlab.datasets.flow import Flow
from dxlab.datasets.modality import Modality
from dxlab.datasets.patient_grouping import PatientGrouping
from dxlab.datasets.schema import Samples, Schema, narrow_type
from dxlab.utils.components import find_equal_pairs, label_components
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.value_parsing import normalize_spelling

EXCLUDED = -1  # in `Dataset.corrected_labels` and `Dataset.value_labels`


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    name: str
    schema: Schema
    inputs: Samples
    labels: np.ndarray  # indices into `classes`
    classes: tuple[str, ...]  # as the data spells them; with two, the positive is last
    class_titles: tuple[str, ...]  # display names
    target: str
    samples: np.ndarray
    patients: np.ndarray
    metadata: dict[str, np.ndarray] = field(default_factory=dict)  # such as site or date; never features
    findings: tuple[Finding, ...] = ()
    filtered: dict[str, int] = field(default_factory=dict)  # by patient, the cells that the activity filter dropped
    duplicate_group_ids: np.ndarray | None = None  # equal for near duplicates too; None ties only exact ones
    origin: dict[str, Any] = field(default_factory=dict)  # the `load` options that reproduce this data
    patient_grouping: PatientGrouping | None = None  # None in studies of formats 1 to 3
    image_sizes: np.ndarray | None = None  # shape (samples, 2): height and width
    flow: Flow = ()  # empty in studies of formats 1 to 4
    confounders: tuple[Confounder, ...] = ()
    # Shape (samples, resolutions), coarsest first. Where it is set, every training set is matched on these strata.
    matching_strata: np.ndarray | None = None
    # `labels` after a user's corrections. Models learn from these, and scores use `labels`.
    corrected_labels: np.ndarray | None = None
    # The label of each value of the target. Merged values share one, and a dropped value has `EXCLUDED`.
    value_labels: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}, {len(self)} samples, classes {self.classes})"

    @property
    def modality(self) -> Modality:
        return self.schema.modality

    @property
    def kind(self) -> str:
        return self.schema.kind

    @property
    def training_labels(self) -> np.ndarray:
        """`EXCLUDED` for a sample that no training set holds."""
        return self.labels if self.corrected_labels is None else self.corrected_labels

    @property
    def matrix(self) -> np.ndarray:
        """The values of `schema.features`, with shape (samples, features). Images have no features."""
        return narrow_type(self.inputs, np.ndarray) if self.schema.features else np.empty((len(self), 0))

    @cached_property
    def groups(self) -> np.ndarray:
        """A group id for each sample, equal for one patient's samples and for duplicates. No split divides a group."""
        return link_groups(
            self.patients,
            self.schema.find_duplicates(self.inputs) if self.duplicate_group_ids is None else self.duplicate_group_ids,
        )

    @cached_property
    def patient_count(self) -> int:
        return len(pd.unique(self.patients))

    def get_class_counts(self) -> pd.Series:
        return pd.Series(np.bincount(self.labels, minlength=len(self.classes)), self.class_titles)

    @cached_property
    def fingerprint(self) -> str:
        identity = f"({self.schema.format_identity()}, {self.classes!r})"
        digest = hashlib.sha256(identity.encode() + self.schema.hash_inputs(self.inputs))
        for array in (self.labels.astype(np.int64), self.groups.astype(np.int64)):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @property
    def has_patients(self) -> bool:
        """Whether the data has patient ids, explicit or inferred."""
        # A patient column may count 1, 2, 3, like the row numbers that are the default ids.
        is_named = self.patient_grouping.method == "identifier" if self.patient_grouping else self.origin.get("patient")
        return bool(is_named or (self.patients != self.samples.astype(str)).any())

    @property
    def has_inferred_groups(self) -> bool:
        return self.patient_grouping is not None and self.patient_grouping.method == "inferred"

    def select_rows(self, rows: np.ndarray) -> "Dataset":
        selected = {name: getattr(self, name)[rows] for name in ("inputs", "labels", "samples", "patients")}
        for name in ("duplicate_group_ids", "image_sizes", "matching_strata", "corrected_labels"):
            selected[name] = None if getattr(self, name) is None else getattr(self, name)[rows]
        selected["confounders"] = tuple(confounder.select_rows(rows) for confounder in self.confounders)
        return replace(self, metadata={name: values[rows] for name, values in self.metadata.items()}, **selected)

    def find_column(self, name: str) -> str | None:
        """Return the metadata field or feature `name` as the data spells it, or None if there is none."""
        names = [*self.metadata, *self.schema.names]
        return (
            name if name in names else {normalize_spelling(each): each for each in names}.get(normalize_spelling(name))
        )

    def move_to_metadata(self, name: str, purpose: str = "split by") -> tuple["Dataset", str]:
        """Return the dataset with the column `name` in `metadata` and not in the features, and its spelling."""
        found = self.find_column(name)
        if found is None:
            names = [*self.metadata, *self.schema.names]
            remedy = f"Choose among {format_list(names, 30)}" if names else "Add it to a table of labels"
            raise InputError(f"There is no column '{name}' to {purpose}. {remedy}.")
        if found in self.metadata:
            return self, found
        index = self.schema.names.index(found)
        features = list(self.schema.features)
        moved = features.pop(index)
        if not features:
            raise InputError(f"'{found}' is the only feature, so it cannot also be the column to {purpose}.")
        values = np.array(["" if np.isnan(value) else moved.format_value(value) for value in self.matrix[:, index]])
        inputs = np.delete(self.matrix, index, axis=1)
        return replace(
            self, schema=self.schema.replace_features(features), inputs=inputs, metadata=self.metadata | {found: values}
        ), found


def link_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return connected-component ids, where samples are connected by an equal value in `first` or `second`."""
    if not len(extra_pairs := find_equal_pairs(second)):
        return pd.factorize(first)[0]
    return pd.factorize(label_components(len(first), np.r_[find_equal_pairs(first), extra_pairs]))[0]
