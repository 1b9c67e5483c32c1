"""What stands behind a tensor's square brackets."""

from typing import Any

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.ops.views import Slice

__all__ = ["index"]


def index(x: ArrayLike, key: Any) -> Array:
    """`x[key]`: a view for integers, slices, None and Ellipsis."""
    return apply(Slice(key), operand(x))
