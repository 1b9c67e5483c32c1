"""A transformer's layer on packed weights takes few dispatches, and gives what its parts give."""

import numpy as np
import pytest

import gcops as gc
from gcops.core.tuning import GPU
from gcops.testing.cases.linalg import packed_weights
from gcops.testing.compare import Tolerance, assert_same
from gcops.testing.inputs import values

FLOAT16, FLOAT32 = np.dtype(np.float16), np.dtype(np.float32)
CLOSE = Tolerance(1e-4, 1e-4)


def gated_mlp(rng, dtype, width=64, zero_points=None):
    gate, up = (packed_weights(rng, 50, width, dtype, 4, 32, zero_points) for _ in range(2))
    down, weight = packed_weights(rng, width, 50, dtype), values(rng, width, dtype)

    def layer(x):
        normalized = gc.rms_norm(x, weight)
        gated = gc.quantized_matmul(normalized, *gate)
        inner = gated * gc.sigmoid(gated) * gc.quantized_matmul(normalized, *up)
        return x + gc.quantized_matmul(inner, *down)

    return layer


def dispatches(steps, program, *arguments):
    return [x for x in steps(program, *arguments) if x not in ("barrier", "submit", "upload")]


@pytest.mark.parametrize(
    ("rows", "width", "zero_points"),
    [(1, 64, None), pytest.param(5, 70, "packed", marks=pytest.mark.extended)],
)
def test_a_gated_mlp_is_two_dispatches(rows, width, zero_points, steps, rng):
    layer = gated_mlp(rng, FLOAT32, width, zero_points)
    x = gc.asarray(values(rng, (1, rows, width), FLOAT32))
    program = gc.compile(layer, x)
    assert_same(program(x), layer(x), CLOSE)
    assert dispatches(steps, program, x) == ["quantized_matmul"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("without", ["", "subgroups narrow_storage"])
def test_on_a_gpu(without, pretend, rng):
    pretend(without, tuning=GPU)
    layer, x = gated_mlp(rng, FLOAT32, 1000), values(rng, (1, 1000), FLOAT32)
    assert_same(gc.compile(layer)(x), layer(x), CLOSE)


@pytest.mark.extended
def test_float16_rounds_as_it_does_eagerly(steps, rng):
    layer, x = gated_mlp(rng, FLOAT16), gc.asarray(values(rng, (1, 64), FLOAT16))
    program = gc.compile(layer, x)
    assert_same(program(x), layer(x), Tolerance(0, 0))
    assert dispatches(steps, program, x) == ["rms_norm", *["quantized_matmul"] * 2]


@pytest.mark.extended
def test_half_precision_keeps_the_fusions(steps, rng):
    layer, x = gated_mlp(rng, FLOAT32), gc.asarray(values(rng, (1, 64), FLOAT32))
    program = gc.compile(layer, x, precision="fp16")
    assert_same(program(x), layer(x), Tolerance(1e-2, 1e-2))
    assert dispatches(steps, program, x) == ["quantized_matmul"] * 2


def test_what_is_needed_elsewhere_is_still_made(rng):
    gate, up = (packed_weights(rng, 64, 64, FLOAT32) for _ in range(2))
    weight, x = values(rng, 64, FLOAT32), values(rng, (1, 64), FLOAT32)

    def function(x):
        normalized = gc.rms_norm(x, weight)
        gated = gc.quantized_matmul(normalized, *gate)
        return gated, gated * gc.quantized_matmul(normalized, *up) + normalized

    for got, want in zip(gc.compile(function)(x), function(x), strict=True):
        assert_same(got, want, CLOSE)


@pytest.mark.extended
def test_weights_past_one_binding_are_not_fused(pretend, rng):
    layer, x = gated_mlp(rng, FLOAT32, 256), values(rng, (1, 256), FLOAT32)
    want = layer(x)
    pretend(binding_bytes=4096)
    assert_same(gc.compile(layer)(x), want, CLOSE)
