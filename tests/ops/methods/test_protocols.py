"""Printing, copying and pickling, and what the methods refuse."""

import copy
import pickle
import pickletools
from unittest import mock

import numpy as np
import pytest

import gcops as gc
from gcops.runtime import tensor
from gcops.testing.compare import assert_same

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize(
    ("values", "want"),
    [
        (X, "Tensor([[0., 1., 2.],\n        [3., 4., 5.]], dtype=float32)"),
        (np.int8(3), "Tensor(3, dtype=int8)"),
        (X[:0], "Tensor([], shape=(0, 3), dtype=float32)"),
        (np.array([0.5], gc.bfloat16), "Tensor([0.5], dtype=bfloat16)"),
        (np.zeros(1001, np.int32), "Tensor([0, 0, 0, ..., 0, 0, 0], shape=(1001,), dtype=int32)"),
    ],
)
def test_repr(values, want):
    assert repr(gc.asarray(values)) == want


@pytest.mark.parametrize("shape", [(100_000,), (300, 7, 40), (6, 500)])
@pytest.mark.parametrize("edge", [1, 3])
def test_a_large_tensor_reads_back_only_its_corners(monkeypatch, shape, edge):
    values = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    x, read, numpy = gc.asarray(values), [], tensor.Tensor.numpy
    monkeypatch.setattr(tensor.Tensor, "numpy", lambda x: read.append(x.size) or numpy(x))
    with np.printoptions(edgeitems=edge, precision=3):
        assert str(x) == str(values)
    assert sum(read) <= (2 * edge + 1) ** len(shape)


def test_a_huge_broadcast_prints():
    shape = 2**20, 2**20, 3
    assert str(gc.broadcast_to(X[1], shape)) == str(np.broadcast_to(X[1], shape))


def test_in_a_trace_only_str_reads_values():
    seen = []
    program = gc.compile(lambda x: seen.append(repr(x)) or x)
    program(gc.asarray(X))
    assert seen == ["Traced((2, 3), float32)"]
    assert gc.compile(lambda x: str(x + 1))(X) == str(X + 1)


def test_while_work_is_recorded_a_tensor_shows_no_values():
    x = gc.asarray(X)
    with x.device.scheduler.record():
        assert repr(x) == str(x) == f"{x}" == "Tensor((2, 3), float32)"


def test_a_copy_keeps_the_device_and_a_pickle_does_not():
    x = gc.asarray(X, gc.Device(), padding=1)
    for other, device in [
        (copy.deepcopy(x), x.device),
        (pickle.loads(pickle.dumps(x)), gc.default_device()),
        (x.to_device(gc.default_device()), gc.default_device()),
    ]:
        assert other.device is device
        assert_same(other, X)
    assert copy.copy(x).padding == pickle.loads(pickle.dumps(x)).padding == x.padding
    assert x.to_device(x.device) is x


def test_a_pickle_names_what_those_of_earlier_releases_do():
    """Whatever moves one of these must leave it importable from here."""
    opcodes = pickletools.genops(pickle.dumps(gc.asarray(X, padding=1), protocol=2))
    names = {name for opcode, name, _ in opcodes if opcode.name == "GLOBAL" and "gcops" in name}
    assert names == {"gcops.ops.creation asarray", "gcops.core.tensor_info Border"}


def test_other_objects_decide_equality_themselves():
    x = gc.asarray(X)
    assert x == mock.ANY
    assert x != object()
    assert x not in (object(), int)


def test_numpys_functions_still_ask_another_librarys_array():
    class Other:
        def __array_function__(self, function, types, arguments, keywords):
            return function.__name__

    assert np.concatenate([gc.asarray(X), Other()]) == "concatenate"


def test_a_programs_number_is_still_a_number():
    def function(x, n):
        return str(n), f"{n}", n.real + n.imag == n.conjugate(), np.clip(n, 0, 1), divmod(n, 2)[0]

    got, want = (f(X, 2.5) for f in (gc.compile(function), function))
    assert [*map(float, got)] == [*map(float, want)]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: range(x[0, 0]), gc.DTypeError, "only a 0-d tensor of integers"),
        (lambda x: f"{x:.1f}", gc.ShapeError, "one element"),
        (lambda x: x.T.reshape(6, copy=False), gc.ArgumentError, "only a copy"),
        (lambda x: x.ravel("Z"), gc.ArgumentError, "order"),
        (lambda x: x.astype(int, casting="safe"), gc.DTypeError, "float32 to int64 is not 'safe'"),
        (lambda x: x.sum(out=np.zeros(())), gc.ArgumentError, "out must be a Tensor"),
        (lambda x: x.sum(out=x), gc.ShapeError, r"out needs shape \(\)"),
        (lambda x: x[0].sum(where=x > 0), gc.ShapeError, "doesn't broadcast"),
        (lambda x: x.fill([1, 2, 3]), gc.ShapeError, "one value"),
        (lambda x: x.put([6], 1), IndexError, "6 is out of range"),
        (lambda x: x.take([0.5], mode="clip"), gc.DTypeError, "integer"),
        (lambda x: x.compress([1, 1, 1], 0), IndexError, "up to 2 conditions"),
        (lambda x: x.partition(3), IndexError, "kth 3"),
        (lambda x: setattr(x, "imag", 1), gc.DTypeError, "complex"),
        (lambda x: x.imag.__setitem__(0, 1), gc.ArgumentError, "read-only"),
        (
            lambda x: gc.broadcast_to(x, (2, 2, 3)).put(0, 1),
            gc.ArgumentError,
            "read-only",
        ),
        (lambda x: x.max(where=x > 0), gc.ArgumentError, "initial"),
        (lambda x: x.dot(np.ones(3, np.float16)), gc.DTypeError, "one dtype"),
        (lambda x: x.to_device(x.device, stream=1), gc.ArgumentError, "no streams"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(gc.asarray(X))


@pytest.mark.parametrize(
    "select",
    [
        lambda x, none: x.take(none),
        lambda x, none: x.take(none, 1, mode="wrap"),
        lambda x, none: x[none],
        lambda x, none: x[:0].repeat(none, 0),
    ],
)
def test_an_empty_list_selects_nothing(select):
    for function in (select, gc.compile(select)):
        assert_same(function(gc.asarray(X), []).numpy(), select(X, []))


def test_elements_are_not_deleted():
    x = gc.asarray(X)
    for elements in (x, x.flat):
        with pytest.raises(gc.ArgumentError, match="keeps its shape"):
            del elements[0]


def test_numpy_functions_that_only_index_give_a_tensor():
    x, indices = gc.asarray(X), np.array([[2], [0]])
    for function in (np.flip, lambda x: np.take_along_axis(x, indices, 1)):
        assert_same(function(x).numpy(), function(X))
