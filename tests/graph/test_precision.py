"""precision="fp16": what becomes float16, and what must not."""

import numpy as np
import pytest

import gcops as gc
from gcops.core.tuning import CPU, GPU
from gcops.testing.compare import Tolerance, assert_same

HALF_SUMS = Tolerance(1e-2, 1e-2)
EYE = np.eye(4, dtype=np.float32)


@pytest.fixture
def random(rng):
    return lambda *shape: (rng.standard_normal(shape) / 3).astype(np.float32)


def compiled(function, *inputs):
    """Checks the compiled function against the eager one, and returns its description."""
    program = gc.compile(function, *inputs, precision="fp16")
    got, wanted = program(*inputs), function(*map(gc.asarray, inputs))
    for result, want in (
        zip(got, wanted, strict=True) if isinstance(got, tuple) else [(got, wanted)]
    ):
        assert_same(result, want.numpy(), HALF_SUMS)
    return program.describe()["segments"][-1]


@pytest.mark.extended
def test_it_keeps_the_interface_and_masks_in_single(random):
    w, bias, head = random(16, 8, 3, 3), random(16), random(16, 5)

    def function(x, huge):
        y = gc.relu(gc.conv(x, w, bias))
        return gc.softmax(gc.mean(y, (2, 3)) @ head), gc.cumulative_sum(y, axis=1), huge * 2

    description = compiled(function, random(2, 8, 6, 6), np.float32([1e30, 2]))
    dtypes = {node["operator"]: node["outputs"][0]["dtype"] for node in description["nodes"]}
    assert (dtypes["conv"], dtypes["mean"], dtypes["multiply"]) == ("float16", "float16", "float32")


@pytest.mark.parametrize("square", [gc.square, lambda x: x**2, lambda x: x * x])
def test_it_keeps_the_squares_of_an_rms_norm_finite(random, square):
    w = random(8, 8)

    def function(x):
        y = x @ w
        return y / gc.sqrt(gc.mean(square(y), -1, keepdims=True))

    compiled(function, random(5, 8) * 3000)


def test_it_keeps_the_exponentials_of_a_softmax_finite():
    def function(x):
        powers = gc.exp(x @ np.eye(2, dtype=np.float32))
        return powers / gc.sum(powers)

    compiled(function, np.float32([[20, 21]]))


def test_it_keeps_wholly_masked_scores_finite(random):
    def function(x, seen):
        return gc.softmax(gc.where(seen, x @ gc.matrix_transpose(x), -1e9) / 2) @ x

    compiled(function, random(5, 8), np.tri(5, k=-1, dtype=bool))


def test_it_does_not_narrow_what_is_joined_to_a_product(random):
    w = random(4, 4)
    inputs = random(1, 4), np.full((1, 4), 1e5, np.float32)
    compiled(lambda x, large: gc.concat([x @ w, large]), *inputs)


@pytest.mark.parametrize(
    "positions",
    [
        lambda p: gc.astype(p, np.float32),
        lambda p: gc.astype(gc.astype(p, np.int32), np.float32) * 0.5,
        lambda p: gc.cumulative_sum(gc.astype(p > 0, np.float32) * 1001.5, axis=1),
        lambda p: (lambda f: f if gc.sum(p) > 0 else -f)(gc.astype(p, np.float32)),
    ],
    ids=["cast", "scaled", "summed", "before a read-back"],
)
def test_positions_stay_float32_through_a_matmul(positions):
    compiled(lambda p: gc.cos(positions(p) @ EYE), np.arange(3001, 3005)[None])


