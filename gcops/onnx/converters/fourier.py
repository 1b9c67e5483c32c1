"""Fourier transforms."""

from gcops.core.array import Array
from gcops.core.backend import apply
from gcops.core.errors import ShapeError
from gcops.core.shapes import as_axis, as_int
from gcops.onnx.registry import Number, converter, number
from gcops.ops.fourier.dft import Dft, Stft
from gcops.ops.movement.axes import moveaxis


@converter("DFT")
def dft(
    x: Array,
    dft_length: Array | None = None,
    axis: Number | None = None,
    *,
    inverse: bool,
    onesided: bool,
) -> Array:
    along = as_axis("dft", -2 if axis is None else number(axis), x.ndim)
    if along == x.ndim - 1:
        raise ShapeError(f"the last axis of {x.shape} holds the complex parts, and is no signal")
    x = moveaxis(x, along, x.ndim - 2)
    default = 2 * (x.shape[-2] - 1) if inverse and onesided else x.shape[-2]
    points = as_int("dft", "dft_length", default if dft_length is None else number(dft_length), 1)
    return moveaxis(apply(Dft(points, inverse, onesided), x), x.ndim - 2, along)


@converter("STFT")
def stft(
    signal: Array,
    frame_step: Array,
    window: Array | None = None,
    frame_length: Array | None = None,
    *,
    onesided: bool,
) -> Array:
    if signal.ndim == 2:  # as PyTorch exports real signals, and ONNX Runtime takes them
        signal = signal[..., None]
    if signal.ndim != 3:
        raise ShapeError(f"needs a signal of (batch, samples, 1 or 2), got {signal.shape}")
    default = signal.shape[1] if window is None else window.size
    length = default if frame_length is None else number(frame_length)
    op = Stft(length, number(frame_step), onesided, has_parts=True)
    return apply(op, signal) if window is None else apply(op, signal, window)
