"""Conversion between dtypes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.constant import Constant
from gcops.core.dtypes import BOOL, FLOAT64, DType, NumpyArray, as_dtype
from gcops.core.errors import DTypeError
from gcops.core.tensor_info import TensorInfo
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.expression import Expression
from gcops.ops.movement.views import Viewing

__all__ = ["Astype", "Bitcast", "astype", "bitcast"]


class Astype(Elementwise):
    """An identity expression. It converts on load or on store, whichever rounds only once."""

    dtype: DType

    def expression(self, x: Expression) -> Expression:
        return x

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        source, target = dtypes[0], as_dtype(self.dtype)
        if FLOAT64 in (source, target):
            return FLOAT64
        on_load = np.can_cast(source, target) or source.itemsize <= 4 <= target.itemsize
        return target if on_load else source

    def result_dtype(self, dtype: DType) -> DType:
        return as_dtype(self.dtype)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return x.astype(self.dtype)

    def depends_on_device(self, x: Constant) -> bool:
        """Whether `x` has a float that the integer dtype can't hold."""
        if x.dtype.kind != "f" or as_dtype(self.dtype).kind not in "iu" or x.size == 0:
            return False
        limits = np.iinfo(self.dtype)
        low, high = x.extremes
        return not limits.min - 1 < low <= high < limits.max + 1


class Bitcast(Viewing):
    """The same bits as another dtype of the same size."""

    dtype: DType

    def view(self, x: TensorInfo) -> TensorInfo:
        dtype = as_dtype(self.dtype)
        if dtype.itemsize != x.dtype.itemsize:
            raise DTypeError(f"{self.name}: needs dtypes of one size, got {x.dtype} and {dtype}")
        if dtype == BOOL and x.dtype != BOOL:
            raise DTypeError(f"{self.name}: a bool holds only 0 or 1, so {x.dtype} needs astype")
        return x.reinterpreted(dtype)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return x.view(self.dtype)


def astype(x: ArrayLike, dtype: DTypeLike, /) -> Array:
    """`x` in another dtype, converted as by NumPy.

    Integers wrap around. A float becomes an integer by rounding toward zero; where that integer
    does not fit, the result depends on the device. A Tensor of that dtype is returned as it is.
    """
    if isinstance(x, Array) and x.dtype == as_dtype(dtype):
        return x
    return apply(Astype(as_dtype(dtype)), operand(x))


def bitcast(x: ArrayLike, dtype: DTypeLike, /) -> Array:
    """A view of the same bits as another dtype of the same size.

    A bool holds only 0 or 1, so bytes are converted to it instead: any but 0 becomes True.
    """
    array, target = operand(x), as_dtype(dtype)
    if target == BOOL and array.dtype.itemsize == 1:
        return astype(array, BOOL)
    return apply(Bitcast(target), array)
