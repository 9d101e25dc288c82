"""`FittedPipeline`, a fitted preprocessor and estimator, and `Predictor`, an ensemble of them."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Annotated, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from dxlab.datasets.preprocessor import FittedPreprocessor
from dxlab.datasets.schema import Samples
from dxlab.metrics.calibration import EnsembleWeights
from dxlab.models import registry  # noqa: F401  (registers the tag of every fitted estimator)
from dxlab.models.fitted_estimator import FittedEstimator
from dxlab.utils.serialization import Key, Serializable

_Steps = TypeVar("_Steps", bound=FittedPreprocessor)

UNSEEN_CLASS_PENALTY = 10.0  # subtracted from the lowest score of a class seen in training
SOFT_LIMIT = 4.0
_VALUES_PER_BATCH = 250_000  # fits in the CPU cache
_MIN_BATCH_ROWS = 2_000
_IMAGES_PER_BATCH = 32
_MAX_THREADS = 8
_may_use_all_cores = ContextVar("may_use_all_cores", default=False)


@contextmanager
def use_all_cores() -> Iterator[None]:
    """Let the predictions in this context use threads in a worker, which is otherwise limited to one."""
    token = _may_use_all_cores.set(True)
    try:
        yield
    finally:
        _may_use_all_cores.reset(token)


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@dataclass(frozen=True)
class FittedPipeline(Serializable, tag="member"):
    steps: Annotated[FittedPreprocessor, Key("steps")]
    fitted_estimator: Annotated[FittedEstimator, Key("scorer")]
    is_class_seen: Annotated[np.ndarray, Key("seen")]  # for each class, whether the training set had it

    def get_steps(self, expected_type: type[_Steps]) -> _Steps:
        """Return `steps` for code that needs one modality's. Raises `TypeError` if they are another's."""
        if not isinstance(self.steps, expected_type):
            raise TypeError(f"`steps` must be {expected_type.__name__}; received {type(self.steps).__name__}.")
        return self.steps

    def compute_scores(self, matrix: np.ndarray) -> np.ndarray:
        """Return centred scores of shape (rows, classes) for `matrix`, the output of `steps`."""
        raw = np.asfortranarray(
            self.fitted_estimator.compute_scores(matrix), float
        )  # numpy is slow along a short last axis
        scores = np.empty((len(raw), len(self.is_class_seen)), order="F")
        scores[:, self.is_class_seen] = raw
        scores[:, ~self.is_class_seen] = raw.min(axis=1, keepdims=True) - UNSEEN_CLASS_PENALTY
        scores -= scores.mean(axis=1, keepdims=True)
        # Monotonic compression, so that one model's extrapolation cannot dominate the ensemble.
        return SOFT_LIMIT * np.arcsinh(scores / SOFT_LIMIT)


@dataclass(frozen=True)
class Predictor:
    members: Mapping[str, FittedPipeline]
    ensemble: EnsembleWeights

    @cached_property
    def _names_by_steps(self) -> list[list[str]]:
        """Member names, grouped by identical fitted preprocessor so that each group shares one transform."""
        names: dict[bytes, list[str]] = {}
        for name, member in self.members.items():
            names.setdefault(member.steps.to_bytes(), []).append(name)
        return list(names.values())

    @property
    def networks(self) -> list[str]:
        return [name for name, member in self.members.items() if member.fitted_estimator.tag == "network"]

    def restrict_to_used_columns(self) -> tuple[np.ndarray, "Predictor"]:
        """Return the indices of the columns that any member reads, and a predictor that takes only those."""
        columns = np.unique(np.concatenate([member.steps.columns for member in self.members.values()]))
        members = {
            name: replace(each, steps=each.steps.restrict_to_columns(columns)) for name, each in self.members.items()
        }
        return columns, Predictor(members, self.ensemble)

    def predict_probabilities(self, inputs: Samples) -> np.ndarray:
        """Return calibrated probabilities of shape (samples, classes)."""
        size = _IMAGES_PER_BATCH
        if isinstance(inputs, np.ndarray):
            size = max(_MIN_BATCH_ROWS, _VALUES_PER_BATCH // inputs.shape[1])
        parts = (inputs[start : start + size] for start in range(0, len(inputs), size))
        if len(inputs) <= size or (os.environ.get("OMP_NUM_THREADS") == "1" and not _may_use_all_cores.get()):
            return np.concatenate(list(map(self._predict_batch, parts)))
        self._predict_batch(inputs[:1])  # single-threaded, since the first call imports the libraries
        with (
            _get_blas_controller().limit(limits=1),
            ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as threads,
        ):
            return np.concatenate(list(threads.map(self._predict_batch, parts)))

    def _predict_batch(self, inputs: Samples) -> np.ndarray:
        scores: dict[str, np.ndarray] = {}
        for names in self._names_by_steps:
            matrix = self.members[names[0]].steps.transform(inputs)
            scores |= {name: self.members[name].compute_scores(matrix) for name in names}
        return self.ensemble.compute_probabilities(scores)

    def compute_filter_mask(self, images: Samples) -> np.ndarray:
        """Return a mask of the `images` that pass the preprocessor's filter, which all members share."""
        steps = next(iter(self.members.values())).steps
        starts = range(0, len(images), _IMAGES_PER_BATCH)
        return np.concatenate(
            [steps.compute_filter_mask(images[start : start + _IMAGES_PER_BATCH]) for start in starts]
        )
