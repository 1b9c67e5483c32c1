"""grid_sample and roi_align, which interpolate at points that another tensor gives."""

import numpy as np
import pytest

import gcops as gc
from gcops.testing.compare import Tolerance, assert_same
from gcops.testing.inputs import values

SQUARE = np.float32([[[[0, 4], [8, 12]]]])
RAMP = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)  # the pixel at (x, y) holds x + 4 y


def for_rounded_positions(dtype):
    """Positions of up to 64 pixels are off by a unit in the last place, and slopes reach 8."""
    if dtype == np.float16:
        return None  # its positions are float32
    return Tolerance(0, 8 * float(np.spacing(dtype(64))))


def check(function, *inputs, tolerance=None, **options):
    got, want = (getattr(side, function)(*inputs, **options) for side in (gc, gc.reference))
    assert_same(got, want, tolerance)


@pytest.mark.parametrize(
    ("options", "want"),
    [
        ({}, [7, 1, 4, 0]),
        ({"mode": "bilinear", "align_corners": True}, [6.5, 4, 6, 0]),
        ({"padding_mode": "border"}, [7, 4, 8, 8]),
        ({"padding_mode": "reflection"}, [7, 4, 8, 4]),
        ({"mode": "nearest", "padding_mode": "border"}, [4, 4, 8, 4]),
    ],
    ids=str,
)
def test_grid_sample_by_hand(options, want):
    grid = np.float32([[[[0.25, 0], [1, -1], [-1, 0.5], [3, 0]]]])
    for side in (gc, gc.reference):
        assert_same(side.grid_sample(SQUARE, grid, **options), np.float32([[[want]]]))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample(rng, pretend, mode, padding):
    pretend(binding_bytes=1 << 17)
    x, grid = values(rng, (2, 16, 48, 64), np.float32), rng.uniform(-2, 2, (2, 40, 50, 2))
    grid[0, 0, :2, 0] = 1e30, -np.inf
    arguments = x, grid.astype(np.float32), mode, padding, len(mode) % 2 != len(padding) % 2
    check("grid_sample", *arguments, tolerance=for_rounded_positions(np.float32))


@pytest.mark.parametrize(("dtype", "rank"), [(np.float16, 1), (np.float64, 3)])
def test_grid_sample_in_other_ranks_and_dtypes(rng, dtype, rank):
    x, grid = values(rng, (2, 3, *[5] * rank), dtype), values(rng, (2, *[4] * rank, rank), dtype)
    check("grid_sample", x, grid, "cubic", "reflection")


@pytest.mark.parametrize(
    ("box", "options", "want"),
    [
        ([0, 0, 4, 4], {"output_size": 2}, [[2.5, 4.5], [10.5, 12.5]]),
        ([0, 0, 8, 4], {"output_size": (1, 2), "spatial_scale": 0.5}, [[2.5, 4.5]]),
        ([0, 0, 2, 2], {"output_size": 1, "aligned": False, "sampling_ratio": -1}, [[5]]),
        ([0, 0, 4, 4], {"output_size": 2, "mode": "max"}, [[5, 7], [13, 15]]),
        ([0, 0, 4, 4], {"output_size": 1, "mode": "max", "sampling_ratio": 1}, [[2.5]]),
    ],
    ids=str,
)
def test_roi_align_by_hand(box, options, want):
    images = np.concatenate([-RAMP, RAMP])
    for side in (gc, gc.reference):
        got = side.roi_align(images, np.float32([box]), [1], **options)
        assert_same(got, np.float32([[want]]))


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        (np.float32, {}),
        (np.float32, {"sampling_ratio": 2, "mode": "max"}),
        (np.float16, {"aligned": False}),
        (np.float64, {"sampling_ratio": 3}),
    ],
    ids=str,
)
def test_roi_align(rng, dtype, options):
    x, boxes = values(rng, (2, 32, 38, 50), dtype), np.sort(rng.uniform(-9, 210, (60, 2, 2)), 1)
    boxes[:2] = [[0, 0], [84, 140]], [[8, 8], [8, 8]]  # whole bins, and no area
    inputs = x, boxes.reshape(-1, 4).astype(dtype), rng.integers(0, 2, 60)
    check("roi_align", *inputs, 7, 0.25, **options, tolerance=for_rounded_positions(dtype))


@pytest.mark.parametrize(("end", "batch_index"), [(2, 1), (2, -1), (1e9, 0), (np.nan, 0)])
@pytest.mark.parametrize("side", [gc, gc.reference])
def test_roi_align_reports_a_bad_box(side, end, batch_index):
    with pytest.raises(gc.ArgumentError, match="roi_align: a batch index"):
        np.asarray(side.roi_align(RAMP, np.float32([[0, 0, end, 2]]), [batch_index], 1))


GRID, BOXES = np.zeros((1, 1, 1, 2), np.float32), np.float32([[0, 0, 2, 2]])


@pytest.mark.parametrize(
    ("function", "arguments", "error", "words"),
    [
        ("grid_sample", (RAMP, GRID, "area"), gc.ArgumentError, "got 'area'"),
        ("grid_sample", (RAMP, GRID, "linear", "wrap"), gc.ArgumentError, "and 'wrap'"),
        ("grid_sample", (RAMP, GRID[..., :1]), gc.ShapeError, "a grid"),
        ("grid_sample", (RAMP[..., :0], GRID), gc.ShapeError, "with pixels"),
        ("grid_sample", (RAMP, GRID.astype("c8")), gc.DTypeError, "needs real"),
        ("roi_align", (RAMP, BOXES, [0, 0], 2), gc.ShapeError, "batch indices"),
        ("roi_align", (RAMP, BOXES, [0.0], 2), gc.DTypeError, "integer indices"),
        ("roi_align", (RAMP, BOXES, [0], 0), gc.ArgumentError, "at least 1"),
        ("roi_align", (RAMP, BOXES, [0], (1, 2, 3)), gc.ArgumentError, "output_size"),
        ("roi_align", (RAMP, BOXES, [0], 2, 1e39), gc.ArgumentError, "spatial_scale"),
        ("roi_align", (RAMP, BOXES, [0], 2, 1, 0, True, "sum"), gc.ArgumentError, "got 'sum'"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_errors(function, arguments, error, words):
    with pytest.raises(error, match=f"{function}: .*{words}"):
        getattr(gc, function)(*arguments)
