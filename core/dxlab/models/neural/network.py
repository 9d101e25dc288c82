"""A fitted network: its plan of layers and its weights."""

import json
import threading
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import numpy as np

from dxlab.models.fitted_estimator import FittedEstimator
from dxlab.models.neural.backend import has_usable_gpu
from dxlab.models.neural.batching import count_cpu_batch_samples
from dxlab.models.neural.keras_model import (
    SHARED_MODEL_LOCK,
    View,
    apply_view,
    compute_outputs,
    get_shared_model,
    set_flat_weights,
)
from dxlab.models.neural.onnx_operators import open_network_session
from dxlab.models.neural.onnx_plan import convert_plan
from dxlab.utils.onnx_graph import Tensor, stack
from dxlab.utils.serialization import Key

# By network, then by input shape. A session cannot be pickled, so it is no attribute of its network.
_SESSIONS: WeakKeyDictionary["FittedNetwork", dict[tuple[int, ...], list[Any]]] = WeakKeyDictionary()
_SESSION_LOCK = threading.Lock()


@dataclass(frozen=True, eq=False)
class FittedNetwork(FittedEstimator, tag="network"):
    """The mean of one or more trainings of the same layers."""

    plan_json: Annotated[str, Key("plan_json")]
    weights: Annotated[np.ndarray, Key("weights")]  # shape (trainings, parameters)
    averages_flips: Annotated[bool, Key("mirrored")]  # for a network trained with flips
    averages_rotations: Annotated[bool, Key("turned", since=2)] = False  # by multiples of 90°

    @classmethod
    def from_trainings(cls, networks: list["FittedNetwork"]) -> "FittedNetwork":
        return replace(networks[0], weights=np.concatenate([network.weights for network in networks]))

    def load_keras_model(self, shape: tuple[int, ...], training: int = 0) -> Any:
        """Return the shared Keras model with the weights of `training`. The next call overwrites them."""
        model = get_shared_model(json.loads(self.plan_json), shape)
        set_flat_weights(model, self.weights[training])
        return model

    def list_views(self, shape: tuple[int, ...]) -> list[View]:
        rotations = range(0, 4, 1 if shape[0] == shape[1] else 2) if self.averages_rotations else [0]
        return [
            (is_flipped, rotation) for is_flipped in (False, True)[: 1 + self.averages_flips] for rotation in rotations
        ]

    def compute_scores(self, x: Any) -> np.ndarray:
        """Runs in Keras on a GPU. On a CPU, onnxruntime is faster, and loads in a tenth of the time."""
        shape = x.shape[1:]
        views = self.list_views(shape)
        if has_usable_gpu():
            with SHARED_MODEL_LOCK:
                models = (self.load_keras_model(shape, training) for training in range(len(self.weights)))
                return np.mean([compute_outputs(model, x, views) for model in models], axis=0, dtype=float)
        sessions = self._get_sessions(shape)

        def score_batch(batch: np.ndarray) -> np.ndarray:
            planes = np.ascontiguousarray(np.moveaxis(batch, -1, 1))
            inputs = {"x": np.concatenate([apply_view(planes, *view) for view in views])}
            scores = np.concatenate([session.run(None, inputs)[0] for session in sessions])
            return scores.reshape(-1, len(batch), scores.shape[1]).mean(axis=0, dtype=float)

        size = count_cpu_batch_samples((len(views), *shape))
        return np.concatenate([score_batch(np.asarray(x[i : i + size], np.float32)) for i in range(0, len(x), size)])

    def build_scores(self, x: Tensor, shape: tuple[int, ...]) -> Tensor:
        """Return `compute_scores` as a graph of `x`, whose samples have `shape`."""
        plan = json.loads(self.plan_json)
        views = self.list_views(shape)
        x = x.astype(np.float32)
        if len(views) > 1:
            pixels = np.arange(shape[0] * shape[1]).reshape(shape[:2])
            indices = np.stack([apply_view(pixels, *view) for view in views])
            x = x.reshape(0, -1, shape[2]).take(indices, 1).reshape(-1, *shape)
        scores = stack([convert_plan(plan, weights, x, shape) for weights in self.weights]).astype(float)
        return scores.reshape(0, -1, len(views), plan[-1][1]["units"]).mean(0, 2)

    def _get_sessions(self, shape: tuple[int, ...]) -> list[Any]:
        """One for each training, since a graph holds at most 2 GB."""
        with _SESSION_LOCK:
            by_shape = _SESSIONS.setdefault(self, {})
            if shape not in by_shape:
                plan = json.loads(self.plan_json)
                by_shape[shape] = [
                    open_network_session(partial(convert_plan, plan, each, shape=shape), shape) for each in self.weights
                ]
            return by_shape[shape]
