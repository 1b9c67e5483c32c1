"""onnxruntime's exception classes, and which of them each error of gcops becomes."""

from gcops.core.errors import ArgumentError, GcopsError, ModelError, UnsupportedError

# ruff: noqa: N818 (the names are onnxruntime's)


class OrtError(GcopsError, RuntimeError):
    """onnxruntime raises a plain RuntimeError for the same faults in a run with an IOBinding."""


class Fail(OrtError):
    """A node that can't run on its inputs, or a fault of the device."""


class InvalidArgument(OrtError, ArgumentError):
    """A feed, a name or an option that doesn't suit the model."""


class NoSuchFile(OrtError, ModelError):
    """A model's path that leads to no file."""


class InvalidProtobuf(OrtError, ModelError):
    """A model that can't be read."""


class InvalidGraph(OrtError, ModelError):
    """A model that can be read, but is inconsistent."""


class NotImplemented(OrtError, UnsupportedError):
    """An operator, a type or an option that gcops lacks."""


# gcops raises none of the rest, but programs name them in their `except` clauses.


class DeviceReset(OrtError): ...


class EngineError(OrtError): ...


class EPFail(OrtError): ...


class ModelLoadCanceled(OrtError): ...


class ModelLoaded(OrtError): ...


class ModelRequiresCompilation(OrtError): ...


class NoModel(OrtError): ...


class NotFound(OrtError): ...


class RuntimeException(OrtError): ...


def load_error(error: GcopsError) -> OrtError:
    if isinstance(error, UnsupportedError):
        return NotImplemented(error)
    return InvalidGraph(error) if isinstance(error, ModelError) else Fail(error)


def run_error(error: GcopsError) -> OrtError:
    if isinstance(error, UnsupportedError):
        return NotImplemented(error)
    return InvalidArgument(error) if isinstance(error, ArgumentError) else Fail(error)
