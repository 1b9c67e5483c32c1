"""Linear quantization: a float is `(integer - zero_point) * scale`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ml_dtypes import finfo, iinfo
from numpy.typing import DTypeLike

from gcops.core.array import Array, ArrayLike, operand, operand_of, operands
from gcops.core.backend import apply, apply_all
from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import (
    FLOAT8_E8M0,
    FLOAT8S,
    FLOAT32,
    STORAGE_ONLY,
    UINT8,
    DType,
    NumpyArray,
    as_dtype,
    common_dtype,
    compute_dtype,
    is_float,
)
from gcops.core.errors import DTypeError
from gcops.core.operator import in_memory_order_of
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.composite import Composite
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.creation import zeros
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.dynamic_quantize_kernel import dynamic_quantize
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.storage_dtypes import decoded, encoded
from gcops.ops.elementwise.ufunc import Binary, fn, in_float64
from gcops.ops.reduction import reduce
from gcops.runtime.memoization import memoized

__all__ = [
    "DequantizeLinear",
    "DynamicQuantizeLinear",
    "QuantizeLinear",
    "dequantize_linear",
    "dynamic_quantize_linear",
    "quantize_linear",
]

UINT8_MAX = 255


class QuantizeLinear(Elementwise):
    dtype: DType = UINT8
    arity = 3
    kinds = "f"
    takes_storage_dtypes = True

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        target = common_dtype(self.name, as_dtype(self.dtype), dtypes[2])
        if not _holds_levels(target) or target.itemsize > 2:
            raise DTypeError(
                f"{self.name}: quantizes to 4- to 16-bit integers or signed 8-bit floats, "
                f"got {target}"
            )
        return super().operand_dtype(dtypes[:2])

    def result_dtype(self, dtype: DType) -> DType:
        return as_dtype(self.dtype)

    def expression_on(self, inputs: Sequence[Expression], dtypes: Sequence[DType]) -> Expression:
        (x, scale, zero_point), (low, high) = inputs, self._limits()
        ratio, zero_point = fn.divide(x, scale), decoded(zero_point, dtypes[2], FLOAT32)
        if as_dtype(self.dtype) in FLOAT8S:
            # Adding a zero point of 0 would make -0 positive.
            level = fn.subtract(ratio, fn.subtract(0, zero_point))
            level = fn.minimum(fn.maximum(level, low), high)
        else:
            level = fn.add(fn.round(ratio), zero_point)
            level = fn.where(fn.less(low, level), fn.minimum(level, high), low)
        return encoded(level, as_dtype(self.dtype), FLOAT32)

    def reference(self, x: NumpyArray, scale: NumpyArray, zero_point: NumpyArray) -> Any:
        x, scale, zero_point = (y.astype(compute_dtype(x.dtype)) for y in (x, scale, zero_point))
        low, high = self._limits()
        if as_dtype(self.dtype) in FLOAT8S:
            return np.where(zero_point == 0, x / scale, x / scale + zero_point).clip(low, high)
        return np.fmin(np.fmax(np.rint(x / scale) + zero_point, low), high)

    def _limits(self) -> tuple[int, int]:
        limits = finfo(self.dtype) if as_dtype(self.dtype) in FLOAT8S else iinfo(self.dtype)
        return int(limits.min), int(limits.max)


def _holds_levels(dtype: DType) -> bool:
    return dtype.kind in "iu" or (dtype in STORAGE_ONLY and dtype != FLOAT8_E8M0)


@memoized
def quantize_linear(
    x: ArrayLike, scale: ArrayLike, zero_point: ArrayLike = 0, dtype: DTypeLike | None = None
) -> Array:
    """`round(x / scale) + zero_point`, held within a 4- to 16-bit integer or an 8-bit float.

    The three broadcast. The dtype is by default that of `zero_point`, or uint8 for a Python int.
    Halves round to even, and NaN gives the lowest value. An 8-bit float dtype instead takes
    `x / scale + zero_point` to its nearest finite value, and keeps NaN.
    """
    zero_point = operand_of(
        "quantize_linear", zero_point, UINT8 if dtype is None else as_dtype(dtype)
    )
    op = QuantizeLinear(zero_point.dtype if dtype is None else as_dtype(dtype))
    return apply(op, *operands(op.name, x, scale), zero_point)


class DequantizeLinear(Elementwise):
    arity = 3
    takes_storage_dtypes = True

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        x, scale, zero_point = dtypes
        common_dtype(self.name, x, zero_point)
        if not _holds_levels(x) or x.itemsize > 4 or not is_float(scale):
            raise DTypeError(
                f"{self.name}: needs integers of up to 32 bits or signed 8-bit floats, and a "
                f"float scale of 16 bits or more, got {x} and {scale}"
            )
        return scale

    def expression_on(self, inputs: Sequence[Expression], dtypes: Sequence[DType]) -> Expression:
        x, scale, zero_point = (decoded(*y, FLOAT32) for y in zip(inputs, dtypes, strict=True))
        return fn.multiply(fn.subtract(x, zero_point), scale)

    def reference(self, x: NumpyArray, scale: NumpyArray, zero_point: NumpyArray) -> Any:
        return (in_float64(x) - in_float64(zero_point)) * in_float64(scale)


@memoized
def dequantize_linear(x: ArrayLike, scale: ArrayLike, zero_point: ArrayLike = 0) -> Array:
    """`(x - zero_point) * scale`, in the dtype of `scale`, or float32 for a Python number."""
    x, zero_point = operands("dequantize_linear", operand(x), zero_point)
    return apply(DequantizeLinear(), x, operand_of("dequantize_linear", scale, FLOAT32), zero_point)


class ScaleOfRange(Binary):
    """The scale at which uint8 spans `low`, `high` and zero. It is 1 if all three are equal."""

    def expression(self, low: Expression, high: Expression) -> Expression:
        span = fn.subtract(fn.maximum(high, 0), fn.minimum(low, 0))
        return fn.where(span, fn.divide(span, UINT8_MAX), 1)

    def reference(self, low: NumpyArray, high: NumpyArray) -> Any:
        span = np.maximum(high, 0) - np.minimum(low, 0)
        return np.where(span == 0, 1, span / UINT8_MAX)


class DynamicQuantizeLinear(Composite):
    def has_kernel(self, device: Capabilities, *inputs: TensorInfo, **_: Any) -> bool:
        return 0 < inputs[0].nbytes <= device.binding_bytes

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        return in_memory_order_of(inputs[0], output) if output.ndim else output

    def lower_kernel(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        order = outputs[0].info.memory_order
        wanted = [outputs[0].permuted(order), *outputs[1:]]
        results = [y if plan.is_contiguous(y) else plan.empty(y.shape, y.dtype) for y in wanted]
        dynamic_quantize(plan, plan.contiguous(inputs[0].permuted(order)), *results)
        for result, y in zip(results, wanted, strict=True):
            if result is not y:
                plan.copy(result, y)

    def compose(self, x: Array) -> tuple[Array, Array, Array]:
        if x.dtype != FLOAT32:
            raise DTypeError(f"{self.name}: needs float32, got {x.dtype}")
        if x.size:
            low, high = reduce.min(x), reduce.max(x)
        else:
            low = high = zeros(())
        scale = ScaleOfRange.of(low, high)
        zero_point = quantize_linear(-low, scale)
        return quantize_linear(x, scale, zero_point), scale, zero_point

    def reference(self, x: NumpyArray) -> Any:
        low, high = x.min(initial=0), x.max(initial=0)
        scale = np.float32(high - low or UINT8_MAX) / UINT8_MAX
        zero_point = np.rint(-low / scale).clip(0, UINT8_MAX)
        return (np.rint(x / scale) + zero_point).clip(0, UINT8_MAX), scale, zero_point


@memoized
def dynamic_quantize_linear(x: ArrayLike) -> tuple[Array, ...]:
    """float32 as uint8 over its own range, zero included: the values, scale and zero point."""
    return tuple(apply_all(DynamicQuantizeLinear(), operand(x)))
