"""Reductions and scans."""

from collections.abc import Callable

import gcops as gc
from gcops.core.array import Array
from gcops.core.dtypes import FLOAT64, compute_dtype
from gcops.core.shapes import Shape, as_axes
from gcops.onnx.registry import Ints, converter, ints, number
from gcops.ops.reduction.reduce_kernel import Combination, identity_of

Reduce = Callable[[Array, Shape, bool], Array]


def _extreme(how: Combination, reduce: Reduce) -> Reduce:
    """`reduce`, which in ONNX also has a result for no elements."""

    def extreme(x: Array, axes: Shape, keepdims: bool) -> Array:
        if all(x.shape[axis] for axis in axes):
            return reduce(x, axes, keepdims)
        shape = [1 if n in axes else e for n, e in enumerate(x.shape) if keepdims or n not in axes]
        return gc.full(shape, identity_of(how, x.dtype).item(), x.dtype)

    return extreme


_largest = _extreme("max", gc.max)


def widely(function: Callable[[Array], Array], x: Array) -> Array:
    """`function` of floats, worked out in float32 for float16 and in float64 for integers."""
    wide = compute_dtype(x.dtype) if x.dtype.kind == "f" else FLOAT64
    return gc.astype(function(gc.astype(x, wide)), x.dtype)


def lp_norm(x: Array, p: int, add_up: Callable[[Array], Array]) -> Array:
    if p < 1:
        raise gc.ArgumentError(f"p must be at least 1, got {p}")
    if p == 1:
        return add_up(abs(x))
    if p == 2:
        return widely(lambda wide: gc.sqrt(add_up(wide * wide)), x)
    return widely(lambda wide: add_up(abs(wide) ** p) ** (1 / p), x)


def _log_sum_exp(x: Array, axes: Shape, keepdims: bool) -> Array:
    largest = _largest(x, axes, True)
    shift = gc.where(gc.isinf(largest), 0, largest)
    logarithm = gc.log(gc.sum(gc.exp(x - shift), axes, keepdims))
    return logarithm + gc.reshape(shift, logarithm.shape)


def _sum_square(x: Array, axes: Shape, keepdims: bool) -> Array:
    wide = gc.astype(x, compute_dtype(x.dtype))
    return gc.astype(gc.sum(wide * wide, axes, keepdims), x.dtype)


REDUCTIONS: dict[str, Reduce] = {
    "ReduceSum": gc.sum,
    "ReduceProd": gc.prod,
    "ReduceMean": gc.mean,
    "ReduceMax": _largest,
    "ReduceMin": _extreme("min", gc.min),
    "ReduceSumSquare": _sum_square,
    "ReduceL1": lambda x, *over: lp_norm(x, 1, lambda terms: gc.sum(terms, *over)),
    "ReduceL2": lambda x, *over: lp_norm(x, 2, lambda terms: gc.sum(terms, *over)),
    "ReduceLogSum": lambda x, *over: widely(lambda wide: gc.log(gc.sum(wide, *over)), x),
    "ReduceLogSumExp": lambda x, *over: widely(lambda wide: _log_sum_exp(wide, *over), x),
}


@converter(*REDUCTIONS)
def reduce(
    x: Array,
    axes: Ints | None = None,
    *,
    keepdims: bool,
    noop_with_empty_axes: bool = False,
    operator: str,
) -> Array:
    named = () if axes is None else ints(axes)
    over = as_axes(operator, named if named or noop_with_empty_axes else None, x.ndim)
    return REDUCTIONS[operator](x, over, keepdims)


@converter("CumSum", "CumProd")
def cumulative(x: Array, axis: Array, *, exclusive: bool, reverse: bool, operator: str) -> Array:
    function = gc.cumulative_sum if operator == "CumSum" else gc.cumulative_prod
    return function(x, number(axis), exclusive, reverse)
