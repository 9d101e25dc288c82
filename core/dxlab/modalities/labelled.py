"""Samples with their raw class values: a `Dataset` before its classes are merged or dropped."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from dxlab.checks.few_events import check_few_events
from dxlab.checks.skipped_samples import check_dropped_classes
from dxlab.confounding.detection import detect_confounders
from dxlab.confounding.findings import attach_confounders
from dxlab.datasets.class_names import get_default_title
from dxlab.datasets.classes import ClassGrouping, group_classes, join_class_names, label_values
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.finding import Finding
from dxlab.datasets.flow import Flow, extend_flow
from dxlab.datasets.patient_grouping import PatientGrouping
from dxlab.datasets.sample_filter import SampleFilter, match_condition
from dxlab.datasets.schema import Samples, Schema
from dxlab.grouping.selection import GroupingSearch, Selection
from dxlab.io.tables.column import MIN_CATEGORY_PATIENTS
from dxlab.utils.errors import InputError, format_count, format_list
from dxlab.utils.serialization import to_record
from dxlab.utils.value_parsing import normalize_spelling

_ID_COLUMNS = ("patient", "sample")


class Labelled:
    name: str
    target: str
    schema: Schema
    inputs: Samples
    values: pd.Categorical
    samples: np.ndarray
    patients: np.ndarray
    metadata: dict[str, np.ndarray]
    findings: tuple[Finding, ...]
    duplicate_group_ids: np.ndarray
    origin: dict[str, Any]
    groups: np.ndarray  # equal for one patient's samples; `duplicate_group_ids` is also equal for duplicates
    search: GroupingSearch
    selection: Selection
    patient_grouping: PatientGrouping
    flow: Flow = ()
    filtered_out: Sequence[object] = ()  # the samples that `apply_filter` removed
    image_sizes: np.ndarray | None = None  # shape (samples, 2): height and width

    @property
    def class_counts(self) -> dict[str, int]:
        return {str(name): int(count) for name, count in self.values.value_counts().items()}

    def list_filter_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.metadata, self.target, *_ID_COLUMNS]))

    def read_column(self, name: str) -> tuple[str, np.ndarray]:
        """Return the spelling of `name`, one of `list_filter_columns`, and each sample's value as text."""
        names = self.list_filter_columns()
        found = (
            name
            if name in names
            else {normalize_spelling(each): each for each in names[::-1]}.get(normalize_spelling(name))
        )
        if found is None:
            raise InputError(f"There is no column '{name}' to filter by. Choose among {format_list(names, 30)}.")
        return found, self._get_column_values(found).astype(str)

    def _get_column_values(self, name: str) -> np.ndarray:
        own = {"patient": self.patients, "sample": self.samples, self.target: np.asarray(self.values)}
        return (own | self.metadata)[name]

    def apply_filter(self, sample_filter: SampleFilter) -> "Labelled":
        """Return the samples that pass. Patients and duplicates stay as they were found among all samples."""
        if not sample_filter:
            return self
        is_kept, filtered = sample_filter.compute_mask(self.read_column), copy.copy(self)
        for name in ("inputs", "samples", "patients", "groups", "duplicate_group_ids", "image_sizes"):
            if (values := getattr(self, name)) is not None:
                setattr(filtered, name, values[is_kept])
        filtered.values = self.values[is_kept].remove_unused_categories()
        filtered.metadata = {name: values[is_kept] for name, values in self.metadata.items()}
        conditions = {name: list(map(self._anonymise_condition, each)) for name, each in asdict(sample_filter).items()}
        filtered.origin = self.origin | conditions
        options = [f"{name} {condition}" for name, each in conditions.items() for condition in dict.fromkeys(each)]
        message = (
            f"{(~is_kept).sum():,} of {format_count(len(is_kept), 'sample')} left out, as asked: {'; '.join(options)}."
        )
        filtered.filtered_out = self.samples[~is_kept].tolist()
        filtered.flow = extend_flow(self.flow, f"Filtered out ({'; '.join(options)})", is_kept.sum())
        filtered.findings = (*self.findings, Finding("skipped-samples", message, brief=message))
        return filtered

    def _anonymise_condition(self, condition: str) -> str:
        """A report states the filter, so the values of an id, and those of only a few patients, are withheld."""
        name, matches = match_condition(condition, self.read_column)
        patient_counts = pd.Series(self.groups[matches]).groupby(self.read_column(name)[1][matches]).nunique()
        is_anonymous = (
            name in (*self.metadata, *self.schema.names, self.target) and patient_counts.min() >= MIN_CATEGORY_PATIENTS
        )
        return condition if is_anonymous else f"{name}=WITHHELD"

    def to_dataset(self, grouping: ClassGrouping, class_titles: Mapping[str, str] | None = None) -> Dataset:
        for finding in self.findings:
            if finding.code in ("damaged-numbers", "mixed-units", "ambiguous-patients"):
                raise InputError(finding.message)
        classes = group_classes(list(self.values.categories), grouping, self.target)

        def format_title(members: tuple[str, ...]) -> str:
            if len(members) > self.schema.modality.max_merged_names and members == classes[0] and len(classes) == 2:
                return "other"
            names = join_class_names([(class_titles or {}).get(member, member) for member in members])
            return get_default_title(names, self.target)

        titles, names = tuple(map(format_title, classes)), tuple(map(join_class_names, classes))
        return replace(
            self.build_dataset(classes),
            class_titles=titles if len(set(titles)) == len(titles) else names,
            origin=self.origin | to_record(grouping),
        )

    def build_dataset(self, classes: Sequence[Sequence[str]]) -> Dataset:
        """Return the samples of `classes`, with the findings and confounders that depend on those classes."""
        value_labels = label_values(self.values.categories, classes)
        labels = np.array(list(value_labels.values()))[self.values.codes]
        kept = slice(None) if labels.min() >= 0 else labels >= 0
        few = check_few_events(self.values, self.patients, classes, len(self.schema.names))
        names = tuple(map(join_class_names, classes))
        dataset = Dataset(
            name=self.name,
            schema=self.schema,
            inputs=self.inputs[kept],
            labels=labels[kept],
            classes=names,
            class_titles=names,
            value_labels=value_labels,
            target=self.target,
            samples=self.samples[kept],
            patients=self.patients[kept],
            metadata={name: column[kept] for name, column in self.metadata.items()},
            findings=(*self.findings, *check_dropped_classes(self.values[labels < 0]), *few),
            duplicate_group_ids=self.duplicate_group_ids[kept],
            flow=extend_flow(self.flow, "Of a class that was dropped", (labels >= 0).sum()),
            patient_grouping=self.patient_grouping,
            image_sizes=None if self.image_sizes is None else self.image_sizes[kept],
        )
        return attach_confounders(dataset, detect_confounders(dataset))
