"""Operators that interpolate images at points which another tensor gives. Only ONNX uses them."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from gcops.core.dtypes import FLOAT32, NumpyArray, check_kind, common_dtype, value_type
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.core.operator import Operator, SplitAxes
from gcops.core.shapes import as_int
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.image.resize_taps import cubic
from gcops.ops.indexing.kernels import check_indices

# In the order of grid_sample.comp.
MODES = ("nearest", "linear", "cubic")
PADDINGS = ("zeros", "border", "reflection")

MAX_SAMPLES = 250  # along one side of a bin, all of which one thread loops over
BAD_BOX = f"a batch index is out of range, or a bin needs more than {MAX_SAMPLES} samples a side"


class GridSample(Operator):
    """Images (N, C, ...) at the points of a grid (N, ..., axes), where -1 and 1 are their ends.

    A point's coordinates begin with that of the last axis.
    """

    mode: str = "linear"
    padding: str = "zeros"
    align_corners: bool = False

    def infer(self, x: TensorInfo, grid: TensorInfo) -> TensorInfo:
        if self.mode not in MODES or self.padding not in PADDINGS:
            raise ArgumentError(
                f"grid_sample: mode is one of {MODES} and padding one of {PADDINGS}, "
                f"got {self.mode!r} and {self.padding!r}"
            )
        check_kind(self.name, grid.dtype, "f")
        if x.dtype.kind != "f" and x.dtype.itemsize > 2:
            raise DTypeError(f"grid_sample: needs floats or up to 16-bit integers, got {x.dtype}")
        ends = grid.shape[:1] + grid.shape[-1:]
        if x.ndim < 3 or grid.ndim != x.ndim or ends != (x.shape[0], x.ndim - 2):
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
        points = points.astype(np.promote_types(points.dtype, FLOAT32)) + 1
        position = (points * (extent - 1) if self.align_corners else points * extent - 1) / 2
        position = position.clip(-(2**30), 2**30).astype(np.float64)
        if self.mode == "nearest":
            yield self._padded(np.rint(position), extent), np.ones_like(position)
            return
        for step in (0, 1) if self.mode == "linear" else (-1, 0, 1, 2):
            pixel = np.floor(position) + step
            distance = abs(position - pixel)
            weight = 1 - distance if self.mode == "linear" else cubic(distance, -0.75)
            yield self._padded(pixel, extent), weight

    def _padded(self, pixel: NumpyArray, extent: int) -> NumpyArray:
        pixel, forth = np.nan_to_num(pixel).astype(int), np.arange(extent)
        if self.padding == "zeros":
            return np.where((pixel >= 0) & (pixel < extent), pixel, -1)
        if self.padding == "border":
            return pixel.clip(0, extent - 1)
        back = forth[-2:0:-1] if self.align_corners else forth[::-1]
        cycle = np.concatenate([forth, back])
        return np.asarray(cycle[pixel % cycle.size])

    def split_axes(self, x: TensorInfo, grid: TensorInfo) -> list[SplitAxes]:
        return [(0, 0, 0), (1, None, 1)] + [(None, n, n + 1) for n in range(1, x.ndim - 1)]

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, grid), (output,) = inputs, outputs
        plan.dispatch(
            "indexing/grid_sample",
            {"image": x, "grid": grid, "samples": output},
            threads=output.size,
            variant={"VALUE": value_type(np.promote_types(x.dtype, grid.dtype))},
            constants={
                "RANK": x.ndim - 2,
                "TAPS_LOG2": MODES.index(self.mode),
                "PADDING": PADDINGS.index(self.padding),
                "ALIGN_CORNERS": self.align_corners,
            },
            push={
                "count": output.size,
                "channels": x.shape[1],
                "points": math.prod(output.shape[2:]),
                "pixels": math.prod(x.shape[2:]),
                "extents": x.shape[:1:-1],
            },
        )


class RoiAlign(Operator):
    """Pools boxes (x1, y1, x2, y2), each in the image that it owns, into `bins` (rows, columns).

    As in ONNX, `take_max` gives the largest weighted pixel, not the largest sample.
    """

    bins: tuple[int, int] = (1, 1)
    scale: float = 1
    sampling_ratio: int = 0
    half_pixel: bool = True
    take_max: bool = False

    def infer(self, x: TensorInfo, boxes: TensorInfo, owners: TensorInfo) -> TensorInfo:
        check_kind(self.name, common_dtype(self.name, x.dtype, boxes.dtype), "f")
        if (
            x.ndim != 4
            or not all(x.shape[2:])
            or boxes.shape != (*owners.shape[:1], 4)
            or owners.ndim != 1
        ):
            raise ShapeError(
                "roi_align: needs images (N, C, H, W) with pixels, boxes (R, 4) and batch indices "
                f"(R,), got {x.shape}, {boxes.shape} and {owners.shape}"
            )
        check_indices(self.name, owners, x.shape[:1], owners.size > 0)
        as_int(self.name, "sampling_ratio", self.sampling_ratio, minimum=0)
        bins = (as_int(self.name, "each output extent", n, minimum=1) for n in self.bins)
        return dense_info((owners.size, x.shape[1], *bins), x.dtype)

    def reference(self, x: NumpyArray, boxes: NumpyArray, owners: NumpyArray) -> NumpyArray:
        pooled = np.zeros((len(boxes), x.shape[1], *self.bins))
        corners = boxes.astype(np.promote_types(x.dtype, FLOAT32)) * np.float32(self.scale)
        for n, (left, top, right, bottom) in enumerate(corners - 0.5 * self.half_pixel):
            rows, row_weights = self._taps(top, bottom - top, self.bins[0], x.shape[2])
            columns, column_weights = self._taps(left, right - left, self.bins[1], x.shape[3])
            if not 0 <= owners[n] < len(x):
                raise ArgumentError(f"roi_align: {BAD_BOX}")
            if rows.size and columns.size:
                pixels = x[owners[n]][:, rows][..., columns]
                terms = pixels * np.multiply.outer(row_weights, column_weights)
                pooled[n] = terms.max((2, 4)) if self.take_max else 4 * terms.mean((2, 4))
        return pooled

    def _taps(self, start: float, length: float, bins: int, extent: int) -> list[NumpyArray]:
        """Along one axis: the pixels of each bin, two for each sample, and their weights."""
        width = float(length if self.half_pixel else max(length, 1)) / bins
        samples = self.sampling_ratio or np.ceil(width)
        if not samples <= MAX_SAMPLES:
            raise ArgumentError(f"roi_align: {BAD_BOX}")
        within = (np.arange(max(samples, 0)) + 0.5) / samples
        points = start + np.add.outer(np.arange(bins), within) * width
        near = (points >= -1) & (points <= extent)
        fraction, low = np.modf(points.clip(0, extent - 1))
        pixels = np.hstack([low, np.minimum(low + 1, extent - 1)]).astype(int)
        return [pixels, np.hstack([(1 - fraction) * near, fraction * near])]

    def split_axes(self, x: TensorInfo, boxes: TensorInfo, owners: TensorInfo) -> list[SplitAxes]:
        return [(None, 0, 0, 0), (1, None, None, 1)]

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, boxes, owners), (output,) = inputs, outputs
        plan.dispatch(
            "indexing/roi_align",
            {"images": x, "boxes": boxes, "owners": owners, "pooled": output},
            threads=output.size,
            variant={"VALUE": value_type(x.dtype)},
            constants={
                "TAKE_MAX": self.take_max,
                "HALF_PIXEL": self.half_pixel,
                "MAX_SAMPLES": MAX_SAMPLES,
            },
            push={
                "size": x.shape[:1:-1],
                "bins": output.shape[:1:-1],
                "count": output.size,
                "batch": x.shape[0],
                "channels": x.shape[1],
                "sampling_ratio": min(self.sampling_ratio, MAX_SAMPLES + 1),
                "scale": self.scale,
            },
            fault=BAD_BOX,
        )
