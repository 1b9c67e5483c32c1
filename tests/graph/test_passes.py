"""Each pass: what it leaves to run, and that the result is still the reference's."""

import math

import numpy as np
import pytest

import gcops as gc
from gcops.core.array import operand
from gcops.core.backend import Reference
from gcops.core.tuning import CPU, GPU
from gcops.graph.profiling import profile
from gcops.graph.program import CompiledFunction
from gcops.testing.compare import Tolerance, assert_same

SUMS = Tolerance(1e-4, 2e-5)


@pytest.fixture
def random(rng):
    return lambda *shape: (rng.standard_normal(shape) / 3).astype(np.float32)


def compiled(
    function,
    *inputs,
):
    """Checks the compiled function against the reference, and returns its description."""
    program = gc.compile(function, *inputs)
    with Reference().active():
        wanted = function(*map(operand, inputs))
    got = program(*inputs)
    pairs = zip(got, wanted, strict=True) if isinstance(got, tuple) else [(got, wanted)]
    for result, want in pairs:
        assert_same(result, want.numpy(), SUMS)
    return program.describe()["segments"][-1]


def operators(function, *inputs):
    return [node["operator"] for node in compiled(function, *inputs)["nodes"]]


def test_a_cast_to_bool_inside_a_chain_still_gives_0_or_1():
    x = np.float32([0, -0.0, 2.5, -3, np.nan])
    program = gc.compile(lambda x: gc.astype(gc.astype(x * 2, bool), x.dtype) + 1, x)
    assert program(x).numpy().tolist() == [1, 1, 2, 2, 2]


def test_a_chain_with_a_diamond_is_one_kernel(random):
    def function(x, y):
        z = x * 2 + y
        return gc.where(z > 0, z, z * 0.1)

    assert len(compiled(function, random(5, 7), random(7))["dispatches"]) == 1


def test_a_chain_too_long_or_too_wide_is_cut(random):
    def function(*inputs):
        total = inputs[0]
        for n in range(30):
            total = total * 0.5 + inputs[n % 6]
        return total

    assert 5 <= len(compiled(function, *(random(9) for _ in range(6)))["dispatches"]) <= 12


def test_a_value_with_two_readers_is_kept(random):
    def function(x):
        y = gc.exp(x)
        return y, y + 1

    assert operators(function, random(9)) == ["exp", "add"]


def test_a_rounding_in_a_chain_still_happens():
    def function(x):
        return gc.astype(gc.astype(x * 1, np.float16), np.float32) - x

    x = np.float32([1.0003, 2049])
    assert_same(gc.compile(function, x)(x), x.astype(np.float16) - x)


def test_batch_norm_bias_residual_and_activation_join_the_convolution(random):
    w, bias, scale, shift = random(8, 8, 3, 3), random(8), random(8, 1, 1), random(8, 1, 1)

    def function(x):
        return gc.relu(gc.conv(x, w, bias, pads=1) * scale + shift + x)

    (node,) = compiled(function, random(2, 8, 5, 7))["nodes"]
    assert node["attributes"]["epilogue"] == ["add", "maximum"]


def test_a_spelled_out_gelu_joins_the_matmul(random):
    w, bias = random(12, 10), random(10)

    def function(x):
        y = x @ w + bias
        return y * 0.5 * (gc.erf(y / math.sqrt(2)) + 1)

    (node,) = compiled(function, random(3, 7, 12))["nodes"]
    assert node["attributes"]["epilogue"] == ["add", "gelu"]


@pytest.mark.parametrize("axis", [-1, 0])
def test_a_spelled_out_layer_norm(axis, random):
    weight, bias = random(13), random(13)

    def function(x):
        centred = x - gc.mean(x, axis, keepdims=True)
        return centred / gc.sqrt(gc.mean(centred**2, axis, keepdims=True) + 1e-3) * weight + bias

    assert "layer_norm" in operators(function, random(5, 13))
    assert axis == 0 or operators(function, random(5, 13)) == ["layer_norm"]


@pytest.mark.parametrize("on_gpu", [False, True])
def test_spelled_out_attention(on_gpu, random, pretend):
    pretend(tuning=GPU if on_gpu else CPU)

    def function(x, mask):
        q, k, v = (gc.permute_dims(gc.reshape(part, (2, 19, 3, 8)), (0, 2, 1, 3)) for part in x)
        scores = (q * 0.7) @ gc.matrix_transpose(k) / 2 + mask
        return gc.reshape(gc.permute_dims(gc.softmax(scores) @ v, (0, 2, 1, 3)), (2, 19, 24))

    description = compiled(function, random(3, 2, 19, 24), random(2, 1, 1, 19))
    if on_gpu:
        assert description["dispatches"] == ["attention"]
    else:  # it has no kernel there, so it is decomposed again
        assert description["dispatches"].count("matmul") == 2


