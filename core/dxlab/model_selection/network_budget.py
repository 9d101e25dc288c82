"""How long a study's networks train, from the size of its data."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.model_selection.candidates import CandidateSettings
from dxlab.model_selection.design_rules import get_design_rules
from dxlab.models.neural.architecture import MAX_PARAMETERS, Architecture
from dxlab.models.registry import CUSTOM, get_estimator
from dxlab.utils.errors import InputError

# Pixels that one fit may train on, over all its trainings, by whether a frozen backbone is in the study too.
_PIXEL_BUDGET = {False: 1.4e8, True: 2.5e7}
_MIN_PASSES = {False: 3, True: 1}  # over the training images, which lets the budget grow with large datasets
_MAX_STEPS = 6_400
# A larger input that the user chose costs more time, and does not shorten the training.
_MAX_COUNTED_PIXELS = 48 * 96
_TRAINING_FRACTION = 0.6
_VALIDATION_FRACTION = 0.2
# With fewer, a second training supplies more validation samples to the ensemble and the threshold.
_MIN_VALIDATION_SAMPLES = 300
_MIN_EPOCHS = 4


def resolve_architectures(
    dataset: Dataset, recipe: Preprocessor, names: Sequence[str], epochs: int | None, custom: Architecture | None
) -> dict[str, Architecture]:
    """Return the architecture of each network in `names`. `epochs` replaces its own, and the budget."""
    estimators = {name: get_estimator(name, dataset.kind) for name in names}
    has_backbone = any(estimator.backbone for estimator in estimators.values())
    networks = {}
    for name, estimator in estimators.items():
        if not (architecture := custom if name == CUSTOM and custom else estimator.architecture):
            continue
        architecture = get_design_rules(recipe).adapt_network(dataset, recipe, architecture)
        if estimator.is_adaptive:
            architecture = get_design_rules(recipe).adapt_default_network(dataset, architecture)
        shape = recipe.get_input_shape(dataset)
        epoch_steps = _TRAINING_FRACTION * len(dataset) * recipe.augment / architecture.batch_size
        if epochs is not None:
            architecture = replace(architecture, epochs=epochs)
            if estimator.max_steps and epoch_steps > estimator.max_steps:
                architecture = replace(architecture, steps=estimator.max_steps, trainings=1)
        elif estimator.is_adaptive:
            image_count = max(
                _PIXEL_BUDGET[has_backbone]
                / min(shape[0] * shape[1], _MAX_COUNTED_PIXELS)
                / max(1, architecture.frames),
                min(
                    _MIN_PASSES[has_backbone] * _TRAINING_FRACTION * len(dataset), _MAX_STEPS * architecture.batch_size
                ),
            )
            architecture = _apply_budget(architecture, image_count / architecture.batch_size, epoch_steps, len(dataset))
        parameter_count = architecture.describe_layers(shape, len(dataset.classes))["parameters"].sum()
        if parameter_count > MAX_PARAMETERS:
            raise InputError(
                f"{estimator.title} would have {parameter_count:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
                "Choose a smaller size, more blocks, or a global average on top."
            )
        networks[name] = architecture
    return networks


def find_requested_epochs(dataset: Dataset, settings: CandidateSettings) -> int | None:
    """Return the `epochs` that the networks of `settings` were resolved with, or None if each has its own."""
    counts = {each.epochs for each in settings.networks.values()}
    if len(counts) != 1:
        return None
    with suppress(InputError):  # a custom network's preset may be too large for this data
        own = resolve_architectures(dataset, settings.recipe, settings.models, None, None)
        if {each.epochs for each in own.values()} == counts:
            return None
    return counts.pop()


def _apply_budget(architecture: Architecture, max_steps: float, epoch_steps: float, sample_count: int) -> Architecture:
    """Drop trainings first, then epochs, then steps of each epoch, until `max_steps` covers them all."""
    min_trainings = 1 if _VALIDATION_FRACTION * sample_count >= _MIN_VALIDATION_SAMPLES else 2
    trainings = int(np.clip(max_steps // (architecture.epochs * epoch_steps), min_trainings, architecture.trainings))
    epochs = int(max_steps / trainings / epoch_steps)
    if epochs >= _MIN_EPOCHS:
        return replace(architecture, trainings=trainings, epochs=min(epochs, architecture.epochs))
    steps = math.ceil(max_steps / trainings / _MIN_EPOCHS)
    return replace(architecture, trainings=trainings, epochs=_MIN_EPOCHS, steps=steps)
