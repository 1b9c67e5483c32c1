"""The functions of `gcops.fft`. A transform along several axes is one along each."""

from numpy.typing import DTypeLike

from gcops.core.arguments import as_finite
from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import FLOAT32, as_dtype, check_kind, complex_dtype, compute_dtype, kind_of
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.shapes import Shape, ShapeLike, as_axis, as_int, as_ints
from gcops.ops.creation import arange, copy
from gcops.ops.elementwise.cast import astype
from gcops.ops.fourier.operators import Fft, Fourier, Hfft, Ifft, Ihfft, Irfft, Rfft
from gcops.ops.movement.concat import concat
from gcops.ops.movement.repeat import roll
from gcops.runtime.device import Device
from gcops.runtime.memoization import memoized

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]


def _signal(x: ArrayLike) -> Array:
    x = operand(x)
    return astype(x, FLOAT32) if kind_of(x.dtype) in "biu" else x


def _along(kind: type[Fourier], x: ArrayLike, n: int | None, axis: int, norm: str | None) -> Array:
    x = _signal(x)
    axis = as_axis(kind.name, axis, x.ndim)
    if n is None:
        n = 2 * (x.shape[axis] - 1) if kind.to_real else x.shape[axis]
    return apply(kind(as_int(kind.name, "n", n), axis, "backward" if norm is None else norm), x)


def _axes(name: str, axes: ShapeLike | None, rank: int) -> Shape:
    """As in NumPy, an axis may come twice."""
    listed = range(rank) if axes is None else as_ints(name, "each axis", axes)
    return tuple(as_axis(name, axis, rank) for axis in listed)


def _lengths(
    name: str, x: Array, s: ShapeLike | None, axes: ShapeLike | None
) -> list[tuple[int | None, int]]:
    """The `n` and the axis of each transform."""
    if s is None:
        return [(None, axis) for axis in _axes(name, axes, x.ndim)]
    lengths = as_ints(name, "each length", s)
    along = _axes(name, range(-len(lengths), 0) if axes is None else axes, x.ndim)
    if len(lengths) != len(along):
        raise ShapeError(f"{name}: needs a length for each of the axes {along}, got {lengths}")
    return [(x.shape[axis] if n == -1 else n, axis) for n, axis in zip(lengths, along, strict=True)]


def _along_each(
    kind: type[Fourier], x: Array, lengths: list[tuple[int | None, int]], norm: str | None
) -> Array:
    for n, axis in reversed(lengths):
        x = _along(kind, x, n, axis, norm)
    return x


def _complex_along_each(
    kind: type[Fourier], x: ArrayLike, s: ShapeLike | None, axes: ShapeLike | None, norm: str | None
) -> Array:
    x = _signal(x)
    check_kind(f"{kind.name}n", x.dtype, "fc")
    if lengths := _lengths(f"{kind.name}n", x, s, axes):
        return _along_each(kind, x, lengths, norm)
    return copy(astype(x, complex_dtype(x.dtype)))


def _real_lengths(
    name: str, x: Array, s: ShapeLike | None, axes: ShapeLike | None
) -> list[tuple[int | None, int]]:
    if lengths := _lengths(name, x, s, axes):
        return lengths
    raise ShapeError(f"{name}: needs at least one axis, got axes {axes} of shape {x.shape}")


@memoized
def fft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str | None = "backward"
) -> Array:
    """The discrete Fourier transform along `axis`, which is first cropped or padded to `n` points.

    `norm` says which direction divides by n: "backward", "forward", or "ortho" for sqrt(n) in both.
    """
    return _along(Fft, x, n, axis, norm)


@memoized
def ifft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str | None = "backward"
) -> Array:
    """The inverse of `fft`."""
    return _along(Ifft, x, n, axis, norm)


@memoized
def rfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str | None = "backward"
) -> Array:
    """The first n // 2 + 1 bins of the `fft` of real numbers. The rest are their conjugates."""
    return _along(Rfft, x, n, axis, norm)


