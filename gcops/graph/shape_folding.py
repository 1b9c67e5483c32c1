"""Folds arithmetic on shapes where they have Dims: Shape, Gather, Concat and their like."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gcops.core.array import DimArray
from gcops.core.dims import has_dims
from gcops.core.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64, DType, is_float
from gcops.core.operator import Operator
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.indexing.gather import Take
from gcops.ops.movement.concat import Concat
from gcops.ops.movement.reshape import Reshape
from gcops.ops.reduction.reduce import Reduction

MAX_ITEMS = 64

# The dtypes that can hold Dims, each with the largest whole number that it is sure to hold.
LIMITS: dict[DType, int] = {
    BOOL: 1,
    INT32: 2**31 - 1,
    INT64: 2**63 - 1,
    FLOAT32: 2**24,
    FLOAT64: 2**53,
}


def _truncated_quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a >= 0) == (b > 0) else -1)


def _unchanged(x: int) -> int:
    return x


# By operator name. All items are whole numbers, those of float arrays too.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("astype", "positive", "floor", "ceil", "round", "trunc"), _unchanged),
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "abs": abs,
    "maximum": max,
    "minimum": min,
    "clip": lambda x, low, high: min(max(x, low), high),
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "logical_not": operator.not_,
    "logical_and": lambda a, b: bool(a) and bool(b),
    "logical_or": lambda a, b: bool(a) or bool(b),
    "where": lambda condition, a, b: a if condition else b,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "truncate_divide": _truncated_quotient,
    "fmod": lambda a, b: a - b * _truncated_quotient(a, b),
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {"sum": sum, "prod": math.prod, "max": max, "min": min}


def fold_shapes(op: Operator, inputs: Sequence[DimArray]) -> DimArray | None:
    """The result of `op`, if it is small and can be written in Dims."""
    if not isinstance(op, Elementwise | Reduction | Concat | Reshape | Take):
        return None
    (info,) = op.validate(*(x.info for x in inputs))
    if info.dtype not in LIMITS or has_dims(info.shape) or info.size > MAX_ITEMS:
        return None
    items = _items(op, inputs, info.shape) if all(map(_is_exact, inputs)) else None
    if items is None:
        return None
    if info.dtype == BOOL:
        items = [int(bool(x)) for x in items]
    elif is_float(info.dtype) and op.name != "astype" and 0 in items:
        return None  # it may be a negative zero
    return result if _is_exact(result := DimArray(info, items)) else None


def _is_exact(array: DimArray) -> bool:
    limit = LIMITS.get(array.dtype, 0)
    return all(-limit <= x <= limit for x in array.items)


def _items(op: Operator, inputs: Sequence[DimArray], shape: tuple[int, ...]) -> list[int] | None:
    # NumPy moves the items' numbers about, and so never sees a Dim.
    pool = [item for x in inputs for item in x.items]
    starts = np.cumsum([0, *(x.size for x in inputs)])
    places = [np.arange(x.size).reshape(x.shape) + n for x, n in zip(inputs, starts, strict=False)]
    if isinstance(op, Elementwise):
        function = _FUNCTIONS.get(op.name)
        columns = [[pool[n] for n in np.broadcast_to(x, shape).flat] for x in places]
        divides = op.name in ("floor_divide", "remainder", "truncate_divide", "fmod")
        return None if not function or (divides and 0 in columns[1]) else [*map(function, *columns)]
    if isinstance(op, Reduction):
        is_total = op.name in _REDUCTIONS and math.prod(shape) == 1
        return [_REDUCTIONS[op.name](pool)] if is_total else None
    if isinstance(op, Take):
        if has_dims(inputs[1].items):
            return None
        places[1] = np.array(inputs[1].items, int).reshape(inputs[1].shape)
    return [pool[n] for n in np.asarray(op.reference(*places), int).flat]
