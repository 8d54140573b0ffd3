"""Pretrained encoders: tokenising, batching, and running the network on PyTorch or ONNX Runtime."""
