"""What programs import from onnxruntime's native module: above all, its exception classes."""

# ruff: noqa: F401
from gcops.onnx.metadata import ModelMetadata, NodeArg
from gcops.onnxruntime.binding import SessionIOBinding
from gcops.onnxruntime.enums import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtMemType,
)
from gcops.onnxruntime.environment import set_default_logger_severity
from gcops.onnxruntime.errors import (
    DeviceReset,
    EngineError,
    EPFail,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    ModelLoadCanceled,
    ModelLoaded,
    ModelRequiresCompilation,
    NoModel,
    NoSuchFile,
    NotFound,
    NotImplemented,
    RuntimeException,
)
from gcops.onnxruntime.options import RunOptions, SessionOptions
from gcops.onnxruntime.providers import (
    OrtDevice,
    get_all_providers,
    get_available_providers,
    get_device,
)
from gcops.onnxruntime.session import InferenceSession
from gcops.onnxruntime.values import OrtValue
