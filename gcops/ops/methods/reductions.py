"""The methods that reduce. As in NumPy, sums of integers are 64-bit, and their means are floats."""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import DTypeLike

from gcops.core.array import Array, ArrayLike
from gcops.core.dtypes import compute_dtype, real_dtype
from gcops.core.errors import ArgumentError
from gcops.core.shapes import ShapeLike, as_axes
from gcops.ops.conversion import converted
from gcops.ops.creation import asarray
from gcops.ops.elementwise import arithmetic, compare
from gcops.ops.elementwise.cast import astype
from gcops.ops.methods.results import delivered
from gcops.ops.movement.views import broadcast_to
from gcops.ops.reduction import reduce, scan, variance
from gcops.ops.sorting import top_k

Axes: TypeAlias = ShapeLike | None
Dtype: TypeAlias = DTypeLike | None
Out: TypeAlias = Array | None
Mask: TypeAlias = ArrayLike | None


class ReductionMethods(Array):
    def sum(
        self,
        axis: Axes = None,
        dtype: Dtype = None,
        out: Out = None,
        keepdims: bool = False,
        initial: float | None = None,
        where: Mask = None,
    ) -> Array:
        """The sum over `axis`. Unlike in `gcops.sum`, integers widen to 64 bits."""
        total = reduce.sum(_masked(self, where, 0), axis, keepdims, reduce.sum_dtype(self, dtype))
        return delivered("sum", _from(initial, arithmetic.add, total), out)

    def prod(
        self,
        axis: Axes = None,
        dtype: Dtype = None,
        out: Out = None,
        keepdims: bool = False,
        initial: float | None = None,
        where: Mask = None,
    ) -> Array:
        """The product over `axis`. Unlike in `gcops.prod`, integers widen to 64 bits."""
        total = reduce.prod(_masked(self, where, 1), axis, keepdims, reduce.sum_dtype(self, dtype))
        return delivered("prod", _from(initial, arithmetic.multiply, total), out)

    def mean(
        self,
        axis: Axes = None,
        dtype: Dtype = None,
        out: Out = None,
        keepdims: bool = False,
        *,
        where: Mask = None,
    ) -> Array:
        """The mean over `axis`. Unlike in `gcops.mean`, that of integers is a float32."""
        dtype = reduce.float_result_dtype(self.dtype) if dtype is None else dtype
        if _is_all(where):
            return delivered("mean", reduce.mean(self, axis, keepdims, dtype), out)
        return delivered("mean", astype(_mean_where(self, axis, keepdims, where), dtype), out)

    def var(
        self,
        axis: Axes = None,
        dtype: Dtype = None,
        out: Out = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Mask = None,
    ) -> Array:
        """The variance over `axis`."""
        return delivered("var", _spread("var", _in(self, dtype), axis, keepdims, ddof, where), out)

    def std(
        self,
        axis: Axes = None,
        dtype: Dtype = None,
        out: Out = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Mask = None,
    ) -> Array:
        """The standard deviation over `axis`."""
        return delivered("std", _spread("std", _in(self, dtype), axis, keepdims, ddof, where), out)

    def max(
        self,
        axis: Axes = None,
        out: Out = None,
        keepdims: bool = False,
        initial: float | None = None,
        where: Mask = None,
    ) -> Array:
        """The largest element over `axis`, or NaN if there is one."""
        return delivered("max", _extreme("max", self, axis, keepdims, initial, where), out)

    def min(
        self,
        axis: Axes = None,
        out: Out = None,
        keepdims: bool = False,
        initial: float | None = None,
        where: Mask = None,
    ) -> Array:
        """The smallest element over `axis`, or NaN if there is one."""
        return delivered("min", _extreme("min", self, axis, keepdims, initial, where), out)

    def any(
        self, axis: Axes = None, out: Out = None, keepdims: bool = False, *, where: Mask = None
    ) -> Array:
        """Whether any element over `axis` is nonzero."""
        return delivered("any", reduce.any(_masked(self, where, 0), axis, keepdims), out)

    def all(
        self, axis: Axes = None, out: Out = None, keepdims: bool = False, *, where: Mask = None
    ) -> Array:
        """Whether every element over `axis` is nonzero."""
        return delivered("all", reduce.all(_masked(self, where, 1), axis, keepdims), out)

    def argmax(self, axis: int | None = None, out: Out = None, *, keepdims: bool = False) -> Array:
        """The index of the first largest element along `axis`, or of the first NaN."""
        return delivered("argmax", top_k.argmax(self, axis, keepdims), out)

    def argmin(self, axis: int | None = None, out: Out = None, *, keepdims: bool = False) -> Array:
        """The index of the first smallest element along `axis`, or of the first NaN."""
        return delivered("argmin", top_k.argmin(self, axis, keepdims), out)

    def cumsum(self, axis: int | None = None, dtype: Dtype = None, out: Out = None) -> Array:
        """Running sums along `axis`, or with none, through all the elements."""
        return delivered("cumsum", _running(scan.cumulative_sum, self, axis, dtype), out)

    def cumprod(self, axis: int | None = None, dtype: Dtype = None, out: Out = None) -> Array:
        """Running products along `axis`, or with none, through all the elements."""
        return delivered("cumprod", _running(scan.cumulative_prod, self, axis, dtype), out)

    def trace(
        self, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Dtype = None, out: Out = None
    ) -> Array:
        """The sums of the diagonals in two axes."""
        return self.diagonal(offset, axis1, axis2).sum(-1, dtype, out)


