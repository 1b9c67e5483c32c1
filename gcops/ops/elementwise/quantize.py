"""Linear quantization: a float is `(integer - zero_point) * scale`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gcops.core.array import Array, ArrayLike, operand, operand_of, operands
from gcops.core.backend import apply, apply_all
from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import (
    FLOAT32,
    UINT8,
    DType,
    NumpyArray,
    as_dtype,
    check_kind,
    common_dtype,
    compute_dtype,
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
from gcops.ops.elementwise.ufunc import Binary, fn, in_float64
from gcops.ops.reduction import reduce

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

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        target = common_dtype(self.name, as_dtype(self.dtype), dtypes[2])
        if target.kind not in "iu" or target.itemsize > 2:
            raise DTypeError(f"{self.name}: quantizes to 8- or 16-bit integers, got {target}")
        return super().operand_dtype(dtypes[:2])

    def result_dtype(self, dtype: DType) -> DType:
        return as_dtype(self.dtype)

    def expression(self, x: Expression, scale: Expression, zero_point: Expression) -> Expression:
        limits = np.iinfo(self.dtype)
        level = fn.add(fn.round(fn.divide(x, scale)), zero_point)
        return fn.where(fn.less(limits.min, level), fn.minimum(level, limits.max), limits.min)

    def reference(self, x: NumpyArray, scale: NumpyArray, zero_point: NumpyArray) -> Any:
        limits = np.iinfo(self.dtype)
        level = np.rint(x.astype(compute_dtype(x.dtype)) / scale) + zero_point
        return np.fmin(np.fmax(level, limits.min), limits.max)


def quantize_linear(
    x: ArrayLike, scale: ArrayLike, zero_point: ArrayLike = 0, dtype: DTypeLike | None = None
) -> Array:
    """`round(x / scale) + zero_point`, held within the range of an 8- or 16-bit integer dtype.

    The three broadcast. The dtype is by default that of `zero_point`, or uint8 for a Python int.
    Halves round to even, and NaN gives the lowest value.
    """
    zero_point = operand_of(
        "quantize_linear", zero_point, UINT8 if dtype is None else as_dtype(dtype)
    )
    op = QuantizeLinear(zero_point.dtype if dtype is None else as_dtype(dtype))
    return apply(op, *operands(op.name, x, scale), zero_point)


class DequantizeLinear(Elementwise):
    arity = 3

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        x, scale, zero_point = dtypes
        check_kind(self.name, common_dtype(self.name, x, zero_point), "iu")
        if x.itemsize > 4 or scale.kind != "f":
            raise DTypeError(
                f"{self.name}: needs integers of up to 32 bits and a float scale, "
                f"got {x} and {scale}"
            )
        return scale

    def expression(self, x: Expression, scale: Expression, zero_point: Expression) -> Expression:
        return fn.multiply(fn.subtract(x, zero_point), scale)

    def reference(self, x: NumpyArray, scale: NumpyArray, zero_point: NumpyArray) -> Any:
        return (in_float64(x) - zero_point) * scale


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


def dynamic_quantize_linear(x: ArrayLike) -> tuple[Array, ...]:
    """float32 as uint8 over its own range, zero included: the values, scale and zero point."""
    return tuple(apply_all(DynamicQuantizeLinear(), operand(x)))
