"""Activation functions."""

import math
from typing import Any

import numpy as np

from gcops.core.arguments import as_float, check_choice
from gcops.core.array import Array, ArrayLike
from gcops.core.dtypes import FLOAT32, NumpyArray
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.promoted import apply_promoted
from gcops.ops.elementwise.ufunc import FloatUfunc, Ufunc, fn, in_float64
from gcops.runtime.memoization import memoized

__all__ = [
    "Elu",
    "Gelu",
    "LeakyRelu",
    "Relu",
    "Sigmoid",
    "Softplus",
    "elu",
    "gelu",
    "leaky_relu",
    "relu",
    "sigmoid",
    "softplus",
]

GELU_CUBIC = 0.044715


class Relu(Ufunc):
    def expression(self, x: Expression) -> Expression:
        return fn.maximum(x, 0)

    def reference(self, x: NumpyArray) -> Any:
        return np.maximum(x, 0)


def relu(x: ArrayLike, /) -> Array:
    """`maximum(x, 0)`."""
    return Relu.of(x)


class Sigmoid(FloatUfunc):
    least_float = FLOAT32

    def reference(self, x: NumpyArray) -> Any:
        return np.exp(-np.logaddexp(0, -in_float64(x)))


def sigmoid(x: ArrayLike, /) -> Array:
    """The logistic function, `1 / (1 + exp(-x))`."""
    return Sigmoid.of(x)


class Softplus(FloatUfunc):
    least_float = FLOAT32

    def expression(self, x: Expression) -> Expression:
        return fn.add(fn.maximum(x, 0), fn.log1p(fn.exp(fn.copysign(x, -1))))

    def reference(self, x: NumpyArray) -> Any:
        return np.logaddexp(0, in_float64(x))


def softplus(x: ArrayLike, /) -> Array:
    """`log(1 + exp(x))`, with no overflow on the way."""
    return Softplus.of(x)


class LeakyRelu(Elementwise):
    slope: float = 0.01
    kinds = "f"

    def expression(self, x: Expression) -> Expression:
        return fn.where(fn.less(x, 0), fn.multiply(x, self.slope), x)

    def reference(self, x: NumpyArray) -> Any:
        return np.where(x < 0, in_float64(x) * self.slope, x)


@memoized
def leaky_relu(x: ArrayLike, /, slope: float = 0.01) -> Array:
    """`x`, times `slope` where it is negative."""
    return apply_promoted(LeakyRelu(as_float("leaky_relu", "slope", slope)), x)


class Elu(Elementwise):
    alpha: float = 1.0
    kinds = "f"

    def expression(self, x: Expression) -> Expression:
        return fn.where(fn.less(x, 0), fn.multiply(fn.expm1(x), self.alpha), x)

    def reference(self, x: NumpyArray) -> Any:
        return np.where(x < 0, np.expm1(in_float64(x)) * self.alpha, x)


@memoized
def elu(x: ArrayLike, /, alpha: float = 1.0) -> Array:
    """`x`, or `alpha * (exp(x) - 1)` where it is negative."""
    return apply_promoted(Elu(as_float("elu", "alpha", alpha)), x)


class Gelu(Elementwise):
    approximate: str = "none"
    kinds = "f"

    def __post_init__(self) -> None:
        check_choice(self.name, "approximate", self.approximate, ("none", "tanh"))

    def expression(self, x: Expression) -> Expression:
        if self.approximate == "none":
            return fn.gelu(x)
        # (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
        linear = 2 * math.sqrt(2 / math.pi)
        slope = fn.add(fn.multiply(fn.multiply(x, x), linear * GELU_CUBIC), linear)
        return fn.multiply(x, fn.sigmoid(fn.multiply(x, slope)))

    def reference(self, x: NumpyArray) -> Any:
        x = in_float64(x)
        if self.approximate == "none":
            return x / 2 * np.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2))
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + GELU_CUBIC * x**3)))


@memoized
def gelu(x: ArrayLike, /, approximate: str = "none") -> Array:
    """`x` times the normal distribution function at `x`, or with "tanh", the usual estimate."""
    return apply_promoted(Gelu(approximate), x)
