"""RoI align: pools each box of a feature map into a fixed grid of bins."""

from collections.abc import Sequence

import numpy as np

from gcops.core.dtypes import FLOAT32, NumpyArray, check_kind, common_dtype, value_type
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.operator import Operator, SplitAxes
from gcops.core.shapes import as_int
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.indexing.kernels import check_indices

MAX_SAMPLES = 250  # along one side of a bin, all of which one thread loops over
BAD_BOX = f"a batch index is out of range, or a bin needs more than {MAX_SAMPLES} samples a side"


class RoiAlign(Operator):
    """Pools boxes (x1, y1, x2, y2), each from the image at its batch index, into `bins`.

    As in ONNX, `take_max` gives the largest weighted pixel, not the largest sample.
    """

    bins: tuple[int, int] = (1, 1)
    scale: float = 1
    sampling_ratio: int = 0
    half_pixel: bool = True
    take_max: bool = False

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
        bins = (as_int(self.name, "each output extent", n, minimum=1) for n in self.bins)
        return dense_info((batch_indices.size, x.shape[1], *bins), x.dtype)

    def reference(self, x: NumpyArray, boxes: NumpyArray, batch_indices: NumpyArray) -> NumpyArray:
        pooled = np.zeros((len(boxes), x.shape[1], *self.bins))
        corners = boxes.astype(np.promote_types(x.dtype, FLOAT32)) * np.float32(self.scale)
        if self.half_pixel:
            corners -= 0.5
        for n, (left, top, right, bottom) in enumerate(corners):
            rows, row_weights = self._taps(top, bottom - top, self.bins[0], x.shape[2])
            columns, column_weights = self._taps(left, right - left, self.bins[1], x.shape[3])
            if not 0 <= batch_indices[n] < len(x):
                raise ArgumentError(f"roi_align: {BAD_BOX}")
            if rows.size and columns.size:
                pixels = x[batch_indices[n]][:, rows][..., columns]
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

    def split_axes(
        self, x: TensorInfo, boxes: TensorInfo, batch_indices: TensorInfo
    ) -> list[SplitAxes]:
        return [(None, 0, 0, 0), (1, None, None, 1)]

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, boxes, batch_indices), (output,) = inputs, outputs
        plan.dispatch(
            "image/roi_align",
            {"images": x, "boxes": boxes, "batch_indices": batch_indices, "pooled": output},
            threads=output.size,
            variant={"VALUE": value_type(x.dtype)},
            constants={
                "TAKE_MAX": self.take_max,
                "HALF_PIXEL": self.half_pixel,
                "MAX_SAMPLES": MAX_SAMPLES,
            },
            push={
                "size": (x.shape[3], x.shape[2]),
                "bins": (output.shape[3], output.shape[2]),
                "count": output.size,
                "batch": x.shape[0],
                "channels": x.shape[1],
                "sampling_ratio": min(self.sampling_ratio, MAX_SAMPLES + 1),
                "scale": self.scale,
            },
            fault=BAD_BOX,
        )
