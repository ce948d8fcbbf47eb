"""ONNX export, quantization and inference. Requires the onnx extra."""
