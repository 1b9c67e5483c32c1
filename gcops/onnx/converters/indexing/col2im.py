"""Col2Im, as a gather of each pixel's terms and a sum over them."""

import math

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.errors import ShapeError
from gcops.core.shapes import Shape, as_ints
from gcops.onnx.registry import converter, ints


@converter("Col2Im")
def col2im(
    columns: Array,
    image_shape: Array,
    block_shape: Array,
    *,
    dilations: tuple[int, ...] | None = None,
    pads: tuple[int, ...] | None = None,
    strides: tuple[int, ...] | None = None,
) -> Array:
    image = as_ints("col2im", "each extent", ints(image_shape), minimum=1)
    block, dilations, strides = (
        as_ints("col2im", what, values or (1,) * len(image), minimum=1)
        for what, values in (
            ("block", ints(block_shape)),
            ("dilation", dilations),
            ("stride", strides),
        )
    )
    pads = as_ints("col2im", "each pad", pads or (0, 0) * len(image), minimum=0)
    rank = len(image)
    if any(len(x) != rank for x in (block, dilations, strides)) or len(pads) != 2 * rank:
        raise ShapeError(
            f"needs a block extent, dilation, stride and two pads for each axis of {image}, "
            f"got {block}, {dilations}, {strides} and {pads}"
        )
    span = np.add(image, np.reshape(pads, (2, -1)).sum(0)) - np.subtract(block, 1) * dilations
    counts = tuple(np.maximum(-(-span // strides), 0).tolist())
    taps, blocks = math.prod(block), math.prod(counts)
    if columns.ndim != 3 or columns.shape[1] % taps or columns.shape[2] != blocks:
        raise ShapeError(f"needs columns of shape (N, C * {taps}, {blocks}), got {columns.shape}")

    # Pixels have different numbers of terms. The index -1 reads the zero that is appended here.
    planes = columns.shape[0], columns.shape[1] // taps
    flat = gc.pad(gc.reshape(columns, (*planes, taps * blocks)), ((0, 0), (0, 0), (0, 1)))
    terms = gc.take(flat, _term_indices(image, block, counts, dilations, strides, pads), axis=2)
    total = gc.any(terms, 2) if columns.dtype.kind == "b" else gc.sum(terms, 2)
    return gc.reshape(total, (*planes, *image))


def _term_indices(
    image: Shape, block: Shape, counts: Shape, dilations: Shape, strides: Shape, pads: Shape
) -> np.typing.NDArray[np.int32]:
    """For each pixel, a column with the indices of the elements that land on it, then -1s."""
    rank, grid = len(image), np.indices(block + counts, sparse=True)
    pixel, inside = np.zeros(block + counts, int), np.ones(block + counts, bool)
    for axis, extent in enumerate(image):
        place = grid[axis] * dilations[axis] + grid[rank + axis] * strides[axis] - pads[axis]
        pixel, inside = pixel * extent + place, inside & (place >= 0) & (place < extent)
    elements = np.flatnonzero(inside)
    elements = elements[np.argsort(pixel.ravel()[elements], kind="stable")]
    pixels = pixel.ravel()[elements]
    ranks = np.arange(pixels.size) - np.searchsorted(pixels, pixels)
    table = np.full((ranks.max(initial=0) + 1, math.prod(image)), -1, np.int32)
    table[ranks, pixels] = elements
    return table
