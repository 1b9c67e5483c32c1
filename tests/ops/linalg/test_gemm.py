"""Every GEMM kernel and tile, implicit GEMM included, on shapes that don't fill a tile."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planning import planning_only

import gcops as gc
from gcops.core.tuning import GPU, RASPBERRY_PI
from gcops.ops.linalg import operands, tiles
from gcops.testing.cases.linalg import SUMS, weights
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values

FLOAT16, FLOAT32 = np.dtype(np.float16), np.dtype(np.float32)


def check(function, *arguments, **options):
    want = getattr(gc.reference, function)(*arguments, **options)
    assert_same(getattr(gc, function)(*arguments, **options), want, SUMS.get(want.dtype))


def smallest(offered, count):
    return sorted(offered, key=lambda tile: tile.rows * tile.columns * tile.k)[:count]


@pytest.fixture
def on_a_gpu(pretend, device):
    """Plans as for a GPU, and returns the tiles on offer for a dtype."""
    pretend(tuning=GPU, compute_units=64)
    return lambda dtype: tiles.candidates(
        tiles.Problem(1, 999, 999, 999, dtype), device.capabilities
    )


@pytest.fixture
def force(monkeypatch, device):
    def choose(tile, splits):
        monkeypatch.setattr(tiles, "choose", lambda *_: (tile, splits))
        device._executables.clear()

    return choose


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT16], ids=str)
def test_every_tile(dtype, on_a_gpu, force, rng, device):
    a, b = values(rng, (2, 261, 328), dtype), weights(rng, (2, 328, 264), dtype, 328)
    offered = on_a_gpu(dtype)
    # lavapipe takes minutes to compile the large tiles. They differ only in their constants.
    for tile in smallest(offered, 2) if device.info.kind == "CPU" else offered:
        force(tile, 1)
        check("matmul", a, b)


def column_major(x):
    return gc.matrix_transpose(gc.asarray(np.ascontiguousarray(x.swapaxes(-1, -2))))


def shaders_of(device, call):
    with planning_only(device) as steps:
        call()
    return [step.shader.name for step in steps]


@pytest.mark.parametrize(
    "dtype", [FLOAT32, pytest.param(FLOAT16, marks=pytest.mark.extended)], ids=str
)
def test_column_major_operands_need_no_copy(dtype, on_a_gpu, force, rng, device):
    force(smallest(on_a_gpu(dtype), 1)[0], 1)
    a = column_major(values(rng, (2, 72, 88), dtype))
    b = column_major(weights(rng, (2, 88, 45), dtype, 88))
    assert len(shaders_of(device, lambda: a @ b)) == 1
    check("matmul", a, b)


@pytest.mark.parametrize("layouts", ["rows", "columns", "constant"])
def test_odd_extents_are_padded(layouts, on_a_gpu, force, monkeypatch, rng):
    monkeypatch.setattr(operands, "MIN_USES_TO_PAD", 0)
    monkeypatch.setattr(operands, "MIN_WORK_TO_PAD", 0)
    force(smallest(on_a_gpu(FLOAT32), 1)[0], 1)
    a, b = values(rng, (37, 45), FLOAT32), weights(rng, (45, 35), FLOAT32, 45)
    if layouts == "constant":
        assert_same(gc.compile(lambda a: a @ b)(a), gc.reference.matmul(a, b), SUMS[FLOAT32])
    else:
        check("matmul", *(column_major(x) if layouts == "columns" else x for x in (a, b)))


@pytest.mark.extended
@settings(max_examples=12)
@given(st.data())
def test_any_thin_or_tiny_product(on_a_gpu, data):
    rng, extents = np.random.default_rng(0), st.sampled_from([1, 2, 4, 7, 16])
    rows, columns = data.draw(st.permutations([data.draw(extents), data.draw(st.integers(1, 70))]))
    k, batch = data.draw(st.sampled_from([3, 8, 36, 1300])), data.draw(st.sampled_from([1, 5]))
    pair = values(rng, (batch, rows, k), FLOAT32), weights(rng, (batch, k, columns), FLOAT32, k)
    check("matmul", *(column_major(x) if data.draw(st.booleans()) else x for x in pair))


def test_many_tiny_matrices_take_a_tile_for_each_thread(on_a_gpu, rng, device):
    a, b = values(rng, (301, 7, 9), FLOAT32), weights(rng, (301, 9, 6), FLOAT32, 9)
    assert shaders_of(device, lambda: gc.matmul(a, b)) == ["gemm_direct"]
    check("matmul", a, b)


def test_few_columns_take_the_matrix_vector_kernel_with_their_epilogue(on_a_gpu, rng, device):
    a, b = values(rng, (70, 600), FLOAT32), weights(rng, (600, 3), FLOAT32, 600)
    assert shaders_of(device, lambda: gc.matmul(a, b))[0] == "gemm_direct"
    check("gemm", a, b, values(rng, (70, 3), FLOAT32))


@pytest.mark.parametrize("splits", [1, 3])
@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT16], ids=str)
@pytest.mark.parametrize("channels", [3, 16])
def test_convolution_on_gpu_tiles(dtype, channels, splits, on_a_gpu, force, rng):
    force(smallest(on_a_gpu(dtype), 1)[0], splits)
    x = values(rng, (2, 2 * channels, 9, 11), dtype)
    w = weights(rng, (2 * (channels + 8), channels, 5, 5), dtype, 25 * channels)
    check("conv", x, w, values(rng, len(w), dtype), (2, 1), (2, 1, 0, 3), groups=2)


@pytest.mark.parametrize("dtype", [np.float64, np.int8, np.int64])
def test_other_dtypes_on_gpu_tiles(dtype, on_a_gpu, rng):
    check("matmul", values(rng, (70, 45), dtype), weights(rng, (45, 67), np.dtype(dtype), 45))


@pytest.mark.parametrize("rows", [1, 3])
def test_matrix_vector_kernel(rows, on_a_gpu, rng):
    x, w = values(rng, (rows, 5000), FLOAT32), weights(rng, (37, 5000), FLOAT32, 5000)
    check("linear", x, w, values(rng, 37, FLOAT32))
    check("matmul", x, np.ascontiguousarray(w.T[:, :36]))


def test_matrix_vector_kernel_row_by_row(pretend, rng):
    pretend(tuning=RASPBERRY_PI)
    x, w = values(rng, (3, 5000), FLOAT32), weights(rng, (37, 5000), FLOAT32, 5000)
    check("linear", x, w, values(rng, 37, FLOAT32))


def test_a_sum_longer_than_the_loop_cap():
    ones = np.ones(600_001, np.int32)
    assert int(gc.matmul(ones, ones)) == ones.size


def test_half_precision_accumulates_in_single():
    ones = np.ones((8, 4096), FLOAT16)
    assert_same(gc.matmul(ones, ones.T), np.full((8, 8), 4096, FLOAT16))


def test_a_nan_stays_in_its_row_and_column(on_a_gpu):
    a, b = np.ones((9, 5), FLOAT32), np.ones((5, 7), FLOAT32)
    a[8, 4] = b[4, 6] = np.nan
    check("matmul", a, b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((3, 40), (40, 300)),
        ((300, 40), (40, 3)),
        ((9, 20, 20),) * 2,
        ((2, 1, 2, 4, 70), (1, 3, 1, 70, 4)),  # each fits, until it is broadcast
    ],
)
def test_operands_past_one_binding(a, b, pretend, rng):
    pretend(binding_bytes=8192)
    x, y = values(rng, a, FLOAT32), weights(rng, b, FLOAT32, a[-1])
    check("matmul", x, y)
    assert_same(gc.compile(lambda x: x @ y, x)(x), gc.reference.matmul(x, y), SUMS[FLOAT32])


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (gc.ShapeError, lambda x: gc.matmul(x[0, 0], x[0, 0, :3])),
        (gc.ShapeError, lambda x: gc.matmul(x[0, 0, 0, 0], x)),
        (gc.DTypeError, lambda x: gc.matmul(x, x.astype(FLOAT16))),
        (gc.DTypeError, lambda x: gc.matmul(x > 0, x > 0)),
        (gc.ShapeError, lambda x: gc.gemm(x[0, 0], x[0, 0], x[0, 0, :3])),
    ],
)
def test_bad_input(error, call):
    with pytest.raises(error):
        call(np.ones((1, 2, 4, 4), FLOAT32))
