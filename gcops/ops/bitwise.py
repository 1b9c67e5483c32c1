"""Operators on the bits of integers."""

import numpy as np

from gcops.core.array import Array, ArrayLike, operands
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray
from gcops.ops.elementwise import Elementwise

__all__ = ["ShiftLeft", "shift_left"]

WIDEST_BITS = 64


class ShiftLeft(Elementwise):
    """Bits that leave the width are lost. A count outside the width gives 0."""

    arity = 2
    kinds = "iu"

    def reference(self, values: NumpyArray, counts: NumpyArray) -> NumpyArray:
        shifted: NumpyArray = np.left_shift(values, counts)
        return shifted


_SHIFT_LEFT = ShiftLeft()


def shift_left(a: ArrayLike, counts: ArrayLike) -> Array:
    """`a << counts`, for integers of one dtype. A count outside the width gives 0."""
    if type(counts) is int and not 0 <= counts <= WIDEST_BITS:
        counts = WIDEST_BITS  # gives the same, and every dtype holds it
    return apply(_SHIFT_LEFT, *operands("shift_left", a, counts))
