"""Tril and triu: the lower and upper triangles of matrices."""

from typing import Any, ClassVar

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import INT32, NumpyArray
from gcops.core.errors import LimitError, ShapeError
from gcops.core.shapes import as_int
from gcops.lowering.composite import Composite
from gcops.ops.creation import arange
from gcops.ops.elementwise.compare import greater_equal, less_equal, where

__all__ = ["Tril", "Triu", "tril", "triu"]

MAX_DIAGONALS = 2**31 - 1  # they are numbered in int32


class Triangle(Composite):
    """Diagonal 0 is the main one, and those above it are positive."""

    k: int = 0
    keeps: ClassVar[Any]  # compares an element's column with the diagonal's
    takes_storage_dtypes = True

    def compose(self, x: Array) -> Array:
        if x.ndim < 2:
            raise ShapeError(f"{self.name}: needs at least 2 dimensions, got shape {x.shape}")
        height, width = x.shape[-2:]
        if height + width > MAX_DIAGONALS:
            raise LimitError(
                f"{self.name}: rows and columns add up to {MAX_DIAGONALS:,} at most, got {x.shape}"
            )
        k = min(max(as_int(self.name, "k", self.k), -height), width)
        diagonal = arange(k, k + height, dtype=INT32)[:, None]
        return where(type(self).keeps(arange(width, dtype=INT32), diagonal), x, 0)

    def diagonals(self, x: NumpyArray) -> NumpyArray:
        rows, columns = np.indices(x.shape[-2:])
        return np.asarray(columns - rows)


class Tril(Triangle):
    keeps = less_equal

    def reference(self, x: NumpyArray) -> NumpyArray:
        return np.where(self.diagonals(x) <= self.k, x, np.zeros_like(x))


class Triu(Triangle):
    keeps = greater_equal

    def reference(self, x: NumpyArray) -> NumpyArray:
        return np.where(self.diagonals(x) >= self.k, x, np.zeros_like(x))


def tril(x: ArrayLike, k: int = 0) -> Array:
    """Each matrix with zeros above its diagonal `k`."""
    return apply(Tril(as_int("tril", "k", k)), operand(x))


def triu(x: ArrayLike, k: int = 0) -> Array:
    """Each matrix with zeros below its diagonal `k`."""
    return apply(Triu(as_int("triu", "k", k)), operand(x))
