"""Views, and operators that copy elements without computing on them."""

import itertools
import math
from typing import Literal

import gcops as gc
from gcops.core.array import Array
from gcops.core.dims import maximum, same
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.shapes import as_axes, as_axis, as_int, broadcast, ceil_div
from gcops.onnx.registry import Ints, Number, converter, ints, number
from gcops.ops.movement.views import FULL_SLICE, slice_axis


@converter("Identity")
def identity(x: Array) -> Array:
    return x


@converter("Reshape")
def reshape(x: Array, shape: Array, *, allowzero: bool = False) -> Array:
    extents = ints(shape)
    if not allowzero:
        if 0 in extents[x.ndim :]:
            raise ShapeError(f"a 0 in {extents} copies an extent that {x.shape} lacks")
        extents = tuple(extent or x.shape[axis] for axis, extent in enumerate(extents))
    return gc.reshape(x, extents)


@converter("Flatten")
def flatten(x: Array, *, axis: int) -> Array:
    if abs(axis) > x.ndim:
        raise ShapeError(f"axis {axis} is out of range for {x.ndim} dimensions")
    return gc.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@converter("Squeeze")
def squeeze(x: Array, axes: Ints | None = None) -> Array:
    ones = [axis for axis, extent in enumerate(x.shape) if extent == 1]
    dropped = ones if axes is None else as_axes("squeeze", ints(axes), x.ndim)
    if not set(dropped) <= set(ones):
        raise ShapeError(f"axes {dropped} of shape {x.shape} must have one element each")
    return gc.reshape(x, [extent for axis, extent in enumerate(x.shape) if axis not in dropped])


@converter("Unsqueeze")
def unsqueeze(x: Array, axes: Ints) -> Array:
    added, extents = ints(axes), list(x.shape)
    for axis in sorted(as_axes("unsqueeze", added, x.ndim + len(added))):
        extents.insert(axis, 1)
    return gc.reshape(x, extents)


@converter("Transpose")
def transpose(x: Array, *, perm: tuple[int, ...] | None = None) -> Array:
    return gc.permute_dims(x, range(x.ndim)[::-1] if perm is None else perm)


@converter("Expand")
def expand(x: Array, shape: Array) -> Array:
    return gc.broadcast_to(x, broadcast("expand", x.shape, ints(shape)))


@converter("Slice")
def slice_(
    x: Array, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> Array:
    firsts, lasts = ints(starts), ints(ends)
    sliced = as_axes("slice", range(len(firsts)) if axes is None else ints(axes), x.ndim)
    strides = (1,) * len(firsts) if steps is None else ints(steps)
    if not len(firsts) == len(lasts) == len(sliced) == len(strides):
        raise ShapeError(
            f"needs as many starts, ends, axes and steps, got {firsts, lasts, sliced, strides}"
        )
    key = [FULL_SLICE] * x.ndim
    for axis, first, last, stride in zip(sliced, firsts, lasts, strides, strict=True):
        # Going backwards from before the first element, ONNX still takes that one; NumPy doesn't.
        key[axis] = slice(max(first, -x.shape[axis]) if stride < 0 else first, last, stride)
    return gc.index(x, tuple(key))


@converter("Split")
def split(
    x: Array, split: Ints | None = None, *, axis: int, num_outputs: int | None = None, outputs: int
) -> list[Array]:
    axis = as_axis("split", axis, x.ndim)
    extent = x.shape[axis]
    if split is not None:
        sizes = ints(split)
    elif num_outputs is None:
        sizes = (extent // outputs,) * outputs
    elif num_outputs == outputs:
        size = ceil_div(extent, outputs)
        left = [extent, *(maximum(extent - n * size, 0) for n in range(1, outputs)), 0]
        sizes = tuple(before - after for before, after in itertools.pairwise(left))
    else:
        raise ArgumentError(f"num_outputs is {num_outputs}, but the node has {outputs}")
    if sum(sizes) != extent or len(sizes) != outputs or any(size < 0 for size in sizes):
        raise ShapeError(f"sizes {sizes} don't split axis {axis} of {x.shape} into {outputs}")
    edges = itertools.accumulate(sizes, initial=0)
    return [slice_axis(x, axis, slice(*ends)) for ends in itertools.pairwise(edges)]


@converter("Concat")
def concat(*inputs: Array, axis: int) -> Array:
    # This refuses unequal planes, which depth concat would centre.
    (output,) = gc.ops.Concat(axis).validate(*(x.info for x in inputs))
    if len(inputs) > 1 and output.ndim in (3, 4) and axis % output.ndim == output.ndim - 3:
        return gc.depth_concat(inputs)
    return gc.concat(inputs, axis)


@converter("Tile")
def tile(x: Array, repeats: Array) -> Array:
    if repeats.size != x.ndim:
        raise ShapeError(f"needs a count for each axis of {x.shape}, got {ints(repeats)}")
    return gc.tile(x, ints(repeats))


@converter("Pad")
def pad(
    x: Array,
    pads: Ints,
    value: Number | None = None,
    axes: Ints | None = None,
    *,
    mode: Literal["constant", "edge", "reflect", "wrap"],
) -> Array:
    padded, amounts = as_axes("pad", None if axes is None else ints(axes), x.ndim), ints(pads)
    if len(amounts) != 2 * len(padded):
        raise ShapeError(f"needs two pads for each of {len(padded)} axes, got {amounts}")
    widths = [(0, 0)] * x.ndim
    for n, axis in enumerate(padded):
        widths[axis] = amounts[n], amounts[len(padded) + n]
    if all(same(amount, 0) for amount in amounts):  # exporters keep a pad that this size skips
        return x
    if mode != "constant" or value is None:
        return gc.pad(x, widths, mode)
    return gc.pad(x, widths, mode, number(value))


@converter("Trilu")
def trilu(x: Array, k: Array | None = None, *, upper: bool) -> Array:
    return (gc.triu if upper else gc.tril)(x, 0 if k is None else number(k))


@converter("DepthToSpace")
def depth_to_space(x: Array, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Array:
    side = as_int("depth_to_space", "blocksize", blocksize, minimum=1)
    if x.ndim != 4 or x.shape[1] % side**2:
        raise ShapeError(f"needs (N, C, H, W) with C a multiple of {side**2}, got {x.shape}")
    batch, depth, height, width = x.shape[0], x.shape[1] // side**2, *x.shape[2:]
    if mode == "DCR":
        blocks, order = (side, side, depth), (0, 3, 4, 1, 5, 2)
    else:
        blocks, order = (depth, side, side), (0, 1, 4, 2, 5, 3)
    spread = gc.permute_dims(gc.reshape(x, (batch, *blocks, height, width)), order)
    return gc.reshape(spread, (batch, depth, height * side, width * side))


@converter("SpaceToDepth")
def space_to_depth(x: Array, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Array:
    side = as_int("space_to_depth", "blocksize", blocksize, minimum=1)
    if x.ndim != 4 or any(extent % side for extent in x.shape[2:]):
        raise ShapeError(f"needs (N, C, H, W) with H and W multiples of {side}, got {x.shape}")
    batch, depth, height, width = *x.shape[:2], x.shape[2] // side, x.shape[3] // side
    blocks = gc.reshape(x, (batch, depth, height, side, width, side))
    stacked = gc.permute_dims(blocks, (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return gc.reshape(stacked, (batch, depth * side**2, height, width))
