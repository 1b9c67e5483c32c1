"""A list of Python floats takes its width from the arrays that it meets."""

import numpy as np
import pytest

import gcops as gc
import gcops.array_api as xp
from gcops.testing.compare import assert_same

FLOATS = [0.1, 2.0, 3.5]
CALLS = {
    "multiply": lambda x, y: x * y,
    "reflected": lambda x, y: y - x,
    "equal": lambda x, y: x == y,
    "clip": lambda x, y: gc.clip(y, x, 3),
    "where": lambda x, y: gc.where(x > 1, x, y),
    "concat": lambda x, y: gc.concat([x, y], None),
    "stack": lambda x, y: gc.stack([y, x]),
    "stack with a number": lambda x, y: gc.stack([x[0], y[0]]),
    "outer": gc.outer,
    "diff": lambda x, y: gc.diff(x, prepend=y),
    "isin": gc.isin,
    "layer_norm": lambda x, y: gc.layer_norm(x, weight=y),
    "batch_norm": lambda x, y: gc.batch_norm(x[None], y, y),
    "matmul": xp.matmul,
    "part": lambda x, y: x[1:] * y[1:],
}


@pytest.mark.parametrize("name", CALLS)
def test_a_list_is_float32_beside_float32(name):
    call, x = CALLS[name], gc.asarray(np.float32([0.1, 2, 3]))
    want = call(x, np.float32(FLOATS)).numpy()
    assert_same(call(x, FLOATS).numpy(), want)
    assert_same(gc.compile(call)(x, tuple(FLOATS)).numpy(), want)
    assert_same(gc.compile(lambda x: call(x, FLOATS))(x).numpy(), want)


@pytest.mark.parametrize(
    ("dtype", "other", "want"),
    [
        (np.uint8, [255.0], np.float32),
        (np.float16, [[0.5, 1, np.float64(2)]], np.float16),
        (np.float64, FLOATS, np.float64),
        (np.float32, [1j], np.complex64),
        (np.float32, [np.array(FLOATS)], np.float64),
    ],
)
def test_dtypes(dtype, other, want):
    x, inner = gc.ones(3, dtype), gc.compile(gc.multiply)
    for multiply in (gc.multiply, inner, gc.compile(lambda x, _: inner(x, other))):
        assert_same(multiply(x, other).numpy(), np.ones(3, want) * np.array(other, want))


def test_a_program_follows_the_values_the_length_and_the_kind():
    program = gc.compile(lambda x, y: (x * y - y[-1], gc.asarray(y), xp.asarray(y)))
    x = gc.ones(1)
    for length in (3, 3, 5, 9, 12, 20):
        floats = np.linspace(0.1, length, length)
        for given, dtype in ((floats.tolist(), np.float32), (floats, np.float64)):
            result, alone, standard = program(x, given)
            assert_same(result.numpy(), floats.astype(dtype) - dtype(floats[-1]))
            assert_same(alone.numpy(), floats)
            assert_same(standard.numpy(), floats.astype(dtype))


@pytest.mark.parametrize(("module", "dtype"), [(gc, np.float64), (xp, np.float32)])
def test_floats_alone(module, dtype):
    def call(mask, one):
        return module.where(mask, one, 0), module.add([0.5, 2], one), module.sqrt(one)

    for function in (call, gc.compile(call)):
        results = function(gc.asarray([True, False]), 1.0)
        for result, want in zip(results, ([1, 0], [1.5, 3], 1), strict=True):
            assert_same(result.numpy(), np.array(want, dtype))
