"""quantized_matmul: each of its kernels, on every form of weights."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gcops as gc
from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, UINT8
from gcops.core.tuning import GPU
from gcops.lowering.plan import lower
from gcops.ops import QuantizedMatMul
from gcops.ops.linalg import quantized_kernel, tiles
from gcops.testing.cases.linalg import SUMS, packed_weights
from gcops.testing.compare import Tolerance, assert_same
from gcops.testing.inputs import values

TOLERANCES = {**SUMS, BFLOAT16: Tolerance(1.6e-2, 1.6e-2)}  # 3 bits fewer than float16


def check(x, *packed, bits=4):
    want = gc.reference.quantized_matmul(x, *packed, bits=bits)
    assert_same(gc.quantized_matmul(x, *packed, bits=bits), want, TOLERANCES[x.dtype])


@pytest.mark.parametrize("module", [gc, gc.reference])
def test_the_layout(module):
    weights = np.zeros((1, 2, 8), np.uint8)
    weights[0, :, 0] = 0x21, 0x43  # levels 1 and 2 start the first block, and 3 and 4 the second
    x = np.eye(18, dtype=FLOAT32)[[0, 1, 16, 17]]
    for zero_points, want in (
        (None, [-7, -6, -50, -40]),
        (np.uint8([[0x51]]), [0, 1, -20, -10]),
        (np.float32([[0.5, -1]]), [0.5, 1.5, 40, 50]),
    ):
        y = module.quantized_matmul(x, weights, np.float32([[1, 10]]), zero_points)
        assert np.asarray(y).ravel().tolist() == want


FORMS = {
    "dtype": st.sampled_from([FLOAT16, BFLOAT16, FLOAT32]),
    "bits": st.sampled_from([2, 4, 8]),
    "block_size": st.sampled_from([16, 32, 48, 128]),
    "zero_points": st.sampled_from([None, "packed", "float"]),
    "rows": st.sampled_from([1, 3, 7, 21]),
    "columns": st.integers(1, 70),
    "k": st.integers(1, 300) | st.sampled_from([64, 256]),
}


def check_form(dtype, bits, block_size, zero_points, rows, columns, k):
    rng = np.random.default_rng(k)
    packed = packed_weights(rng, columns, k, dtype, bits, block_size, zero_points)
    check(values(rng, (rows, k), dtype), *packed, bits=bits)


@settings(max_examples=5)
@given(**FORMS)
def test_random_forms(**form):
    check_form(**form)


@pytest.mark.slow
@pytest.mark.parametrize("without", ["", "subgroups narrow_storage cooperative_matrix"])
def test_random_forms_on_a_small_gpu(without, pretend):
    pretend(without, tuning=GPU, compute_units=16, invocations=128, shared_bytes=16384)
    settings(max_examples=20)(given(**FORMS)(lambda **form: check_form(**form)))()


@pytest.mark.extended
@pytest.mark.parametrize("splits", [1, 3])
def test_every_tile_on_matrix_units(splits, pretend, device, monkeypatch, rng):
    pretend(tuning=GPU, compute_units=64)
    problem = tiles.Problem(1, 999, 999, 999, FLOAT16, packed=True)
    offered = tiles.candidates(problem, device.capabilities)
    if device.info.kind == "CPU":  # lavapipe takes minutes to compile the large ones
        offered = [min(offered, key=lambda tile: tile.rows * tile.columns * tile.k)]
    for tile in offered:
        monkeypatch.setattr(tiles, "choose", lambda *_, tile=tile: (tile, splits))
        device._executables.clear()
        check(
            values(rng, (70, 328), FLOAT16), *packed_weights(rng, 76, 328, FLOAT16, 4, 32, "packed")
        )


@pytest.mark.parametrize("rows", [1, 20])
def test_float16_sums_neither_overflow_nor_lose_small_terms(rows):
    x = np.full((rows, 4096), 0.5, FLOAT16)
    x[:, :4], x[:, -4:] = 24_128, -24_128
    weights, scales = np.full((8, 128, 16), 0xFF, np.uint8), np.ones((8, 128), FLOAT16)
    want = np.full((rows, 8), 7 * 0.5 * (4096 - 8), FLOAT16)
    assert_same(gc.quantized_matmul(x, weights, scales), want, SUMS[FLOAT16])


@pytest.mark.extended
@pytest.mark.parametrize("rows", [3, 20])
def test_a_nan_stays_in_its_row_and_column(rows, rng):
    x, (weights, scales) = values(rng, (rows, 70), FLOAT32), packed_weights(rng, 9, 70, FLOAT32)
    x[1, 0] = scales[4, 0] = np.nan
    check(x, weights, scales)


@pytest.mark.parametrize("shape", [(0, 70), (3, 0), (20, 0), (70,)])
def test_empty_axes_and_a_vector(shape, rng):
    check(values(rng, shape, FLOAT32), *packed_weights(rng, 9, shape[-1], FLOAT32))


def test_views(rng):
    x, packed = values(rng, (70, 6), FLOAT32), packed_weights(rng, 19, 70, FLOAT32)
    got = gc.quantized_matmul(
        gc.matrix_transpose(gc.asarray(x))[::2], *(gc.asarray(p)[1::2] for p in packed)
    )
    want = gc.reference.quantized_matmul(x.T[::2], *(p[1::2] for p in packed))
    assert_same(got, want, SUMS[FLOAT32])


@pytest.mark.extended
@pytest.mark.parametrize("rows", [3, 70])
def test_operands_past_one_binding(rows, pretend, rng):
    pretend(binding_bytes=8192)
    check(values(rng, (rows, 70), FLOAT32), *packed_weights(rng, 301, 70, FLOAT32))


@pytest.mark.extended
def test_panels_are_unpacked_when_they_are_needed(monkeypatch, rng):
    monkeypatch.setattr(quantized_kernel, "PANEL_BYTES", 256 * 128 * 4)
    layers = [packed_weights(rng, 256, 256, FLOAT32) for _ in range(6)]

    def network(x, module=gc):
        for layer in layers:
            x = module.quantized_matmul(x, *layer)
        return x

    x = values(rng, (20, 256), FLOAT32)
    program = gc.compile(network, x)
    assert_same(program(x), network(x, gc.reference), Tolerance(1e-4, 1e-4))
    assert program.describe()["segments"][0]["arena bytes"] < 2 * quantized_kernel.PANEL_BYTES


def test_one_trace_serves_all_lengths(rng):
    packed = packed_weights(rng, 9, 70, FLOAT32)
    program = gc.compile(lambda x: gc.quantized_matmul(x, *packed))
    for length in (2, 3, 5, 30, 31):
        x = values(rng, (length, 70), FLOAT32)
        assert_same(program(x), gc.reference.quantized_matmul(x, *packed), SUMS[FLOAT32])
    assert [x["work"] for x in program.describe()["compilations"]] == ["trace", "trace", "plan"]


@pytest.mark.parametrize("lanes", [4, 32, 128])
@pytest.mark.parametrize("features", [frozenset(), Capabilities().features])
def test_large_layers_are_planned_within_16_kib(lanes, features):
    device = Capabilities(features, shared_bytes=16384, subgroup_size=lanes)
    for rows in (1, 8):
        shapes = ((rows, 14336), FLOAT32), ((65536, 448, 16), UINT8), ((65536, 448), FLOAT32)
        planned = lower(QuantizedMatMul(), [gc.TensorInfo(*x) for x in shapes], None, device)
        assert [step.shader.name for step in planned.steps] == ["quantized_gemv"]


@pytest.mark.extended
@pytest.mark.parametrize("tile", [(32, 1, 4, 32, 4), (32, 4, 4, 16, 2)], ids=str)
def test_the_gemv_tiles_of_large_layers(tile, monkeypatch, device, rng):
    monkeypatch.setattr(quantized_kernel, "gemv_tile", lambda *_: quantized_kernel.GemvTile(*tile))
    device._executables.clear()
    check(values(rng, (5, 1096), FLOAT16), *packed_weights(rng, 37, 1096, FLOAT16))


X, W, S = np.ones((2, 40), FLOAT32), np.ones((3, 2, 16), np.uint8), np.ones((3, 2), FLOAT32)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ((X, W, S, None, 3), gc.ArgumentError, "bits must be"),
        ((X, W.view(np.int8), S), gc.DTypeError, "packed in uint8"),
        ((X.astype(np.float64), W, S.astype(np.float64)), gc.DTypeError, "up to 32 bits"),
        ((X, W, S.astype(FLOAT16)), gc.DTypeError, "one dtype"),
        ((X, W[0], S), gc.ShapeError, "N, blocks, bytes"),
        ((X, W[..., :10], S), gc.ShapeError, "multiple of 16"),
        ((X[:, :32], W, S), gc.ShapeError, "last of 2 blocks"),
        ((X, W, S.T), gc.ShapeError, "scales of shape"),
        ((X, W, S, S.astype(np.uint8)), gc.ShapeError, r"zero points of shape \(3, 1\)"),
        ((X, W, S, S.astype(np.int8)), gc.DTypeError, "zero points in uint8"),
    ],
)
def test_bad_input(arguments, error, cause, assert_refused):
    assert_refused("quantized_matmul", arguments, error, cause)
