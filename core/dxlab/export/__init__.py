"""Model export: bundles, ONNX and native files."""
