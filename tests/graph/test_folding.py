import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.core.backend import apply
from gcops.graph import NOT_CHANGED, fold, folding, register_folding

X = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
INFO = gc.TensorInfo(X.shape, X.dtype)


def operators(program):
    return [node["operator"] for x in program.describe()["segments"] for node in x["nodes"]]


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(folding, "_kernels", {k: [*v] for k, v in folding._kernels.items()})


@pytest.mark.parametrize(
    ("function", "want"),
    [(gc.rank, np.int32(3)), (gc.shape, np.array([2, 3, 4])), (gc.size, np.int64(24))],
)
def test_a_metadata_operator_folds_and_its_producer_goes(function, want, steps):
    program = gc.compile(lambda x: function(gc.shift_left(x, x)), X)
    assert operators(program) == []
    assert steps(program, X) == ["submit"]
    assert_array_equal(program(X), want, strict=True)


def test_rank_declines_two_inputs_and_an_unknown_rank():
    rank, unknown = gc.ops.Rank(), gc.TensorInfo(None, np.float32)
    assert_array_equal(*fold(rank, INFO), np.int32(3), strict=True)
    assert fold(rank, INFO, INFO) is NOT_CHANGED
    assert fold(rank, unknown) is NOT_CHANGED
    assert rank.validate(unknown) == (gc.TensorInfo((), np.int32),)


@pytest.mark.parametrize("inputs", [(), (X, X)], ids=["none", "two"])
def test_rank_declines_another_count_of_constants_too(inputs):
    assert fold(gc.ops.Rank(), *inputs) is NOT_CHANGED


def test_a_users_kernel_folds_or_declines():
    @register_folding(gc.ops.ShiftLeft)
    def all_bits_leave(op, x, counts):
        if counts.constant is None or np.min(counts.constant) < 32:
            return NOT_CHANGED
        return np.zeros(x.shape, x.dtype)

    for count, nodes in ((32, []), (3, ["shift_left"])):
        program = gc.compile(lambda x, count=count: x << count, X)
        assert operators(program) == nodes
        assert_array_equal(program(X), X << count)


def test_the_newest_kernel_is_asked_first():
    for answer in (7, 8, NOT_CHANGED):
        result = answer if answer is NOT_CHANGED else np.int32(answer)
        register_folding(gc.ops.Rank)(lambda op, x, result=result: result)
    assert fold(gc.ops.Rank(), INFO) == (8,)


@pytest.mark.parametrize(("error", "result"), [(gc.ShapeError, X[0]), (gc.DTypeError, X * 0.5)])
def test_a_kernel_must_give_what_the_operator_would(error, result):
    register_folding(gc.ops.Copy)(lambda op, x: result)
    with pytest.raises(error, match="folding kernel"):
        gc.compile(gc.copy, X)


def test_a_kernel_is_registered_for_an_operator_type():
    with pytest.raises(gc.ArgumentError):
        register_folding(gc.rank)


def test_constants_fold_and_feeds_do_not():
    program = gc.compile(lambda x: gc.shift_left(x, gc.shift_left(X % 2, 1)), X)
    assert operators(program) == ["shift_left"]
    assert_array_equal(program(X + 1), X + 1 << (X % 2 << 1))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.uint32, np.int64])
@pytest.mark.parametrize("value", [-200, 300, 2.0**31, 2.0**63, np.inf, np.nan])
def test_a_constant_that_overflows_a_cast_gives_what_the_device_gives(value, dtype):
    def function():
        return gc.astype(gc.asarray(np.float32([1.5, value])), dtype)

    assert_array_equal(gc.compile(function)(), function())


def test_a_cast_that_fits_folds():
    program = gc.compile(lambda: gc.astype(gc.asarray(np.float32([-0.9, 255.9])), np.uint8))
    assert_array_equal(program(), [0, 255])
    assert operators(program) == []


def test_an_operator_that_is_not_foldable_runs():
    class Unfoldable(gc.ops.Copy):
        foldable = False

    program = gc.compile(lambda: apply(Unfoldable(), gc.asarray(X)))
    assert operators(program) == ["unfoldable"]
    assert_array_equal(program(), X)


def test_dead_nodes_go_but_a_write_in_place_stays():
    def function(x):
        gc.shift_left(gc.shift_left(x, 1), 2)
        gc.fill_border(x, value=5)
        return gc.copy(x)

    tensor = gc.asarray(X, padding=1)
    program = gc.compile(function, tensor)
    assert sorted(operators(program)) == ["copy", "fill_border"]
    program(tensor)
    assert_array_equal(tensor.numpy(padded=True), gc.reference.fill_border(X, value=5, border=1))
