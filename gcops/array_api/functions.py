"""The functions on which the standard and `gcops` differ, apart from those that create tensors."""

from numpy.typing import DTypeLike

from gcops import ops
from gcops.array_api.numbers import in_default_width
from gcops.core import promotion
from gcops.core.array import Array, ArrayLike, operand
from gcops.core.dtypes import kind_of
from gcops.core.shapes import Shape, ShapeLike, as_ints, broadcast
from gcops.ops.reduction.reduce import float_result_dtype, sum_dtype


def sum(
    x: ArrayLike,
    /,
    *,
    axis: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The sum over `axis`. By default, bools and integers widen to 64 bits."""
    return ops.sum(x, axis, keepdims, sum_dtype(x, dtype))


def prod(
    x: ArrayLike,
    /,
    *,
    axis: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The product over `axis`. By default, bools and integers widen to 64 bits."""
    return ops.prod(x, axis, keepdims, sum_dtype(x, dtype))


def mean(x: ArrayLike, /, *, axis: ShapeLike | None = None, keepdims: bool = False) -> Array:
    """The mean over `axis`. That of bools or integers is float32."""
    return ops.mean(x, axis, keepdims, float_result_dtype(operand(x).dtype))


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Running sums in the dtype of `sum`. With `include_initial`, a zero comes first."""
    sums = ops.cumulative_sum(x, axis, dtype=sum_dtype(x, dtype))
    return _starting_with(0, sums, axis or 0) if include_initial else sums


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Running products in the dtype of `prod`. With `include_initial`, a one comes first."""
    products = ops.cumulative_prod(x, axis, dtype=sum_dtype(x, dtype))
    return _starting_with(1, products, axis or 0) if include_initial else products


def _starting_with(value: int, x: Array, axis: int) -> Array:
    widths = [(int(n == axis % x.ndim), 0) for n in range(x.ndim)]
    return ops.pad(x, widths, value=value)


def clip(x: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Array:
    """`x` held between `min` and `max`. Wider bounds of its own kind don't change its dtype."""
    (x,) = in_default_width("clip", x)
    clipped, dtype = ops.clip(x, min, max), operand(x).dtype
    return ops.astype(clipped, dtype) if kind_of(clipped.dtype) == kind_of(dtype) else clipped


def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1` where `condition` holds, and `x2` elsewhere. Two Python floats give float32."""
    return ops.where(condition, *in_default_width("where", x1, x2))


def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 @ x2`. Unlike `gcops.matmul`, it promotes inputs of different widths."""
    x1, x2 = promotion.promotable("matmul", (x1, x2))
    dtype = promotion.result_type("matmul", x1, x2)
    return ops.matmul(ops.astype(x1, dtype), ops.astype(x2, dtype))


def reshape(x: ArrayLike, /, shape: ShapeLike, *, copy: bool | None = None) -> Array:
    """The same elements in another shape. `copy` demands a copy, or forbids one."""
    return operand(x).reshape(shape, copy=copy)


def broadcast_shapes(*shapes: ShapeLike) -> Shape:
    """The shape that tensors of these shapes broadcast to."""
    checked = (as_ints("broadcast_shapes", "each extent", x, minimum=0) for x in shapes)
    return broadcast("broadcast_shapes", (), *checked)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """The sum of each matrix's diagonal. By default, integers widen to 64 bits."""
    return ops.matrix_trace(x, offset, sum_dtype(x, dtype))