@memoized
def irfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str | None = "backward"
) -> Array:
    """The inverse of `rfft`: `n` real numbers, by default 2 * (bins - 1)."""
    return _along(Irfft, x, n, axis, norm)


@memoized
def hfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str | None = "backward"
) -> Array:
    """The real `fft` of a Hermitian signal of `n` points, from its first half."""
    return _along(Hfft, x, n, axis, norm)


@memoized
def ihfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str | None = "backward"
) -> Array:
    """The inverse of `hfft`."""
    return _along(Ihfft, x, n, axis, norm)


@memoized
def fftn(
    x: ArrayLike,
    /,
    s: ShapeLike | None = None,
    axes: ShapeLike | None = None,
    norm: str | None = "backward",
) -> Array:
    """`fft` along `axes`, or all, with the lengths `s`. A length of -1 is the axis's own."""
    return _complex_along_each(Fft, x, s, axes, norm)


@memoized
def ifftn(
    x: ArrayLike,
    /,
    s: ShapeLike | None = None,
    axes: ShapeLike | None = None,
    norm: str | None = "backward",
) -> Array:
    """The inverse of `fftn`."""
    return _complex_along_each(Ifft, x, s, axes, norm)


@memoized
def rfftn(
    x: ArrayLike,
    /,
    s: ShapeLike | None = None,
    axes: ShapeLike | None = None,
    norm: str | None = "backward",
) -> Array:
    """`rfft` along the last of `axes`, and `fft` along the others."""
    x = _signal(x)
    *others, last = _real_lengths("rfftn", x, s, axes)
    return _along_each(Fft, _along(Rfft, x, *last, norm), others, norm)


@memoized
def irfftn(
    x: ArrayLike,
    /,
    s: ShapeLike | None = None,
    axes: ShapeLike | None = None,
    norm: str | None = "backward",
) -> Array:
    """The inverse of `rfftn`."""
    x = _signal(x)
    *others, last = _real_lengths("irfftn", x, s, axes)
    return _along(Irfft, _along_each(Ifft, x, others, norm), *last, norm)


def _frequencies(
    name: str, n: int, d: float, dtype: DTypeLike | None, device: Device | None, onesided: bool
) -> Array:
    n, spacing = as_int(name, "n", n, minimum=1), as_finite(name, "d", d)
    if spacing == 0:
        raise ArgumentError(f"{name}: the spacing d can't be 0")
    dtype = FLOAT32 if dtype is None else as_dtype(dtype)
    check_kind(name, dtype, "f")
    ranges = [(0, n // 2 + 1)] if onesided else [(0, (n + 1) // 2), (-(n // 2), 0)]
    bins = concat([arange(*ends, 1, compute_dtype(dtype), device) for ends in ranges])
    return astype(bins / n / spacing, dtype)


@memoized
def fftfreq(
    n: int, /, d: float = 1.0, dtype: DTypeLike | None = None, device: Device | None = None
) -> Array:
    """The frequency of each bin of the `fft` of `n` samples that are `d` apart."""
    return _frequencies("fftfreq", n, d, dtype, device, onesided=False)


@memoized
def rfftfreq(
    n: int, /, d: float = 1.0, dtype: DTypeLike | None = None, device: Device | None = None
) -> Array:
    """The frequency of each bin of the `rfft` of `n` samples that are `d` apart."""
    return _frequencies("rfftfreq", n, d, dtype, device, onesided=True)


@memoized
def fftshift(x: ArrayLike, /, axes: ShapeLike | None = None) -> Array:
    """Moves frequency zero to the middle of `axes`, or of all."""
    x = operand(x)
    along = _axes("fftshift", axes, x.ndim)
    return roll(x, [x.shape[axis] // 2 for axis in along], along)


@memoized
def ifftshift(x: ArrayLike, /, axes: ShapeLike | None = None) -> Array:
    """The inverse of `fftshift`."""
    x = operand(x)
    along = _axes("ifftshift", axes, x.ndim)
    return roll(x, [-(x.shape[axis] // 2) for axis in along], along)
