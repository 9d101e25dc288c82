"""The size of a fit, and the time and memory that it needs. `benchmarks/expected_cost.py` checks the figures."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

_TRAINING_FRACTION = 0.7


@dataclass(frozen=True, kw_only=True)
class Workload:
    """The size of a dataset under one preprocessor."""

    sample_count: int
    class_count: int
    row_count: int  # of the feature matrix, with any augmented rows
    column_counts: Mapping[str, int]  # of the feature matrix, by `Estimator.view`
    input_shape: tuple[int, int, int]  # of a network
    augmentation_factor: int = 1
    backbone_shape: tuple[int, int, int] = (0, 0, 0)  # the input of a frozen backbone


@dataclass(frozen=True, kw_only=True)
class ResourceEstimate:
    """For one core and no GPU."""

    fit_seconds: float = 0.0  # for one outer fold, with its inner fits
    trial_seconds: float = 0.0  # for one trial of a hyperparameter search
    setup_seconds: float = 0.0  # once in each worker
    shared_seconds: float = 0.0  # once for the study, divided among the workers
    memory: float = 0.0  # peak bytes, in addition to the process and the dataset


class RuntimeModel(NamedTuple):
    """Seconds on one core of a recent server processor for 30 columns and two classes, and their growth."""

    fit_seconds: float  # to fit 1,000 rows
    pass_seconds: float  # to pass 1,000 rows through the model, whether or not it subsamples them
    row_exponent: float
    column_exponent: float
    class_exponent: float
    max_rows: float = math.inf

    def estimate_seconds(self, row_count: int, column_count: int, class_count: int) -> float:
        thousands = min(_TRAINING_FRACTION * row_count, self.max_rows) / 1000
        fitting = self.fit_seconds * thousands**self.row_exponent * (class_count / 2) ** self.class_exponent
        return 0.002 + (fitting + self.pass_seconds * row_count / 1000) * (column_count / 30) ** self.column_exponent


FITS_PER_FOLD = 3  # the outer fit, and its part of the shared inner fits
FITS_PER_TRIAL = 2.5
MATRIX_BYTES_PER_VALUE = 6 * 8  # six copies in double precision
