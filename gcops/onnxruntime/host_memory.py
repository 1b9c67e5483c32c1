"""The host's memory as onnxruntime's callers share it, where NumPy alone can't."""

import math
from types import EllipsisType, SimpleNamespace
from typing import Any, Self

import numpy as np

from gcops.core.dtypes import UINT8, DType, NumpyArray
from gcops.core.nibbles import pack_nibbles, packed_bytes, unpack_nibbles
from gcops.core.shapes import Shape


class PackedNibbles:
    """4-bit integers, two to a byte, at the start of `memory`. NumPy gives each a byte."""

    def __init__(self, memory: NumpyArray, shape: Shape, dtype: DType) -> None:
        self.packed = memory.reshape(-1).view(UINT8)[: packed_bytes(shape)]
        self.shape, self.dtype, self.size = shape, dtype, math.prod(shape)

    @classmethod
    def of(cls, values: NumpyArray) -> Self:
        return cls(pack_nibbles(np.asarray(values, order="C")), values.shape, values.dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NumpyArray:
        return np.asarray(unpack_nibbles(self.packed, self.shape, self.dtype), dtype)

    def __setitem__(self, whole: EllipsisType, values: NumpyArray) -> None:
        self.packed[...] = self.of(values).packed


def from_capsule(capsule: object) -> NumpyArray:
    """A view of the memory in a DLPack capsule, which this uses up."""
    exporter: Any = SimpleNamespace(__dlpack__=lambda **options: capsule)
    array = np.from_dlpack(exporter)
    # NumPy won't write where a capsule is too old to say whether it may. onnxruntime does.
    if "dltensor_versioned" in repr(capsule):
        return array
    writable = {**array.__array_interface__, "data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=writable, owner=array))
