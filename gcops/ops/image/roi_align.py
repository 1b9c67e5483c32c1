"""RoI align: pools each box of a feature map into a fixed grid of bins."""

from collections.abc import Sequence

import numpy as np

from gcops.core.arguments import as_float
from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import (
    FLOAT32,
    NumpyArray,
    check_kind,
    common_dtype,
    compute_dtype,
    value_type,
)
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.operator import Operator, SplitAxes
from gcops.core.shapes import Shape, ShapeLike, as_int, as_ints
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.converting import as_floats
from gcops.ops.indexing.kernels import check_indices
from gcops.runtime.memoization import memoized

__all__ = ["RoiAlign", "roi_align"]

MODES = ("avg", "max")
MAX_SAMPLES = 250  # along one side of a bin, all of which one thread loops over
BAD_BOX = f"a batch index is out of range, or a bin needs more than {MAX_SAMPLES} samples a side"


class RoiAlign(Operator):
    """Takes images, boxes and their batch indices. `roi_align` describes the attributes."""

    output_size: Shape = (1, 1)
    spatial_scale: float = 1.0
    sampling_ratio: int = 0
    aligned: bool = True
    mode: str = "avg"

    def infer(self, x: TensorInfo, boxes: TensorInfo, batch_indices: TensorInfo) -> TensorInfo:
        check_kind(self.name, common_dtype(self.name, x.dtype, boxes.dtype), "f")
        if (
            x.ndim != 4
            or not all(x.shape[2:])
            or boxes.shape != (*batch_indices.shape[:1], 4)
            or batch_indices.ndim != 1
        ):
            raise ShapeError(
                "roi_align: needs images (N, C, H, W) with pixels, boxes (R, 4) and batch indices "
                f"(R,), got {x.shape}, {boxes.shape} and {batch_indices.shape}"
            )
        check_indices(self.name, batch_indices, x.shape[:1], batch_indices.size > 0)
        as_int(self.name, "sampling_ratio", self.sampling_ratio, minimum=0)
        bins = as_ints(self.name, "each output extent", self.output_size, minimum=1)
        if len(bins) != 2:
            raise ArgumentError(f"roi_align: output_size must be (rows, columns), got {bins}")
        scale = as_float(self.name, "spatial_scale", self.spatial_scale)
        if not abs(scale) <= float(np.finfo(FLOAT32).max):
            raise ArgumentError(f"roi_align: spatial_scale must be finite, got {scale}")
        if self.mode not in MODES:
            raise ArgumentError(f"roi_align: mode is one of {MODES}, got {self.mode!r}")
        return dense_info((batch_indices.size, x.shape[1], *bins), x.dtype)

    def reference(self, x: NumpyArray, boxes: NumpyArray, batch_indices: NumpyArray) -> NumpyArray:
        pooled = np.zeros((len(boxes), x.shape[1], *self.output_size))
        corners = boxes.astype(compute_dtype(x.dtype)) * np.float32(self.spatial_scale)
        if self.aligned:
            corners -= 0.5
        for n, (left, top, right, bottom) in enumerate(corners):
            rows, row_weights = self._taps(top, bottom - top, self.output_size[0], x.shape[2])
            columns, column_weights = self._taps(
                left, right - left, self.output_size[1], x.shape[3]
            )
            if not 0 <= batch_indices[n] < len(x):
                raise ArgumentError(f"roi_align: {BAD_BOX}")
            if rows.size and columns.size:
                pixels = x[batch_indices[n]][:, rows][..., columns]
                terms = pixels * np.multiply.outer(row_weights, column_weights)
                pooled[n] = terms.max((2, 4)) if self.mode == "max" else 4 * terms.mean((2, 4))
        return pooled

    def _taps(self, start: float, length: float, bins: int, extent: int) -> list[NumpyArray]:
        """Along one axis: the pixels of each bin, two for each sample, and their weights."""
        width = float(length if self.aligned else max(length, 1)) / bins
        samples = self.sampling_ratio or np.ceil(width)
        if not samples <= MAX_SAMPLES:
            raise ArgumentError(f"roi_align: {BAD_BOX}")
        within = (np.arange(max(samples, 0)) + 0.5) / samples
        points = start + np.add.outer(np.arange(bins), within) * width
        near = (points >= -1) & (points <= extent)
        fraction, low = np.modf(points.clip(0, extent - 1))
        pixels = np.hstack([low, np.minimum(low + 1, extent - 1)]).astype(int)
        return [pixels, np.hstack([(1 - fraction) * near, fraction * near])]

    def split_axes(
        self, x: TensorInfo, boxes: TensorInfo, batch_indices: TensorInfo
    ) -> list[SplitAxes]:
        return [(None, 0, 0, 0), (1, None, None, 1)]

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, boxes, batch_indices), (output,) = inputs, outputs
        # With no fixed ratio, a box's samples follow its size, which may be the image's.
        samples = output.shape[2] * output.shape[3] * min(self.sampling_ratio, MAX_SAMPLES) ** 2
        box_loads = 4 * samples if self.sampling_ratio else x.shape[2] * x.shape[3]
        plan.dispatch(
            "image/roi_align",
            {"images": x, "boxes": boxes, "batch_indices": batch_indices, "pooled": output},
            threads=output.size,
            loads=output.shape[0] * output.shape[1] * box_loads,
            variant={"VALUE": value_type(x.dtype)},
            constants={
                "TAKE_MAX": self.mode == "max",
                "ALIGNED": bool(self.aligned),
                "MAX_SAMPLES": MAX_SAMPLES,
            },
            push={
                "size": (x.shape[3], x.shape[2]),
                "bins": (output.shape[3], output.shape[2]),
                "count": output.size,
                "batch": x.shape[0],
                "channels": x.shape[1],
                "sampling_ratio": min(self.sampling_ratio, MAX_SAMPLES + 1),
                "scale": self.spatial_scale,
            },
            fault=BAD_BOX,
        )


@memoized
def roi_align(
    x: ArrayLike,
    boxes: ArrayLike,
    batch_indices: ArrayLike,
    output_size: ShapeLike,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    aligned: bool = True,
    mode: str = "avg",
) -> Array:
    """Pools each box (x1, y1, x2, y2) of images (N, C, H, W) into `output_size` bins.

    The result is (boxes, C, rows, columns), and `batch_indices` names each box's image.
    `spatial_scale` turns a box's coordinates into pixels. A bin has `sampling_ratio` bilinear
    samples a side, or with 0 or less, one for each pixel. `aligned` puts pixel centres at half
    coordinates, as ONNX does by default and torchvision does not. As in ONNX, the mode "max" gives
    the largest weighted pixel, not the largest sample.
    """
    name = RoiAlign.name
    bins = as_ints(name, "each output extent", output_size)
    op = RoiAlign(
        bins * 2 if len(bins) == 1 else bins,
        as_float(name, "spatial_scale", spatial_scale),
        max(as_int(name, "sampling_ratio", sampling_ratio), 0),
        bool(aligned),
        mode,
    )
    return apply(op, *as_floats(op.name, x, boxes), operand(batch_indices))
