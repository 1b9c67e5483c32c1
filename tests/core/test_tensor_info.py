"""Tensor infos and their views, beside NumPy's own strides."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.core.dtypes import scalar_of
from gcops.core.shapes import merge_axes


def addresses(info):
    """The position in memory of each element."""
    found = np.full(info.shape, info.offset)
    for index, stride in zip(np.indices(info.shape), info.strides, strict=True):
        found += index * stride
    return found


@st.composite
def views(draw):
    """A tensor info, and the addresses that NumPy gives for the same slices and transposes."""
    shape = draw(array_shapes(min_dims=1, max_dims=4, max_side=6))
    info, want = gc.TensorInfo(shape, np.int32), np.arange(math.prod(shape)).reshape(shape)
    for axis, extent in enumerate(shape):
        key = draw(st.just(slice(None)) | st.slices(extent))
        picked = range(extent)[key]
        info = info.sliced(axis, picked.start, len(picked), picked.step)
        want = want[(slice(None),) * axis + (key,)]
    order = draw(st.permutations(range(len(shape))))
    return info.permuted(order), want.transpose(order)


@settings(max_examples=200)
@given(views())
def test_a_view_addresses_what_numpys_does(view):
    info, want = view
    assert_array_equal(addresses(info), want)
    if want.size:
        assert info.span == (4 * want.min(), 4 * want.max() + 4)
        assert info.is_dense == (np.diff(want.ravel()) == 1).all()
        shape, (strides,) = merge_axes(info.shape, [info.strides])
        assert_array_equal(addresses(info.strided(shape, strides)).ravel(), want.ravel())


@settings(max_examples=200)
@given(views(), st.data())
def test_a_reshaped_view_keeps_the_order_wherever_numpy_needs_no_copy(view, data):
    info, want = view
    rows = data.draw(st.sampled_from([n for n in range(1, 37) if want.size % n == 0]))
    shape = (rows, 1, want.size // rows)
    if (reshaped := info.reshaped(shape)) is None:
        assert not np.shares_memory(want.reshape(shape), want)
    else:
        assert_array_equal(addresses(reshaped), want.reshape(shape))


def test_padding_lies_around_every_plane():
    info = gc.TensorInfo((2, 3, 4), np.int16, gc.Border(1, 2, 3, 4))
    assert_array_equal(addresses(info), np.arange(140).reshape(2, 7, 10)[:, 1:4, 4:8])
    assert (info.nbytes, info.storage_bytes) == (48, 280)


def test_tensor_infos_are_values():
    assert {gc.TensorInfo([2, 3], ">f4"), gc.TensorInfo((2, 3), np.float32)} == {
        gc.TensorInfo(np.array([2, 3]), "float32")
    }
    assert gc.TensorInfo((2, 3), "f4") != gc.TensorInfo((2, 3), "f4", padding=1)
    assert gc.TensorInfo(None, "f4") != gc.TensorInfo((), "f4")


@pytest.mark.parametrize(
    ("error", "arguments"),
    [
        (gc.ShapeError, ((2, -1), "f4")),
        (gc.ShapeError, ((5,), "f4", 1)),
        (gc.ArgumentError, ((2.5,), "f4")),
        (gc.ArgumentError, ((2, 2), "f4", -1)),
        (gc.DTypeError, ((2,), "clongdouble")),
        (gc.DTypeError, ((2,), "nonsense")),
        (gc.LimitError, ((1,) * 9, "f4")),
    ],
)
def test_a_bad_tensor_info_is_refused(error, arguments):
    with pytest.raises(error):
        gc.TensorInfo(*arguments)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(128, "i1"), (-1, "u8"), (2**64, "u8"), (0.5, "i4"), (np.nan, "i4"), (2, "?"), (None, "f4")],
)
def test_a_number_is_never_narrowed_in_silence(value, dtype):
    with pytest.raises(gc.DTypeError, match="can't hold"):
        scalar_of("test", value, np.dtype(dtype))


def test_an_operator_is_an_immutable_value():
    assert gc.ops.Reshape([2, 3]) == gc.ops.Reshape((2, 3)) != gc.ops.Reshape((3, 2))
    assert gc.ops.FillBorder(value=0.0) != gc.ops.FillBorder(value=-0.0)
    assert gc.ops.FillBorder(value=np.nan) == gc.ops.FillBorder(value=float("nan"))
    with pytest.raises(AttributeError):
        gc.ops.Reshape((2, 3)).shape = (3, 2)


@pytest.mark.parametrize("wrap", [np.array, gc.asarray])
def test_attributes_that_print_alike_do_not_share_a_plan(wrap):
    for value in (1 + 2**-40, 1 + 2**-41):
        assert gc.full((), wrap(value), np.float64).item() == value


def test_describe_gives_a_numpy_number_as_a_number():
    op = gc.ops.ArgMaxMin(top_k=np.int64(2))
    assert op.describe(gc.TensorInfo((1, 1, 1, 4), np.int8))["attributes"]["top_k"] == 2


def test_describe_and_workspace_refuse_bad_tensor_infos():
    with pytest.raises(gc.ArgumentError, match="rank: needs TensorInfo"):
        gc.ops.Rank().describe(np.ones(3))
    with pytest.raises(gc.ShapeError, match="rank: needs known shapes"):
        gc.ops.Rank().workspace(gc.TensorInfo(None, np.int8))


def test_describe_and_workspace_need_only_tensor_infos():
    op, info = gc.ops.Reshape((3, -1)), gc.TensorInfo((2, 6), np.uint8)
    assert op.workspace(info) == 0
    assert json.loads(json.dumps(op.describe(info))) == {
        "operator": "reshape",
        "attributes": {"shape": [3, -1]},
        "inputs": [{"shape": [2, 6], "dtype": "uint8"}],
        "outputs": [{"shape": [3, 4], "dtype": "uint8"}],
    }
