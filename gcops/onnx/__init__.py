"""Runs ONNX models on a Vulkan device."""

from gcops.onnx.adapter import Backend as backend  # noqa: N813 (ONNX's tools take it as a module)
from gcops.onnx.session import InferenceSession

__all__ = ["InferenceSession", "backend"]
