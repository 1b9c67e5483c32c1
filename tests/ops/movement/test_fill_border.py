"""Border fill, beyond its case table."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.testing.inputs import values

borders = st.builds(gc.Border, *[st.integers(0, 3)] * 4)


@given(st.sampled_from(["constant", "replicate"]), borders, borders)
def test_fill_border_writes_its_border_and_no_more(mode, border, beyond):
    x = np.arange(1, 25, dtype=np.int16).reshape(2, 3, 4)
    padding = gc.Border(*np.add(list(vars(border).values()), list(vars(beyond).values())))
    tensor = gc.asarray(x, padding=padding)
    assert gc.fill_border(tensor, mode, -7, border) is tensor
    want = gc.reference.fill_border(gc.reference.fill_border(x, mode, -7, border), border=beyond)
    assert_array_equal(tensor.numpy(padded=True), want)


def test_fill_border_by_hand(steps):
    tensor = gc.asarray(np.array([[1, 2]], np.int16), padding=gc.Border(1, 1, 0, 2))
    gc.fill_border(tensor, "replicate")
    assert steps(gc.fill_border, tensor, "undefined") == []
    assert tensor.numpy(padded=True).tolist() == [[1, 1, 1, 2, 2]] * 2


@pytest.mark.parametrize("shape", [(6, 9, 10), (2, 50, 60), (1, 3, 2500)], ids=str)
def test_past_one_binding(shape, pretend, rng):
    pretend(binding_bytes=2048)
    x = values(rng, shape, np.int32)
    tensor = gc.asarray(x, padding=2)
    for mode in ("constant", "replicate"):
        want = gc.reference.fill_border(x, mode, 3, 2)
        assert_array_equal(gc.fill_border(tensor, mode, 3).numpy(padded=True), want)


@pytest.mark.parametrize(
    ("error", "options"),
    [
        (gc.ShapeError, {"border": 2}),
        (gc.ArgumentError, {"mode": "mirror"}),
        (gc.DTypeError, {"value": 0.5}),
    ],
)
def test_fill_border_refuses_bad_attributes(error, options):
    with pytest.raises(error, match="fill_border"):
        gc.fill_border(gc.asarray(np.ones((2, 2), np.int32), padding=1), **options)
    with pytest.raises(gc.ArgumentError, match="needs a Tensor"):
        gc.fill_border(np.ones((2, 2), np.int32), **options)


def test_a_border_value_never_overflows_in_silence():
    tensor = gc.asarray(np.zeros((1, 1), np.float16), padding=1)
    with pytest.raises(gc.DTypeError, match="70000"):
        gc.fill_border(tensor, value=70000)
    assert gc.fill_border(tensor, value=-np.inf).numpy(padded=True)[0, 0] == -np.inf
