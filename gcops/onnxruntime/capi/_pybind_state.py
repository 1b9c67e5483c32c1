"""onnxruntime's other name for its native module."""

from gcops.onnxruntime.capi.onnxruntime_pybind11_state import *  # noqa: F403
