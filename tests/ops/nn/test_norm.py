"""Softmax and the norms: their rules, their accuracy, and each way in which they are lowered."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gcops as gc
from gcops.core.backend import apply
from gcops.core.capabilities import Capabilities
from gcops.core.tuning import GPU
from gcops.ops.nn.norm import InstanceNorm
from gcops.testing.compare import Tolerance, assert_same
from gcops.testing.inputs import values


def check(function, *inputs, **options):
    """Compares with the reference, and returns the names of the dispatches."""
    want = getattr(gc.reference, function)(*map(np.asarray, inputs), **options)
    with gc.trace() as events:
        got = getattr(gc, function)(*inputs, **options)
    assert_same(got, want)
    return [event.name for event in events if event.kind == "dispatch"]


@pytest.mark.parametrize("side", [gc, gc.reference])
def test_values_by_hand(side):
    def floats(*numbers):
        return np.array(numbers, np.float32)

    assert_same(side.softmax(floats(0, math.log(3), -np.inf)), floats(0.25, 0.75, 0))
    assert_same(side.log_softmax(floats(500, 500, 0)), floats(0, 0, -500) - math.log(2))
    assert_same(side.layer_norm(floats(1, 5), floats(2, 3), 1, epsilon=12), floats(0, 2.5))
    assert_same(side.rms_norm(floats(1, 7), epsilon=0), floats(0.2, 1.4))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_log_probability_of_a_near_certainty_is_not_zero(dtype):
    got = gc.log_softmax(np.array([0, -40, -40], dtype))
    assert_same(got, np.array([-2 * math.exp(-40), -40, -40], dtype), Tolerance(1e-5, 0))


@pytest.mark.parametrize("length", [768, 40000])
def test_layer_norm_far_from_zero(rng, length):
    check("layer_norm", values(rng, (2, length), np.float32) + 1e6)


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize("length", [768, 40000], ids=["whole", "split"])
@pytest.mark.parametrize("function", ["layer_norm", "rms_norm"])
def test_float16_norms_compute_in_float32_by_a_stable_formula(rng, function, length, compiled):
    x = np.empty((4, length), np.float16)
    x[0] = 1000 + rng.standard_normal(length)
    x[1] = rng.choice([-60000, 60000], length)  # sums, deviations and squares overflow float16
    x[2] = 60000
    x[2, 0] = 60032  # the mean square minus the squared mean loses this variance even in float32
    x[3] = rng.standard_normal(length)
    x[3, 0] = 60000
    norm = getattr(gc, function)
    got = gc.compile(norm, x)(x) if compiled else norm(x)
    assert_same(got, getattr(gc.reference, function)(x))


@pytest.mark.parametrize(
    ("op", "shapes", "dtype", "expected"),
    [
        (gc.ops.Softmax(0), [(100_000, 8)], np.float16, True),
        (gc.ops.Softmax(), [(1 << 29,)], np.float32, False),
        (gc.ops.Softmax(), [(2, 8)], np.float64, True),
        (gc.ops.Softmax(), [(2, 0)], np.float64, True),
        (gc.ops.LayerNorm(1), [(2, 3, 4), (3, 4), (2, 1, 1)], np.float32, True),
        (gc.ops.LayerNorm(1), [(2, 3, 4), (3, 1)], np.float32, True),
        (gc.ops.LayerNorm(0), [(2, 3, 4), (3, 1)], np.float32, False),
        (gc.ops.LayerNorm(), [(2,) * 6, (2, 1, 2, 1, 2, 2)], np.float32, False),
        (InstanceNorm(), [(2, 3, 4, 5), 3, 3], np.float32, True),
    ],
)
def test_shapes_and_dtypes_decide_whether_there_is_a_kernel(op, shapes, dtype, expected):
    infos = [gc.TensorInfo(shape, dtype) for shape in shapes]
    transposed = [info.stored_in_order(range(info.ndim)[::-1]) for info in infos]
    assert op.has_kernel(Capabilities(), *infos) == expected
    assert op.has_kernel(Capabilities(), *transposed) == expected


def test_operands_that_the_kernel_cannot_take_are_copied(pretend, rng):
    def array(*shape):
        return gc.asarray(values(rng, shape, np.float32))

    def kernels(function, *inputs, **options):
        return [name for name in check(function, *inputs, **options) if name != "copy"]

    pretend(tuning=GPU)
    assert kernels("softmax", array(*(3,) * 7)[(slice(2),) * 7]) == ["softmax"]
    assert kernels("rms_norm", array(*(3,) * 8)[(slice(2),) * 8], axis=0) == ["rms_norm"]
    assert kernels("layer_norm", array(2, 4, 6)[..., :5], array(4, 5), axis=1) == ["layer_norm"]
    for weight in (gc.matrix_transpose(array(5, 4)), gc.broadcast_to(array(4, 1), (4, 5))):
        assert kernels("layer_norm", array(2, 4, 5), weight, axis=1) == ["layer_norm"]


def test_a_padded_output_keeps_its_border(rng):
    x = values(rng, (2, 4, 5), np.float32)
    output = gc.fill_border(gc.asarray(np.zeros_like(x), padding=1), value=9)
    gc.ops.LayerNorm(1).configure(x, outputs=[output]).run()
    want = np.pad(gc.reference.layer_norm(x, axis=1), [(0, 0), (1, 1), (1, 1)], constant_values=9)
    assert_same(output.numpy(padded=True), want)


def test_a_program_keeps_the_fused_kernel(rng):
    x = gc.asarray(values(rng, (3, 16), np.float32))
    program = gc.compile(lambda x: gc.softmax(gc.layer_norm(x)), x)
    with gc.trace() as events:
        program(x)
    names = [event.name for event in events if event.kind == "dispatch" and event.name != "copy"]
    assert names == ["layer_norm", "softmax"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: gc.softmax(x, 2), gc.ShapeError, "softmax: axis 2 is out of range"),
        (lambda x: gc.layer_norm(x, x[0, :2]), gc.ShapeError, "don't broadcast"),
        (lambda x: gc.layer_norm(x[0], 1, x), gc.ShapeError, "the bias must fit x"),
        (lambda x: gc.rms_norm(x, epsilon=-1), gc.ArgumentError, "rms_norm: epsilon"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones((2, 3), np.float32))


@settings(max_examples=4)
@given(st.data(), st.lists(st.integers(1, 12), min_size=1, max_size=4))
def test_any_axis_of_any_layout(data, shape):
    x = gc.asarray(values(np.random.default_rng(0), shape, np.float32))
    x = gc.permute_dims(x, data.draw(st.permutations(range(len(shape)))))
    for function in ("softmax", "layer_norm"):
        check(function, x, axis=data.draw(st.integers(0, len(shape) - 1)))


@pytest.mark.parametrize(
    ("function", "shapes", "axis", "without"),
    [
        ("softmax", [(2364, 197)], -1, ""),
        ("softmax", [(3, 16384)], -1, ""),
        ("log_softmax", [(2, 21, 45)], 1, ""),
        ("log_softmax", [(9, 128)], 1, "subgroups"),
        ("layer_norm", [(197, 768), 768, 768], -1, ""),
        ("layer_norm", [(7, 301), 301, 301], -1, ""),
        ("layer_norm", [(3, 5, 8), (5, 1), (5, 1)], 1, ""),
        ("rms_norm", [(5, 300), (5, 1)], -1, "subgroups"),
    ],
)
def test_one_dispatch_as_planned_for_a_gpu(pretend, rng, function, shapes, axis, without):
    pretend(tuning=GPU, without=without)
    inputs = [values(rng, shape, np.float32) for shape in shapes]
    assert check(function, *inputs, axis=axis) == [function]


@pytest.mark.parametrize(
    ("function", "shapes", "axis", "dtype"),
    [
        ("log_softmax", [(4100, 9)], 0, np.float16),
        # In some of these rows the last part is empty.
        ("layer_norm", [(4, 36869), 36869, 36869], -1, np.float32),
        pytest.param("rms_norm", [(2, 20001), 20001], -1, np.float64, marks=pytest.mark.extended),
        pytest.param("softmax", [(2, 20000)], -1, np.float64, marks=pytest.mark.extended),
    ],
)
def test_a_long_row_is_measured_merged_and_applied(pretend, rng, function, shapes, axis, dtype):
    pretend(tuning=GPU)
    inputs = [values(rng, shape, dtype) for shape in shapes]
    assert check(function, *inputs, axis=axis) == [function] * 3


@pytest.mark.parametrize("function", ["softmax", "log_softmax"])
def test_special_values_in_parts_of_a_long_row(rng, function):
    x = values(rng, (6, 40001), np.float32)
    x[0, :30000] = -np.inf
    x[1] = -np.inf
    x[2, 39000] = np.inf
    x[3, -1] = np.nan
    x[4, [5, 25000]] = 80  # two parts share the maximum
    x[5, 0] = 80
    check(function, x)


@settings(max_examples=10)
@given(st.integers(129, 140), st.integers(0, 3))
def test_rows_of_any_alignment(length, start):
    flat = gc.asarray(values(np.random.default_rng(0), start + 5 * length, np.float32))
    check("softmax", gc.reshape(flat[start:], (5, length)))


def test_instance_norm_of_channels_last(pretend, rng):
    pretend(tuning=GPU)
    x, weight, bias = (values(rng, shape, np.float32) for shape in ((2, 5, 7, 12), 12, 12))
    centred = x - x.mean((1, 2), keepdims=True)
    want = centred / np.sqrt(centred.var((1, 2), keepdims=True) + 1e-5) * weight + bias
    planes = gc.permute_dims(x, (0, 3, 1, 2))
    got = apply(InstanceNorm(), planes, gc.asarray(weight), gc.asarray(bias))
    assert_same(got, want.transpose(0, 3, 1, 2))


def test_a_large_transposed_input_is_first_copied(pretend, rng):
    pretend(tuning=GPU)
    x = gc.asarray(values(rng, (40, 13200), np.float32)).T
    assert check("softmax", x) == ["copy", "softmax"]
    assert check("softmax", x[:100]) == ["softmax"]


def test_past_one_binding(pretend, rng):
    x, weight = (gc.asarray(values(rng, shape, np.float32)) for shape in ((40, 64), 64))
    pretend(binding_bytes=4096)
    assert check("layer_norm", x, weight) == ["layer_norm"] * 3
    check("softmax", x, axis=0)
    check("layer_norm", x, axis=0)  # one row is larger than a binding
    check("softmax", gc.reshape(x, -1))
    check("log_softmax", gc.reshape(x, -1))
