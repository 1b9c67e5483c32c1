"""What the standard leaves to a library, or says of copies, devices and compiled functions."""

import numpy as np
import pytest

import gcops as gc
import gcops.array_api as xp


def test_tensors_lead_to_the_namespace():
    x = xp.ones(2)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is xp
    with pytest.raises(ValueError, match="api_version is one of"):
        x.__array_namespace__(api_version="2020.10")


def test_an_axis_out_of_range_is_an_index_error_too():
    with pytest.raises(IndexError, match="axis 2 is out of range"):
        xp.expand_dims(xp.ones(2), 2)


def test_a_tensors_dtype_is_found_among_the_namespaces():
    names = {dtype: name for name, dtype in xp.__array_namespace_info__().dtypes().items()}
    assert names[xp.ones(2).dtype] == "float32"


def test_a_device_without_float64_does_not_list_it(pretend):
    pretend(without="float64")
    listed = xp.__array_namespace_info__().dtypes(kind=("real floating", "complex floating"))
    assert list(listed) == ["float32", "complex64"]
    assert xp.can_cast(xp.float32, xp.float64)
    assert not xp.can_cast(xp.ones(1), xp.float64)
    assert xp.asarray(np.ones(2), dtype=xp.float32).dtype == xp.asarray([0.5]).dtype == xp.float32


@pytest.mark.parametrize(
    ("obj", "dtype"),
    [
        (True, "bool"),
        ([[1], [2]], "int64"),
        ([1, 0.5], "float32"),
        ([], "float32"),
        ([1, 2j], "complex64"),
        (np.float64(0.1), "float64"),
        ([np.ones(2), np.ones(2)], "float64"),
        (memoryview(b"ab"), "uint8"),
    ],
)
def test_only_pythons_numbers_take_the_default_dtypes(obj, dtype):
    np.testing.assert_array_equal(xp.asarray(obj), np.asarray(obj, dtype), strict=True)


@pytest.mark.parametrize(
    ("value", "dtype"), [(np.sqrt(2), "float32"), (np.complex128(1j), "complex64"), (2, "int64")]
)
def test_full_takes_a_numpy_double_as_it_does_pythons(value, dtype):
    for full in (xp.full, gc.compile(lambda n, x: xp.full(n, x))):
        np.testing.assert_array_equal(full(2, value), np.full(2, value, dtype), strict=True)


def test_a_list_of_tensors_is_joined_on_the_device(monkeypatch):
    x = xp.asarray([1, 2], dtype=xp.float32)
    with monkeypatch.context() as patch:
        patch.delattr(gc.Tensor, "numpy")
        joined = xp.asarray([[x[1], 7], x])
    np.testing.assert_array_equal(joined, np.float32([[2, 7], [1, 2]]), strict=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, copy: xp.asarray(x, copy=copy),
        lambda x, copy: xp.astype(x, x.dtype, copy=copy),
        lambda x, copy: xp.from_dlpack(x, copy=copy),
        lambda x, copy: xp.reshape(x, (1, 2), copy=copy)[0],
    ],
)
@pytest.mark.parametrize("copy", [False, True])
def test_copy_decides_whether_memory_is_shared(call, copy):
    x = xp.zeros(2)
    y = call(x, copy)
    x[0] = 1
    assert float(y[0]) == (not copy)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: xp.asarray(x, dtype=xp.int32, copy=False), ValueError),
        (lambda x: xp.asarray([1], copy=False), ValueError),
        (lambda x: xp.reshape(x.T, (-1,), copy=False), ValueError),
        (lambda x: xp.from_dlpack(np.ones(2), copy=False), BufferError),
    ],
)
def test_a_copy_that_is_forbidden_is_refused(call, error):
    with pytest.raises(error, match="copy=False"):
        call(xp.zeros((2, 2)))


@pytest.mark.extended
def test_results_stay_on_their_device():
    other = gc.Device()
    x = xp.asarray([3, 1, 3], device=other)
    results = xp.zeros_like(x), xp.asarray([x, x]), xp.repeat(x, [1, 0, 2]), xp.astype(x, x.dtype)
    results += xp.diff(x, prepend=0), xp.searchsorted([2, 1], x, sorter=[1, 0])
    assert {y.device for y in (*results, xp.full(2, x[0]), xp.from_dlpack(x))} == {other}
    assert xp.asarray(x, device=gc.default_device()).device is gc.default_device()


def test_a_compiled_function_takes_numbers_and_asks_its_tensors_for_the_namespace():
    @gc.compile
    def scaled(x, factor):
        namespace = x.__array_namespace__()
        return namespace.full(x.shape, factor) * namespace.asarray(factor) * x

    for factor in (0.5, 3.0):
        want = np.full(2, factor**2, np.float32)
        np.testing.assert_array_equal(scaled(xp.ones(2), factor), want, strict=True)


@pytest.mark.parametrize("call", [xp.asarray, xp.ones_like])
def test_a_name_is_no_device_in_a_program_either(call):
    def function(x):
        return call(x, device="cpu")

    for each in (function, gc.compile(function)):
        with pytest.raises(gc.ArgumentError, match="device must be"):
            each(xp.ones(2))
