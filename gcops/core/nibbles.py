"""4-bit integers, two to a byte with the first in its low half, as ONNX's files hold them."""

import math

import numpy as np

from gcops.core.dtypes import UINT8, DType, NumpyArray
from gcops.core.shapes import Shape, ceil_div

NIBBLE_MASK = 15


def packed_bytes(shape: Shape) -> int:
    return ceil_div(math.prod(shape), 2)


def pack_nibbles(values: NumpyArray) -> NumpyArray:
    """A vector of bytes, in row-major order."""
    nibbles = values.reshape(-1).view(UINT8)
    packed = nibbles[::2] & NIBBLE_MASK
    packed[: nibbles.size // 2] |= nibbles[1::2] << 4
    return packed


def unpack_nibbles(packed: NumpyArray, shape: Shape, dtype: DType) -> NumpyArray:
    pairs = np.stack([packed & NIBBLE_MASK, packed >> 4], axis=1)
    return pairs.reshape(-1)[: math.prod(shape)].reshape(shape).view(dtype)
