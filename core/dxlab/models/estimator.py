"""`Estimator`: the interface that classical models, frozen backbones and networks share."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import PreparedData, Preprocessor
from dxlab.models.fitted_estimator import FittedEstimator, FittedLinearModel
from dxlab.models.neural.architecture import Architecture
from dxlab.models.neural.epoch import Epoch
from dxlab.models.resources import (
    FITS_PER_FOLD,
    FITS_PER_TRIAL,
    MATRIX_BYTES_PER_VALUE,
    ResourceEstimate,
    RuntimeModel,
    Workload,
)
from dxlab.models.spaces import Space

_Value = TypeVar("_Value")
EpochCallback = Callable[[int, Epoch], None]  # receives the index of a network's training, and a completed epoch

# For a model that a related one usually outperforms on small tables. At 1, these would dominate the ensemble.
LOW_PRIOR_WEIGHT = 0.2
DRAFT_FACTOR = 4
# Paul Tol's "muted" and "vibrant" colours, which are distinguishable by colour-blind readers.
PALETTE = (
    "#88CCEE", "#0077BB", "#999933", "#228833", "#AA4499", "#CC6677",
    "#EE7733", "#CCBB44", "#7766CC", "#33BBEE", "#44AA99", "#AA3355",
)  # fmt: skip


def get_palette_colour(index: int) -> str:
    """Return a colour for any `index`; the palette repeats."""
    return PALETTE[index % len(PALETTE)]


@dataclass(frozen=True, eq=False)
class TrainingData:
    """One training set, with a cache of what its fits share. Estimators read `labels`, never `dataset.labels`."""

    dataset: Dataset
    train: np.ndarray  # a mask over all samples
    labels: np.ndarray  # of the training samples; consecutive from 0 over the classes that occur
    seed: int
    # For each inner fold: its training mask, and the indices of its validation samples.
    inner_folds: Sequence[tuple[np.ndarray, np.ndarray]] = ()
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def class_count(self) -> int:
        return int(self.labels.max()) + 1

    def get_cached(self, key: Hashable, compute: Callable[[], _Value]) -> _Value:
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    def prepare_view(self, preprocessor: Preprocessor, view: str) -> PreparedData:
        return self.get_cached(
            (preprocessor, view),
            lambda: preprocessor.prepare_fold(self.dataset, self.train, self.labels, self.seed, view),
        )

    def get_row_indices(self, samples: np.ndarray) -> np.ndarray:
        """Return the rows of `PreparedData.x` for training `samples`, given as a mask or as indices."""
        return (self.train.cumsum() - 1)[samples]


class TrainingResult(NamedTuple):
    fitted_estimator: FittedEstimator
    # With early stopping, for each inner fold used: its validation samples, and the model that stopped on them.
    validation: Sequence[tuple[np.ndarray, FittedEstimator]] = ()


@dataclass(frozen=True, kw_only=True)
class Estimator:
    """A model that dxlab can train. The methods suit any model of a feature matrix; networks override them.

    A module in `models.classical` or `models.networks` registers its models by name in a dict `ESTIMATORS`.
    """

    title: str
    colour: str
    # `fit(x, y, seed, **hyperparameters)`: `x` has shape (rows, columns), and `y` every class from 0.
    fit: Callable[..., FittedEstimator] | None = None
    # For a paper's Methods: the model and its default hyperparameters, given the training rows and columns.
    describe_method: Callable[[int, int], str] | None = None
    # It takes a table's features in their own units, and is shown beside `auto` without joining it.
    is_printable: bool = False
    space: Space | None = None  # the hyperparameters that a search varies
    runtime: RuntimeModel = RuntimeModel(0.21, 0.011, 1.3, 0.5, 0, 3_000)  # noqa: RUF009  (a random forest's)
    prior_weight: float = 1.0  # in the ensemble
    is_external: bool = False  # a user's classifier, whose fits only pickle could store
    stores_training_rows: bool = False
    ignores_scale: bool = False
    max_rows: int | None = None  # `fit` subsamples a larger training set
    library: str = "numpy"  # imported before the fit is timed
    view: str = "table"  # the form in which the preprocessor supplies the samples
    # Given the training rows and columns, those of a draft: a fit with 1 / `DRAFT_FACTOR` of the trees or iterations.
    get_draft_hyperparameters: Callable[[int, int], dict[str, Any]] | None = None
    # arguments of `fit` that a search's trials can share
    build_shared_arguments: Callable[..., dict[str, Any]] | None = None
    architecture: Architecture | None = None  # of a network
    backbone: Architecture | None = None  # frozen, under the head that `fit` returns
    is_adaptive: bool = False  # whether the data sets a network's input layer, trainings and epochs
    # Batches per epoch if the user sets the epochs. A dataset that reaches this limit also gets one training only.
    max_steps: int | None = None

    uses_early_stopping: ClassVar[bool] = False  # on the inner folds, whose scores then come with the fit

    def prepare_data(self, data: TrainingData, preprocessor: Preprocessor) -> PreparedData:
        """Return the fitted preprocessor and this model's features. Cached in `data`."""
        return data.prepare_view(preprocessor, self.view)

    def fit_fold(
        self,
        data: TrainingData,
        preprocessor: Preprocessor,
        hyperparameters: Mapping[str, Any],
        on_epoch: EpochCallback,
    ) -> TrainingResult:
        """Fit on `data`. The result scores the features that `prepare_data` returns."""
        assert self.fit is not None
        _, x, y, _ = self.prepare_data(data, preprocessor)
        if data.class_count < 2 or not np.ptp(x, axis=0).any():
            counts = np.bincount(y)
            return TrainingResult(FittedLinearModel(np.zeros((x.shape[1], len(counts))), np.log(counts)))
        shared_arguments = {}
        if (build := self.build_shared_arguments) and hyperparameters:
            shared_arguments = data.get_cached((build, preprocessor, self.view), lambda: build(x, y))
        return TrainingResult(self.fit(x, y, data.seed, **shared_arguments, **hyperparameters))

    def finalize_estimator(
        self, fitted: FittedEstimator, data: TrainingData, preprocessor: Preprocessor
    ) -> FittedEstimator:
        """Return the final fit `fitted` in the form that takes the output of the fitted preprocessor."""
        return fitted

    def estimate_resources(self, workload: Workload) -> ResourceEstimate:
        column_count = workload.column_counts[self.view]
        seconds = self.runtime.estimate_seconds(workload.row_count, column_count, workload.class_count)
        return ResourceEstimate(
            fit_seconds=FITS_PER_FOLD * seconds,
            trial_seconds=FITS_PER_TRIAL * seconds,
            memory=MATRIX_BYTES_PER_VALUE * workload.row_count * column_count,
        )
