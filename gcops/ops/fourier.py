"""Fourier transforms. A complex number is a last axis of two: real part, imaginary part."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from gcops.core.arguments import as_bool
from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.constant import Constant
from gcops.core.dtypes import DType, NumpyArray, check_kind, common_dtype, compute_dtype, value_type
from gcops.core.errors import LimitError, ShapeError
from gcops.core.operator import Operator, SplitAxes
from gcops.core.shapes import as_axis, as_int, replaced
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import Part, split, stand_in
from gcops.ops.movement.reshape import reshape
from gcops.ops.movement.views import Viewing
from gcops.ops.reduction.reduce import as_64_bit

__all__ = ["stft"]

PREFERRED_RADIX = 20  # small factors are combined up to this: each pass costs memory traffic
MAX_RADIX = 32768  # the terms that one thread sums


class Dft(Operator):
    """Along the second to last axis of (..., n, 1), which is real, or (..., n, 2).

    With `onesided`, only the first n // 2 + 1 bins are computed.
    """

    inverse: bool = False
    onesided: bool = False

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_kind(self.name, x.dtype, "f")
        if x.ndim < 2 or x.shape[-1] not in (1, 2) or x.shape[-2] == 0:
            raise ShapeError(f"dft: needs (..., n, 1) or (..., n, 2) with n > 0, got {x.shape}")
        points = x.shape[-2]
        return dense_info((*x.shape[:-2], points // 2 + 1 if self.onesided else points, 2), x.dtype)

    def reference(self, x: NumpyArray) -> NumpyArray:
        signal = as_64_bit(x) @ np.array([1, 1j])[: x.shape[-1]]
        spectrum = np.fft.ifft(signal) if self.inverse else np.fft.fft(signal)
        kept = spectrum[..., : x.shape[-2] // 2 + 1] if self.onesided else spectrum
        return np.stack([kept.real, kept.imag], -1)

    def split_axes(self, x: TensorInfo) -> list[SplitAxes]:
        return [(axis, axis) for axis in range(x.ndim - 2)]

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (source,), (output,) = inputs, outputs
        # The passes follow the factors of the length, so each length needs a plan of its own.
        points, dtype = int(source.shape[-2]), compute_dtype(output.dtype)
        radices = _radices(points)

        def scratch(part: Part) -> list[View]:
            """Complex, two-sided and in the compute dtype, so larger than both operands."""
            return [stand_in((*part.shape, points, 2), dtype)] if len(radices) > 1 else []

        parts = list(split(plan, source.shape[:-2], scratch))
        if len(parts) > 1:
            for part in parts:
                plan.call(self, part.of(source), outputs=[part.of(output)])
            return

        twiddles, stride = plan.constant(_twiddles(points, self.inverse, dtype)), points
        for radix in radices:
            stride //= radix
            target = output if stride == 1 else plan.empty((*source.shape[:-1], 2), dtype)
            plan.dispatch(
                "fourier/fft_pass",
                {"x": source, "twiddles": twiddles, "result": target},
                threads=target.size // 2,
                loads=target.size * radix,
                variant={"VALUE": value_type(dtype)},
                constants={"REAL": source.shape[-1] == 1},
                push={
                    "points": points,
                    "radix": radix,
                    "stride": stride,
                    "bins": target.shape[-2],
                    "divisor": radix if self.inverse else 1,
                    "threads": target.size // 2,
                },
            )
            source = target


def _radices(points: int) -> list[int]:
    """Factors of `points`: the largest up to PREFERRED_RADIX, or where there is none, a prime."""
    radices = []
    while points > PREFERRED_RADIX:
        candidates = *range(PREFERRED_RADIX, 1, -1), *range(PREFERRED_RADIX + 1, MAX_RADIX + 1)
        radix = next((n for n in candidates if points % n == 0), None)
        if radix is None:
            raise LimitError(
                f"dft: the length's prime factors may reach {MAX_RADIX:,}, "
                f"but {points:,} divides it and has none that small"
            )
        radices.append(radix)
        points //= radix
    return [*radices, points] if points > 1 or not radices else radices


@lru_cache(maxsize=8)
def _twiddles(points: int, inverse: bool, dtype: DType) -> Constant:
    """The roots of unity. Parts that should be 0 keep their rounding error of 1e-16 on purpose.

    Exported models find a phase as atan(imaginary / real), and an exact 0 / 0 makes that NaN.
    """
    roots = np.exp(2j * np.pi * np.arange(points) / points)
    return Constant(
        np.stack([roots.real, roots.imag if inverse else -roots.imag], -1).astype(dtype)
    )


class Frames(Viewing):
    """Turns `axis` into two: frames that start `step` apart, and their `length` elements."""

    length: int
    step: int
    axis: int

    def view(self, x: TensorInfo) -> TensorInfo:
        axis = as_axis("stft", self.axis, x.ndim)
        length = as_int("stft", "frame_length", self.length, minimum=1)
        step = as_int("stft", "frame_step", self.step, minimum=1)
        if x.shape[axis] < length:
            raise ShapeError(f"stft: a frame has {length} samples, the signal only {x.shape[axis]}")
        shape = replaced(x.shape, axis, (x.shape[axis] - length) // step + 1, length)
        return x.strided(shape, replaced(x.strides, axis, x.strides[axis] * step, x.strides[axis]))

    def reference(self, x: NumpyArray) -> NumpyArray:
        starts = np.array(range(0, x.shape[self.axis] - self.length + 1, self.step))
        return np.asarray(x.take(starts[:, None] + np.arange(self.length), self.axis))


def short_time_dft(x: Array, length: int, step: int, window: Array | None, onesided: bool) -> Array:
    """`stft` of (..., samples, 1), or of a complex (..., samples, 2)."""
    check_kind("stft", x.dtype, "f")
    frames = apply(Frames(length, step, -2), x)
    if window is not None:
        common_dtype("stft", x.dtype, window.dtype)
        if window.shape != (length,):
            raise ShapeError(f"stft: the window must have shape ({length},), got {window.shape}")
        frames = frames * reshape(window, (length, 1))
    return apply(Dft(onesided=onesided), frames)


def stft(
    x: ArrayLike,
    frame_length: int,
    frame_step: int,
    window: ArrayLike | None = None,
    onesided: bool = True,
) -> Array:
    """The short-time Fourier transform of real signals (..., samples), as (..., frames, bins, 2).

    The last axis has the real and the imaginary part. The signal is not padded. With `onesided`
    there are frame_length // 2 + 1 bins, else frame_length.
    """
    onesided = as_bool("stft", "onesided", onesided)
    signal, weights = operand(x), None if window is None else operand(window)
    if signal.ndim == 0:
        raise ShapeError("stft: needs (..., samples), got a scalar")
    signal = reshape(signal, (*signal.shape, 1))
    return short_time_dft(signal, frame_length, frame_step, weights, onesided)