@pytest.mark.parametrize(
    "function",
    [
        lambda y: gc.concat([y, np.float32([[1e5, 2049, 1, 1]])]) @ EYE,
        lambda y: y / (gc.max(abs(y), 1, keepdims=True) + 1e-9) @ EYE,
        lambda y: gc.softmax(gc.concat([y - 1e9, y - 1e9]) @ EYE),
        lambda y: (y + 30000.25) @ EYE - 30000,
        lambda y: y @ (EYE * 1e6) / 1e6,
        lambda y: y @ (EYE * 1e-9) * 1e9,
        lambda y: gc.flip(y * 1e-4 * 1e-3) * 1e7,
        lambda y: (y * 10 / 1e-4) @ EYE,
        lambda y: (y * 500 * 500) @ EYE,
        lambda y: (gc.tanh(y) * np.float32([1, 900, 1, 1]) * 900) @ EYE,
        lambda y: (y * 2e-4 * 2e-4) @ EYE * 1e8,
        lambda y: 1 / gc.concat([y + 1, np.float32([[1e-9, 1, 1, 1]])]),
        lambda y: gc.log(gc.flip(abs(y) + np.float32([1e-9, 1e-9, 1, 1]))),
        lambda y: gc.softmax(y / 3 - 2000),
        lambda y: gc.exp(gc.flip(y / 3 - 2000) + 2000),
        lambda y: gc.log(gc.flip(gc.softmax(y * 20))),
        lambda y: gc.pad(y, 1, value=1e6) @ np.eye(6, dtype=np.float32),
    ],
)
def test_masks_epsilons_and_large_constants_stay_float32(function):
    compiled(lambda x: function(x @ EYE), np.float32([[0, 0, 0, 0], [1, 2, -0.5, 0.25]]))


@pytest.mark.parametrize(
    "positions",
    [
        lambda mask: gc.arange(2001, dtype=np.float32)[:, None] + gc.astype(mask[:, :1], "f4"),
        lambda mask: gc.sum(gc.astype(mask, np.float32), 1, keepdims=True),
        lambda mask: gc.astype(mask, np.float32) @ np.ones((3001, 1), np.float32),
    ],
    ids=["folded range", "sum of a mask", "count by a matmul"],
)
@pytest.mark.parametrize("periodic", [gc.sin, gc.cos])
def test_an_angle_is_float32_whatever_it_derives_from(positions, periodic):
    rates = np.float32([[1, 0.3, 0.07]])
    compiled(lambda mask: periodic(gc.flip(positions(mask) @ rates)), np.ones((1, 3001), bool))


def test_the_matmul_of_a_folded_range_is_float32():
    rates = np.float32([[1, 0.3, 0.07, 0.011] * 8])  # the product is too large to fold
    compiled(lambda x: x * gc.cos(gc.arange(2000, dtype="f4")[:, None] @ rates), np.ones(1, "f4"))


@pytest.mark.parametrize("number", [1e6, 1e-9, 70001])
def test_a_python_number_may_be_of_any_size(number):
    program = gc.compile(lambda x, s: (x * s) @ EYE / s, precision="fp16")
    assert_same(program(EYE, number), EYE, HALF_SUMS)


@pytest.mark.extended
def test_ordinary_layers_stay_float16(random):
    w, mean, gain = random(4, 4), random(4) * 300, np.float32([1e-9, 0.5, 1, 40])

    def function(x):
        y = ((x - mean) / 58) @ w
        y = (y * gc.clip(y + 3, 0, 6) / 6 * gain) @ w
        y = y + (y * gc.sigmoid(y) * (y @ EYE)) @ w
        return gc.gelu(gc.layer_norm(y) @ w, approximate="tanh") @ w @ w

    nodes = compiled(function, random(3, 4))["nodes"]
    assert {node["outputs"][0]["dtype"] for node in nodes[:-1]} == {"float16"}


@pytest.mark.parametrize("tuning", [CPU, GPU], ids=["cpu", "gpu"])
def test_queries_are_scaled_before_they_are_narrowed(tuning, pretend):
    pretend(tuning=tuning)
    compiled(lambda q: gc.softmax((q / 8) @ (EYE / 1e4)) @ EYE, EYE * 1e5)


@pytest.mark.parametrize(
    "bounded",
    [
        lambda p: gc.sin(gc.astype(p, np.float32)),
        lambda p: gc.softmax(gc.astype(p, np.float32)),
        lambda p: gc.layer_norm(gc.astype(p, np.float32)),
        lambda p: gc.astype(p > 3002, np.float32),
        lambda p: gc.take(EYE, p[0] % 4, axis=0),
        lambda p: gc.astype(gc.astype(p % 256, np.uint8), np.float32) / 255,
    ],
    ids=["sine", "softmax", "norm", "comparison", "lookup", "pixels"],
)
def test_a_matmul_is_narrowed_once_its_operand_is_bounded(bounded):
    description = compiled(lambda p: bounded(p) @ EYE @ EYE, np.arange(3001, 3005)[None])
    assert description["nodes"][-2]["outputs"][0]["dtype"] == "float16"
