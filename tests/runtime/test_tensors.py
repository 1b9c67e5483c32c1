"""Transfers, padding and the pool."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.core.dtypes import ALL
from gcops.runtime import transfers
from gcops.testing.inputs import values

FORMS = {
    "column-major": np.asfortranarray,
    "strided": lambda x: x[::-1, ::2],
    "big-endian": lambda x: x.astype(">i4"),
    "read-only": lambda x: np.broadcast_to(x[0], x.shape),
    "unaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1),
    "a memoryview": memoryview,
    "lists": np.ndarray.tolist,
    "a scalar": lambda x: x[1, 1],
}


@given(
    arrays.arrays(
        st.sampled_from(ALL), arrays.array_shapes(min_dims=0, max_dims=8, min_side=0, max_side=3)
    )
)
def test_every_bit_comes_back(x):
    back = gc.asarray(x).numpy()
    assert (back.shape, back.dtype, back.tobytes()) == (x.shape, x.dtype, x.tobytes())


@pytest.mark.parametrize("form", FORMS)
def test_arrays_as_users_have_them(form):
    x = FORMS[form](np.arange(48, dtype=np.int32).reshape(6, 8))
    assert_array_equal(gc.shift_left(x, 2), np.asarray(x) << 2)
    assert_array_equal(gc.compile(lambda a: a << 2, x)(x), np.asarray(x) << 2)


@pytest.mark.parametrize(
    ("error", "x"),
    [
        (gc.ShapeError, [[1], [2, 3]]),
        (gc.DTypeError, "text"),
        (gc.DTypeError, None),
        (gc.DTypeError, np.datetime64(0, "s")),
    ],
)
def test_what_is_no_array(error, x):
    with pytest.raises(error):
        gc.asarray(x)


def test_transfers_in_several_chunks(monkeypatch, rng):
    monkeypatch.setattr(transfers, "CHUNK_BYTES", 768)
    x = values(rng, 2501, np.int16)
    assert_array_equal(gc.asarray(x), x)
    assert_array_equal(gc.asarray(x)[2400:3:-7], x[2400:3:-7])


def test_neither_side_of_a_transfer_stays_shared():
    x = np.arange(4)
    tensor = gc.asarray(x)
    x[:] = 9
    tensor.numpy()[:] = 7
    assert tensor.numpy().tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="copy"):
        np.asarray(tensor, copy=False)


def test_a_sparse_view_is_made_contiguous_before_it_is_read(steps, rng):
    x = values(rng, (2048, 256), np.int32)
    column = gc.asarray(x)[:, 3]
    assert "copy" in steps(column.numpy)
    assert_array_equal(column, x[:, 3])


def test_padding_starts_as_zeros_and_can_be_changed():
    x = np.arange(1, 13, dtype=np.int16).reshape(2, 2, 3)
    tensor = gc.asarray(x, padding=gc.Border(1, 2, 3, 4))
    assert (tensor.shape, tensor.padding) == (x.shape, gc.Border(1, 2, 3, 4))
    assert_array_equal(tensor.numpy(padded=True), np.pad(x, [(0, 0), (1, 3), (4, 2)]))
    assert gc.asarray(tensor) is tensor
    for padding in (0, 2):
        again = gc.asarray(tensor, padding=padding)
        assert again.padding == gc.Border.of(padding)
        assert_array_equal(again, x)


def test_a_tensor_of_one_element_is_a_number():
    assert (int(gc.asarray([3])), float(gc.asarray(0.5)), bool(gc.asarray(0))) == (3, 0.5, False)
    with pytest.raises(gc.ShapeError):
        bool(gc.asarray([1, 2]))


def test_dlpack_goes_both_ways():
    class OnlyDlpack:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    tensor = gc.asarray(OnlyDlpack(x.T), padding=1)
    assert_array_equal(np.from_dlpack(tensor), x.T, strict=True)
    with pytest.raises(BufferError):
        np.from_dlpack(tensor, copy=False)


def test_an_array_that_will_not_give_its_values():
    class NeedsGradient:
        def __array__(self, dtype=None, copy=None):
            raise RuntimeError("detach it first")

    with pytest.raises(gc.ArgumentError, match=r"NeedsGradient.*detach it first"):
        gc.asarray(NeedsGradient())


def test_the_pool_counts_reuses_and_gives_back():
    device = gc.Device()
    idle = device.memory(reset_peak=True)
    x = gc.empty(1 << 20, np.int32, device)
    assert device.memory().used_bytes == idle.used_bytes + x.nbytes
    for _ in range(50):
        gc.shift_left(x, x)
    busy = device.memory()
    assert busy.peak_bytes == idle.used_bytes + 2 * x.nbytes
    assert busy.reserved_bytes == idle.reserved_bytes + 2 * x.nbytes
    del x
    device.release_memory()
    assert device.memory(reset_peak=True)._replace(peak_bytes=0) == idle._replace(peak_bytes=0)


def test_work_in_flight_keeps_its_memory(rng):
    inputs = [values(rng, 1000, np.int32) for _ in range(100)]
    results = [gc.shift_left(gc.shift_left(x, 1), 1) for x in inputs]
    for result, x in zip(results, inputs, strict=True):
        assert_array_equal(result, x << 2)


def test_a_view_keeps_its_memory():
    view = gc.reshape(gc.asarray(np.arange(6)), (2, 3))
    others = [gc.asarray(np.zeros(6)) for _ in range(4)]
    assert view.numpy().tolist() == [[0, 1, 2], [3, 4, 5]]
    assert not any(x.numpy().any() for x in others)


@pytest.mark.parametrize("shape", [(150, 131), (1001, 3, 800)], ids=["one thread", "several"])
def test_a_transpose_is_uploaded_in_row_major_order(shape):
    x = np.arange(np.prod(shape), dtype=np.int32).reshape(shape).T
    assert np.array_equal(gc.asarray(x).numpy(), x)
