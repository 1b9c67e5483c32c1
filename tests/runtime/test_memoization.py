"""A repeated eager call applies the operators of the first, and skips the function's Python."""

import gc as garbage
import weakref

import numpy as np
import pytest

import gcops as gc
from gcops.core.promotion import strict_dtypes
from gcops.runtime import memoization
from gcops.runtime.memoization import memoized


def counting(function):
    """The memoized function, and a list that grows when its Python runs."""
    runs = []

    def noted(*arguments, **options):
        runs.append(None)
        return function(*arguments, **options)

    return memoized(noted), runs


def tensor(*values):
    return gc.asarray(np.int32(values))


def test_a_repeat_works_on_its_own_tensors():
    function, runs = counting(lambda pair, n: gc.sum(pair[0] * n - pair[1] + [1, 2], axis=0))
    assert [function([tensor(n, 1), tensor(0, n)], n=3).item() for n in range(3)] == [6, 8, 10]
    assert len(runs) == 1


def test_results_keep_their_container_and_may_be_arguments():
    x = tensor(3, 1)
    for _ in range(2):
        assert gc.astype(x, np.int32) is x
        assert [y.tolist() for y in gc.top_k(x, 1)] == [[3], [0]]
    for container in (tuple, list, lambda pair: gc.ops.sorting.unique.UniqueCountsResult(*pair)):
        function, runs = counting(lambda x, make=container: make([-x, x]))
        first, second = function(x), function(x)
        assert (type(second), second[1] is x, len(runs)) == (type(first), True, 1)


def test_arguments_that_are_equal_stay_apart():
    assert [np.signbit(gc.full(1, x).item()) for x in (0.0, -0.0, 0.0)] == [False, True, False]
    assert [gc.arange(x).dtype for x in (2, 2.0, 2)] == [gc.int64, gc.float32, gc.int64]
    x = gc.ones((2, 3))
    assert gc.sum(x, (1,)).tolist() == gc.sum(x, axis=1).tolist() == [3, 3]
    assert gc.sum(x, None, keepdims=1).shape == (1, 1)
    with pytest.raises(gc.ArgumentError):
        gc.sum(x, (1.0,))


def test_a_layout_is_part_of_the_key():
    x = gc.asarray(np.int32([[1, 2], [3, 4]]))
    assert [gc.reshape(y, -1).tolist() for y in (x, x.T)] == [[1, 2, 3, 4], [1, 3, 2, 4]]


def test_a_tensor_that_is_given_twice_is_not_taken_for_one_argument():
    function, x = memoized(gc.subtract), tensor(5)
    assert [function(*pair).item() for pair in [(x, x), (x, tensor(1)), (x, x)]] == [0, 4, 0]


@pytest.mark.parametrize(
    "body",
    [
        lambda x: x * x.item(),
        lambda x: gc.asarray(np.int32([1])) * x * x,
        lambda x: (x * x + np.zeros(100, np.int32))[:1],
    ],
    ids=["reads", "uploads", "has a large constant"],
)
def test_some_calls_are_never_skipped(body):
    function, runs = counting(body)
    assert [function(tensor(n)).item() for n in (2, 3)] == [4, 9]
    assert len(runs) == 2


def test_an_array_on_the_host_may_change():
    array = np.int32([0, 1])
    assert [gc.sum(array).item() for array[0] in range(3)] == [1, 2, 3]


def test_a_long_list_is_not_remembered():
    function, runs = counting(lambda numbers: gc.full(1, sum(numbers)))
    assert [function([1.0] * 1000).item() for _ in range(2)] == [1000, 1000]
    assert len(runs) == 2


def test_a_tape_keeps_no_list_of_the_callers(device):
    x, w, widths = gc.ones((1, 1, 3, 3)), gc.ones((1, 1, 3, 3)), [0, 0]
    gc.conv_transpose(x, w, strides=2, output_padding=widths)
    widths[0] = 1
    device.release_memory()
    assert gc.conv_transpose(x, w, strides=2, output_padding=[0, 0]).shape == (1, 1, 7, 7)


def test_a_device_that_is_named_overrides_that_of_a_tensor(device):
    for target in (device, gc.Device()):
        assert gc.zeros_like(device=target, x=tensor(1)).device is target


def test_a_repeat_takes_the_device_of_its_arguments_and_keeps_none_alive():
    gc.zeros_like(tensor(1))
    other = gc.Device()
    assert gc.zeros_like(gc.asarray(np.int32([1]), other)).device is other
    assert gc.zeros(7, device=other).device is other
    assert gc.zeros(7, device=gc.default_device()).device is gc.default_device()
    other = weakref.ref(other)
    garbage.collect()
    assert other() is None


def test_a_trace_and_strict_dtypes_run_the_function():
    x = gc.asarray([True, True])
    assert gc.sum(x).item() == gc.compile(gc.sum)(x).item() == 2
    with strict_dtypes(), pytest.raises(gc.DTypeError):
        gc.sum(x)


def test_tapes_are_bounded(monkeypatch):
    monkeypatch.setattr(memoization, "MAX_TAPES", 2)
    (function, runs), x = counting(gc.add), tensor(0)
    assert [function(x, n).item() for n in (1, 2, 1, 3, 1)] == [1, 2, 1, 3, 1]
    assert len(runs) == 4
