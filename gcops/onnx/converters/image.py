"""Operators that interpolate between pixels."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.backend import apply
from gcops.core.dtypes import ALL, BFLOAT16, FLOAT32, FLOAT64, is_float
from gcops.core.errors import ShapeError, UnsupportedError
from gcops.onnx.registry import converter, ints
from gcops.ops.image.resize import Resize
from gcops.ops.image.resize_taps import Coordinates

BoxCoordinates: TypeAlias = Literal["half_pixel", "output_half_pixel"]


@converter("Resize")
def resize(
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    mode: Literal["nearest", "linear", "cubic"],
    antialias: bool = False,
    axes: tuple[int, ...] | None = None,
    coordinate_transformation_mode: Coordinates = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: bool = False,
    extrapolation_value: float = 0,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
    nearest_mode: Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"] = "floor",
    opset: int,
) -> Array:
    if opset < 11:
        return upsample(x, roi, mode=mode)  # the scales were the second input
    region, fill = None, 0.0
    if coordinate_transformation_mode == "tf_crop_and_resize":
        ends = _numbers(roi) or ()
        if len(ends) != 2 * (x.ndim if axes is None else len(axes)):
            raise ShapeError(f"needs a start and an end in roi for each axis, got {ends}")
        region = tuple(zip(ends[: len(ends) // 2], ends[len(ends) // 2 :], strict=True))
        fill = extrapolation_value
    op = Resize(
        sizes=ints(sizes) if sizes is not None and sizes.size else None,
        scales=_numbers(scales),
        axes=tuple(range(x.ndim)) if axes is None else axes,
        mode=mode,
        coordinates=coordinate_transformation_mode,
        antialias=antialias,
        aspect=keep_aspect_ratio_policy,
        rounding=nearest_mode,
        cubic_coefficient=cubic_coeff_a,
        exclude_outside=exclude_outside,
        region=region,
        fill=fill,
    )
    return _resized(op, x)


@converter("Upsample")
def upsample(
    x: Array,
    scales: Array | Sequence[float] | None,
    *,
    mode: Literal["nearest", "linear", "cubic"],
) -> Array:
    op = Resize(
        scales=_numbers(scales),
        axes=tuple(range(x.ndim)),
        mode=mode,
        coordinates="asymmetric",
        rounding="floor_if_larger",
    )
    return _resized(op, x)


def _numbers(values: Array | Sequence[float] | None) -> tuple[float, ...] | None:
    """An empty tensor stands for an input that is left out."""
    return None if values is None else tuple(np.asarray(values).ravel().tolist()) or None


def _resized(op: Resize, x: Array) -> Array:
    """Integers are filtered as floats that hold them exactly, then rounded and saturated."""
    if op.mode == "nearest" or is_float(x.dtype):
        return apply(op, x)
    if x.dtype.kind == "b" or x.dtype.itemsize == 8:
        raise UnsupportedError(f"mode {op.mode} takes floats and up to 32-bit integers, got {x!r}")
    limits = np.iinfo(x.dtype)
    filtered = apply(op, gc.astype(x, FLOAT32 if x.dtype.itemsize < 4 else FLOAT64))
    return gc.astype(gc.clip(gc.round(filtered), limits.min, limits.max), x.dtype)


@converter("GridSample", dtypes=[x for x in (*ALL, BFLOAT16) if is_float(x) or x.itemsize <= 2])
def grid_sample(
    x: Array,
    grid: Array,
    *,
    align_corners: bool,
    mode: Literal["nearest", "linear", "cubic", "bilinear", "bicubic"],
    padding_mode: Literal["zeros", "border", "reflection"],
) -> Array:
    return gc.grid_sample(x, grid, mode, padding_mode, align_corners)


@converter("RoiAlign")
def roi_align(
    x: Array,
    rois: Array,
    batch_indices: Array,
    *,
    coordinate_transformation_mode: BoxCoordinates = "output_half_pixel",
    mode: Literal["avg", "max"],
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
) -> Array:
    size, aligned = (output_height, output_width), coordinate_transformation_mode == "half_pixel"
    return gc.roi_align(x, rois, batch_indices, size, spatial_scale, sampling_ratio, aligned, mode)
