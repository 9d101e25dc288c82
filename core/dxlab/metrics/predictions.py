"""One model's held-out predictions, over all repeats."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dxlab.metrics.intervals import TRAINING_VARIANCE
from dxlab.utils.components import count_distinct_codes


@dataclass(frozen=True, eq=False)
class Predictions:
    """One entry per sample and repeat."""

    rows: np.ndarray
    repeat: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    probabilities: np.ndarray  # shape (entries, classes)
    is_external: bool = False  # the model was trained on none of these patients, in any fold
    strata: np.ndarray | None = None  # where set, the AUC compares only entries that share a stratum

    @property
    def n_classes(self) -> int:
        return self.probabilities.shape[1]

    @property
    def variance_factor(self) -> float:
        return 1.0 if self.is_external else TRAINING_VARIANCE

    @property
    def repeats(self) -> float:
        """Entries per sample; fractional while a repeat is under way."""
        return len(self.rows) / np.count_nonzero(np.bincount(self.rows))

    def count_class_patients(self) -> np.ndarray:
        """Return shape (classes,): the number of patients with a sample of each class."""
        return np.array([count_distinct_codes(self.groups[self.labels == label]) for label in range(self.n_classes)])

    def iter_repeats(self) -> Iterator[np.ndarray]:
        for repeat in np.flatnonzero(np.bincount(self.repeat)):
            yield np.flatnonzero(self.repeat == repeat)

    def select_entries(self, entries: np.ndarray) -> "Predictions":
        arrays: dict = {name: each[entries] for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **arrays)

    def get_strata(self, entries: np.ndarray) -> np.ndarray | None:
        return None if self.strata is None else self.strata[entries]

    def to_one_vs_rest(self, positive: int) -> "Predictions":
        probability = self.probabilities[:, positive]
        labels = (self.labels == positive).astype(int)
        return replace(self, labels=labels, probabilities=np.column_stack([1 - probability, probability]))
