"""Fourier transforms."""

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.backend import apply
from gcops.core.constant import Constant
from gcops.core.errors import ShapeError
from gcops.core.shapes import as_axis, as_int
from gcops.onnx.registry import Number, converter, number
from gcops.ops.fourier import Dft, short_time_dft
from gcops.ops.movement.views import move_axis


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
    x = move_axis(x, along, x.ndim - 2)
    to_real = inverse and onesided
    default = 2 * (x.shape[-2] - 1) if to_real else x.shape[-2]
    points = as_int("dft", "dft_length", default if dft_length is None else number(dft_length), 1)
    if to_real:
        # The missing bins are conjugates of these, so each bin that has one counts twice.
        bins = np.arange(min(x.shape[-2], points // 2 + 1))[:, None]
        weights = np.where(2 * bins % points == 0, 1, 2).astype(x.dtype)
        x = x[..., : len(bins), :] * Constant(weights)
    if x.shape[-2] < points:
        x = gc.pad(x, [(0, 0)] * (x.ndim - 2) + [(0, points - x.shape[-2]), (0, 0)])
    y = apply(Dft(inverse, onesided and not inverse), x[..., :points, :])
    return move_axis(y[..., :1] if to_real else y, x.ndim - 2, along)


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
    return short_time_dft(signal, length, number(frame_step), window, onesided)
