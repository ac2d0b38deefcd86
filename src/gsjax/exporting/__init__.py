"""Writes a trained model as ONNX. It needs the extra ``onnx``."""
