"""Samples as the inputs of a model's ONNX file."""

from collections.abc import Iterator
from typing import Any

from dxlab.inference.fitted_model import FittedModel
from dxlab.modalities.adapters.export import Feed, OnnxAdapter


def onnx_inputs(model: FittedModel, session: Any, samples: Any) -> Iterator[Feed]:
    """Yield feeds for `session.run`: one for a table, or one per image. `samples` is as for `predict_proba`."""
    with model.open_samples(samples) as new:
        yield from OnnxAdapter.get(model.schema.modality).build_feeds(model, get_input_names(session), new.inputs)


def get_input_names(session: Any) -> list[str]:
    return [each.name for each in session.get_inputs()]
