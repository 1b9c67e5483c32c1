"""Tensors of levels that share a scale and a zero point by blocks: packing and unpacking them."""

from typing import NamedTuple

import numpy as np

from gcops.core.array import Array
from gcops.core.backend import apply
from gcops.core.constant import Constant
from gcops.core.dtypes import INT4, INT8, UINT4, UINT8, NumpyArray
from gcops.core.shapes import Shape, ceil_div, replaced
from gcops.core.tensor_info import dense_info
from gcops.lowering.composite import Composite
from gcops.ops.elementwise.bitwise import bitwise_right_shift
from gcops.ops.elementwise.compare import where
from gcops.ops.elementwise.quantize import dequantize_linear
from gcops.ops.indexing.gather import take
from gcops.ops.movement.reshape import reshape
from gcops.ops.movement.views import broadcast_to, slice_axis


class LevelType(NamedTuple):
    bits: int
    zero: int  # what 0 becomes when it is packed, since packed levels have no sign


LEVEL_TYPES = {
    INT4: LevelType(4, 8),
    UINT4: LevelType(4, 0),
    INT8: LevelType(8, 128),
    UINT8: LevelType(8, 0),
}


def pack_levels(levels: Constant, length: int = 0) -> Constant:
    """Rows of at least `length` levels in uint8, with the first of a byte in its lowest bits."""
    (*outer, count), (bits, zero) = levels.shape, LEVEL_TYPES[levels.dtype]
    info = dense_info((*outer, ceil_div(max(count, length) * bits, 8)), UINT8)

    def compute() -> NumpyArray:
        padded = np.zeros((*outer, info.shape[-1] * 8 // bits), UINT8)
        padded[..., :count] = (levels.values.view(UINT8) ^ zero) & (1 << bits) - 1
        return padded if bits == 8 else padded[..., ::2] | padded[..., 1::2] << 4

    return levels if info == levels.info else levels.derive(("packed", info), info, compute)


def unpack_levels(packed: Array, bits: int, length: int) -> Array:
    """The first `length` levels of each row, one in a byte."""
    if bits < 8:
        shifted = bitwise_right_shift(packed[..., None], np.arange(0, 8, bits, dtype=UINT8))
        shape = replaced(packed.shape, packed.ndim - 1, packed.shape[-1] * 8 // bits)
        packed = reshape(shifted & (1 << bits) - 1, shape)
    return packed[..., :length]


def repeat_blocks(parameter: Array, axis: int, block_size: int, extent: int) -> Array:
    """A scale or zero point of each block along `axis`, repeated for each element."""
    blocks, repeats = parameter.shape[axis], min(block_size, extent)
    repeated = reshape(parameter, replaced(parameter.shape, axis, blocks, 1))
    repeated = broadcast_to(repeated, replaced(parameter.shape, axis, blocks, repeats))
    repeated = reshape(repeated, replaced(parameter.shape, axis, blocks * repeats))
    return slice_axis(repeated, axis, slice(extent))


class DequantizeBlocks(Composite):
    """`(levels - zero_points) * scales`, where these two have an element for each block.

    They broadcast along an axis where they have only one.
    """

    block_shape: Shape

    name = "dequantize_linear"
    takes_storage_dtypes = True

    def compose(self, levels: Array, scales: Array, zero_points: Array) -> Array:
        def of_each_level(x: Array) -> Array:
            for axis, size in enumerate(self.block_shape):
                if size > 1 and x.shape[axis] > 1:
                    x = repeat_blocks(x, axis, size, levels.shape[axis])
            return x

        return dequantize_linear(levels, of_each_level(scales), of_each_level(zero_points))

    def reference(
        self, levels: NumpyArray, scales: NumpyArray, zero_points: NumpyArray
    ) -> NumpyArray:
        blocks = [
            np.arange(n) // size for n, size in zip(levels.shape, self.block_shape, strict=True)
        ]

        def of_each_level(x: NumpyArray) -> NumpyArray:
            positions = (np.minimum(at, n - 1) for at, n in zip(blocks, x.shape, strict=True))
            return x.astype(np.float64)[np.ix_(*positions)]

        return (levels.astype(np.float64) - of_each_level(zero_points)) * of_each_level(scales)


class TakeBlocks(Composite):
    """`take` of what `DequantizeBlocks` gives, which dequantizes only the slices that it takes."""

    axis: int
    block_shape: Shape
    # If not 0, levels and zero points are packed along their last axis, which is not `axis`.
    bits: int = 0
    length: int = 0  # of that axis, unpacked
    zero_point_length: int = 0

    name = "take"
    foldable = False
    takes_storage_dtypes = True

    def compose(self, levels: Array, indices: Array, scales: Array, zero_points: Array) -> Array:
        axis, ones = self.axis, (1,) * indices.ndim
        blocks = indices
        if (size := self.block_shape[axis]) > 1:
            blocks = where(indices < 0, indices + levels.shape[axis], indices) // size

        def taken(x: Array) -> Array:
            if x.shape[axis] == 1:
                return reshape(x, replaced(x.shape, axis, *ones))
            return take(x, blocks, axis)

        rows, scales, zero_points = take(levels, indices, axis), taken(scales), taken(zero_points)
        if self.bits:
            rows = unpack_levels(rows, self.bits, self.length)
            zero_points = unpack_levels(zero_points, self.bits, self.zero_point_length)
        dequantize = DequantizeBlocks(replaced(self.block_shape, axis, *ones))
        return apply(dequantize, rows, scales, zero_points)

    def packed(
        self, levels: Constant, zero_points: Constant
    ) -> tuple["TakeBlocks", Constant, Constant]:
        """This operator and these two inputs, packed if their dtype and the axis allow it."""
        if levels.dtype not in LEVEL_TYPES or self.axis == levels.ndim - 1:
            return self, levels, zero_points
        bits, lengths = LEVEL_TYPES[levels.dtype].bits, (levels.shape[-1], zero_points.shape[-1])
        op = TakeBlocks(self.axis, self.block_shape, bits, *lengths)
        return op, pack_levels(levels), pack_levels(zero_points)
