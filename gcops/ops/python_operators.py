"""Python's operators on arrays: `x + y` is `add(x, y)`."""

from collections.abc import Callable
from typing import Any

from gcops.core.array import Array
from gcops.ops.elementwise import arithmetic, bitwise, compare
from gcops.ops.indexing.getitem import index
from gcops.ops.linalg.matmul import matmul

METHODS: dict[str, Callable[..., Array]] = {
    "getitem": index,
    "abs": arithmetic.abs,
    "neg": arithmetic.negative,
    "pos": arithmetic.positive,
    "invert": bitwise.bitwise_invert,
    "eq": compare.equal,
    "ne": compare.not_equal,
    "lt": compare.less,
    "le": compare.less_equal,
    "gt": compare.greater,
    "ge": compare.greater_equal,
}
# These also have a reflected form, for an array on the right.
REFLECTABLE_METHODS: dict[str, Callable[[Any, Any], Array]] = {
    "add": arithmetic.add,
    "sub": arithmetic.subtract,
    "mul": arithmetic.multiply,
    "truediv": arithmetic.divide,
    "floordiv": arithmetic.floor_divide,
    "mod": arithmetic.remainder,
    "pow": arithmetic.pow,
    "matmul": matmul,
    "and": bitwise.bitwise_and,
    "or": bitwise.bitwise_or,
    "xor": bitwise.bitwise_xor,
    "lshift": bitwise.shift_left,
    "rshift": bitwise.bitwise_right_shift,
}


def install_python_operators() -> None:
    for name, function in (METHODS | REFLECTABLE_METHODS).items():
        setattr(Array, f"__{name}__", function)
    for name, function in REFLECTABLE_METHODS.items():
        setattr(Array, f"__r{name}__", _reflected(function))


def _reflected(function: Callable[[Any, Any], Array]) -> Callable[[Array, Any], Array]:
    return lambda self, other: function(other, self)
