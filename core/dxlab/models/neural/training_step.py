"""A network's training steps and forward pass as compiled pure functions, for every Keras back end."""

import math
from typing import Any, NamedTuple

import numpy as np

from dxlab.models.neural.augmentation import Augmentation, NoiseBuffers
from dxlab.models.neural.backend import compile_function, compute_gradient, load_keras
from dxlab.models.neural.optimisers import MOMENT_COUNTS, apply_gradient
from dxlab.models.neural.training_feed import Chunk


class TrainingState(NamedTuple):
    """All that a training changes. The compiled functions keep nothing, so nothing passes between folds."""

    parameters: Any  # the trainable variables, as one vector
    statistics: list[Any]  # the other variables: batch normalisation's moments and dropout's seeds
    moments: list[Any]  # the optimiser's


class CompiledNetwork:
    """`model` supplies the layers only. Its variables' values are never read."""

    def __init__(self, model: Any, optimiser: str, augmentation: Augmentation) -> None:
        self._model = model
        self._optimiser = optimiser
        self._augmentation = augmentation
        self._ops = load_keras().ops
        self._shapes = [tuple(variable.shape) for variable in model.trainable_variables]
        self.run_steps = compile_function(self._run_steps)
        self.compute_logits = compile_function(self._compute_logits)

    def create_state(self, initialized: Any) -> TrainingState:
        """Return the state that starts from the variables of `initialized`, a model with the same layers."""
        to_device = self._ops.convert_to_tensor
        parameters = np.concatenate([variable.numpy().ravel() for variable in initialized.trainable_variables])
        statistics = [to_device(variable.numpy()) for variable in initialized.non_trainable_variables]
        moments = [to_device(np.zeros_like(parameters)) for _ in range(MOMENT_COUNTS[self._optimiser])]
        return TrainingState(to_device(parameters), statistics, moments)

    def assign_state(self, state: TrainingState, model: Any) -> None:
        variables = [*model.trainable_variables, *model.non_trainable_variables]
        for variable, value in zip(
            variables, [*self._split_parameters(state.parameters), *state.statistics], strict=True
        ):
            variable.assign(value)

    def _split_parameters(self, parameters: Any) -> list[Any]:
        ends = np.cumsum([math.prod(shape) for shape in self._shapes])
        parts = self._ops.split(parameters, ends[:-1].tolist())
        return [self._ops.reshape(part, shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _compute_logits(self, state: TrainingState, batch: Any) -> Any:
        return self._model.stateless_call(
            self._split_parameters(state.parameters), state.statistics, batch, training=False
        )[0]

    def _run_steps(
        self, state: TrainingState, chunk: Chunk, buffers: NoiseBuffers, step_sizes: Any, step_count: Any
    ) -> tuple[TrainingState, Any, Any]:
        """Return the state after the first `step_count` batches, their summed loss, and their logits."""
        ops = self._ops

        def run_step(step: Any, carry: tuple[TrainingState, Any, Any]) -> tuple[TrainingState, Any, Any]:
            state, total_loss, all_logits = carry
            batch = ops.take(chunk.frames, chunk.indices[step], axis=0)
            if self._augmentation.degree > 1:
                window = self._model.input.shape[1:3]
                batch = self._augmentation.augment_batch(
                    ops, batch, chunk.transforms[step], window, buffers, chunk.noise_offsets[step]
                )

            def compute_loss(parameters: Any) -> tuple[Any, Any]:
                logits, statistics, penalties = self._model.stateless_call(
                    self._split_parameters(parameters), state.statistics, batch, training=True, return_losses=True
                )
                losses = ops.sparse_categorical_crossentropy(chunk.labels[step], logits, from_logits=True)
                loss = sum(penalties, ops.mean(losses))
                return loss, (loss, logits, list(statistics))

            gradient, (loss, logits, statistics) = compute_gradient(compute_loss, state.parameters)
            parameters, moments = apply_gradient(
                ops, self._optimiser, state.parameters, state.moments, gradient, step_sizes[step]
            )
            is_current = ops.equal(ops.arange(all_logits.shape[0], dtype="int32"), step)[:, None, None]
            all_logits = ops.where(is_current, logits[None], all_logits)
            return TrainingState(parameters, statistics, moments), total_loss + loss, all_logits

        initial = (state, ops.zeros(()), ops.zeros((*chunk.labels.shape, self._model.output.shape[-1])))
        return run_step(0, initial) if chunk.labels.shape[0] == 1 else ops.fori_loop(0, step_count, run_step, initial)
