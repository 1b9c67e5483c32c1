"""Resize, and the operators that sample at given points."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gcops as gc
from gcops.core.array import operand
from gcops.core.backend import Reference, apply
from gcops.ops.image.grid_sample import GridSample
from gcops.ops.image.roi_align import RoiAlign
from gcops.testing.compare import Tolerance, assert_same
from gcops.testing.inputs import values

RAMP = np.float32([0, 4, 8, 12])


def for_rounded_positions(dtype):
    """Positions of up to 64 pixels are off by a unit in the last place, and slopes reach 8."""
    if dtype == np.float16:
        return None  # its positions are float32
    return Tolerance(0, 8 * float(np.spacing(dtype(64))))


def check(op, *inputs, tolerance=None):
    arrays = [operand(x) for x in inputs]
    assert_same(apply(op, *arrays), Reference().apply(op, arrays, None)[0], tolerance)


@pytest.mark.parametrize(
    ("options", "want"),
    [
        ({"sizes": 8}, [0, 1, 3, 5, 7, 9, 11, 12]),
        ({"sizes": 7, "coordinates": "align_corners"}, [0, 2, 4, 6, 8, 10, 12]),
        ({"scales": 2, "coordinates": "asymmetric"}, [0, 2, 4, 6, 8, 10, 12, 12]),
        ({"sizes": 2}, [2, 10]),
        ({"sizes": 2, "antialias": True}, [2.5, 9.5]),
        ({"sizes": 2, "mode": "cubic"}, [1.625, 10.375]),
        ({"sizes": 6, "mode": "nearest"}, [0, 0, 4, 8, 8, 12]),
        ({"sizes": 0}, []),
    ],
    ids=str,
)
def test_resize_by_hand(options, want):
    for module in (gc, gc.reference):
        assert_same(module.resize(RAMP, **options), np.float32(want))


def test_a_float32_scale_gives_the_size_that_was_meant():
    assert gc.resize(np.zeros(10, np.float32), scales=np.float32(0.7)).shape == (7,)


@given(
    st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=1, max_size=4),
    st.sampled_from(["nearest", "linear"]),
    st.booleans(),
)
def test_resize_matches_its_reference(axes, mode, antialias):
    shape, sizes = zip(*axes, strict=True)
    x = values(np.random.default_rng(0), shape, np.float32)
    check(gc.ops.Resize(sizes, mode=mode, antialias=antialias), x)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_doubling_a_feature_map_is_one_dispatch_in_either_layout(rng, mode):
    x = values(rng, (1, 64, 40, 40), np.float32)

    def interleaved(x):
        doubled = gc.resize(gc.permute_dims(x, (0, 3, 1, 2)), scales=(2, 2), mode=mode)
        return gc.permute_dims(doubled, (0, 2, 3, 1))

    for function, axes in (
        (lambda x: gc.resize(x, (80, 80), mode=mode), None),
        (interleaved, (1, 2)),
    ):
        program = gc.compile(function, x)
        with gc.trace() as events:
            got = program(x)
        assert_same(got, gc.reference.resize(x, scales=(2, 2), axes=axes, mode=mode))
        assert [event.name for event in events if event.kind == "dispatch"] == ["resize"]


def test_a_photograph_past_one_binding(rng, pretend):
    pretend(binding_bytes=2 << 20)
    photograph = values(rng, (3, 480, 640), np.float32)
    check(gc.ops.Resize((224, 224), mode="cubic", antialias=True), photograph)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample(rng, pretend, mode, padding):
    pretend(binding_bytes=1 << 17)
    x, grid = values(rng, (2, 16, 48, 64), np.float32), rng.uniform(-2, 2, (2, 40, 50, 2))
    grid[0, 0, :2, 0] = 1e30, -np.inf
    op = GridSample(mode, padding, align_corners=len(mode) % 2 != len(padding) % 2)
    check(op, x, grid.astype(np.float32), tolerance=for_rounded_positions(np.float32))


@pytest.mark.parametrize(("dtype", "rank"), [(np.float16, 1), (np.float64, 3)])
def test_grid_sample_in_other_ranks_and_dtypes(rng, dtype, rank):
    x, grid = values(rng, (2, 3, *[5] * rank), dtype), values(rng, (2, *[4] * rank, rank), dtype)
    check(GridSample("cubic", "reflection"), x, grid)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        (np.float32, {}),
        (np.float32, {"sampling_ratio": 2, "take_max": True}),
        (np.float16, {"half_pixel": False}),
        (np.float64, {"sampling_ratio": 3}),
    ],
    ids=str,
)
def test_roi_align(rng, dtype, options):
    x, boxes = values(rng, (2, 32, 38, 50), dtype), np.sort(rng.uniform(-9, 210, (60, 2, 2)), 1)
    boxes[:2] = [[0, 0], [84, 140]], [[8, 8], [8, 8]]  # whole bins, and no area
    inputs = x, boxes.reshape(-1, 4).astype(dtype), rng.integers(0, 2, 60)
    check(RoiAlign((7, 7), 0.25, **options), *inputs, tolerance=for_rounded_positions(dtype))


@pytest.mark.parametrize(("end", "batch_index"), [(2, 1), (2, -1), (1e9, 0), (np.nan, 0)])
def test_roi_align_reports_a_bad_box(end, batch_index):
    arrays = (
        np.ones((1, 1, 4, 4), np.float32),
        np.float32([[0, 0, end, 2]]),
        np.array([batch_index]),
    )
    with pytest.raises(gc.ArgumentError, match="roi_align: a batch index"):
        apply(RoiAlign(), *map(operand, arrays)).numpy()
    with pytest.raises(gc.ArgumentError, match="roi_align: a batch index"):
        RoiAlign().reference(*arrays)


@pytest.mark.parametrize(
    ("x", "options", "error", "words"),
    [
        (RAMP, {}, gc.ArgumentError, "either sizes or scales"),
        (RAMP, {"sizes": 2, "scales": 2}, gc.ArgumentError, "either sizes or scales"),
        (RAMP, {"scales": np.nan}, gc.ArgumentError, "positive"),
        (RAMP, {"sizes": 2.5}, gc.ArgumentError, "integer"),
        (RAMP, {"sizes": (2, 2)}, gc.ShapeError, "out of range"),
        (RAMP, {"sizes": (2, 2), "axes": 0}, gc.ShapeError, "for each axis"),
        (RAMP, {"sizes": 2, "mode": "area"}, gc.ArgumentError, "mode"),
        (RAMP, {"scales": 1e12}, gc.LimitError, "at most"),
        (RAMP[:0], {"sizes": 2}, gc.ShapeError, "needs elements"),
        (RAMP.astype(int), {"sizes": 2}, gc.DTypeError, "float"),
        (RAMP.repeat(9000), {"sizes": 1, "antialias": True}, gc.LimitError, "taps"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_resize_errors(x, options, error, words):
    with pytest.raises(error, match=words):
        gc.resize(x, **options)
