"""Conversion between dtypes."""

from collections.abc import Sequence

import numpy as np
from ml_dtypes import finfo, iinfo
from numpy.typing import DTypeLike

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.constant import Constant
from gcops.core.dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEX128,
    FLOAT8_E8M0,
    FLOAT8S,
    FLOAT32,
    FLOAT64,
    INT8,
    INT32,
    INT64,
    NIBBLES,
    STORAGE_ONLY,
    DType,
    NumpyArray,
    as_dtype,
    complex_dtype,
    is_complex,
    is_float,
)
from gcops.core.errors import DTypeError
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.storage_dtypes import RoundMode, decoded, encoded, to_e8m0
from gcops.ops.movement.views import Viewing
from gcops.runtime.memoization import memoized

__all__ = ["Astype", "Bitcast", "astype", "bitcast"]


class Astype(Elementwise):
    """It converts on load or on store, whichever rounds only once."""

    dtype: DType
    takes_storage_dtypes = True
    takes_complex = True

    def expression_on(self, inputs: Sequence[Expression], dtypes: Sequence[DType]) -> Expression:
        works_in = self.operand_dtype(dtypes)
        return encoded(decoded(inputs[0], dtypes[0], works_in), as_dtype(self.dtype), works_in)

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        source, target = dtypes[0], as_dtype(self.dtype)
        if is_complex(source) and not (is_complex(target) or target == BOOL):
            raise DTypeError(f"astype: {target} can't hold {source}; take real(x) or abs(x) first")
        if is_complex(source) or is_complex(target):
            return COMPLEX128 if COMPLEX128 in (source, target) else complex_dtype(source)
        if FLOAT64 in (source, target):
            return FLOAT64
        if source in STORAGE_ONLY or target in STORAGE_ONLY:
            if 8 in (source.itemsize, target.itemsize):
                return INT64
            is_whole = all(x in NIBBLES or x.kind in "biu" for x in (source, target))
            return INT32 if is_whole else FLOAT32
        on_load = np.can_cast(source, target) or source.itemsize <= 4 <= target.itemsize
        return target if on_load else source

    def result_dtype(self, dtype: DType) -> DType:
        return as_dtype(self.dtype)

    def reference(self, x: NumpyArray) -> NumpyArray:
        """ml_dtypes before 0.7 rounds twice, wraps floats around and lacks some pairs."""
        target = as_dtype(self.dtype)
        if x.dtype in STORAGE_ONLY:
            x = x.astype(INT8 if x.dtype in NIBBLES else FLOAT32)
        if target == FLOAT8_E8M0:
            x = x if x.dtype == FLOAT64 else x.astype(FLOAT32)
            return ToE8m0("nearest", saturate=False).reference(x)
        if target in NIBBLES and is_float(x.dtype):
            whole, limits = np.trunc(x.astype(FLOAT64)), iinfo(target)
            x = np.where((limits.min <= whole) & (whole <= limits.max), whole, 0)
        elif target in (BFLOAT16, *FLOAT8S) and x.dtype != FLOAT32 and x.itemsize >= 4:
            x = _rounded_to_odd(x)
        return x.astype(target)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        dtypes = inputs[0].dtype, outputs[0].dtype
        if any(x in FLOAT8S for x in dtypes) and not is_float(self.operand_dtype(dtypes[:1])):
            # No one kernel has both float arithmetic and 64-bit integers.
            plan.call(self, *plan.call(Astype(FLOAT32), *inputs), outputs=outputs)
        else:
            super().lower(plan, inputs, outputs)

    def depends_on_device(self, x: Constant) -> bool:
        """Whether `x` has a float that the integer dtype can't hold."""
        has_fractions = is_float(x.dtype) or x.dtype in FLOAT8S
        if not has_fractions or as_dtype(self.dtype).kind not in "iu" or x.size == 0:
            return False
        limits = np.iinfo(self.dtype)
        low, high = x.extremes
        return not limits.min - 1 < low <= high < limits.max + 1


def _rounded_to_odd(x: NumpyArray) -> NumpyArray:
    """The float32 on either side whose last bit is set, unless one is equal. It is never a tie."""
    nearest = x.astype(FLOAT32)
    if is_float(x.dtype):
        excess = x - nearest
    else:  # a float64 holds either part exactly
        low = x & 0xFFFF
        excess = (x - low).astype(FLOAT64) - nearest + low
    other = np.nextafter(nearest, np.copysign(np.inf, excess).astype(FLOAT32))
    return np.where((abs(excess) > 0) & (nearest.view(np.uint32) % 2 == 0), other, nearest)


class ToE8m0(Elementwise):
    """A float as a power of two, with the choices that ONNX's Cast has and `astype` lacks."""

    round_mode: RoundMode
    saturate: bool
    kinds = "f"

    def expression(self, x: Expression) -> Expression:
        return to_e8m0(x, self.round_mode, self.saturate)

    def result_dtype(self, dtype: DType) -> DType:
        return FLOAT8_E8M0

    def reference(self, x: NumpyArray) -> NumpyArray:
        limits, x = finfo(FLOAT8_E8M0), x.astype(FLOAT64)
        if self.saturate:
            x = x.clip(float(limits.min), float(limits.max))
        halves, exponents = np.frexp(x)
        rounds_up = {"up": halves > 0.5, "nearest": halves >= 0.75, "down": False}[self.round_mode]
        powers = np.ldexp(0.5, np.maximum(exponents + rounds_up, limits.minexp + 1))
        return np.where(np.isfinite(x) & (x > 0), powers, np.nan)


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


@memoized
def astype(x: ArrayLike, dtype: DTypeLike, /) -> Array:
    """`x` in another dtype, converted as by NumPy and ml_dtypes.

    Integers wrap around. A float becomes an integer by rounding toward zero; where that integer
    does not fit, the result depends on the device. A Tensor of that dtype is returned as it is.
    """
    if isinstance(x, Array) and x.dtype == as_dtype(dtype):
        return x
    if is_complex(as_dtype(dtype)) and operand(x).dtype in STORAGE_ONLY:
        x = astype(x, FLOAT32)
    return apply(Astype(as_dtype(dtype)), operand(x))


def bitcast(x: ArrayLike, dtype: DTypeLike, /) -> Array:
    """A view of the same bits as another dtype of the same size.

    A bool holds only 0 or 1, so bytes are converted to it instead: any but 0 becomes True.
    """
    array, target = operand(x), as_dtype(dtype)
    if target == BOOL and array.dtype.itemsize == 1:
        return astype(bitcast(array, np.uint8) if array.dtype in STORAGE_ONLY else array, BOOL)
    return apply(Bitcast(target), array)
