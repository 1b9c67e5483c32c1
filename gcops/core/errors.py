"""Every error that gcops raises."""


class GcopsError(Exception):
    """The base of all gcops errors."""


class ShapeError(GcopsError, ValueError):
    """Shapes or axes that don't suit the operator."""


class ArgumentError(GcopsError, ValueError):
    """An attribute or argument that is missing or out of range."""


class DTypeError(GcopsError, TypeError):
    """A dtype that the operator doesn't take."""


class LimitError(GcopsError):
    """Work past a limit of the device or of gcops."""


class OutOfMemoryError(GcopsError, MemoryError):
    """The device has no room. It and its tensors still work."""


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
