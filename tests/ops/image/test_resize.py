import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gcops as gc
from gcops.core.array import operand
from gcops.core.backend import Reference, apply
from gcops.core.tuning import GPU
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values

RAMP = np.float32([0, 4, 8, 12])


def check(op, *inputs):
    arrays = [operand(x) for x in inputs]
    assert_same(apply(op, *arrays), Reference().apply(op, arrays, None)[0])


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


@pytest.mark.parametrize("sizes", [(15, 7), (23, 27)])
def test_channels_last_as_on_a_gpu(rng, pretend, sizes):
    pretend(tuning=GPU, compute_units=1)
    x = gc.permute_dims(values(rng, (3, 19, 21, 32), np.float32), (0, 3, 1, 2))
    assert_same(gc.resize(x, sizes), gc.reference.resize(x.numpy(), sizes))


def test_a_photograph_past_one_binding(rng, pretend):
    pretend(binding_bytes=2 << 20)
    photograph = values(rng, (3, 480, 640), np.float32)
    check(gc.ops.Resize((224, 224), mode="cubic", antialias=True), photograph)
    pixels = gc.permute_dims(np.moveaxis(photograph, 0, -1), (2, 0, 1))  # as image files have them
    assert_same(gc.resize(pixels, (224, 224)), gc.resize(photograph, (224, 224)).numpy())


@pytest.mark.parametrize(
    ("x", "options", "error", "words"),
    [
        (RAMP, {}, gc.ArgumentError, "either sizes or scales"),
        (RAMP, {"sizes": 2, "scales": 2}, gc.ArgumentError, "either sizes or scales"),
        (RAMP, {"scales": np.nan}, gc.ArgumentError, "finite"),
        (RAMP, {"scales": 0}, gc.ArgumentError, "positive"),
        (RAMP, {"sizes": 2.5}, gc.ArgumentError, "integer"),
        (RAMP, {"sizes": (2, 2)}, gc.ShapeError, "out of range"),
        (RAMP, {"sizes": (2, 2), "axes": 0}, gc.ShapeError, "for each axis"),
        (RAMP, {"sizes": 2, "mode": "area"}, gc.ArgumentError, "mode"),
        (RAMP, {"scales": 1e12}, gc.LimitError, "at most"),
        (RAMP[:0], {"sizes": 2}, gc.ShapeError, "needs elements"),
        (RAMP.astype("c8"), {"sizes": 2}, gc.DTypeError, "real"),
        (RAMP.repeat(9000), {"sizes": 1, "antialias": True}, gc.LimitError, "taps"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_resize_errors(x, options, error, words):
    with pytest.raises(error, match=words):
        gc.resize(x, **options)
