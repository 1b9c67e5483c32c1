"""Exponentials, logarithms and the error function."""

import math

import numpy as np

from gcops.core.array import Array, ArrayLike
from gcops.ops.formula import Formula
from gcops.ops.ufunc import Binary, OfFloats, fn

__all__ = [
    "Erf",
    "Exp",
    "Expm1",
    "Log",
    "Log1p",
    "Log2",
    "Log10",
    "Logaddexp",
    "erf",
    "exp",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
]


class Exp(OfFloats):
    ufunc = np.exp


def exp(x: ArrayLike, /) -> Array:
    """`e ** x`."""
    return Exp.of(x)


class Expm1(OfFloats):
    ufunc = np.expm1


def expm1(x: ArrayLike, /) -> Array:
    """`exp(x) - 1`, accurate near zero."""
    return Expm1.of(x)


class Log(OfFloats):
    ufunc = np.log


def log(x: ArrayLike, /) -> Array:
    """The natural logarithm."""
    return Log.of(x)


class Log1p(OfFloats):
    ufunc = np.log1p


def log1p(x: ArrayLike, /) -> Array:
    """`log(1 + x)`, accurate near zero."""
    return Log1p.of(x)


class Log2(OfFloats):
    ufunc = np.log2


def log2(x: ArrayLike, /) -> Array:
    """The logarithm to base 2."""
    return Log2.of(x)


class Log10(OfFloats):
    ufunc = np.log10


def log10(x: ArrayLike, /) -> Array:
    """The logarithm to base 10."""
    return Log10.of(x)


class Logaddexp(Binary, OfFloats):
    ufunc = np.logaddexp

    def formula(self, x1: Formula, x2: Formula) -> Formula:
        # Equal infinities have no difference.
        gap = fn.where(fn.equal(x1, x2), 0, fn.abs(fn.subtract(x1, x2)))
        return fn.add(fn.maximum(x1, x2), fn.log1p(fn.exp(fn.negative(gap))))


def logaddexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`log(exp(x1) + exp(x2))`, with no overflow on the way."""
    return Logaddexp.of(x1, x2)


class Erf(OfFloats):
    ufunc = np.vectorize(math.erf, otypes=[float])


def erf(x: ArrayLike, /) -> Array:
    """The error function."""
    return Erf.of(x)
