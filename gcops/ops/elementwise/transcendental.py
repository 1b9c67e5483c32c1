"""Exponentials, logarithms, erf, and trigonometric and hyperbolic functions, in radians."""

import math

import numpy as np

from gcops.core.array import Array, ArrayLike
from gcops.core.dtypes import FLOAT32
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.ufunc import Analytic, Binary, FloatUfunc, fn

__all__ = [
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atan2",
    "Atanh",
    "Cos",
    "Cosh",
    "Erf",
    "Exp",
    "Expm1",
    "Log",
    "Log1p",
    "Log2",
    "Log10",
    "Logaddexp",
    "Sin",
    "Sinh",
    "Tan",
    "Tanh",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cos",
    "cosh",
    "erf",
    "exp",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "sin",
    "sinh",
    "tan",
    "tanh",
]


class Exp(Analytic):
    ufunc = np.exp


def exp(x: ArrayLike, /) -> Array:
    """`e ** x`."""
    return Exp.of(x)


class Expm1(Analytic):
    ufunc = np.expm1


def expm1(x: ArrayLike, /) -> Array:
    """`exp(x) - 1`, accurate near zero."""
    return Expm1.of(x)


class Log(Analytic):
    ufunc = np.log


def log(x: ArrayLike, /) -> Array:
    """The natural logarithm."""
    return Log.of(x)


class Log1p(Analytic):
    ufunc = np.log1p


def log1p(x: ArrayLike, /) -> Array:
    """`log(1 + x)`, accurate near zero."""
    return Log1p.of(x)


class Log2(Analytic):
    ufunc = np.log2


def log2(x: ArrayLike, /) -> Array:
    """The logarithm to base 2."""
    return Log2.of(x)


class Log10(Analytic):
    ufunc = np.log10


def log10(x: ArrayLike, /) -> Array:
    """The logarithm to base 10."""
    return Log10.of(x)


class Logaddexp(Binary, FloatUfunc):
    ufunc = np.logaddexp

    def expression(self, x1: Expression, x2: Expression) -> Expression:
        # Subtracting equal infinities would give NaN.
        gap = fn.where(fn.equal(x1, x2), 0, fn.abs(fn.subtract(x1, x2)))
        return fn.add(fn.maximum(x1, x2), fn.log1p(fn.exp(fn.negative(gap))))


def logaddexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`log(exp(x1) + exp(x2))`, with no overflow on the way."""
    return Logaddexp.of(x1, x2)


class Erf(FloatUfunc):
    ufunc = np.vectorize(math.erf, otypes=[float])
    least_float = FLOAT32


def erf(x: ArrayLike, /) -> Array:
    """The error function."""
    return Erf.of(x)


class Sin(Analytic):
    ufunc = np.sin


def sin(x: ArrayLike, /) -> Array:
    """The sine."""
    return Sin.of(x)


class Cos(Analytic):
    ufunc = np.cos


def cos(x: ArrayLike, /) -> Array:
    """The cosine."""
    return Cos.of(x)


class Tan(Analytic):
    ufunc = np.tan


def tan(x: ArrayLike, /) -> Array:
    """The tangent."""
    return Tan.of(x)


class Asin(Analytic):
    ufunc = np.arcsin

    def expression(self, x: Expression) -> Expression:
        return fn.atan2(x, _sqrt_one_minus_square(x))


def asin(x: ArrayLike, /) -> Array:
    """The inverse sine."""
    return Asin.of(x)


class Acos(Analytic):
    ufunc = np.arccos

    def expression(self, x: Expression) -> Expression:
        return fn.atan2(_sqrt_one_minus_square(x), x)


def acos(x: ArrayLike, /) -> Array:
    """The inverse cosine."""
    return Acos.of(x)


class Atan(Analytic):
    ufunc = np.arctan

    def expression(self, x: Expression) -> Expression:
        return fn.atan2(x, 1)


def atan(x: ArrayLike, /) -> Array:
    """The inverse tangent."""
    return Atan.of(x)


class Atan2(Binary, FloatUfunc):
    ufunc = np.arctan2


def atan2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The angle of the point with ordinate `x1` and abscissa `x2`, from -pi to pi."""
    return Atan2.of(x1, x2)


class Sinh(Analytic):
    ufunc = np.sinh

    def expression(self, x: Expression) -> Expression:
        return fn.multiply(fn.tanh(x), Cosh().expression(x))


def sinh(x: ArrayLike, /) -> Array:
    """The hyperbolic sine."""
    return Sinh.of(x)


class Cosh(Analytic):
    ufunc = np.cosh

    def expression(self, x: Expression) -> Expression:
        # exp(x) overflows before cosh(x) does, so this works with exp(x / 2).
        root = fn.exp(fn.multiply(x, 0.5))
        return fn.add(
            fn.multiply(fn.multiply(root, 0.5), root), fn.divide(fn.divide(0.5, root), root)
        )


def cosh(x: ArrayLike, /) -> Array:
    """The hyperbolic cosine."""
    return Cosh.of(x)


class Tanh(Analytic):
    ufunc = np.tanh


def tanh(x: ArrayLike, /) -> Array:
    """The hyperbolic tangent."""
    return Tanh.of(x)


class Asinh(Analytic):
    ufunc = np.arcsinh


def asinh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic sine."""
    return Asinh.of(x)


class Acosh(Analytic):
    ufunc = np.arccosh


def acosh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic cosine."""
    return Acosh.of(x)


class Atanh(Analytic):
    ufunc = np.arctanh

    def expression(self, x: Expression) -> Expression:
        size = fn.abs(x)
        ratio = fn.divide(fn.add(size, size), fn.subtract(1, size))
        return fn.copysign(fn.multiply(fn.log1p(ratio), 0.5), x)


def atanh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic tangent."""
    return Atanh.of(x)


def _sqrt_one_minus_square(x: Expression) -> Expression:
    """sqrt(1 - x**2), in the form that stays accurate near 1 and -1."""
    return fn.sqrt(fn.multiply(fn.subtract(1, x), fn.add(1, x)))
