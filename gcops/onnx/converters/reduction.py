"""Reductions and scans."""

from collections.abc import Callable

import gcops as gc
from gcops.core.array import Array
from gcops.core.dtypes import FLOAT64, compute_dtype, is_float
from gcops.core.shapes import Shape, as_axes
from gcops.onnx.registry import Ints, converter, ints, number
from gcops.ops.reduction.reduce_kernel import Combination, identity_of

Reduce = Callable[[Array, Shape, bool], Array]


def _with_identity(how: Combination, reduce: Reduce) -> Reduce:
    """`reduce`, but over no elements it gives the identity, as ONNX specifies."""

    def reduce_or_identity(x: Array, axes: Shape, keepdims: bool) -> Array:
        if all(x.shape[axis] for axis in axes):
            return reduce(x, axes, keepdims)
        shape = [1 if n in axes else e for n, e in enumerate(x.shape) if keepdims or n not in axes]
        return gc.full(shape, identity_of(how, x.dtype).item(), x.dtype)

    return reduce_or_identity


_max = _with_identity("max", gc.max)


def in_float(function: Callable[[Array], Array], x: Array) -> Array:
    """`function(x)` in the dtype of `x`. float16 is computed in float32, integers in float64."""
    dtype = compute_dtype(x.dtype) if is_float(x.dtype) else FLOAT64
    return gc.astype(function(gc.astype(x, dtype)), x.dtype)


def lp_norm(x: Array, p: int, sum_of: Callable[[Array], Array]) -> Array:
    if p < 1:
        raise gc.ArgumentError(f"p must be at least 1, got {p}")
    if p == 1:
        return sum_of(abs(x))
    if p == 2:
        return in_float(lambda y: gc.sqrt(sum_of(y * y)), x)
    return in_float(lambda y: sum_of(abs(y) ** p) ** (1 / p), x)


def _log_sum_exp(x: Array, axes: Shape, keepdims: bool) -> Array:
    largest = _max(x, axes, True)
    shift = gc.where(gc.isinf(largest), 0, largest)
    logarithm = gc.log(gc.sum(gc.exp(x - shift), axes, keepdims))
    return logarithm + gc.reshape(shift, logarithm.shape)


def _sum_square(x: Array, axes: Shape, keepdims: bool) -> Array:
    y = gc.astype(x, compute_dtype(x.dtype))
    return gc.astype(gc.sum(y * y, axes, keepdims), x.dtype)


REDUCTIONS: dict[str, Reduce] = {
    "ReduceSum": gc.sum,
    "ReduceProd": gc.prod,
    "ReduceMean": gc.mean,
    "ReduceMax": _max,
    "ReduceMin": _with_identity("min", gc.min),
    "ReduceSumSquare": _sum_square,
    "ReduceL1": lambda x, *over: lp_norm(x, 1, lambda terms: gc.sum(terms, *over)),
    "ReduceL2": lambda x, *over: lp_norm(x, 2, lambda terms: gc.sum(terms, *over)),
    "ReduceLogSum": lambda x, *over: in_float(lambda y: gc.log(gc.sum(y, *over)), x),
    "ReduceLogSumExp": lambda x, *over: in_float(lambda y: _log_sum_exp(y, *over), x),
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
