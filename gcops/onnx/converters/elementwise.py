"""Element-wise operators: arithmetic, comparisons, conversions and activations."""

from collections.abc import Callable
from functools import reduce
from typing import Literal

import numpy as np
from ml_dtypes import finfo

import gcops as gc
from gcops.core.array import Array
from gcops.core.backend import apply, constant_of
from gcops.core.dtypes import (
    FLOAT8_E8M0,
    FLOAT8S,
    FLOAT32,
    FLOAT64,
    DType,
    compute_dtype,
    is_float,
    wider_float,
)
from gcops.onnx.registry import Number, converter
from gcops.ops.elementwise.arithmetic import TruncateDivide
from gcops.ops.elementwise.cast import ToE8m0
from gcops.ops.elementwise.storage_dtypes import RoundMode

UNARY: dict[str, Callable[[Array], Array]] = {
    "Abs": gc.abs,
    "Acos": gc.acos,
    "Acosh": gc.acosh,
    "Asin": gc.asin,
    "Asinh": gc.asinh,
    "Atan": gc.atan,
    "Atanh": gc.atanh,
    "BitwiseNot": gc.bitwise_invert,
    "Ceil": gc.ceil,
    "Cos": gc.cos,
    "Cosh": gc.cosh,
    "Exp": gc.exp,
    "Expm1": gc.expm1,
    "Floor": gc.floor,
    "IsNaN": lambda x: gc.isnan(_as_float(x)),
    "Log": gc.log,
    "Log1p": gc.log1p,
    "Neg": gc.negative,
    "Not": gc.logical_not,
    "Reciprocal": gc.reciprocal,
    "Relu": gc.relu,
    "Round": gc.round,
    "Sigmoid": gc.sigmoid,
    "Sign": gc.sign,
    "Sin": gc.sin,
    "Sinh": gc.sinh,
    "Softplus": gc.softplus,
    "Sqrt": gc.sqrt,
    "Tan": gc.tan,
    "Tanh": gc.tanh,
}
BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "Add": gc.add,
    "And": gc.logical_and,
    "BitwiseAnd": gc.bitwise_and,
    "BitwiseOr": gc.bitwise_or,
    "BitwiseXor": gc.bitwise_xor,
    "Equal": gc.equal,
    "Greater": gc.greater,
    "GreaterOrEqual": gc.greater_equal,
    "Less": gc.less,
    "LessOrEqual": gc.less_equal,
    "Mul": gc.multiply,
    "Or": gc.logical_or,
    "Sub": gc.subtract,
    "Xor": gc.logical_xor,
}
VARIADIC: dict[str, Callable[[Array, Array], Array]] = {
    "Max": gc.maximum,
    "Min": gc.minimum,
    "Sum": gc.add,
}


@converter(*UNARY)
def unary(x: Array, *, operator: str) -> Array:
    return UNARY[operator](x)


@converter(*BINARY)
def binary(a: Array, b: Array, *, operator: str) -> Array:
    return BINARY[operator](a, b)


@converter(*VARIADIC)
def variadic(*inputs: Array, operator: str) -> Array:
    return reduce(VARIADIC[operator], inputs)


@converter("Mean")
def mean(*inputs: Array) -> Array:
    dtype = inputs[0].dtype
    total = reduce(gc.add, [gc.astype(x, compute_dtype(dtype)) for x in inputs])
    return gc.astype(total / len(inputs), dtype)


@converter("Div")
def div(a: Array, b: Array) -> Array:
    return a / b if is_float(a.dtype) else TruncateDivide.of(a, b)


@converter("Mod")
def mod(a: Array, b: Array, *, fmod: bool) -> Array:
    return gc.fmod(a, b) if fmod else gc.remainder(a, b)


@converter("Pow")
def pow_(x: Array, y: Array) -> Array:
    is_number = constant_of(y) is not None and y.size == 1 and y.ndim <= x.ndim
    if is_number and y.item() in (2, 3):  # as in a spelled-out layer norm or GELU
        return x * x if y.item() == 2 else x * x * x
    common = x.dtype
    if is_float(x.dtype) and y.dtype != x.dtype:
        common = compute_dtype(wider_float(x.dtype, y.dtype) if is_float(y.dtype) else x.dtype)
    elif not is_float(x.dtype) and is_float(y.dtype):
        common = FLOAT64
    return gc.astype(gc.astype(x, common) ** gc.astype(y, common), x.dtype)


