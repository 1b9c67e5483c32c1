"""Transforms in ONNX's layout, where a complex number is a last axis of two, and `stft`."""

from collections.abc import Sequence

import numpy as np

from gcops.core.arguments import as_bool
from gcops.core.array import Array, ArrayLike
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray, check_kind, common_dtype, compute_dtype
from gcops.core.errors import ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import as_int
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.cast import Astype
from gcops.ops.elementwise.converting import as_floats
from gcops.ops.fourier.transform import Transform
from gcops.ops.reduction.reduce import as_64_bit
from gcops.runtime.memoization import memoized

__all__ = ["stft"]


def _joined(parts: NumpyArray) -> NumpyArray:
    return np.asarray(as_64_bit(parts) @ np.array([1, 1j])[: parts.shape[-1]])


def _parts(z: NumpyArray) -> NumpyArray:
    return np.stack([z.real, z.imag], -1)


class Dft(Operator):
    """Of `points`, along the second to last axis of (..., n, 1), which is real, or (..., n, 2).

    With `onesided`, a spectrum has only its first points // 2 + 1 bins, and the inverse is real.
    """

    points: int
    inverse: bool = False
    onesided: bool = False
    layout = Layout.ANY

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_kind(self.name, x.dtype, "f")
        if x.ndim < 2 or x.shape[-1] not in (1, 2) or x.shape[-2] == 0:
            raise ShapeError(f"dft: needs (..., n, 1) or (..., n, 2) with n > 0, got {x.shape}")
        if self.inverse and self.onesided:
            return dense_info((*x.shape[:-2], self.points, 1), x.dtype)
        bins = self.points // 2 + 1 if self.onesided else self.points
        return dense_info((*x.shape[:-2], bins, 2), x.dtype)

    def reference(self, x: NumpyArray) -> NumpyArray:
        if self.inverse and self.onesided:
            return np.fft.irfft(_joined(x), self.points)[..., None]
        spectrum = (np.fft.ifft if self.inverse else np.fft.fft)(_joined(x), self.points)
        return _parts(spectrum[..., : self.points // 2 + 1] if self.onesided else spectrum)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        points = int(self.points)  # the passes follow its factors, so a Dim is pinned
        scale = 1 / points if self.inverse else 1
        Transform(points, self.inverse, scale, avoids_zero=True).lower(plan, *inputs, *outputs)


class Stft(Operator):
    """Of (..., samples), or with `has_parts`, of (..., samples, 1) or (..., samples, 2)."""

    length: int
    step: int
    onesided: bool = True
    has_parts: bool = False
    layout = Layout.ANY

    def _frames(self, x: TensorInfo) -> TensorInfo:
        """A view of (..., frames, length, parts)."""
        if not self.has_parts:
            x = x.parts()
        if x.ndim < 2 or x.shape[-1] not in (1, 2):
            wanted = "(..., samples, 1 or 2)" if self.has_parts else "(..., samples)"
            raise ShapeError(
                f"stft: needs {wanted}, got {x.shape if self.has_parts else 'a scalar'}"
            )
        length = as_int(self.name, "frame_length", self.length, minimum=1)
        step = as_int(self.name, "frame_step", self.step, minimum=1)
        (*batch, samples, parts), (*outer, stride, part) = x.shape, x.strides
        if samples < length:
            raise ShapeError(f"stft: a frame has {length} samples, the signal only {samples}")
        shape = *batch, (samples - length) // step + 1, length, parts
        return x.strided(shape, (*outer, stride * step, stride, part))

    def infer(self, x: TensorInfo, window: TensorInfo | None = None) -> TensorInfo:
        check_kind(self.name, x.dtype, "f")
        *batch, length, _ = self._frames(x).shape
        if window is not None:
            common_dtype(self.name, x.dtype, window.dtype)
            if window.shape != (length,):
                raise ShapeError(
                    f"stft: the window must have shape ({length},), got {window.shape}"
                )
        return dense_info((*batch, length // 2 + 1 if self.onesided else length, 2), x.dtype)

    def reference(self, x: NumpyArray, window: NumpyArray | None = None) -> NumpyArray:
        signal = _joined(x if self.has_parts else x[..., None])
        frames = np.lib.stride_tricks.sliding_window_view(signal, self.length, -1)
        weights = 1 if window is None else as_64_bit(window)
        spectrum = np.fft.fft(frames[..., :: self.step, :] * weights)
        return _parts(spectrum[..., : self.length // 2 + 1] if self.onesided else spectrum)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, *windows), (output,) = inputs, outputs
        dtype, window = compute_dtype(x.dtype), None
        if windows:
            widened = windows if x.dtype == dtype else plan.call(Astype(dtype), *windows)
            window = plan.contiguous(widened[0])
        transform = Transform(int(self.length), avoids_zero=True)
        transform.lower(plan, x.seen_as(self._frames(x.info)), output, window)


@memoized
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
    op = Stft(
        as_int("stft", "frame_length", frame_length),
        as_int("stft", "frame_step", frame_step),
        as_bool("stft", "onesided", onesided),
    )
    return apply(op, *as_floats(op.name, *([x] if window is None else [x, window])))
