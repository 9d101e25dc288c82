"""A whole model as a graph: its inputs, its members, their ensemble and the decision."""

import json
from typing import Any

import numpy as np
from onnx import ModelProto

from dxlab.export.native import get_input_shape
from dxlab.inference.fitted_model import FittedModel
from dxlab.modalities.adapters.export import OnnxAdapter
from dxlab.models.neural.network import FittedNetwork
from dxlab.models.pipeline import SOFT_LIMIT, UNSEEN_CLASS_PENALTY, FittedPipeline
from dxlab.utils.errors import InputError
from dxlab.utils.onnx_graph import Graph, Tensor, concatenate, where

_MAX_BYTES = 2_000_000_000  # of one protobuf message


def convert_model(model: FittedModel, *, features_given: bool = False) -> ModelProto:
    """Return the unverified graph. With `features_given`, no feature that dxlab can supply is computed in the graph."""
    graph, ensemble = Graph(), model.predictor.ensemble
    adapter = OnnxAdapter.get(model.schema.modality)
    smooth_members = [name for name, member in model.predictor.members.items() if member.fitted_estimator.is_smooth]
    source = adapter.build_source(graph, model, smooth_members, features_given=features_given)
    matrices: dict[bytes, Tensor] = {}
    logits = graph.add_constant(ensemble.bias, float)
    for name, member in model.predictor.members.items():
        if (steps := member.steps.to_bytes()) not in matrices:
            matrices[steps] = source.apply_steps(member.steps)
        logits += ensemble.weights[name] * _build_scores(member, matrices[steps], model)
    probabilities = logits.op("Softmax", axis=1)
    decision = _build_decision(probabilities, model)
    if (kept := source.validity_mask) is not None:
        probabilities, decision = where(kept, probabilities, np.nan), where(kept, decision, -1)
    for is_met in adapter.build_decision_conditions(model, source):
        decision = where(is_met, decision, -1)
    if graph.constant_bytes > _MAX_BYTES:
        raise InputError(f"its numbers take {graph.constant_bytes / 1e9:.1f} GB, and an ONNX file holds 2 GB")
    samples = adapter.batch_size
    outputs: dict[str, Any] = {
        "probabilities": (probabilities, [samples, len(ensemble.bias)], "Calibrated, in the order of 'classes'."),
        "decision": (decision, [samples], "A position in 'classes'; -1 where there is no decision."),
    }
    return graph.build_model(outputs, _build_metadata(model, graph))


def _build_scores(member: FittedPipeline, matrix: Tensor, model: FittedModel) -> Tensor:
    """As `Member.scores`."""
    if isinstance(member.fitted_estimator, FittedNetwork):
        raw = member.fitted_estimator.build_scores(matrix, get_input_shape(member, model))
    else:
        raw = member.fitted_estimator.to_onnx(matrix)
    if not member.is_class_seen.all():
        columns = np.where(member.is_class_seen, member.is_class_seen.cumsum(), 0)
        raw = concatenate([raw.min(1, keep=True) - UNSEEN_CLASS_PENALTY, raw], 1).take(columns, 1)
    centred = (raw - raw.mean(1, keep=True)) / SOFT_LIMIT
    # Runtimes have Asinh in single precision only.
    return SOFT_LIMIT * centred.op("Sign") * (abs(centred) + (centred * centred + 1).op("Sqrt")).op("Log")


def _build_decision(probabilities: Tensor, model: FittedModel) -> Tensor:
    if model.threshold is None:
        return probabilities.argmax(1)
    positive = model.goal.positive
    others = probabilities - 2 * (np.arange(len(model.class_names)) == positive)
    return where(probabilities.take(positive, 1) >= model.threshold, positive, others.argmax(1))


def _build_metadata(model: FittedModel, graph: Graph) -> dict[str, str]:
    """Each value is JSON."""
    metadata: dict[str, Any] = {
        "model": model.name,
        "inputs": {name: described.doc_string for name, described in graph.inputs.items()},
        "classes": model.class_names,
        "class_names": model.class_titles,
        "positive": model.class_names[model.goal.positive],
        "threshold": model.threshold,
        "rule_in_threshold": model.rule_in_threshold,
        "goal": model.goal.describe_criterion(),
        **OnnxAdapter.get(model.schema.modality).build_metadata(model),
    }
    return {name: json.dumps(value, ensure_ascii=False) for name, value in metadata.items()}
