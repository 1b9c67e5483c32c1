"""Operators that place elements by index."""

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.backend import apply
from gcops.core.dtypes import INT64, check_kind, compute_dtype
from gcops.core.errors import ShapeError
from gcops.core.shapes import Shape, as_axis, as_ints, replaced
from gcops.onnx.converters.gathering import gather_elements
from gcops.onnx.registry import converter, ints

Reduction: TypeAlias = Literal["none", "add", "mul", "max", "min", "mean"]
Put: TypeAlias = Callable[[Array, Array, str | None], Array]

REDUCTIONS = {"none": None, "add": "add", "mul": "multiply", "max": "max", "min": "min"}


@converter("Scatter", "ScatterElements")
def scatter_elements(
    x: Array, indices: Array, updates: Array, *, axis: int, reduction: Reduction = "none"
) -> Array:
    def put(x: Array, values: Array, reduction: str | None) -> Array:
        return apply(gc.ops.PutAlongAxis(reduction, axis), x, indices, values)

    if reduction == "mean":
        return _mean(x, updates, put, lambda x: gather_elements(x, indices, axis=axis))
    return put(x, updates, REDUCTIONS[reduction])


@converter("ScatterND")
def scatter_nd(x: Array, indices: Array, updates: Array, *, reduction: Reduction = "none") -> Array:
    def put(x: Array, values: Array, reduction: str | None) -> Array:
        return gc.scatter_nd(x, indices, values, reduction)

    if reduction == "mean":
        return _mean(x, updates, put, lambda x: gc.gather_nd(x, indices))
    return put(x, updates, REDUCTIONS[reduction])


def _mean(x: Array, updates: Array, put: Put, pick: Callable[[Array], Array]) -> Array:
    """Each term is divided before the sum, which then can't overflow."""
    check_kind("mean", x.dtype, "iuf")
    wide = compute_dtype(x.dtype) if x.dtype.kind == "f" else np.dtype(f"{x.dtype.kind}8")
    counts = gc.astype(put(gc.ones(x.shape, INT64), gc.ones(updates.shape, INT64), "add"), wide)
    first, others, shares = gc.astype(x, wide), gc.astype(updates, wide), pick(counts)
    if x.dtype.kind == "f":
        return gc.astype(put(first / counts, others / shares, "add"), x.dtype)
    whole = put(first // counts, others // shares, "add")
    left_over = put(first % counts, others % shares, "add")
    return gc.astype(whole + left_over // counts, x.dtype)


@converter("TensorScatter")
def tensor_scatter(
    cache: Array,
    update: Array,
    starts: Array | None = None,
    *,
    axis: int,
    mode: Literal["linear", "circular"],
) -> Array:
    axis = as_axis("tensor_scatter", axis, cache.ndim)
    if (
        axis == 0
        or update.ndim != cache.ndim
        or replaced(update.shape, axis) != replaced(cache.shape, axis)
        or update.shape[axis] > cache.shape[axis]
        or (starts is not None and starts.shape != cache.shape[:1])
    ):
        raise ShapeError(
            "needs an update that is shorter only along an axis after the first, and a start for "
            f"each sample; got cache {cache}, update {update}, starts {starts} and axis {axis}"
        )
    ones, length = (1,) * cache.ndim, update.shape[axis]
    steps = np.arange(length, dtype=INT64).reshape(replaced(ones, axis, length))
    if starts is None:
        return gc.put_along_axis(cache, steps, update, axis)
    places = gc.reshape(starts, replaced(ones, 0, starts.size)) + steps
    if mode == "circular":
        places = places % cache.shape[axis]
    return gc.put_along_axis(cache, places, update, axis)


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
        as_ints("col2im", what, given or (1,) * len(image), minimum=1)
        for what, given in (
            ("block", ints(block_shape)),
            ("dilation", dilations),
            ("stride", strides),
        )
    )
    pads = as_ints("col2im", "each pad", pads or (0, 0) * len(image), minimum=0)
    if {len(block), len(dilations), len(strides), len(pads) / 2} != {len(image)}:
        raise ShapeError(
            f"needs a block extent, dilation, stride and two pads for each axis of {image}, "
            f"got {block}, {dilations}, {strides} and {pads}"
        )
    room = np.add(image, np.reshape(pads, (2, -1)).sum(0)) - np.subtract(block, 1) * dilations
    counts = tuple(np.maximum(-(-room // strides), 0).tolist())
    taps, blocks = math.prod(block), math.prod(counts)
    if columns.ndim != 3 or columns.shape[1] % taps or columns.shape[2] != blocks:
        raise ShapeError(f"needs columns of shape (N, C * {taps}, {blocks}), got {columns.shape}")

    # Each pixel gathers its terms. Those with fewer than the most point at one more element, a 0.
    planes = columns.shape[0], columns.shape[1] // taps
    flat = gc.pad(gc.reshape(columns, (*planes, taps * blocks)), ((0, 0), (0, 0), (0, 1)))
    terms = gc.take(flat, _terms(image, block, counts, dilations, strides, pads), axis=2)
    total = gc.any(terms, 2) if columns.dtype.kind == "b" else gc.sum(terms, 2)
    return gc.reshape(total, (*planes, *image))


def _terms(
    image: Shape, block: Shape, counts: Shape, dilations: Shape, strides: Shape, pads: Shape
) -> np.typing.NDArray[np.int32]:
    """For each pixel, a column with the numbers of the elements that land on it, then -1s."""
    rank, grid = len(image), np.indices(block + counts, sparse=True)
    pixel, inside = np.zeros(block + counts, int), np.ones(block + counts, bool)
    for axis, extent in enumerate(image):
        place = grid[axis] * dilations[axis] + grid[rank + axis] * strides[axis] - pads[axis]
        pixel, inside = pixel * extent + place, inside & (place >= 0) & (place < extent)
    elements = np.flatnonzero(inside)
    elements = elements[np.argsort(pixel.ravel()[elements], kind="stable")]
    pixels = pixel.ravel()[elements]
    turns = np.arange(pixels.size) - np.searchsorted(pixels, pixels)
    table = np.full((turns.max(initial=0) + 1, math.prod(image)), -1, np.int32)
    table[turns, pixels] = elements
    return table
