"""What shaders/blur.comp is to compute."""

import numpy as np


def blur(signal, taps):
    """The ends repeat their nearest sample."""
    neighbours = np.arange(signal.size)[:, None] + [-1, 0, 1]
    window = signal[neighbours.clip(0, signal.size - 1)]
    return (window.astype(np.float64) @ taps).astype(signal.dtype)
