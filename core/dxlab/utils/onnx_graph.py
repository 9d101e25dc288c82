"""An ONNX graph builder with a NumPy-like interface. `onnx` is imported only once a graph is built."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from onnx import ModelProto, ValueInfoProto

OPSET, _IR_VERSION = 20, 9  # the oldest with RegexFullMatch
_END = np.iinfo(np.int64).max
Shape = Sequence[int | str]  # a string is a symbolic dimension


class Graph:
    def __init__(self) -> None:
        self.inputs: dict[str, ValueInfoProto] = {}
        self.constant_bytes = 0
        self._nodes: list[Any] = []
        self._constants: dict[tuple, Any] = {}

    def add_input(self, name: str, dtype: Any, shape: Shape, description: str) -> "Tensor":
        from onnx import helper

        self.inputs[name] = helper.make_tensor_value_info(name, _to_onnx_type(dtype), list(shape), description)
        return Tensor(self, name, np.dtype(dtype))

    def add_constant(self, value: Any, dtype: Any = None) -> "Tensor":
        """Return `value` as a deduplicated initializer. A `Tensor` is returned unchanged."""
        if isinstance(value, Tensor):
            return value
        array = np.asarray(value, dtype)
        key = (array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest())
        if key not in self._constants:
            from onnx import numpy_helper

            self._constants[key] = numpy_helper.from_array(array, f"c{len(self._constants)}")
            self.constant_bytes += array.nbytes
        return Tensor(self, self._constants[key].name, array.dtype)

    def add_integers(self, values: Sequence[Any]) -> "Tensor":
        """Return an int64 vector of `values`, which may include scalar tensors."""
        if any(isinstance(each, Tensor) for each in values):
            return stack([self.add_constant(each, np.int64) for each in values])
        return self.add_constant(values, np.int64)

    def add_node(
        self, kind: str, inputs: Sequence[Any], dtype: Any, *, outputs: int = 1, **attributes: Any
    ) -> "Tensor":
        """Add an operator of type `kind` and return its first output. None in `inputs` omits an optional input."""
        from onnx import helper

        names = [f"{kind}{len(self._nodes)}_{number}" for number in range(outputs)]
        sources = ["" if each is None else self.add_constant(each).name for each in inputs]
        self._nodes.append(helper.make_node(kind, sources, names, **attributes))
        return Tensor(self, names[0], np.dtype(dtype))

    def build_model(
        self, outputs: Mapping[str, tuple["Tensor", Shape, str]], metadata: Mapping[str, str]
    ) -> "ModelProto":
        from onnx import helper

        nodes = [*self._nodes, *(helper.make_node("Identity", [out[0].name], [name]) for name, out in outputs.items())]
        described = [
            helper.make_tensor_value_info(name, _to_onnx_type(tensor.dtype), list(shape), description)
            for name, (tensor, shape, description) in outputs.items()
        ]
        model = helper.make_model(
            helper.make_graph(nodes, "dxlab", list(self.inputs.values()), described, list(self._constants.values())),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=_IR_VERSION,
            producer_name="dxlab",
            producer_version=version("dxlab"),
        )
        helper.set_model_props(model, dict(metadata))
        return model


def open_session(content: bytes) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its official builds send telemetry by default
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


def _to_onnx_type(dtype: Any) -> int:
    from onnx import helper

    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _make_binary_operator(
    kind: str, dtype: Any = None, *, is_reflected: bool = False
) -> Callable[["Tensor", Any], "Tensor"]:
    def apply_operator(self: "Tensor", other: Any) -> "Tensor":
        pair = [self, self.graph.add_constant(other, self.dtype)]
        return self.graph.add_node(kind, pair[::-1] if is_reflected else pair, dtype or self.dtype)

    return apply_operator


def _make_reduction(kind: str) -> Callable[..., "Tensor"]:
    def apply_reduction(self: "Tensor", *axes: int, keep: bool = False) -> "Tensor":
        return self.op(kind, list(axes) or None, keepdims=int(keep))

    return apply_reduction


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in the graph. Scalar and array operands are cast to its `dtype`."""

    graph: Graph
    name: str
    dtype: np.dtype

    __array_ufunc__ = None  # makes NumPy defer array + tensor to `__radd__`
    __add__ = __radd__ = _make_binary_operator("Add")
    __mul__ = __rmul__ = _make_binary_operator("Mul")
    __sub__, __rsub__ = _make_binary_operator("Sub"), _make_binary_operator("Sub", is_reflected=True)
    __truediv__, __rtruediv__ = _make_binary_operator("Div"), _make_binary_operator("Div", is_reflected=True)
    __floordiv__, __mod__ = (
        _make_binary_operator("Div"),
        _make_binary_operator("Mod"),
    )  # of integers; // of those that are not negative
    __matmul__ = _make_binary_operator("MatMul")
    __and__, __or__ = _make_binary_operator("And"), _make_binary_operator("Or")
    __lt__, __le__ = _make_binary_operator("Less", bool), _make_binary_operator("LessOrEqual", bool)
    __gt__, __ge__ = _make_binary_operator("Greater", bool), _make_binary_operator("GreaterOrEqual", bool)
    equals = _make_binary_operator("Equal", bool)
    at_least = _make_binary_operator("Max")
    at_most = _make_binary_operator("Min")
    sum, mean, min, max = map(_make_reduction, ("ReduceSum", "ReduceMean", "ReduceMin", "ReduceMax"))

    def op(self, kind: str, *others: Any, dtype: Any = None, **attributes: Any) -> "Tensor":
        return self.graph.add_node(kind, [self, *others], dtype or self.dtype, **attributes)

    def __neg__(self) -> "Tensor":
        return self.op("Neg")

    def __abs__(self) -> "Tensor":
        return self.op("Abs")

    def __invert__(self) -> "Tensor":
        return self.op("Not")

    def astype(self, dtype: Any) -> "Tensor":
        return self if self.dtype == dtype else self.op("Cast", dtype=dtype, to=_to_onnx_type(dtype))

    def clip(self, low: Any, high: Any) -> "Tensor":
        return self.at_least(low).at_most(high)

    def any(self, *axes: int) -> "Tensor":
        return self.astype(np.float32).max(*axes) > 0

    def argmax(self, axis: int = 0, *, last: bool = False) -> "Tensor":
        return self.op("ArgMax", dtype=np.int64, axis=axis, keepdims=0, select_last_index=int(last))

    def take(self, positions: Any, axis: int = 0) -> "Tensor":
        return self.op("Gather", self.graph.add_constant(positions, np.int64), axis=axis)

    def cut(self, axis: int, start: Any = 0, stop: Any = _END, step: int = 1) -> "Tensor":
        return self.op("Slice", self.graph.add_integers([start]), self.graph.add_integers([stop]), [axis], [step])

    def flipped(self, axis: int) -> "Tensor":
        return self.cut(axis, -1, -_END, -1)

    def reshape(self, *shape: Any) -> "Tensor":
        """A size of 0 in `shape` keeps that dimension."""
        return self.op("Reshape", self.graph.add_integers(shape))

    def transpose(self, *order: int) -> "Tensor":
        return self.op("Transpose", perm=order)

    def new_axes(self, *axes: int) -> "Tensor":
        return self.op("Unsqueeze", axes)

    def length(self, axis: int = 0) -> "Tensor":
        return self.op("Shape", dtype=np.int64).take(axis)

    def smallest(self, count: Any, axis: int) -> "Tensor":
        """Return the `count` smallest values along `axis`, in ascending order."""
        return self.op("TopK", self.graph.add_integers([count]), outputs=2, axis=axis, largest=0)

    def sorted(self, axis: int = 0) -> "Tensor":
        return self.smallest(self.length(axis), axis)

    def median(self, axis: int = 0) -> "Tensor":
        ordered, count = self.sorted(axis), self.length(axis)
        return (ordered.take((count - 1) // 2, axis) + ordered.take(count // 2, axis)) / 2

    def std(self, *axes: int, keep: bool = False) -> "Tensor":
        deviations = self - self.mean(*axes, keep=True)
        return (deviations * deviations).mean(*axes, keep=keep).op("Sqrt")

    def running_total(self) -> "Tensor":
        """Sum sequentially over axis 0, so that float32 rounding matches a loop's."""
        return self.op("CumSum", 0).take(-1)


def where(condition: Tensor, yes: Any, no: Any) -> Tensor:
    """At least one of `yes` and `no` must be a `Tensor`."""
    dtype = (yes if isinstance(yes, Tensor) else no).dtype
    return condition.op("Where", *(condition.graph.add_constant(each, dtype) for each in (yes, no)), dtype=dtype)


def concatenate(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    return parts[0].op("Concat", *parts[1:], axis=axis) if len(parts) > 1 else parts[0]


def stack(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    return concatenate([part.new_axes(axis) for part in parts], axis)


def count_to(stop: Tensor) -> Tensor:
    return stop.graph.add_node("Range", [np.zeros((), stop.dtype), stop, np.ones((), stop.dtype)], stop.dtype)
