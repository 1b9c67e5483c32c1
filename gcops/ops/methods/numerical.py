"""The methods that compute on elements, multiply or sort."""

import numpy as np

from gcops.core.array import Array, ArrayLike, is_number, operand
from gcops.core.dtypes import INT64, check_kind
from gcops.core.errors import IndexRangeError
from gcops.core.shapes import ShapeLike, as_axis, as_int, as_ints
from gcops.ops.complex import parts
from gcops.ops.creation import zeros, zeros_like
from gcops.ops.elementwise import compare, rounding
from gcops.ops.elementwise.cast import astype
from gcops.ops.linalg.products import tensordot
from gcops.ops.methods.results import delivered
from gcops.ops.movement.views import broadcast_to
from gcops.ops.sorting import search, top_k


class NumericalMethods(Array):
    @property
    def real(self) -> Array:
        """A view of the real parts."""
        return parts.real(self)

    @real.setter
    def real(self, value: ArrayLike) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Array:
        """A view of the imaginary parts, or for real numbers, a read-only broadcast of zero."""
        if self.dtype.kind == "c":
            return parts.imag(self)
        return broadcast_to(zeros((), self.dtype, getattr(self, "device", None)), self.shape)

    @imag.setter
    def imag(self, value: ArrayLike) -> None:
        check_kind("imag", self.dtype, "c")
        self.imag[...] = value

    def conj(self) -> Array:
        """The complex conjugate."""
        return parts.conj(self)

    conjugate = conj

    def clip(
        self, min: ArrayLike | None = None, max: ArrayLike | None = None, out: Array | None = None
    ) -> Array:
        """The elements held between `min` and `max`. None is no bound."""
        return delivered("clip", compare.clip(self, min, max), out)

    def round(self, decimals: int = 0, out: Array | None = None) -> Array:
        """Rounds to a number of decimals, which may be negative. Halves go to the even digit."""
        return delivered("round", _rounded(self, as_int("round", "decimals", decimals)), out)

    def dot(self, b: ArrayLike, out: Array | None = None) -> Array:
        """The sums of products over its last axis, and the only or second to last axis of `b`."""
        rank = 0 if is_number(b) else operand(b).ndim
        if 0 in (self.ndim, rank):
            return delivered("dot", self * b, out)
        return delivered("dot", self @ b if rank <= 2 else tensordot(self, b, (-1, -2)), out)

    def sort(self, axis: int = -1, kind: str | None = None, *, stable: bool | None = None) -> None:
        """Sorts along `axis`, in place. Every kind of sort is stable."""
        self[...] = top_k.sort(self, axis)

    def argsort(
        self, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
    ) -> Array:
        """The indices that sort it along `axis`. Every kind of sort is stable."""
        return top_k.argsort(self.reshape(-1)) if axis is None else top_k.argsort(self, axis)

    def partition(self, kth: ShapeLike, axis: int = -1) -> None:
        """It sorts in place, which partitions at every `kth`. `gcops.top_k` does less work."""
        _check_kth("partition", self, kth, axis)
        self.sort(axis)

    def argpartition(self, kth: ShapeLike, axis: int | None = -1) -> Array:
        """The indices that sort it, and so partition it at every `kth`."""
        _check_kth("argpartition", self, kth, axis)
        return self.argsort(axis)

    def searchsorted(
        self, v: ArrayLike, side: str = "left", sorter: ArrayLike | None = None
    ) -> Array:
        """The places in this sorted vector at which the elements of `v` belong."""
        return search.searchsorted(self, v, side=side, sorter=sorter)


def _check_kth(name: str, x: Array, kth: ShapeLike, axis: int | None) -> None:
    extent = x.size if axis is None else x.shape[as_axis(name, axis, x.ndim)]
    if any(not -extent <= k < extent for k in as_ints(name, "kth", kth)):
        raise IndexRangeError(f"{name}: kth {kth} is out of range for an axis of {extent}")


def _rounded(x: Array, decimals: int) -> Array:
    if x.dtype.kind in "iu" and decimals < 0:
        return _rounded_to_multiple(x, 10**-decimals)
    if decimals == 0 or x.dtype.kind in "biu":
        return rounding.round(x)
    scale = float(f"1e{abs(decimals)}")
    return rounding.round(x * scale) / scale if decimals > 0 else rounding.round(x / scale) * scale


def _rounded_to_multiple(x: Array, step: int) -> Array:
    """Exact, where NumPy takes integers through float64."""
    wide = x if x.dtype.itemsize == 8 else astype(x, INT64)
    if step > np.iinfo(wide.dtype).max:
        return zeros_like(x)
    quotient, rest = wide // step, wide % step
    rounds_up = rest + (quotient & 1) > step // 2
    return astype((quotient + rounds_up) * step, x.dtype)
