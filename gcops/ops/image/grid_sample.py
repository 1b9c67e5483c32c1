"""Grid sample: interpolates images at points which another tensor gives."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import (
    NumpyArray,
    check_kind,
    compute_dtype,
    is_float,
    value_type,
    wider_float,
)
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.core.operator import Operator, SplitAxes
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.converting import as_floats
from gcops.ops.image.resize_taps import cubic
from gcops.runtime.memoization import memoized

__all__ = ["GridSample", "grid_sample"]

# In the order of grid_sample.comp.
MODES = ("nearest", "linear", "cubic")
PADDING_MODES = ("zeros", "border", "reflection")


class GridSample(Operator):
    """Images (N, C, ...) at the points of a grid (N, ..., axes), where -1 and 1 are their ends.

    A point's coordinates begin with that of the last axis.
    """

    mode: str = "linear"
    padding_mode: str = "zeros"
    align_corners: bool = False

    def infer(self, x: TensorInfo, grid: TensorInfo) -> TensorInfo:
        if self.mode not in MODES or self.padding_mode not in PADDING_MODES:
            raise ArgumentError(
                f"grid_sample: mode is one of {MODES} and padding_mode one of {PADDING_MODES}, "
                f"got {self.mode!r} and {self.padding_mode!r}"
            )
        check_kind(self.name, grid.dtype, "f")
        if not is_float(x.dtype) and x.dtype.itemsize > 2:
            raise DTypeError(f"grid_sample: needs floats or up to 16-bit integers, got {x.dtype}")
        ranks_match = x.ndim >= 3 and grid.ndim == x.ndim
        if not ranks_match or grid.shape[0] != x.shape[0] or grid.shape[-1] != x.ndim - 2:
            raise ShapeError(
                "grid_sample: needs images (N, C, ...) and a grid (N, ..., spatial axes) of one "
                f"rank, got {x.shape} and {grid.shape}"
            )
        if not all(x.shape[2:]):
            raise ShapeError(f"grid_sample: needs images with pixels, got shape {x.shape}")
        return dense_info(x.shape[:2] + grid.shape[1:-1], x.dtype)

    def reference(self, x: NumpyArray, grid: NumpyArray) -> NumpyArray:
        pixels, coordinates = np.moveaxis(x, 1, -1), np.moveaxis(grid, -1, 0)[::-1]
        sample = np.indices(grid.shape[:-1])[0]
        total = np.zeros(grid.shape[:-1] + x.shape[1:2])
        for corner in itertools.product(*map(self._taps, coordinates, x.shape[2:])):
            places, weights = zip(*corner, strict=True)
            inside = np.min(places, axis=0)[..., None] >= 0
            total += np.where(inside, np.prod(weights, 0)[..., None] * pixels[sample, *places], 0)
        return np.moveaxis(total, -1, 1)

    def _taps(self, points: NumpyArray, extent: int) -> Iterator[tuple[NumpyArray, NumpyArray]]:
        """Each neighbour's pixel, -1 for a zero, and its weight."""
        points = points.astype(compute_dtype(points.dtype)) + 1
        position = (points * (extent - 1) if self.align_corners else points * extent - 1) / 2
        position = position.clip(-(2**30), 2**30).astype(np.float64)
        if self.mode == "nearest":
            yield self._padded(np.rint(position), extent), np.ones_like(position)
            return
        for offset in (0, 1) if self.mode == "linear" else (-1, 0, 1, 2):
            pixel = np.floor(position) + offset
            distance = abs(position - pixel)
            weight = 1 - distance if self.mode == "linear" else cubic(distance, -0.75)
            yield self._padded(pixel, extent), weight

    def _padded(self, pixel: NumpyArray, extent: int) -> NumpyArray:
        pixel, forward = np.nan_to_num(pixel).astype(int), np.arange(extent)
        if self.padding_mode == "zeros":
            return np.where((pixel >= 0) & (pixel < extent), pixel, -1)
        if self.padding_mode == "border":
            return pixel.clip(0, extent - 1)
        backward = np.flip(forward[1:-1] if self.align_corners else forward)
        cycle = np.concatenate([forward, backward])
        return np.asarray(cycle[pixel % cycle.size])

    def split_axes(self, x: TensorInfo, grid: TensorInfo) -> list[SplitAxes]:
        return [(0, 0, 0), (1, None, 1)] + [(None, n, n + 1) for n in range(1, x.ndim - 1)]

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, grid), (output,) = inputs, outputs
        plan.dispatch(
            "image/grid_sample",
            {"image": x, "grid": grid, "samples": output},
            threads=output.size,
            loads=output.size * 2 ** (MODES.index(self.mode) * (x.ndim - 2)),
            variant={"VALUE": value_type(wider_float(x.dtype, grid.dtype))},
            constants={
                "RANK": x.ndim - 2,
                "TAPS_LOG2": MODES.index(self.mode),
                "PADDING": PADDING_MODES.index(self.padding_mode),
                "ALIGN_CORNERS": bool(self.align_corners),
            },
            push={
                "count": output.size,
                "channels": x.shape[1],
                "points": math.prod(output.shape[2:]),
                "pixels": math.prod(x.shape[2:]),
                "extents": tuple(reversed(x.shape[2:])),
            },
        )


@memoized
def grid_sample(
    x: ArrayLike,
    grid: ArrayLike,
    mode: str = "linear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Array:
    """Interpolates images (N, C, H, W) at the (x, y) points of a grid (N, rows, columns, 2).

    Other numbers of spatial axes work alike. Coordinates run from -1 to 1: between the image's
    edges, or with `align_corners`, between the centres of its outermost pixels. `mode` is
    "nearest", "linear" ("bilinear") or "cubic" ("bicubic"). Outside the image, `padding_mode`
    gives "zeros", repeats the "border" or mirrors it by "reflection".
    """
    if mode in ("bilinear", "bicubic"):
        mode = mode.removeprefix("bi")
    op, x = GridSample(mode, padding_mode, bool(align_corners)), operand(x)
    if x.itemsize > 2:  # narrower integers keep their dtype
        (x,) = as_floats(op.name, x)
    return apply(op, x, *as_floats(op.name, grid))