@converter("Erf")
def erf(x: Array) -> Array:
    return gc.astype(gc.erf(_as_float(x)), x.dtype)


@converter("BitShift")
def bit_shift(x: Array, y: Array, *, direction: Literal["LEFT", "RIGHT"]) -> Array:
    return x << y if direction == "LEFT" else x >> y


@converter("IsInf")
def is_inf(x: Array, *, detect_negative: bool, detect_positive: bool) -> Array:
    x = _as_float(x)
    if detect_negative and detect_positive:
        return gc.isinf(x)
    if detect_negative or detect_positive:
        return x == (np.inf if detect_positive else -np.inf)
    return x == np.nan  # false everywhere


@converter("Where")
def where(condition: Array, x: Array, y: Array) -> Array:
    return gc.where(condition, x, y)


@converter("Clip")
def clip(x: Array, min: Number | None = None, max: Number | None = None) -> Array:
    return gc.clip(x, min, max)


@converter("Cast")
def cast(x: Array, *, to: DType, saturate: bool = True, round_mode: RoundMode = "up") -> Array:
    if to not in FLOAT8S:
        return gc.astype(x, to)
    x = _as_float(x)
    if to == FLOAT8_E8M0:
        return apply(ToE8m0(round_mode, saturate), x)
    largest = float(finfo(to).max)
    return gc.astype(gc.clip(x, -largest, largest) if saturate else x, to)


@converter("CastLike")
def cast_like(
    x: Array, like: Array, *, saturate: bool = True, round_mode: RoundMode = "up"
) -> Array:
    return cast(x, to=like.dtype, saturate=saturate, round_mode=round_mode)


def _as_float(x: Array) -> Array:
    return x if is_float(x.dtype) else gc.astype(x, FLOAT32)


@converter("BitCast")
def bit_cast(x: Array, *, to: DType) -> Array:
    return gc.bitcast(x, to)


@converter("Gelu")
def gelu(x: Array, *, approximate: Literal["none", "tanh"]) -> Array:
    return gc.gelu(x, approximate)


@converter("LeakyRelu")
def leaky_relu(x: Array, *, alpha: float) -> Array:
    return gc.leaky_relu(x, alpha)


@converter("PRelu")
def prelu(x: Array, slope: Array) -> Array:
    return gc.where(x < 0, x * slope, x)


@converter("Elu")
def elu(x: Array, *, alpha: float) -> Array:
    return gc.elu(x, alpha)


@converter("Selu")
def selu(x: Array, *, alpha: float, gamma: float) -> Array:
    return gc.elu(x, alpha) * gamma


@converter("Celu")
def celu(x: Array, *, alpha: float) -> Array:
    return gc.where(x < 0, gc.expm1(x / alpha) * alpha, x)


@converter("HardSigmoid")
def hard_sigmoid(x: Array, *, alpha: float, beta: float) -> Array:
    return gc.clip(x * alpha + beta, 0, 1)


@converter("HardSwish")
def hard_swish(x: Array) -> Array:
    return x * hard_sigmoid(x, alpha=1 / 6, beta=0.5)


@converter("Mish")
def mish(x: Array) -> Array:
    return x * gc.tanh(gc.softplus(x))


@converter("Softsign")
def softsign(x: Array) -> Array:
    return x / (abs(x) + 1)


@converter("ThresholdedRelu")
def thresholded_relu(x: Array, *, alpha: float) -> Array:
    return gc.where(x > alpha, x, 0)


@converter("Shrink")
def shrink(x: Array, *, bias: float, lambd: float) -> Array:
    y = x if is_float(x.dtype) else gc.astype(x, FLOAT64)
    return gc.astype(gc.where(y < -lambd, y + bias, gc.where(y > lambd, y - bias, 0)), x.dtype)
