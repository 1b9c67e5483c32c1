"""Where onnxruntime defines its Python classes."""

# ruff: noqa: F401
from gcops.onnxruntime.binding import IOBinding
from gcops.onnxruntime.environment import SparseTensor
from gcops.onnxruntime.providers import OrtDevice
from gcops.onnxruntime.session import InferenceSession
from gcops.onnxruntime.values import OrtValue

Session = InferenceSession
