"""Gathers, scatters and nonzero."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import gcops as gc
from gcops.core.tuning import CPU, GPU
from gcops.testing.compare import EXACT, Tolerance, assert_same
from gcops.testing.inputs import values

X = np.arange(12, dtype=np.int32).reshape(3, 4)
SHAPES = hnp.array_shapes(min_dims=1, max_dims=4, min_side=1, max_side=4)


def check(function, *arguments, tolerance=EXACT):
    want = getattr(gc.reference, function)(*arguments)
    assert_same(getattr(gc, function)(*arguments), want, tolerance)


def test_gathers_by_hand():
    assert gc.take(X, [[-1], [1]], axis=1).numpy().tolist()[1] == [[7], [5]]
    assert gc.take_along_axis(X, [[0], [-1], [2]]).numpy().tolist() == [[0], [7], [10]]
    assert gc.gather_nd(X, [[2, 1], [-3, -1]]).numpy().tolist() == [9, 3]
    assert gc.gather_nd(X, [[1], [0], [3]], batch_dims=1).numpy().tolist() == [1, 4, 11]


@pytest.mark.parametrize(
    ("reduction", "want"),
    [
        (None, [7, 2, 5]),
        ("add", [8, 2, 14]),
        ("multiply", [7, 2, 90]),
        ("max", [7, 2, 6]),
        ("min", [1, 2, 3]),
    ],
)
def test_scatters_by_hand(reduction, want):
    x, indices, updates = np.int32([1, 2, 3]), np.array([2, 0, -1]), np.int32([6, 7, 5])
    for module in (gc, gc.reference):
        assert_same(module.put_along_axis(x, indices, updates, 0, reduction), np.int32(want))
        assert_same(module.scatter_nd(x, indices[:, None], updates, reduction), np.int32(want))


def test_put_along_axis_broadcasts_and_leaves_its_input_alone():
    x = gc.asarray(X)
    assert_same(gc.put_along_axis(x, [[1]], -1), np.where(X % 4 == 1, -1, X))
    assert_same(x, X)


def test_float16_is_summed_in_float32():
    total = gc.put_along_axis(np.float16([0]), np.zeros(4096, int), 1, reduction="add")
    assert total.item() == 4096


@given(SHAPES, st.integers(0, 3), st.integers(0, 40), st.sampled_from([None, "add"]))
def test_strided_operands(shape, axis, count, reduction):
    rng, axis = np.random.default_rng(count), axis % len(shape)
    rows, reach = shape[axis], (*shape[:axis], count, *shape[axis + 1 :])
    x, updates = values(rng, shape, np.int32), values(rng, reach, np.int32)
    indices = rng.integers(-rows, rows, reach)
    strided = [gc.permute_dims(a.T, range(a.ndim)[::-1]) for a in (x, indices, updates)]
    assert_same(gc.take_along_axis(*strided[:2], axis), np.take_along_axis(x, indices, axis))
    want = gc.reference.put_along_axis(x, indices, updates, axis, reduction)
    assert_same(gc.put_along_axis(*strided, axis, reduction), want)


def test_more_axes_than_the_shader_walks(rng):
    x, indices = values(rng, (2,) * 8, np.int32), rng.integers(0, 2, (2,) * 8)
    got = gc.take_along_axis(gc.permute_dims(x.T, range(8)[::-1]), indices, 3)
    assert_same(got, np.take_along_axis(x, indices, 3))


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        (gc.ops.Take(0), (X[0], [[3, 0], [1, 1]])),
        (gc.ops.GatherNd(), (X, [[[0, 1], [2, 2]]] * 2)),
        (gc.ops.ScatterNd(), (X, [[0, 1], [2, 2]], np.int32([-1, -2]))),
    ],
    ids=["take", "gather_nd", "scatter_nd"],
)
def test_into_a_padded_output(op, inputs):
    want = op.reference(*map(np.asarray, inputs))
    output = gc.asarray(np.zeros_like(want), padding=1)
    op.configure(*inputs, outputs=[output]).run()
    assert_same(output.numpy(padded=True), np.pad(want, 1))


@pytest.mark.parametrize("tuning", [CPU, GPU], ids=["cpu", "gpu"])
def test_an_embedding_table_past_one_binding(rng, pretend, tuning):
    pretend(binding_bytes=1 << 20, tuning=tuning)
    table = values(rng, (5027, 192), np.float32)
    check("take", table, rng.integers(-5027, 5027, (4, 777)), 0)
    check("take", table, rng.integers(-192, 192, 101), 1)
    check("gather_nd", table, rng.integers(-192, 192, (70_000, 2)))


def test_every_operand_past_one_binding(rng, pretend):
    pretend(binding_bytes=4096)
    x, indices = values(rng, (2, 2500), np.int32), rng.integers(-2500, 2500, (2, 1500))
    check("take_along_axis", x, indices)
    for reduction in (None, "add", "multiply"):
        check("put_along_axis", x, indices, values(rng, indices.shape, np.int32), -1, reduction)
    check("put_along_axis", x, indices[:, :99], x[:, :99])
    check("put_along_axis", x.astype(np.float32) % 9, indices, 1, -1, "add")
    x = x.astype(np.int8) & -63
    for got, want in zip(gc.nonzero(x), np.nonzero(x), strict=True):
        assert_same(got, want)


def test_a_histogram_with_few_bins(rng):
    indices = rng.integers(0, 3, 100_000)
    got = gc.put_along_axis(np.zeros(4, np.int32), indices, 1, reduction="add")
    assert got.numpy().tolist() == np.bincount(indices, minlength=4).tolist()


def test_sums_of_rows_are_the_same_in_every_run(rng):
    x, rows = values(rng, (500, 64), np.float32), values(rng, (4000, 64), np.float32)
    arguments = x, rng.integers(0, 500, (4000, 1)), rows, "add"
    check("scatter_nd", *arguments, tolerance=Tolerance(1e-5, 1e-5))
    assert_same(gc.scatter_nd(*arguments), gc.scatter_nd(*arguments).numpy(), EXACT)


FLOAT_SUMS = {  # the shape of x, and the updates along its middle axis
    "boxes of many planes": ((300, 5, 1), 7),
    "boxes of columns": ((2, 9, 70), 40),
    "several boxes along the axis": ((2, 5000, 1), 3000),
    "updates in parts": ((1, 10, 2), 9000),
    "buckets": ((2, 9000, 3), 5000),
    "buckets that take two passes": ((1, 1_100_000, 1), 140_000),
    "sorted indices": ((2, 30_000, 1), 1100),
}


@pytest.mark.parametrize(("shape", "count"), FLOAT_SUMS.values(), ids=FLOAT_SUMS)
def test_float_sums(rng, shape, count):
    """Each place has its own scale, and its small whole multiples of that add exactly."""
    reach, rows = (shape[0], count, shape[2]), shape[1]
    scales = np.exp2(rng.integers(-100, 100, shape)).astype(np.float32)
    x = scales * rng.integers(-9, 9, shape).astype(np.float32)
    for indices in (rng.integers(-rows, rows, reach), rng.zipf(1.5, reach) % rows):
        terms = np.take_along_axis(scales, indices, 1) * rng.integers(-9, 9, reach).astype("f4")
        check("put_along_axis", x, indices, terms, 1, "add")

    terms[0, :6, 0], indices[0, :6, 0] = (
        [np.inf, np.inf, -np.inf, -np.inf, np.nan, 1],
        [0, 1, 1, 2, 3, 3],
    )
    check("put_along_axis", x, indices, terms, 1, "add")
    indices[-1, -1, -1] = rows
    with pytest.raises(gc.ArgumentError, match="out of range"):
        gc.put_along_axis(x, indices, terms, 1, "add").numpy()


def test_a_float_sum_in_shared_memory_does_not_depend_on_the_order(rng):
    terms = values(rng, (4000,), np.float32) * np.exp2(rng.integers(-30, 30, 4000), dtype="f4")
    x, indices, order = np.zeros(7, np.float32), rng.integers(0, 7, 4000), rng.permutation(4000)
    check("put_along_axis", x, indices, terms, 0, "add", tolerance=Tolerance(2e-7, 0))
    shuffled = gc.put_along_axis(x, indices[order], terms[order], 0, "add")
    assert_same(gc.put_along_axis(x, indices, terms, 0, "add"), shuffled.numpy(), EXACT)


@pytest.mark.parametrize("reduction", ["max", "min"])
def test_a_nan_of_either_sign_is_the_extreme(reduction):
    numbers = np.float32([np.nan, -np.nan, -np.inf, -1, 0, 2, np.inf])
    x, updates = (y.ravel() for y in np.meshgrid(numbers, numbers))
    indices = np.tile(np.arange(x.size), 2)
    check("put_along_axis", x, indices, np.concatenate([updates, x[::-1]]), 0, reduction)


@given(st.integers(1, 40), st.integers(1, 1500), st.sampled_from([1, 5]), st.integers(0, 99))
def test_segments_of_any_length(rows, count, columns, seed):
    rng = np.random.default_rng(seed)
    x, odd = (values(rng, (n, columns), np.int16) | 1 for n in (rows, count))
    check("scatter_nd", x, rng.zipf(1.5, (count, 1)) % rows, odd, "multiply")


@given(st.integers(0, 20_000), st.floats(0, 1), st.sampled_from(["?", "f2", "f8"]))
def test_nonzero_of_any_length_and_density(length, density, dtype):
    rng = np.random.default_rng(length)
    x = np.where(rng.random(length) < density, 1, -0.0).astype(dtype)
    assert_same(gc.nonzero(x)[0], np.flatnonzero(x))


@pytest.mark.extended
def test_lengths_stay_symbolic(rng):
    def function(x, indices):
        scattered = [gc.put_along_axis(x, indices, x, 0, how) for how in (None, "add", "multiply")]
        return *scattered, gc.nonzero(x)[0]

    program = gc.compile(function)
    for length in range(17_000, 32_000, 2999):
        x, indices = rng.integers(-1, 2, length).astype(np.float32), rng.integers(0, length, length)
        for got, want in zip(program(x, indices), function(x, indices), strict=True):
            assert_same(got, want.numpy(), EXACT)
    assert [x["work"] for x in program.describe()["compilations"]].count("trace") <= 4


OUT_OF_RANGE = [np.int64(n) for n in (3, -4, 2**32, 1 - 2**32, -(2**63))] + [np.uint32(2**32 - 1)]


@pytest.mark.parametrize("module", [gc, gc.reference], ids=["device", "reference"])
@pytest.mark.parametrize("index", OUT_OF_RANGE, ids=str)
def test_an_index_out_of_range_is_reported(module, index):
    column, pairs = np.array([[0], [index]], index.dtype), np.array([[index, 0]], index.dtype)
    for function, *arguments in (
        ("take", column, 0),
        ("take_along_axis", column, 0),
        ("gather_nd", pairs),
        ("put_along_axis", column, 1, 0),
        ("put_along_axis", column, 1, 0, "add"),
        ("scatter_nd", pairs, np.int32([1])),
    ):
        with pytest.raises(gc.ArgumentError, match=f"^{function}: an index is out of range$"):
            np.asarray(getattr(module, function)(X, *arguments))
    assert_same(module.take(X, [-3], 0), X[:1])


def test_an_index_out_of_range_writes_nothing(device):
    whole = gc.zeros((3, 4), np.int32)
    inputs = X[0], np.array([4, -5, 1]), np.int32([7, 8, 9])
    gc.ops.PutAlongAxis().configure(*inputs, outputs=[whole[1]]).run()
    with pytest.raises(gc.ArgumentError):
        device.scheduler.sync()
    assert whole.numpy().tolist() == [[0] * 4, [0, 9, 2, 3], [0] * 4]


def test_nonzero_in_a_program_follows_its_input(rng):
    x = values(rng, (300, 501), np.float32)
    program = gc.compile(lambda x: gc.nonzero(x > 1), x)
    for data in (x, x - 1, x - 9):
        for got, want in zip(program(data), np.nonzero(data > 1), strict=True):
            assert_same(got, want)


def test_nonzero_checks_its_count():
    layer = gc.ops.Nonzero(2).configure(X)
    layer.run()
    with pytest.raises(gc.ArgumentError, match="count"):
        layer.outputs[0].numpy()


@pytest.mark.parametrize(
    ("function", "arguments", "error", "words"),
    [
        (gc.take, (X, [0.0], 0), gc.DTypeError, "integer indices"),
        (gc.take, (X, [0], 2), gc.ShapeError, "axis 2"),
        (gc.take, (X[:0], [0], 0), gc.ArgumentError, "empty"),
        (gc.take_along_axis, (X, [0]), gc.ShapeError, "rank"),
        (gc.take_along_axis, (X, [[0], [0]]), gc.ShapeError, "broadcast"),
        (gc.gather_nd, (X, [[0, 0, 0]]), gc.ShapeError, "count axes"),
        (gc.gather_nd, (X, [[0]], 1), gc.ShapeError, "equal batch"),
        (gc.put_along_axis, (X, [0], 1), gc.ShapeError, "within shape"),
        (gc.put_along_axis, (X.astype(int), [[0]], 0.5), gc.DTypeError, "can't hold"),
        (gc.put_along_axis, (X, [[0]], 1, 0, "sum"), gc.ArgumentError, "reduction"),
        (gc.scatter_nd, (X, [[0]], X), gc.ShapeError, r"values of shape \(1, 4\)"),
        (gc.nonzero, (1,), gc.ShapeError, "1 dimension"),
    ],
    ids=lambda x: getattr(x, "__name__", x if isinstance(x, str) else ""),
)
def test_errors(function, arguments, error, words):
    with pytest.raises(error, match=words):
        function(*arguments)


def test_a_float_sum_by_broadcast_indices_whose_copy_would_pass_a_binding(pretend):
    pretend(binding_bytes=1 << 17)
    count = 30_000
    places = gc.broadcast_to(gc.asarray([5]), count)
    sums = gc.put_along_axis(gc.zeros(count), places, gc.ones(count), 0, "add")
    assert sums[4:7].tolist() == [0, count, 0]
