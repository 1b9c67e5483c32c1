"""Python's operators on arrays: `x + y` is `add(x, y)`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, is_number
from gcops.core.dtypes import BOOL
from gcops.ops.creation import full_like
from gcops.ops.elementwise import arithmetic, bitwise, compare
from gcops.ops.indexing.getitem import index
from gcops.ops.linalg.matmul import matmul


def _equality(function: Callable[[Any, Any], Array], if_different: bool) -> Callable[..., Any]:
    """`==` or `!=`. As in NumPy, each element differs from None and from text."""

    def method(x: Array, other: Any) -> Any:
        if isinstance(other, Array) or is_number(other):
            return function(x, other)
        if other is None or isinstance(other, str | bytes):
            return full_like(x, if_different, BOOL)
        is_array = isinstance(other, Sequence) or hasattr(other, "__dlpack__")
        if is_array or np.asarray(other).dtype != object:
            return function(x, other)
        return NotImplemented

    return method


def _divmod(x1: Any, x2: Any) -> tuple[Array, Array]:
    return arithmetic.floor_divide(x1, x2), arithmetic.remainder(x1, x2)


METHODS: dict[str, Callable[..., Array]] = {
    "getitem": index,
    "abs": arithmetic.abs,
    "neg": arithmetic.negative,
    "pos": arithmetic.positive,
    "invert": bitwise.bitwise_invert,
    "eq": _equality(compare.equal, if_different=False),
    "ne": _equality(compare.not_equal, if_different=True),
    "lt": compare.less,
    "le": compare.less_equal,
    "gt": compare.greater,
    "ge": compare.greater_equal,
}
# These also have a reflected form, for an array on the right.
REFLECTABLE_METHODS: dict[str, Callable[[Any, Any], Any]] = {
    "add": arithmetic.add,
    "sub": arithmetic.subtract,
    "mul": arithmetic.multiply,
    "truediv": arithmetic.divide,
    "floordiv": arithmetic.floor_divide,
    "mod": arithmetic.remainder,
    "divmod": _divmod,
    "pow": arithmetic.pow,
    "matmul": matmul,
    "and": bitwise.bitwise_and,
    "or": bitwise.bitwise_or,
    "xor": bitwise.bitwise_xor,
    "lshift": bitwise.bitwise_left_shift,
    "rshift": bitwise.bitwise_right_shift,
}
