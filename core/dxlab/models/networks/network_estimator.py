"""The estimator of a network that is trained end to end."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np

from dxlab.datasets.preprocessor import FittedPreprocessor, PreparedData, Preprocessor
from dxlab.datasets.schema import Samples
from dxlab.models.estimator import EpochCallback, Estimator, TrainingData, TrainingResult
from dxlab.models.neural.architecture import Architecture
from dxlab.models.neural.augmentation import Augmentation
from dxlab.models.neural.network import FittedNetwork
from dxlab.models.resources import MATRIX_BYTES_PER_VALUE, ResourceEstimate, Workload

KERAS_BYTES = 7e8
BACKBONE_COMPILE_SECONDS = 25.0
SECONDS_PER_MULTIPLICATION = 6e-11  # forward and backward
_SECONDS_PER_ACTIVATION = 3e-9
_SECONDS_PER_SAMPLE = 1e-4
_SECONDS_PER_TRAINING = 0.5
_LAYER_COMPILE_SECONDS = 0.2
_BYTES_PER_PARAMETER = 45
_BYTES_PER_ACTIVATION = 8
_ACTIVATIONS_PER_MULTIPLICATION = 0.01  # inside a backbone


@runtime_checkable
class _RowAugmenter(Protocol):
    """A preprocessor that appends augmented rows before training, each derived from several samples."""

    def augment_rows(
        self, steps: FittedPreprocessor, inputs: Samples, labels: np.ndarray, seed: int
    ) -> tuple[np.ndarray, np.ndarray]: ...


@runtime_checkable
class _BatchAugmenter(Protocol):
    """A preprocessor whose samples are augmented batch by batch."""

    @property
    def augmentation(self) -> Augmentation: ...


@dataclass(frozen=True, kw_only=True)
class NetworkEstimator(Estimator):
    architecture: Architecture
    view: str = "image"

    uses_early_stopping = True

    def prepare_data(self, data: TrainingData, preprocessor: Preprocessor) -> PreparedData:
        return data.prepare_view(preprocessor, "pretrained" if self.architecture.pretrained else self.view)

    def fit_fold(
        self,
        data: TrainingData,
        preprocessor: Preprocessor,
        hyperparameters: Mapping[str, Any],
        on_epoch: EpochCallback,
    ) -> TrainingResult:
        """Train once on each of the first inner folds, stop early on its validation samples, and average."""
        from dxlab.models.neural.training import train_network

        architecture = self.architecture.apply_hyperparameters(**hyperparameters)
        steps, x, y, _ = self.prepare_data(data, preprocessor)
        validation = []
        for index, (train, samples) in enumerate(data.inner_folds[: architecture.trainings]):
            train_rows = data.get_row_indices(train)
            validation_rows = data.get_row_indices(samples)
            if isinstance(preprocessor, _RowAugmenter):  # the augmented rows of `x` derive from validation samples too
                training = preprocessor.augment_rows(steps, data.dataset.inputs[train], y[train_rows], data.seed)
            else:
                training = x[train_rows], y[train_rows]
            network = train_network(
                architecture,
                training,
                (x[validation_rows], y[validation_rows]),
                data.class_count,
                augmentation=preprocessor.augmentation if isinstance(preprocessor, _BatchAugmenter) else Augmentation(),
                seed=data.seed + index,
                report=partial(on_epoch, index),
            )
            validation.append((samples, network))
        return TrainingResult(FittedNetwork.from_trainings([network for _, network in validation]), validation)

    def estimate_resources(self, workload: Workload) -> ResourceEstimate:
        """Assumes that no training stops early."""
        architecture = self.architecture
        layers = architecture.describe_layers(workload.input_shape, workload.class_count)
        multiplications = float(layers["multiplications"].sum())
        activations = float(layers["values"].sum())
        sample_seconds = _SECONDS_PER_SAMPLE + SECONDS_PER_MULTIPLICATION * multiplications
        sample_seconds += _SECONDS_PER_ACTIVATION * activations
        augmented_count = workload.sample_count * workload.augmentation_factor
        epoch_size = architecture.steps * architecture.batch_size or 0.6 * augmented_count
        training_seconds = _SECONDS_PER_TRAINING + sample_seconds * epoch_size * architecture.epochs
        compile_seconds = _LAYER_COMPILE_SECONDS * len(layers)
        if architecture.trunk:
            compile_seconds += BACKBONE_COMPILE_SECONDS
            activations += _ACTIVATIONS_PER_MULTIPLICATION * multiplications
        memory = KERAS_BYTES + MATRIX_BYTES_PER_VALUE * workload.row_count * workload.column_counts.get(self.view, 0)
        memory += _BYTES_PER_PARAMETER * float(layers["parameters"].sum())
        return ResourceEstimate(
            fit_seconds=training_seconds * architecture.trainings,
            trial_seconds=training_seconds + compile_seconds / architecture.trainings,
            setup_seconds=compile_seconds,
            memory=memory + _BYTES_PER_ACTIVATION * activations * architecture.batch_size,
        )
