"""Tril and triu: the lower and upper triangles of matrices."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import INT32, NumpyArray, is_complex
from gcops.core.errors import LimitError, ShapeError
from gcops.core.shapes import as_int, ceil_div, merge_axes
from gcops.lowering.composite import Composite
from gcops.lowering.copy import transposed_axis, vector_width
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.creation import arange
from gcops.ops.elementwise.compare import greater_equal, less_equal, where
from gcops.runtime.memoization import memoized

__all__ = ["Tril", "Triu", "tril", "triu"]

MAX_DIAGONALS = 2**31 - 1  # they are numbered in int32
MAX_OUTER_RANK = 2  # in triangle.comp


class Triangle(Composite):
    """Diagonal 0 is the main one, and those above it are positive."""

    k: int = 0
    keeps: ClassVar[Any]  # compares an element's column with the diagonal's
    takes_storage_dtypes = True
    takes_complex = True

    def compose(self, x: Array) -> Array:
        if x.ndim < 2:
            raise ShapeError(f"{self.name}: needs at least 2 dimensions, got shape {x.shape}")
        height, width = x.shape[-2:]
        if height + width > MAX_DIAGONALS:
            raise LimitError(
                f"{self.name}: rows and columns add up to {MAX_DIAGONALS:,} at most, got {x.shape}"
            )
        k = self._clamped_k(height, width)
        diagonal = arange(k, k + height, dtype=INT32)[:, None]
        return where(type(self).keeps(arange(width, dtype=INT32), diagonal), x, 0)

    def _clamped_k(self, height: int, width: int) -> int:
        return min(max(as_int(self.name, "k", self.k), -height), width)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        """One dispatch. A graph takes the composed form instead, whose mask it folds or fuses."""
        (x,), (output,) = inputs, outputs
        outer, (outer_source, outer_target) = merge_axes(
            x.shape[:-2], [x.strides[:-2], output.strides[:-2]]
        )
        if (
            len(outer) > MAX_OUTER_RANK
            or is_complex(x.dtype)
            or not all(map(plan.fits, (x, output)))
            or transposed_axis(plan, x, output) is not None
        ):
            super().lower(plan, inputs, outputs)
            return
        width = 4 if vector_width(x, output) >= 4 else 1
        vectors = x.size // width
        items = plan.items_to_fill(vectors, plan.tuning.copy_loads)
        plan.dispatch(
            "movement/triangle",
            {"source": x, "target": output},
            threads=ceil_div(vectors, items),
            constants={
                "LOWER": isinstance(self, Tril),
                "RANK": 2 if outer == (1,) else 2 + len(outer),
                "WIDTH": width,
                "ITEMS": items,
            },
            push={
                "shape": (*outer, *x.shape[-2:])[::-1],
                "source_strides": (*outer_source, *x.strides[-2:])[::-1],
                "target_strides": (*outer_target, *output.strides[-2:])[::-1],
                "last_diagonal": self._clamped_k(*x.shape[-2:]),
                "vectors": vectors,
            },
        )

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


@memoized
def tril(x: ArrayLike, k: int = 0) -> Array:
    """Each matrix with zeros above its diagonal `k`."""
    return apply(Tril(as_int("tril", "k", k)), operand(x))


@memoized
def triu(x: ArrayLike, k: int = 0) -> Array:
    """Each matrix with zeros below its diagonal `k`."""
    return apply(Triu(as_int("triu", "k", k)), operand(x))
