"""NumPy arrays among a compiled function's arguments.

Eagerly, each upload of one is a copy. A trace uploads it once, and copies it on write.
"""

from typing import Any

from gcops.core.array import Argument, Array
from gcops.core.constant import Constant
from gcops.core.errors import DTypeError
from gcops.graph.aliasing import Traced, TracedStorage
from gcops.graph.shape_folding import MAX_ITEMS
from gcops.ops.python_operators import METHODS, REFLECTABLE_METHODS


class TracedHostArray(Traced):
    """Stands for a HostArray, of which a view or `gcops.asarray` makes a copy."""

    __slots__ = ()

    def uploaded(self) -> Traced:
        # A program may write to it, as eager code can't. From then on it is a Tensor.
        storage = copy_on_write(self.storage) if self.storage.source else self.storage
        return Traced(self.tracer, storage, self.info)


class TracedNumpy(TracedHostArray, Argument):
    """Stands for a NumPy array, or with `is_scalar`, for a NumPy scalar."""

    __slots__ = ("is_scalar",)

    def __init__(self, array: Traced, storage: TracedStorage, is_scalar: bool) -> None:
        super().__init__(array.tracer, storage, array.info)
        self.is_scalar = is_scalar

    def as_operand(self) -> Array:
        return TracedHostArray(self.tracer, self.storage, self.info)

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise DTypeError(f"only a 0-d array of integers is an index, got {self}")
        source = self.storage.source
        if source and source.on_host and source.info.size <= MAX_ITEMS:
            # One extent of a shape, say. All of it can be read without waiting for the device.
            whole = Traced(self.tracer, source, source.info).numpy()
            return int(Constant(whole).viewed(self.info).item())
        return int(self.item())


def copy_on_write(storage: TracedStorage) -> TracedStorage:
    """A copy of `storage`, which nothing else may write."""
    if storage.constant is not None:
        return TracedStorage(storage.info, constant=storage.constant)
    return TracedStorage(storage.info, source=storage.source or storage)


def _stays_numpy(method: str) -> None:
    """Python's operators give a NumPy array where no operand is a Tensor."""

    def call(self: TracedNumpy, *others: Any) -> Any:
        result = getattr(Array, method)(self, *others)
        source = self.storage.source
        if source is None or any(map(_is_tensor, others)):
            return result
        is_view = source is (result.storage.source or result.storage)
        storage = self.storage if is_view else copy_on_write(result.storage)
        return TracedNumpy(result, storage, is_scalar=not result.ndim)

    setattr(TracedNumpy, method, call)


def _is_tensor(x: Any) -> bool:
    return isinstance(x, Array) and not isinstance(x, Argument)


for _name in (*METHODS, *REFLECTABLE_METHODS, *(f"r{name}" for name in REFLECTABLE_METHODS)):
    _stays_numpy(f"__{_name}__")
