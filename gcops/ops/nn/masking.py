"""Masks by position, for attention and its caches."""

from collections.abc import Sequence

import numpy as np

from gcops.core.dtypes import DType, NumpyArray
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.expression import Expression, call


class KeptBelow(Elementwise):
    """Floats, with `fill` wherever a position is not below its limit.

    It selects, since adding minus infinity or multiplying by zero would keep a NaN. Unlike `where`
    it needs no bool tensor, which some devices can't store.
    """

    fill: float
    arity = 3

    def expression(self, x: Expression, position: Expression, limit: Expression) -> Expression:
        return call("where", call("less", position, limit), x, self.fill)

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        return dtypes[0]

    def reference(self, x: NumpyArray, position: NumpyArray, limit: NumpyArray) -> NumpyArray:
        return np.where(position < limit, x, self.fill)
