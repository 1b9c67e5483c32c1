"""Compares a result with its reference, and says where they differ."""

from typing import NamedTuple

import numpy as np
from gcops_native import vulkan
from numpy.typing import ArrayLike, DTypeLike

from gcops.core.dtypes import (
    FLOAT8S,
    NIBBLES,
    STORAGE_ONLY,
    NumpyArray,
    as_dtype,
    is_complex,
    is_float,
)
from gcops.core.errors import ArgumentError
from gcops.core.shapes import Shape

MAX_RUNS_SHOWN = 4


class Tolerance(NamedTuple):
    """A float passes within `relative` of its reference, plus `absolute`."""

    relative: float
    absolute: float


EXACT = Tolerance(0, 0)
TOLERANCES = {
    "bfloat16": Tolerance(1.6e-2, 1e-4),
    "float16": Tolerance(2e-3, 1e-4),
    "float32": Tolerance(1e-5, 1e-6),
    "float64": Tolerance(1e-12, 1e-14),
}


def assert_same(got: ArrayLike, want: ArrayLike, tolerance: Tolerance | None = None) -> None:
    """Dtype, shape and values: integers and 8-bit floats exactly, others by their tolerance.

    NaN and infinities must be in the same places.
    """
    __tracebackhide__ = True
    if report := mismatch(got, want, tolerance):
        raise AssertionError(report)


def mismatch(got: ArrayLike, want: ArrayLike, tolerance: Tolerance | None = None) -> str | None:
    """What `assert_same` would raise, or None."""
    got, want = np.asarray(got), np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"got {got.dtype} of shape {got.shape}, want {want.dtype} of shape {want.shape}"
    if want.dtype.names:
        fields = ((name, mismatch(got[name], want[name], tolerance)) for name in want.dtype.names)
        return next((f"field '{name}': {report}" for name, report in fields if report), None)
    if want.dtype.type is np.void:  # padding between fields
        return None
    if is_complex(want.dtype):
        return _complex_mismatch(got, want, tolerance)
    if want.dtype in STORAGE_ONLY:
        wrong, rule = ~np.isclose(got.astype(float), want.astype(float), *EXACT, True), ""
    elif is_float(want.dtype):
        relative, absolute = _bounds(tolerance or TOLERANCES[as_dtype(want.dtype).name])
        with np.errstate(all="ignore"):
            wrong = ~np.isclose(got.astype(float), want.astype(float), relative, absolute, True)
        if np.isnan(got).any():  # poison is a NaN, and must not pass for one that was computed
            wrong = wrong | (_is_poison(got) & ~_is_poison(want))
        rule = f" by more than {relative} relative + {absolute} absolute"
    else:
        wrong, rule = got != want, ""
    return _report(got, want, np.asarray(wrong), rule) if wrong.any() else None


def _complex_mismatch(got: NumpyArray, want: NumpyArray, tolerance: Tolerance | None) -> str | None:
    """A part's error is relative to the larger part, since a small one comes from cancellation."""
    relative, absolute = _bounds(tolerance or TOLERANCES[as_dtype(want.real.dtype).name])
    sizes = np.abs([want.real, want.imag], dtype=float)
    allowed = relative * sizes.max(0, initial=0, where=np.isfinite(sizes)) + absolute
    rule = f" by more than {relative} of the larger part + {absolute} absolute"
    for name, part in (("real", np.real), ("imaginary", np.imag)):
        ours, theirs = np.asarray(part(got)), np.asarray(part(want))
        with np.errstate(all="ignore"):
            wrong = ~np.isclose(ours.astype(float), theirs.astype(float), 0, allowed, True)
        wrong = np.asarray(wrong | (_is_poison(ours) & ~_is_poison(theirs)))
        if wrong.any():
            return f"{name} parts: {_report(ours, theirs, wrong, rule)}"
    return None


def _bounds(tolerance: Tolerance) -> Tolerance:
    try:
        return Tolerance(*tolerance)
    except TypeError:
        raise ArgumentError(
            f"a tolerance is Tolerance(relative, absolute), got {tolerance!r}"
        ) from None


def poison(shape: Shape, dtype: DTypeLike) -> NumpyArray:
    """What new memory holds on a validating device."""
    count = int(np.prod(shape))
    words = np.full(count * np.dtype(dtype).itemsize // 4 + 1, vulkan.POISON, np.uint32)
    return np.frombuffer(words.data, dtype, count).reshape(shape)


def _bits(x: NumpyArray) -> NumpyArray:
    return x.view(f"u{x.itemsize}")


def _is_poison(x: NumpyArray) -> NumpyArray:
    return np.asarray(_bits(x) == _bits(poison(x.shape, x.dtype)))


def _ranks(x: NumpyArray) -> NumpyArray:
    """Unsigned numbers in the order of `x`, one apart where the values are neighbours."""
    bits, top = _bits(x).astype(np.uint64), np.uint64(1 << (8 * x.itemsize - 1))
    if x.dtype in NIBBLES:
        return _ranks(x.astype(np.int8))
    if is_float(x.dtype) or x.dtype in FLOAT8S:
        return np.where(bits & top, top - (bits & ~top), top | bits)
    return bits ^ top if x.dtype.kind == "i" else bits


def _report(got: NumpyArray, want: NumpyArray, wrong: NumpyArray, rule: str) -> str:
    got, want = (x.astype(as_dtype(x.dtype), copy=False) for x in (got, want))
    ours, theirs = got[wrong], want[wrong]
    ranks = _ranks(ours), _ranks(theirs)
    distances = np.maximum(*ranks) - np.minimum(*ranks)
    with np.errstate(invalid="ignore"):  # for a signalling NaN
        unbounded = ~(np.isfinite(ours.astype(float)) & np.isfinite(theirs.astype(float)))
    worst = int(np.argmax(unbounded if unbounded.any() else distances))
    index = tuple(map(int, np.unravel_index(np.flatnonzero(wrong)[worst], wrong.shape)))
    unit = " ULP" if is_float(want.dtype) else ""
    distance = (
        "no finite distance" if unbounded[worst] else f"{int(distances[worst]):,}{unit} apart"
    )
    lines = [
        f"{ours.size:,} of {want.size:,} elements differ{rule} ({want.dtype}, shape {want.shape})",
        f"  worst at {index}: got {ours[worst]!s}, want {theirs[worst]!s} ({distance})",
    ]
    for axis, extent in enumerate(wrong.shape):
        hit = wrong.any(axis=tuple(n for n in range(wrong.ndim) if n != axis))
        lines.append(f"  on axis {axis}, of {extent}: {_runs(np.flatnonzero(hit), extent)}")
    if unwritten := int(_is_poison(got)[wrong].sum()):
        lines.append(f"  {unwritten:,} are poison: they, or their inputs, were never written")
    return "\n".join(lines)


def _runs(positions: NumpyArray, extent: int) -> str:
    if positions.size == extent:
        return "everywhere"
    gaps = np.diff(positions)
    if gaps.size > MAX_RUNS_SHOWN and (gaps == gaps[0]).all() and gaps[0] > 1:
        return f"{positions[0]} to {positions[-1]} in steps of {gaps[0]}"
    runs = np.split(positions, np.flatnonzero(gaps > 1)[:MAX_RUNS_SHOWN] + 1)
    words = [f"{run[0]} to {run[-1]}" if run.size > 1 else f"{run[0]}" for run in runs]
    if len(runs) > MAX_RUNS_SHOWN:
        words[-1] = f"and {runs[-1].size:,} more up to {positions[-1]}"
    return ", ".join(words)
