"""Element-wise functions and arange: hand-computed values, properties, sizes and errors."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import gcops as gc
from gcops.core.backend import apply
from gcops.core.dtypes import INT32
from gcops.core.tuning import GPU
from gcops.ops.elementwise import launch
from gcops.ops.elementwise.arithmetic import TruncateDivide
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.cast import Bitcast
from gcops.ops.elementwise.ufunc import fn
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values

LOWEST = -(2**31)
INF, NAN = np.inf, np.nan
DIVIDENDS, DIVISORS = [7, -7, 7, -7, 5, 0, LOWEST, LOWEST], [2, 2, -2, -2, 0, 0, -1, 3]


@pytest.mark.parametrize(
    ("name", "dtype", "inputs", "want"),
    [
        ("floor_divide", "i4", [DIVIDENDS, DIVISORS], [3, -4, -4, 3, 0, 0, LOWEST, -715827883]),
        ("remainder", "i4", [DIVIDENDS, DIVISORS], [1, 1, -1, -1, 0, 0, 0, 1]),
        ("fmod", "i4", [DIVIDENDS, DIVISORS], [1, -1, 1, -1, 0, 0, 0, -2]),
        ("pow", "i4", [[-3, 0, 2, 2], [3, 0, 31, 32]], [-27, 1, LOWEST, 0]),
        ("pow", "i4", [[1, -1, -1, 2], [-5, -5, -4, -1]], [1, -1, 1, 0]),
        ("pow", "f4", [[-2, -2, 0, 0], [3, 0.5, 0, -1]], [-8, NAN, 1, INF]),
        ("add", "i1", [[127, -128, 100, 1], [1, -1, 100, 1]], [-128, 127, -56, 2]),
        ("absolute_difference", "u1", [[0, 255, 3, 9], [255, 0, 9, 3]], [255, 255, 6, 6]),
        ("round", "f4", [[0.5, 1.5, -2.5, 8388609]], [0, 2, -2, 8388609]),
        ("maximum", "f4", [[NAN, 1, -INF, 2], [1, NAN, 0, 1]], [NAN, NAN, 0, 2]),
        ("tanh", "f4", [[200, -200, 0, INF]], [1, -1, 0, 1]),
        ("softplus", "f4", [[200, -200, 0, INF]], [200, 0, np.log(2), INF]),
        ("sin", "f4", [[8000, 2**100, 0, INF]], [0.997843032, -0.872183605, 0, NAN]),
        ("gelu", "f4", [[1, -1, 30, -30]], [0.841344746, -0.158655254, 30, 0]),
        ("leaky_relu", "f4", [[-100, 3, 0, NAN]], [-1, 3, 0, NAN]),
    ],
)
def test_by_hand(name, dtype, inputs, want):
    for module in (gc, gc.reference):
        assert_same(getattr(module, name)(*np.array(inputs, dtype)), np.array(want, dtype))


def test_truncating_division():
    inputs = np.int32([DIVIDENDS, DIVISORS])
    want = np.int32([3, -3, -3, 3, 0, 0, LOWEST, -715827882])
    assert_same(TruncateDivide.of(*inputs), want)
    with np.errstate(all="ignore"):
        assert_same(TruncateDivide().reference(*inputs), want)


@given(arrays(np.int32, (2, 16)))
def test_quotient_and_remainder_make_up_the_dividend(pair):
    a, b = gc.asarray(pair[0]), gc.asarray(pair[1] + (pair[1] == 0))
    assert_same(a // b * b + a % b, pair[0])


@given(arrays(np.int32, (2, 16), elements=st.integers(1, 4096)))
def test_division_undoes_an_exact_product(pair):
    a, b = pair.astype(np.float32)
    np.testing.assert_array_equal(gc.divide(a * b, b).numpy(), a)


def test_narrow_integers_wrap_between_the_instructions_of_an_expression():
    class Midpoint(Elementwise):
        arity = 2

        def expression(self, a, b):
            return fn.floor_divide(fn.add(a, b), 2)

    x = gc.asarray(np.int8([100, -100, 3, 64]))
    assert apply(Midpoint(), x, x).numpy().tolist() == [-28, 28, 3, -64]


def test_python_numbers_take_the_dtype_on_either_side():
    x = np.float16([1, 2, 4, 8])
    assert_same(1 / gc.asarray(x), 1 / x)
    assert_same(gc.clip(x, max=3), np.minimum(x, 3))
    assert_same(gc.asarray(np.int8([-5, 5, 0, 1])) >> 1000, np.int8([-1, 0, 0, 0]))


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 1, 2, 1, 2, 1, 2, 3)])
def test_ranks(shape, rng):
    x = rng.standard_normal(shape).astype(np.float32)
    assert_same(gc.exp(x), np.exp(x))


def test_broadcasts_that_leave_more_axes_than_the_shader_takes(rng):
    x, y = (values(rng, shape, np.int32) for shape in ((2, 3, 4, 5, 6, 2), (2, 1, 4, 1, 6, 1)))
    assert_same(gc.subtract(x, y), x - y)
    assert_same(gc.subtract(gc.permute_dims(x, range(5, -1, -1)), y.T), x.T - y.T)


def test_at_a_realistic_size_as_on_a_gpu(rng, pretend):
    pretend(tuning=GPU)
    x = rng.standard_normal((197, 3072)).astype(np.float16)
    assert_same(gc.gelu(x), gc.reference.gelu(x))


LAYOUTS = {
    "dense": lambda make, shape: make(shape),
    "unaligned": lambda make, shape: gc.reshape(make(math.prod(shape) + 1)[1:], shape),
    "sliced": lambda make, shape: make((*shape[:-1], shape[-1] + 4))[..., 4:],
    "transposed": lambda make, shape: gc.permute_dims(make(shape[::-1]), (2, 1, 0)),
    "row": lambda make, shape: make(shape[-1]),
    "column": lambda make, shape: make((shape[0], 1, 1)),
}


def check_layouts(shape, dtype, layouts):
    rng = np.random.default_rng(0)

    def make(shape):
        return gc.asarray(values(rng, shape, dtype))

    a, b, output = (LAYOUTS[name](make, shape) for name in layouts)
    want = gc.reference.subtract(a.numpy(), b.numpy())
    gc.ops.Subtract().configure(a, b, outputs=[output]).run()
    assert_same(output, want)


@pytest.mark.parametrize(
    ("shape", "dtype", "layouts"),
    [
        ((5, 33, 3), np.uint8, ("dense", "column", "dense")),
        ((3, 7, 131), np.float16, ("dense", "row", "dense")),
        ((3, 7, 12), np.float16, ("sliced", "column", "sliced")),
        ((19, 3, 45), np.float32, ("unaligned", "transposed", "dense")),
        ((19, 3, 45), np.int64, ("dense", "row", "transposed")),
    ],
)
def test_vectors_and_edges_as_on_a_gpu(pretend, shape, dtype, layouts):
    pretend(tuning=GPU)
    check_layouts(shape, dtype, layouts)


@pytest.mark.parametrize(
    ("shape", "dtype", "layouts"),
    [
        ((51, 3, 45), np.float32, ("unaligned", "transposed", "dense")),
        ((51, 3, 45), np.int64, ("dense", "row", "transposed")),
        ((68, 2, 120), np.float16, ("transposed", "transposed", "dense")),
        ((59, 2, 112), np.uint8, ("transposed", "column", "dense")),
        ((2, 3, 1432), np.float16, ("transposed", "row", "dense")),
        ((4, 3, 513), np.uint8, ("transposed", "row", "dense")),
        ((3, 5, 700), np.int32, ("sliced", "transposed", "sliced")),
    ],
)
def test_tiles_of_transposed_inputs(pretend, monkeypatch, shape, dtype, layouts):
    pretend(tuning=GPU)
    monkeypatch.delattr(launch, "_in_order")
    check_layouts(shape, dtype, layouts)


@pytest.mark.extended
@settings(max_examples=40)
@given(
    st.tuples(*[st.sampled_from([1, 2, 3, 4, 8, 19, 48, 63])] * 3),
    st.sampled_from([np.uint8, np.float16, np.int32, np.int64]),
    st.tuples(*(st.sampled_from([*LAYOUTS][:n]) for n in (4, 6, 4))),
)
def test_any_layouts_as_on_a_gpu(pretend, shape, dtype, layouts):
    pretend(tuning=GPU)
    check_layouts(shape, dtype, layouts)


def test_bitcast_is_a_view():
    x = gc.asarray(np.float32([1, -2]))
    with gc.trace() as events:
        bits = apply(Bitcast(INT32), x)
    assert not events
    assert bits.numpy().tolist() == [0x3F800000, -0x40000000]


@given(st.integers(-(2**62), 2**62), st.integers(-300, 300), st.integers(-9, 9).filter(bool))
def test_arange_is_range(start, length, step):
    got = gc.arange(start, start + length, step)
    assert got.numpy().tolist() == list(range(start, start + length, step))


def test_arange_past_one_binding(pretend):
    pretend(binding_bytes=1 << 20)
    assert_same(gc.arange(5, 10**6, 3), np.arange(5, 10**6, 3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gc.ops.Add().configure([1.0], [1]), gc.DTypeError, "add.*float64 and int64"),
        (lambda: gc.add(np.ones(2), np.ones(3)), gc.ShapeError, r"\(2,\) and \(3,\)"),
        (lambda: gc.add(np.uint8(1), 256), gc.DTypeError, "uint8 can't hold"),
        (lambda: gc.subtract([True], [True]), gc.DTypeError, "subtract: needs .* got bool"),
        (lambda: gc.bitwise_or([1.0], [1.0]), gc.DTypeError, "got float64"),
        (lambda: gc.gelu([1.0], "fast"), gc.ArgumentError, "'fast'"),
        (lambda: gc.elu([1.0], "1"), gc.ArgumentError, "alpha must be a number"),
        (lambda: Bitcast(INT32).validate(gc.TensorInfo(2, "f8")), gc.DTypeError, "one size"),
        (lambda: gc.arange(0, 5, 0), gc.ArgumentError, "step other than 0"),
        (lambda: gc.arange(INF), gc.ArgumentError, "finite"),
        (lambda: gc.arange(300, dtype=np.uint8), gc.DTypeError, "can't hold the value 299"),
        (lambda: gc.arange(0, 3, 0.5, np.int32), gc.DTypeError, "can't hold"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_repeated_number_keeps_its_sign_and_its_kind():
    x, counts = gc.asarray(np.float32([1])), gc.asarray(np.int8([3]))
    for _ in range(2):
        assert [(x / zero).item() for zero in (0.0, -0.0, 0)] == [np.inf, -np.inf, np.inf]
        assert [(7 - counts).item(), (counts - 7).item(), (counts * 0.5).item()] == [4, -4, 1.5]


def test_a_high_rank_whose_expanded_inputs_would_pass_a_binding(pretend, rng):
    pretend(binding_bytes=4096)
    a, b = rng.random((3, 1, 3, 1, 9), np.float32), rng.random((1, 3, 1, 16, 1), np.float32)
    assert gc.less(a, b).tolist() == (a < b).tolist()
