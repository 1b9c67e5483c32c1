"""ONNX's types and tensors, as dtypes and constants."""

from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from gcops.core.array import HostArray
from gcops.core.dtypes import ALL, DType

DTYPES: dict[int, DType] = {helper.np_dtype_to_tensor_dtype(dtype): dtype for dtype in ALL}


def constant(values: ArrayLike) -> HostArray:
    """Read-only, so that programs share it and never copy it."""
    array = HostArray(values)
    array.values.flags.writeable = False
    return array


def decode(tensor: TensorProto) -> HostArray:
    return constant(numpy_helper.to_array(tensor))
