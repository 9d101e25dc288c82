"""A sample of several images has no ONNX converter."""

from dxlab.modalities.adapters.export import OnnxAdapter

ADAPTER: OnnxAdapter = OnnxAdapter()
