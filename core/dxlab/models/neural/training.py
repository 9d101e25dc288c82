"""Training one network, with early stopping on validation patients."""

import json
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from dxlab.metrics.calibration import softmax
from dxlab.metrics.intervals import compute_mean_auc
from dxlab.models.neural.architecture import Architecture
from dxlab.models.neural.augmentation import Augmentation
from dxlab.models.neural.backend import find_device, load_keras
from dxlab.models.neural.batching import choose_batch_size, is_out_of_memory, iter_padded_batches
from dxlab.models.neural.epoch import Epoch
from dxlab.models.neural.keras_model import build_model, get_flat_weights
from dxlab.models.neural.network import FittedNetwork
from dxlab.models.neural.optimisers import compute_step_sizes
from dxlab.models.neural.training_feed import TrainingFeed
from dxlab.models.neural.training_step import CompiledNetwork, TrainingState

_MAX_PLOTTED_IMAGES = 300
_FALLBACK_DATA_FRACTION = 1 / 16


def train_network(
    architecture: Architecture,
    training: tuple[Any, np.ndarray],
    validation: tuple[Any, np.ndarray],
    n_classes: int,
    *,
    augmentation: Augmentation,
    seed: int,
    report: Callable[[Epoch], None],
) -> FittedNetwork:
    """Keeps the weights of the epoch with the lowest validation loss."""
    augmentation = augmentation.resolve_symmetries(*training)
    arguments = (architecture, training, validation, n_classes, augmentation, seed)
    try:
        weights = _Training(*arguments, find_device().data_bytes).run(report)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        weights = None
    if weights is None:  # outside the handler, whose traceback holds the first attempt's tensors
        weights = _Training(*arguments, _FALLBACK_DATA_FRACTION * find_device().data_bytes).run(report)
    symmetries = augmentation.symmetries if architecture.averaged else (False, False)
    return FittedNetwork(json.dumps(architecture.plan_layers(n_classes)), weights[None], *symmetries)


def get_early_stopping_patience(epochs: int) -> int:
    return max(3, epochs // 4)


class _Training:
    """`data_bytes` limits the device memory for images. It does not affect the result."""

    def __init__(
        self,
        architecture: Architecture,
        training: tuple[Any, np.ndarray],
        validation: tuple[Any, np.ndarray],
        n_classes: int,
        augmentation: Augmentation,
        seed: int,
        data_bytes: float,
    ) -> None:
        keras = load_keras()
        x, y = training
        self._architecture = architecture
        self._ops = keras.ops
        plan = architecture.plan_layers(n_classes)
        policy = find_device().training_policy
        self._network = _compile_network(json.dumps(plan), x.shape[1:], policy, architecture.optimiser, augmentation)
        keras.utils.set_random_seed(seed)
        self._model = build_model(plan, x.shape[1:], pretrained=True)
        self._feed = TrainingFeed(x, y, augmentation, architecture.batch_size, seed, data_bytes)
        self._step_count = architecture.steps or -(-len(x) * augmentation.degree // architecture.batch_size)
        self._validation_x, self._validation_y = validation
        self._validation_batch_size = choose_batch_size(self._model, len(self._validation_y), data_bytes)
        self._validation_batches = None
        if self._feed.is_resident:
            self._validation_batches = list(self._load_validation_batches())
        # Each class counts equally, as it does in augmented training; calibration restores the prevalence.
        self._class_weights = 1 / np.bincount(self._validation_y).clip(1) if augmentation.degree > 1 else None

    def run(self, report: Callable[[Epoch], None]) -> np.ndarray:
        """Return the flat weights."""
        epoch_count = self._architecture.epochs
        state = best_state = self._network.create_state(self._model)
        best_loss, best_epoch = np.inf, 0
        for epoch in range(epoch_count):
            start_time = time.perf_counter()
            state, loss, auc = self._train_epoch(state, epoch)
            probabilities, validation_loss = self._compute_validation_loss(state)
            if validation_loss < best_loss:
                best_state, best_loss, best_epoch = state._replace(moments=[]), validation_loss, epoch
            plotted = slice(None, None, -(-len(probabilities) // _MAX_PLOTTED_IMAGES))
            report(
                Epoch(
                    epoch=epoch + 1,
                    epochs=epoch_count,
                    loss=loss,
                    auc=auc,
                    validation_loss=validation_loss,
                    validation_auc=float(compute_mean_auc(probabilities, self._validation_y).value),
                    images=self._step_count * self._architecture.batch_size,
                    seconds=time.perf_counter() - start_time,
                    probabilities=probabilities[plotted, 1].round(3).tolist(),
                    labels=self._validation_y[plotted].tolist(),
                )
            )
            # The first half, at a high learning rate, is too noisy for early stopping.
            if epoch - best_epoch >= get_early_stopping_patience(epoch_count) and epoch >= epoch_count / 2:
                break
        self._network.assign_state(best_state, self._model)
        return get_flat_weights(self._model)

    def _train_epoch(self, state: TrainingState, epoch: int) -> tuple[TrainingState, float, float]:
        """Return the new state, and the mean loss and the AUC of the training batches."""
        to_device, to_host = self._ops.convert_to_tensor, self._ops.convert_to_numpy
        first_step = epoch * self._step_count
        results: list[tuple[Any, Any, np.ndarray]] = []
        for chunk, labels in self._feed.iter_chunks(self._step_count):
            step_sizes = compute_step_sizes(self._architecture, epoch, first_step + np.arange(len(chunk.labels)))
            state, loss, logits = self._network.run_steps(
                state, chunk, self._feed.noise_buffers, to_device(step_sizes), to_device(len(labels), "int32")
            )
            if results:  # waiting for the previous call keeps the device busy, and its queue short
                to_host(results[-1][0])
            results.append((loss, logits, labels))
            first_step += len(labels)
        all_logits = np.concatenate([to_host(logits)[: len(labels)] for _, logits, labels in results])
        probabilities = _require_finite(softmax(all_logits.reshape(-1, all_logits.shape[2]).astype(float)))
        auc = compute_mean_auc(probabilities, np.concatenate([labels.ravel() for _, _, labels in results]))
        return state, sum(float(to_host(loss)) for loss, _, _ in results) / self._step_count, float(auc.value)

    def _load_validation_batches(self) -> Any:
        return map(self._ops.convert_to_tensor, iter_padded_batches(self._validation_x, self._validation_batch_size))

    def _compute_validation_loss(self, state: TrainingState) -> tuple[np.ndarray, float]:
        """Return the validation images' probabilities and loss."""
        labels = self._validation_y
        parts = [
            self._ops.convert_to_numpy(self._network.compute_logits(state, batch))
            for batch in self._validation_batches or self._load_validation_batches()
        ]
        probabilities = _require_finite(softmax(np.concatenate(parts)[: len(labels)].astype(float)))
        losses = -np.log(probabilities[np.arange(len(labels)), labels] + 1e-12)
        weights = None if self._class_weights is None else self._class_weights[labels]
        return probabilities, float(np.average(losses, weights=weights))


def _require_finite(probabilities: np.ndarray) -> np.ndarray:
    if not np.isfinite(probabilities).all():
        raise ValueError("its training diverged; lower the learning rate or turn on normalise")
    return probabilities


@lru_cache(maxsize=2)
def _compile_network(
    plan_json: str, shape: tuple[int, ...], policy: str, optimiser: str, augmentation: Augmentation
) -> CompiledNetwork:
    """Cached, since tracing takes longer than a small network's epochs."""
    return CompiledNetwork(build_model(json.loads(plan_json), shape, policy), optimiser, augmentation)
