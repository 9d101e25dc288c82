"""Transfer learning with a frozen backbone: each image is embedded once, and only a head is fitted."""

import json
import math
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from dxlab.datasets.preprocessor import FittedPreprocessor
from dxlab.models.fitted_estimator import FittedLinearModel
from dxlab.models.neural.architecture import Architecture
from dxlab.models.neural.backbone_specs import BACKBONE_SPECS
from dxlab.models.neural.backend import find_device
from dxlab.models.neural.batching import map_batches
from dxlab.models.neural.keras_model import build_model, compute_outputs, configure_jit, get_flat_weights
from dxlab.models.neural.network import FittedNetwork
from dxlab.models.neural.onnx_backbones import convert_keras_model
from dxlab.models.neural.onnx_operators import open_network_session

_CHUNK_ROWS = 32  # small, so that the workers finish together
_PIXELS_PER_BATCH = 224 * 224  # the activations of more leave the CPU cache


@dataclass(frozen=True)
class Embedder:
    """`steps` must not depend on the training data, so that one embedding serves every fold."""

    steps: FittedPreprocessor
    architecture: Architecture
    shape: tuple[int, ...]  # of one image after `steps`

    def compute_embeddings(self, images: Any) -> np.ndarray:
        from dxlab.io.images.derived import get_derived_array

        return get_derived_array(images, self._format_cache_key(), self._embed_chunk, _CHUNK_ROWS)

    def measure_progress(self, images: Any) -> float:
        """Return the fraction of `images` that any process has embedded. Does not import Keras."""
        from dxlab.io.images.derived import measure_derived_fraction

        return measure_derived_fraction(images, self._format_cache_key(), _CHUNK_ROWS)

    def attach_head(self, head: FittedLinearModel) -> FittedNetwork:
        """Return a single network, which is saved, reloaded and explained like any other."""
        backbone_weights = get_flat_weights(_load_backbone(self.architecture, self.shape))
        return _join_weights(self.architecture.plan_layers(len(head.bias)), backbone_weights, head)

    def _format_cache_key(self) -> bytes:
        return repr(
            (self.steps, self.architecture.plan_layers(2), BACKBONE_SPECS[self.architecture.trunk].digest)
        ).encode()

    def _embed_chunk(self, images: Any) -> np.ndarray:
        x = self.steps.transform(images)
        if find_device().is_gpu:
            return compute_outputs(_load_backbone(self.architecture, self.shape), x)
        # On a CPU, onnxruntime takes 30% less time than TensorFlow.
        session = _open_backbone_session(self.architecture, self.shape)
        input_size = BACKBONE_SPECS[self.architecture.trunk].compute_input_size(
            self.shape[0], self.shape[1], self.architecture.least_side
        )
        batch_size = 2 ** int(math.log2(max(1, _PIXELS_PER_BATCH / math.prod(input_size))))
        return map_batches(lambda batch: session.run(None, {"x": np.moveaxis(batch, -1, 1).copy()})[0], x, batch_size)


def replace_head(network: FittedNetwork, head: FittedLinearModel) -> FittedNetwork:
    """Return the backbone of `network`, a result of `attach_head`, under `head`."""
    *layers, (kind, options) = json.loads(network.plan_json)
    backbone_weights = network.weights[0, : -(len(head.weights) + 1) * options["units"]]
    return _join_weights([*layers, (kind, options | {"units": len(head.bias)})], backbone_weights, head)


def _join_weights(plan: list[Any], backbone_weights: np.ndarray, head: FittedLinearModel) -> FittedNetwork:
    weights = np.concatenate([backbone_weights, head.weights.ravel(), head.bias], dtype=np.float32)
    return FittedNetwork(json.dumps(plan), weights[None], averages_flips=False)


@lru_cache(maxsize=2)
def _load_backbone(architecture: Architecture, shape: tuple[int, ...]) -> Any:
    return configure_jit(build_model(architecture.plan_layers(2)[:-1], shape, pretrained=True))


@lru_cache(maxsize=1)
def _open_backbone_session(architecture: Architecture, shape: tuple[int, ...]) -> Any:
    model = _load_backbone(architecture, shape)
    return open_network_session(partial(convert_keras_model, model), shape)
