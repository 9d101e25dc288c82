"""Keras's private graph traversal. Tested with 3.16; `pyproject.toml` has the upper bound."""

from collections.abc import Callable
from typing import Any


def replay_model(model: Any, inputs: Any, replace_operation: Callable[[Any], Callable[..., Any]]) -> Any:
    """Run the functional `model` on `inputs` of any type, with `replace_operation(operation)` for each operation.

    The public `model.operations` omits the arguments of a call that are not tensors, such as a slice.
    """
    return model._run_through_graph(inputs, replace_operation)
