"""Verifying a converted model in onnxruntime against the original. Every ONNX export passes this check."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import checker

from dxlab.datasets.schema import Samples
from dxlab.export.onnx.conversion import convert_model
from dxlab.export.onnx.inputs import get_input_names
from dxlab.inference.fitted_model import FittedModel
from dxlab.metrics.thresholds import decide_classes
from dxlab.modalities.adapters.export import Feed, OnnxAdapter
from dxlab.models.neural.backend import load_keras
from dxlab.models.pipeline import Predictor
from dxlab.models.registry import get_model_title
from dxlab.utils.errors import InputError
from dxlab.utils.onnx_graph import open_session

TOLERANCE = 1e-5


@dataclass(frozen=True)
class Cases:
    """Samples for a session, and the probabilities that dxlab gives them."""

    feeds: Callable[[list[str]], Iterable[Feed]]  # by the session's input names
    expected: np.ndarray
    is_withheld: np.ndarray


def build_checked_onnx(model: FittedModel, inputs: Samples) -> tuple[bytes, dict[str, Any]]:
    """Return the ONNX file and the result of verifying it on the encoded `inputs`."""
    cases = _build_cases(model, inputs)
    has_fallback = OnnxAdapter.get(model.schema.modality).has_precomputed_features(model)
    for features_given in (False, True) if has_fallback else (False,):
        content = convert_model(model, features_given=features_given).SerializeToString()
        session = open_session(content)
        if (difference := _compute_max_difference(model, session, cases)) <= TOLERANCE:
            checker.check_model(content)
            names = get_input_names(session)
            return content, {"cases": len(cases.expected), "difference": difference, "inputs": names}
    raise InputError(
        f"its probabilities in onnxruntime differ from dxlab's by up to {difference:.1g}, and {TOLERANCE:g} is "
        "allowed. Most of that comes from "
        f"{get_model_title(_find_least_accurate_member(model, inputs), model.schema.kind)}, which "
        "reacts to how the last digits of its numbers are rounded"
    )


def run_session(session: Any, feeds: Iterable[Feed]) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities and the decisions."""
    probabilities, decisions = zip(*(session.run(None, feed) for feed in feeds), strict=True)
    return np.concatenate(probabilities), np.concatenate(decisions)


def _compute_max_difference(model: FittedModel, session: Any, cases: Cases) -> float:
    """Return the maximum absolute error, or 1 for a wrong decision or a sample that only one side scores."""
    probabilities, decisions = run_session(session, cases.feeds(get_input_names(session)))
    is_unscored = np.isnan(cases.expected)
    expected_decisions = np.where(
        is_unscored[:, 0] | cases.is_withheld, -1, decide_classes(probabilities, model.threshold, model.goal.positive)
    )
    if (np.isnan(probabilities) != is_unscored).any() or (decisions != expected_decisions).any():
        return 1.0
    return float(np.abs(probabilities - cases.expected)[~is_unscored].max(initial=0))


def _find_least_accurate_member(model: FittedModel, inputs: Samples) -> str:
    def compute_difference(name: str) -> float:
        ensemble = replace(model.predictor.ensemble, weights={name: model.predictor.ensemble.weights[name]})
        alone = replace(model, predictor=Predictor({name: model.predictor.members[name]}, ensemble))
        session = open_session(convert_model(alone, features_given=True).SerializeToString())
        return _compute_max_difference(alone, session, _build_cases(alone, inputs))

    return max(model.predictor.members, key=compute_difference)


def _build_cases(model: FittedModel, inputs: Samples) -> Cases:
    inputs, feeds = OnnxAdapter.get(model.schema.modality).build_check_cases(model, inputs)
    # A GPU multiplies at reduced precision.
    with load_keras().device("cpu") if model.predictor.networks else nullcontext():
        return Cases(feeds, model.compute_probabilities(inputs), model.find_withheld(inputs))
