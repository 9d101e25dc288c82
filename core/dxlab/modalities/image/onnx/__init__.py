"""Image preprocessing as ONNX operators."""
