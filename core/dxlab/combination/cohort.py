"""The patients of several studies, joined on their ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dxlab.checks.few_events import count_patients_per_class
from dxlab.datasets.dataset import Dataset
from dxlab.grouping.folds import DEFAULT_FOLDS, assign_folds
from dxlab.grouping.patients import UNNAMED_PREFIX
from dxlab.inference.ground_truth import MIN_LABEL_AGREEMENT, normalize_ids
from dxlab.utils.components import find_equal_pairs, label_components
from dxlab.utils.errors import format_count, format_list


@dataclass(frozen=True, eq=False)
class Cohort:
    ids: np.ndarray
    patient_indices: list[np.ndarray]  # for each test: each sample's index in `ids`
    has_test: np.ndarray  # patients by tests
    is_positive: np.ndarray  # patients by tests: whether any of the samples is
    groups: np.ndarray  # shared by patients linked by a duplicate in any test
    tests_without_ids: list[int]  # the tests whose data names no patients

    @classmethod
    def from_datasets(cls, datasets: Sequence[Dataset]) -> "Cohort":
        # Row numbers replace absent ids, and row 7 of one table is not row 7 of another.
        # No id starts with a space.
        keys = [
            np.where(is_id, normalize_ids(each.patients), np.char.add(f" {test} ", each.patients))
            for test, each in enumerate(datasets)
            for is_id in [each.has_patients & ~np.char.startswith(each.patients, UNNAMED_PREFIX)]
        ]
        ids, inverse = np.unique(np.concatenate(keys), return_inverse=True)
        person = np.split(inverse, np.cumsum([len(each) for each in datasets])[:-1])
        tests = list(zip(person, datasets, strict=True))
        return cls(
            ids=ids,
            patient_indices=person,
            has_test=np.column_stack([np.bincount(indices, minlength=len(ids)) > 0 for indices in person]),
            is_positive=np.column_stack([np.bincount(indices, each.labels, len(ids)) > 0 for indices, each in tests]),
            groups=label_components(
                len(ids), np.concatenate([indices[find_equal_pairs(each.groups)] for indices, each in tests])
            ),
            tests_without_ids=[test for test, each in enumerate(datasets) if not each.has_patients],
        )

    @cached_property
    def labels(self) -> np.ndarray:
        return self.is_positive.any(axis=1).astype(int)

    @cached_property
    def conflicting(self) -> np.ndarray:
        return (self.has_test & (self.is_positive != self.labels[:, None])).any(axis=1)

    @cached_property
    def complete(self) -> np.ndarray:
        return self.has_test.all(axis=1) & ~self.conflicting

    @property
    def incompatibility(self) -> str:
        """Why the tests cannot be scored together; empty if they can."""
        shared = self.has_test.sum(axis=1) > 1
        if not shared.any():
            hint = " To join them, choose a patient column for each on the Data page." if self.tests_without_ids else ""
            return f"These studies share no patients.{hint}"
        if self.conflicting[shared].mean() > 1 - MIN_LABEL_AGREEMENT:
            return (
                f"These studies share {format_count(int(shared.sum()), 'id')}, "
                f"but {self.conflicting.sum():,} of those have "
                "another class in each, so they are taken as different people. If they are not, check the "
                "positive class."
            )
        if not self.complete.any():
            return "No patient has all of these tests."
        each = count_patients_per_class(self.labels[self.complete], self.groups[self.complete], 2)
        if each.min() < DEFAULT_FOLDS:
            return (
                f"Only {each[1]:,} positive and {each[0]:,} negative patients have all of these tests, and scoring "
                f"them together needs {DEFAULT_FOLDS} of each."
            )
        return ""

    @property
    def notes(self) -> list[str]:
        partial = int((~self.has_test.all(axis=1) & ~self.conflicting).sum())
        notes = {
            (
                f"{format_count(partial, 'patient')} lack a test. They train the tests that they have, and are "
                "scored by those."
            ): partial,
            (
                f"Left out, since the studies disagree on their class: {format_list(self.ids[self.conflicting], 5)}."
            ): self.conflicting.any(),
        }
        return [note for note, applies in notes.items() if applies]

    def assign_folds(self, repeats: int, seed: int) -> np.ndarray:
        """Return folds of shape (repeats, patients), stratified by class and by the set of tests taken."""
        kind = np.where(self.conflicting[:, None], -1, np.column_stack([self.labels, self.has_test]))
        strata, groups = np.unique(kind, axis=0, return_inverse=True)[1].ravel(), pd.factorize(self.groups)[0]
        generators = np.random.default_rng(seed).spawn(repeats)
        return np.stack([assign_folds(strata, groups, DEFAULT_FOLDS, rng) for rng in generators])
