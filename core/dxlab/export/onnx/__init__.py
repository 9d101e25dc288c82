"""A model as one ONNX file: its preprocessing, members, calibration and threshold, in standard operators."""
