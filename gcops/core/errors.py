"""Every error that gcops raises."""

from contextlib import ContextDecorator


class GcopsError(Exception):
    """The base of all gcops errors."""


class ShapeError(GcopsError, ValueError):
    """Shapes or axes that don't suit the operator."""


class ArgumentError(GcopsError, ValueError):
    """An attribute or argument that is missing or out of range."""


class IndexRangeError(ArgumentError, IndexError):
    """An index that the host can see is out of range. NumPy's users expect an IndexError."""


class IndexShapeError(ShapeError, IndexError):
    """An axis out of range, or a key whose indices fit neither the tensor nor each other."""


class FaultError(ArgumentError):
    """A bad value that a shader found. It is raised at the next wait, perhaps in a later call."""


class DTypeError(GcopsError, TypeError):
    """A dtype that the operator doesn't take."""


class LimitError(GcopsError):
    """Work past a limit of the device or of gcops."""


class OutOfMemoryError(GcopsError, MemoryError):
    """The device or the host has no room. The device and its tensors still work."""


class DeviceError(GcopsError):
    """No Vulkan device, a lost one, or a failed Vulkan call."""


class ShaderError(GcopsError):
    """A shader that doesn't compile or can't be read."""


class ValidationError(GcopsError):
    """A fault found by the validation layer or by gcops's own checks."""


class ModelError(GcopsError):
    """A damaged or inconsistent model."""


class UnsupportedError(GcopsError):
    """Something valid that this device or gcops can't run."""


class host_memory(ContextDecorator):  # noqa: N801
    """Turns a failed host allocation into an OutOfMemoryError, in `with` or as a decorator.

    It is a class since every read-back enters it, and a generator takes several times as long.
    """

    def __init__(self, action: str) -> None:
        self._action = action

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None or isinstance(error, OutOfMemoryError):
            return
        # Python reports a thread whose stack can't be mapped as a plain RuntimeError.
        lacks_stack = isinstance(error, RuntimeError) and "can't start new thread" in str(error)
        if lacks_stack or isinstance(error, MemoryError):
            detail = f" ({error})" if str(error) else ""
            raise OutOfMemoryError(f"{self._action}: the host is out of memory{detail}") from None