def test_branches_write_into_their_concat_side_by_side(random):
    stem, left, right, head = (
        random(8, 3, 1, 1),
        random(4, 8, 1, 1),
        random(8, 8, 3, 3),
        random(4, 12, 1, 1),
    )

    def function(x):
        y = gc.conv(x, stem)
        joined = gc.depth_concat([gc.relu(gc.conv(y, left)), gc.conv(y, right, pads=1)])
        return gc.mean(gc.conv(joined, head), (2, 3))

    description = compiled(function, gc.asarray(random(2, 3, 5, 6)))
    assert not {"depth_concat", "fill_border", "copy"} & set(description["dispatches"])
    assert description["barriers"] < len(description["dispatches"]) - 1


def test_growing_concats_share_one_tensor(random):
    filters = [random(4, 4 * n, 1, 1) for n in (1, 1, 2, 3, 4)]

    def function(x):
        features = [gc.conv(x, filters[0])]
        for w in filters[1:]:
            features.append(gc.conv(gc.relu(gc.concat(features, 1)), w))
        return features[-1]

    assert "concat" not in compiled(function, random(2, 4, 3, 5))["dispatches"]


def test_a_concat_of_repeats_inputs_and_outputs(random):
    def function(x):
        y, z = gc.exp(x), gc.abs(x)
        return gc.concat([y, x, gc.concat([z, y], 1), y], 1), z

    compiled(function, random(3, 5))


def test_no_read_moves_past_a_write_in_place(random):
    def function(x):
        padded = gc.asarray(x, padding=1)
        doubled = padded * 2
        gc.fill_border(padded, value=3)
        return doubled + 1

    x = random(3, 4)
    program = gc.compile(function, x)
    assert_same(program(x), x * 2 + 1)
    assert program.describe()["segments"][0]["dispatches"][1:] == ["multiply", "fill_border", "add"]


def test_a_cast_that_a_product_took_in_still_rounds():
    x = np.float32([[2049]])
    program = gc.compile(lambda x: gc.astype(gc.astype(x @ (x / x), np.float16), np.float32), x)
    assert program(x).numpy().item() == 2048


def test_weights_are_packed_and_uploaded_once_for_all_shapes(random, device):
    w = random(64, 64, 3, 3)
    w.flags.writeable = False
    weights = operand(w)
    program = gc.compile(lambda x: gc.conv(x, weights), random(1, 64, 3, 3))
    device.scheduler.sync()
    before = device.memory().used_bytes
    program(random(1, 64, 4, 4)).numpy()
    assert device.memory().used_bytes - before < w.nbytes


def test_the_arena_is_near_what_is_alive_at_once(random):
    filters = [random(8, 8, 3, 3) / 8 for _ in range(6)]

    def function(x):
        for w in filters:
            x = gc.conv(x, w, pads=1) + x
        return x

    x = random(1, 8, 16, 16)
    description = compiled(function, gc.asarray(x))
    assert description["arena bytes"] <= 1.25 * description["live bytes"] <= 1.25 * 3 * x.nbytes


def test_a_profile_times_each_kernel(random):
    x, w = random(8, 16), random(16, 4)
    times = profile(CompiledFunction(lambda x: gc.softmax(x @ w)), [x], repeats=1)
    assert [(time.name, time.flops) for time in times] == [("matmul", 1024), ("softmax", 0)]
    assert all(time.seconds > 0 for time in times)


@pytest.mark.parametrize("computed", [False, True])
def test_a_compiled_depth_concat_keeps_its_order_and_needed_barriers(computed, random):
    def function(x, y):
        return gc.depth_concat([x, gc.cumulative_sum(y, axis=1) if computed else y, x])

    inputs = gc.asarray(random(2, 3, 4, 4)), gc.asarray(random(2, 1, 4, 4))
    assert compiled(function, *inputs)["barriers"] == computed
    program = gc.compile(function, *inputs)
    with gc.trace() as events:
        program(*inputs)
    steps = [event.name if event.kind == "dispatch" else event.kind for event in events]
    assert steps[-7:] == [*["fill_border", "barrier", "depth_concat"] * 2, "submit"]


def test_equal_nodes_are_merged(random):
    def function(x):
        return gc.cumulative_sum(x * 2) * gc.cumulative_sum(x * 2)

    assert operators(function, random(9)) == ["multiply", "cumulative_sum", "multiply"]


def test_a_composite_without_a_kernel_fuses_with_its_neighbours(rng):
    def function(x, weight):
        return gc.relu(gc.rms_norm(x, weight, axis=0) - 0.1)

    description = compiled(function, rng.standard_normal((2, 3, 4)), rng.standard_normal((3, 1)))
    assert description["dispatches"][-1] == "divide+multiply+subtract+relu"


def test_batch_norm_is_folded_into_a_convolution(random):
    w, statistics = random(8, 4, 3, 3), [random(8), abs(random(8)) + 1, random(8), random(8)]
    (node,) = compiled(lambda x: gc.batch_norm(gc.conv(x, w), *statistics), random(1, 4, 5, 5))[
        "nodes"
    ]
    assert node["operator"] == "conv"
    assert "epilogue" not in node["attributes"]
