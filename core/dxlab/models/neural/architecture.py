"""A network's architecture, and its layers, size and cost, computed without importing Keras."""

import itertools
from dataclasses import dataclass, replace
from typing import Annotated, Any

import pandas as pd

from dxlab.models.neural.backbone_specs import BACKBONE_SPECS, BACKBONES
from dxlab.utils.errors import InputError, format_list, require_range
from dxlab.utils.serialization import Key

TOPS = {"gap": "Global average", "gap+max": "Global average and maximum", "flatten": "Flatten"}
OPTIMISERS = ("adam", "rmsprop")
SCHEDULES = ("cosine", "steps")
ACTIVATIONS = ("relu", "elu")
MAX_PARAMETERS = 200_000_000

Layer = tuple[str, dict[str, Any]]  # a Keras layer's class name and arguments


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The defaults are the network `cnn`, made for a few hundred images and a laptop."""

    filters: Annotated[tuple[int, ...], Key("filters")] = (16, 32, 48, 48)  # per block; empty for a perceptron
    layers: Annotated[int, Key("layers")] = 1  # convolutions per block
    kernel: Annotated[int, Key("kernel")] = 3
    # downsample by a max pool at the end of each block; otherwise by a stride at its start
    pooled: Annotated[bool, Key("pooled")] = False
    # the number of downsampling blocks; later ones keep their resolution, for Grad-CAM
    halvings: Annotated[int, Key("halvings")] = 3
    # supply each image minus its mean, and that mean, as separate channels
    contrast: Annotated[bool, Key("contrast")] = True
    batch_norm: Annotated[bool, Key("batch_norm")] = True
    dropout: Annotated[float, Key("dropout")] = 0.0
    activation: Annotated[str, Key("activation")] = "relu"
    top: Annotated[str, Key("top")] = "gap+max"
    dense: Annotated[tuple[int, ...], Key("dense")] = ()
    optimiser: Annotated[str, Key("optimiser")] = "adam"
    learning_rate: Annotated[float, Key("learning_rate")] = 3e-3
    batch_size: Annotated[int, Key("batch_size")] = 16
    epochs: Annotated[int, Key("epochs")] = 16  # at most
    # each stops early on different validation patients; their scores are averaged
    trainings: Annotated[int, Key("trainings")] = 4
    steps: Annotated[int, Key("steps", since=2)] = 0  # batches per epoch; 0 for one pass over the augmented images
    # or "steps": the rate falls by a fifth every 1,000 batches
    schedule: Annotated[str, Key("schedule", since=2)] = "cosine"
    l1: Annotated[float, Key("l1", since=2)] = 0.0
    bias: Annotated[float, Key("bias", since=2)] = 0.0  # the convolutions' initial bias
    dense_dropout: Annotated[float, Key("dense_dropout", since=2)] = 0.0  # before each dense layer, the last included
    # test-time augmentation: average over the flips and 90° rotations used in training
    averaged: Annotated[bool, Key("averaged", since=2)] = True
    trunk: Annotated[str, Key("trunk", since=2)] = ""  # a key of `BACKBONE_SPECS`, which replaces the blocks
    pretrained: Annotated[bool, Key("pretrained", since=2)] = False
    least_side: Annotated[int, Key("least_side", since=2)] = 0  # smaller images are upscaled for the backbone
    # concatenate a transformer backbone's tokens from three depths
    multilevel: Annotated[bool, Key("multilevel", since=5)] = False
    # The number of frames among the input's channels. Each passes through the same layers, and the results are pooled.
    frames: Annotated[int, Key("frames", since=5)] = 0

    def __post_init__(self) -> None:
        require_range("The number of blocks", len(self.filters), int(not (self.dense or self.trunk)), 10)
        require_range("layers", self.layers, 1, 8)
        require_range("kernel", self.kernel, 1, 9)
        require_range("dropout", self.dropout, 0, 0.9)
        require_range("learning_rate", self.learning_rate, 1e-6, 1)
        require_range("batch_size", self.batch_size, 2, 1024)
        require_range("epochs", self.epochs, 1, 1000)
        require_range("trainings", self.trainings, 1, 4)
        require_range("steps", self.steps, 0, 100_000)
        require_range("l1", self.l1, 0, 1)
        require_range("dense_dropout", self.dense_dropout, 0, 0.9)
        require_range("least_side", self.least_side, 0, 1024)
        if self.trunk in BACKBONES and not self.pretrained:
            raise InputError(f"The backbone '{self.trunk}' starts from pretrained weights only. Set pretrained.")
        for units in (*self.filters, *self.dense):
            require_range("A layer's width", units, 1, 4096)
        choices = {"top": TOPS, "optimiser": (*OPTIMISERS, "sgd"), "activation": ACTIVATIONS, "schedule": SCHEDULES}
        for name, allowed in (choices | {"trunk": (*BACKBONE_SPECS, *[""] * (not self.pretrained))}).items():
            if getattr(self, name) not in allowed:
                raise InputError(f"{name} must be one of {format_list(allowed)}; received '{getattr(self, name)}'.")

    @property
    def is_transformer(self) -> bool:
        return bool(self.trunk) and BACKBONE_SPECS[self.trunk].is_transformer

    def apply_hyperparameters(self, **hyperparameters: Any) -> "Architecture":
        """Accepts field names, and also `blocks` with `first_filters`, and `dense_layers` with `units`."""
        if "blocks" in hyperparameters:
            first, blocks = hyperparameters.pop("first_filters"), hyperparameters.pop("blocks")
            hyperparameters |= {"filters": compute_filter_counts(first, blocks), "halvings": blocks}
        if "units" in hyperparameters:
            hyperparameters["dense"] = (hyperparameters.pop("units"),) * hyperparameters.pop("dense_layers")
        return replace(self, **hyperparameters)

    def plan_layers(self, n_classes: int) -> list[Layer]:
        # At the default momentum of 0.99 the statistics lag so far that a short training scores chance.
        norm: list[Layer] = [("BatchNormalization", {"momentum": 0.9})] * self.batch_norm
        dropout: list[Layer] = [("Dropout", {"rate": self.dropout})] * (self.dropout > 0)
        activation: Layer = ("Activation", {"activation": self.activation})
        penalty = {"l1": self.l1} if self.l1 else {}
        output: Layer = ("Dense", {"units": n_classes, "dtype": "float32", **penalty})
        if not self.filters and not self.trunk:
            hidden: list[list[Layer]] = [
                [("Dense", {"units": units}), *norm, activation, *dropout] for units in self.dense
            ]
            return [("Flatten", {}), *itertools.chain(*hidden), output]
        plan: list[Layer] = [("LevelAndContrast", {})] * self.contrast
        if self.trunk:
            trunk = {"name": self.trunk, "least": self.least_side, "pretrained": self.pretrained}
            plan = [("Trunk", trunk | {"multilevel": self.multilevel})]
        for block, filters in enumerate(() if self.trunk else self.filters):
            halves = block < self.halvings
            for layer in range(self.layers):
                strides = 2 if halves and not self.pooled and layer == 0 else 1
                options = {"filters": filters, "kernel_size": self.kernel, "strides": strides, "padding": "same"}
                options |= penalty | ({"bias": self.bias} if self.bias else {})
                plan += [("Conv2D", options | {"use_bias": not self.batch_norm}), *norm, activation, *dropout]
            if halves and self.pooled:
                plan.append(("MaxPooling2D", {"pool_size": 2, "padding": "same"}))
        plan.append(
            ({"gap": "GlobalAveragePooling2D", "gap+max": "AverageAndMaximum", "flatten": "Flatten"}[self.top], {})
        )
        if self.frames:
            plan = [("SplitFrames", {"count": self.frames}), *plan, ("PoolFrames", {"count": self.frames})]
        dense_dropout: list[Layer] = [("Dropout", {"rate": self.dense_dropout})] * (self.dense_dropout > 0)
        for position, units in enumerate(self.dense):
            dense: Layer = ("Dense", {"units": units, "activation": self.activation, **penalty})
            plan += [*(norm if position else []), *dense_dropout, dense]
        return [*plan, *dense_dropout, output]

    def describe_structure(self) -> str:
        """Return the layers in words, for a paper's Methods."""
        parts = [f"the backbone {self.trunk}"] if self.trunk else []
        if self.filters and not self.trunk:
            parts.append(
                f"blocks of {self.layers} convolution{'s' if self.layers > 1 else ''} ({self.kernel} × {self.kernel}) "
                f"with {', '.join(map(str, self.filters))} filters"
            )
        if parts:
            parts.append(
                {"gap": "global average pooling", "flatten": "flattening"}.get(
                    self.top, "global average and maximum pooling"
                )
            )
        optional = {
            "pooling over the frames": self.frames,
            f"dense layers of {', '.join(map(str, self.dense))} units": self.dense,
            f"{self.activation} activations": True,
            "batch normalisation": self.batch_norm,
            f"dropout of {max(self.dropout, self.dense_dropout):g}": self.dropout or self.dense_dropout,
            f"an L1 penalty of {self.l1:g}": self.l1,
            f"the mean of up to {self.trainings} trainings": self.trainings > 1,
        }
        return "; ".join([*parts, *(text for text, applies in optional.items() if applies)])

    def describe_layers(self, shape: tuple[int, int, int], n_classes: int) -> pd.DataFrame:
        """Return one row per layer: its output shape, parameters, and multiplications and activations per image."""
        height, width, channels = shape
        rows, frame_count = [], 1
        for kind, options in self.plan_layers(n_classes):
            parameters = multiplications = 0
            stride = options.get("strides", 1) * options.get("pool_size", 1)
            height, width = -(-height // stride), -(-width // stride)
            if kind in ("Conv2D", "Dense"):
                outputs = options.get("filters") or options["units"]
                weights = options.get("kernel_size", 1) ** 2 * channels * outputs
                parameters = weights + outputs * options.get("use_bias", True)
                multiplications = weights * height * width
                channels = outputs
            elif kind == "Trunk":
                trunk = BACKBONE_SPECS[self.trunk]
                triplet_count = -(-channels // 3) if self.pretrained else 1
                height, width = trunk.compute_input_size(height, width, self.least_side)
                parameters = trunk.parameters + (
                    0 if self.pretrained else (channels - 3) * trunk.parameters_per_channel
                )
                kind, multiplications = trunk.title, trunk.multiplications * height * width * triplet_count
                height, width, channels = (
                    trunk.compute_output_side(height),
                    trunk.compute_output_side(width),
                    trunk.features * triplet_count * (3 if self.multilevel and trunk.is_transformer else 1),
                )
            elif kind in ("SplitFrames", "PoolFrames"):
                frame_count, channels = (
                    (self.frames, channels // self.frames) if kind == "SplitFrames" else (1, 3 * channels)
                )
            elif kind == "LevelAndContrast":
                parameters, channels = 8 * channels, 2 * channels
            elif kind == "BatchNormalization":
                parameters = 4 * channels
            elif kind in ("GlobalAveragePooling2D", "AverageAndMaximum", "Flatten"):
                channels *= {"AverageAndMaximum": 2, "Flatten": height * width}.get(kind, 1)
                height = width = 1
            output = f"{height} × {width} × {channels}" if height * width > 1 else str(channels)
            rows.append(
                (kind, output, parameters, frame_count * multiplications, frame_count * height * width * channels)
            )
        return pd.DataFrame(rows, columns=["layer", "output", "parameters", "multiplications", "values"])


def compute_filter_counts(first: int, blocks: int) -> tuple[int, ...]:
    """Double `first` in each block, up to 256."""
    return tuple(min(first * 2**block, max(first, 256)) for block in range(blocks))
