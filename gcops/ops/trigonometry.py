"""Circular and hyperbolic functions, and their inverses. Angles are in radians."""

import numpy as np

from gcops.core.array import Array, ArrayLike
from gcops.ops.formula import Formula
from gcops.ops.ufunc import Binary, OfFloats, fn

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
    "sin",
    "sinh",
    "tan",
    "tanh",
]


class Sin(OfFloats):
    ufunc = np.sin


def sin(x: ArrayLike, /) -> Array:
    """The sine."""
    return Sin.of(x)


class Cos(OfFloats):
    ufunc = np.cos


def cos(x: ArrayLike, /) -> Array:
    """The cosine."""
    return Cos.of(x)


class Tan(OfFloats):
    ufunc = np.tan


def tan(x: ArrayLike, /) -> Array:
    """The tangent."""
    return Tan.of(x)


class Asin(OfFloats):
    ufunc = np.arcsin

    def formula(self, x: Formula) -> Formula:
        return fn.atan2(x, _other_leg(x))


def asin(x: ArrayLike, /) -> Array:
    """The inverse sine."""
    return Asin.of(x)


class Acos(OfFloats):
    ufunc = np.arccos

    def formula(self, x: Formula) -> Formula:
        return fn.atan2(_other_leg(x), x)


def acos(x: ArrayLike, /) -> Array:
    """The inverse cosine."""
    return Acos.of(x)


class Atan(OfFloats):
    ufunc = np.arctan

    def formula(self, x: Formula) -> Formula:
        return fn.atan2(x, 1)


def atan(x: ArrayLike, /) -> Array:
    """The inverse tangent."""
    return Atan.of(x)


class Atan2(Binary, OfFloats):
    ufunc = np.arctan2


def atan2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The angle of the point with ordinate `x1` and abscissa `x2`, from -pi to pi."""
    return Atan2.of(x1, x2)


class Sinh(OfFloats):
    ufunc = np.sinh

    def formula(self, x: Formula) -> Formula:
        return fn.multiply(fn.tanh(x), Cosh().formula(x))


def sinh(x: ArrayLike, /) -> Array:
    """The hyperbolic sine."""
    return Sinh.of(x)


class Cosh(OfFloats):
    ufunc = np.cosh

    def formula(self, x: Formula) -> Formula:
        # exp(x) overflows before cosh(x) does.
        root = fn.exp(fn.multiply(x, 0.5))
        return fn.add(
            fn.multiply(fn.multiply(root, 0.5), root), fn.divide(fn.divide(0.5, root), root)
        )


def cosh(x: ArrayLike, /) -> Array:
    """The hyperbolic cosine."""
    return Cosh.of(x)


class Tanh(OfFloats):
    ufunc = np.tanh


def tanh(x: ArrayLike, /) -> Array:
    """The hyperbolic tangent."""
    return Tanh.of(x)


class Asinh(OfFloats):
    ufunc = np.arcsinh


def asinh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic sine."""
    return Asinh.of(x)


class Acosh(OfFloats):
    ufunc = np.arccosh


def acosh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic cosine."""
    return Acosh.of(x)


class Atanh(OfFloats):
    ufunc = np.arctanh

    def formula(self, x: Formula) -> Formula:
        size = fn.abs(x)
        ratio = fn.divide(fn.add(size, size), fn.subtract(1, size))
        return fn.copysign(fn.multiply(fn.log1p(ratio), 0.5), x)


def atanh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic tangent."""
    return Atanh.of(x)


def _other_leg(x: Formula) -> Formula:
    """sqrt(1 - x**2), in the form that stays accurate near 1 and -1."""
    return fn.sqrt(fn.multiply(fn.subtract(1, x), fn.add(1, x)))
