"""Strata, and the confounder that a dataset stores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from dxlab.metrics.intervals import Estimate

Source = Literal["column", "date", "missingness", "format", "size", "mask"]
# Several covariates are tested, so an interval that merely excludes 0.5 is not enough.
MIN_AUC = 0.6
MIN_LOWER_LIMIT = 0.52
_MIN_DATE_LOWER_LIMIT = 0.56  # a date's AUC is the best of five tests
_COLUMN_PREFERENCE = 0.05  # of AUC: a column is easier to act on than the missingness that it causes


@dataclass(frozen=True, eq=False)
class Strata:
    unit: str  # completes "within each …"
    codes: np.ndarray  # shape (samples,): indices into `levels`
    levels: tuple[str, ...]

    @property
    def values(self) -> np.ndarray:
        return np.array(self.levels)[self.codes]

    def is_determined_by(self, codes: np.ndarray) -> bool:
        """Whether samples with equal `codes` always share a stratum."""
        return len(pd.unique(codes.astype(np.int64) * len(self.levels) + self.codes)) == len(pd.unique(codes))


@dataclass(frozen=True, eq=False)
class Confounder:
    name: str  # as `adjust_for` takes it
    title: str  # a noun phrase for messages
    source: Source
    strata: Strata
    auc: Estimate  # of the confounder alone

    @property
    def predicts_class(self) -> bool:
        return exceeds_threshold(self.auc) and (self.source != "date" or self.auc.low > _MIN_DATE_LOWER_LIMIT)

    @property
    def priority(self) -> float:
        return self.auc.value - (_COLUMN_PREFERENCE if self.source == "missingness" else 0)

    def select_rows(self, rows: np.ndarray) -> "Confounder":
        return replace(self, strata=replace(self.strata, codes=self.strata.codes[rows]))

    def to_json(self) -> dict[str, Any]:
        """Everything but `strata.codes`, which is saved as an array."""
        return {
            "name": self.name,
            "title": self.title,
            "source": self.source,
            "unit": self.strata.unit,
            "levels": self.strata.levels,
            "auc": list(self.auc),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any], codes: np.ndarray) -> "Confounder":
        strata = Strata(saved["unit"], codes, tuple(saved["levels"]))
        return cls(saved["name"], saved["title"], saved["source"], strata, Estimate(*saved["auc"]))


def cross_strata(parts: Sequence[Strata]) -> Strata:
    """Return one stratum for each combination of levels that occurs."""
    combinations, codes = np.unique(np.column_stack([each.codes for each in parts]), axis=0, return_inverse=True)
    levels = tuple(", ".join(each.levels[code] for each, code in zip(parts, row, strict=True)) for row in combinations)
    return Strata(f"combination of {' and '.join(each.unit for each in parts)}", codes.ravel(), levels)


def exceeds_threshold(auc: Estimate) -> bool:
    return bool(auc.value >= MIN_AUC and auc.low > MIN_LOWER_LIMIT)
