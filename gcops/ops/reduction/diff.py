"""Differences of neighbours: the inverse of a cumulative sum."""

from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import BOOL, NumpyArray
from gcops.core.promotion import promotable, result_type, typed_operands
from gcops.core.shapes import as_axis, as_int, replaced
from gcops.lowering.composite import Composite
from gcops.ops.elementwise.arithmetic import subtract
from gcops.ops.elementwise.compare import not_equal
from gcops.ops.movement.concat import concat
from gcops.ops.movement.views import broadcast_to, slice_axis
from gcops.runtime.memoization import memoized

__all__ = ["Diff", "diff"]


class Diff(Composite):
    """The `n`th forward difference along `axis` of its inputs, joined. A 0-d one fills a slice."""

    n: int = 1
    axis: int = -1
    takes_complex = True

    def compose(self, *parts: Array, **_: Any) -> Array:
        x = max(parts, key=lambda part: part.ndim)
        n, axis = as_int(self.name, "n", self.n, minimum=0), as_axis(self.name, self.axis, x.ndim)
        if len(parts) > 1:
            one_slice = replaced(x.shape, axis, 1)
            x = concat([y if y.ndim else broadcast_to(y, one_slice) for y in parts], axis)
        if n >= x.shape[axis]:
            return slice_axis(x, axis, slice(0))
        difference = not_equal if x.dtype == BOOL else subtract
        for _step in range(n):
            x = difference(slice_axis(x, axis, slice(1, None)), slice_axis(x, axis, slice(-1)))
        return x

    def reference(self, *parts: NumpyArray, **_: Any) -> NumpyArray:
        shape = list(max(parts, key=np.ndim).shape)
        shape[self.axis] = 1
        x = np.concatenate([y if y.ndim else np.full(shape, y) for y in parts], self.axis)
        return np.diff(x, min(self.n, x.shape[self.axis]), self.axis)


@memoized
def diff(
    x: ArrayLike,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """Each element less the one before it along `axis`, `n` times over. Bools give `!=`.

    `prepend` and `append` are joined to `x` first, unless `n` is 0. A scalar fills one slice.
    """
    x = operand(x)
    op = Diff(as_int("diff", "n", n, minimum=0), as_axis("diff", axis, x.ndim))
    given = [part for part in (prepend, x, append) if part is not None] if op.n else [x]
    parts = promotable("diff", given)
    dtype = result_type("diff", *parts)
    return apply(op, *typed_operands("diff", parts, dtype))