def _in(x: Array, dtype: Dtype) -> Array:
    return x if dtype is None else astype(x, dtype)


def _is_all(where: Mask) -> bool:
    return where is None or where is True


def _masked(x: Array, where: Any, neutral: ArrayLike) -> Array:
    return x if _is_all(where) else compare.where(_mask_for(x, where), x, neutral)


def _mask_for(x: Array, where: Any) -> Array:
    return broadcast_to(asarray(where, getattr(x, "device", None)), x.shape)


def _mean_where(x: Array, axis: Axes, keepdims: bool, where: Any, ddof: float = 0) -> Array:
    """In at least 32 bits. It divides by the count less `ddof`."""
    dtype = compute_dtype(reduce.float_result_dtype(x.dtype))
    count = reduce.count_nonzero(_mask_for(x, where), axis, keepdims)
    total = reduce.sum(_masked(x, where, 0), axis, keepdims, dtype)
    return total / compare.maximum(astype(count, real_dtype(dtype)) - ddof, 0)


def _spread(name: str, x: Array, axis: Axes, keepdims: bool, ddof: float, where: Mask) -> Array:
    if _is_all(where):
        return (variance.var if name == "var" else variance.std)(x, axis, keepdims, ddof)
    squares = arithmetic.square(abs(x - _mean_where(x, axis, True, where)))
    result = _mean_where(squares, axis, keepdims, where, ddof)
    result = result if name == "var" else arithmetic.sqrt(result)
    return astype(result, reduce.magnitude_dtype(x.dtype))


def _from(initial: float | None, combine: Callable[[Any, Any], Array], result: Array) -> Array:
    if initial is None:
        return result
    return combine(result, converted("initial", initial, result.dtype))


def _extreme(
    name: str, x: Array, axis: Axes, keepdims: bool, initial: float | None, where: Mask
) -> Array:
    function = reduce.max if name == "max" else reduce.min
    if initial is None:
        if not _is_all(where):
            raise ArgumentError(f"{name}: with where, it needs an initial value")
        return function(x, axis, keepdims)
    start = converted("initial", initial, x.dtype)
    if any(x.shape[n] == 0 for n in as_axes(name, axis, x.ndim)):
        everywhere = reduce.all(x, axis, keepdims)  # has the result's shape and device
        return compare.where(everywhere, start, start)
    found = function(_masked(x, where, start), axis, keepdims)
    return (compare.maximum if name == "max" else compare.minimum)(found, start)


def _running(function: Callable[..., Array], x: Array, axis: int | None, dtype: Dtype) -> Array:
    return function(x.reshape(-1) if axis is None else x, axis, dtype=reduce.sum_dtype(x, dtype))
