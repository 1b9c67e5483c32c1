"""Runs ONNX models on a Vulkan device."""

from gcops.onnx.session import InferenceSession

__all__ = ["InferenceSession"]
