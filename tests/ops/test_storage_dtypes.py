"""4-bit integers and 8-bit floats: they move like bytes, and nothing computes on them."""

import numpy as np
import pytest

import gcops as gc
from gcops.core.dtypes import INT4, STORAGE_ONLY
from gcops.ops.registry import FUNCTIONS
from gcops.testing.cases import Case, all_cases
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values

E5M2 = np.dtype(gc.float8_e5m2)  # the one that NumPy takes for a float
MASK = np.arange(6) % 2 == 0
MOVES = {
    "copy": lambda xp, x: xp.copy(xp.permute_dims(x, (1, 0))),
    "concat": lambda xp, x: xp.concat([x, xp.flip(x, 1)], 1),
    "reshape": lambda xp, x: xp.reshape(x[1:, ::2], -1),
    "tile": lambda xp, x: xp.tile(x, (2, 1)),
    "pad": lambda xp, x: xp.pad(x, 1, value=2),
    "take": lambda xp, x: xp.take(x, [4, 0, -1], 1),
    "scatter_nd": lambda xp, x: xp.scatter_nd(x, [[3], [0]], x[:2]),
    "where": lambda xp, x: xp.where(MASK, x, 1),
    "full": lambda xp, x: xp.full(x.shape, 4, x.dtype),
    "bitcast": lambda xp, x: xp.bitcast(x, np.uint8),
}


@pytest.mark.parametrize("dtype", STORAGE_ONLY, ids=str)
@pytest.mark.parametrize("name", MOVES)
def test_moves_keep_every_bit(name, dtype, rng):
    x = values(rng, (50, 6), dtype)
    want = MOVES[name](gc.reference, x)
    for got in (MOVES[name](gc, gc.asarray(x)), gc.compile(lambda y: MOVES[name](gc, y))(x)):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        assert got.numpy().tobytes() == want.tobytes()


TAKE_THEM = """
    astype bitcast broadcast_to concat copy depth_concatenate dequantize_linear expand_dims
    fill_border flatten flip gather_nd index matrix_transpose pad permute_dims put_along_axis
    quantize_linear rank reshape scatter_nd shape size split squeeze stack take take_along_axis
    tile tril triu where write_cache
    broadcast_arrays diagonal full_like meshgrid moveaxis ones_like repeat roll unstack zeros_like
    fft.fftshift fft.ifftshift imag real
"""


@pytest.mark.parametrize("dtype", [INT4, E5M2], ids=str)
def test_every_other_function_refuses_them(dtype):
    def converted(arguments):
        first = next(x.dtype for x in arguments if isinstance(x, np.ndarray))
        return [
            np.ones(x.shape, dtype) if isinstance(x, np.ndarray) and x.dtype == first else x
            for x in arguments
        ]

    cases = {x.function: x for x in all_cases() if isinstance(x.arguments[0], np.ndarray | str)}
    for name in sorted(cases.keys() - set(TAKE_THEM.split())):
        with pytest.raises(gc.DTypeError, match=f"{dtype} is only for storage"):
            FUNCTIONS[name](*converted(cases[name].arguments), **cases[name].options)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x + 1,
        lambda x: gc.compile(gc.negative)(x),
        lambda x: gc.scatter_nd(x, [[0]], x[:1], "add"),
        lambda x: gc.arange(4, dtype=x.dtype),
        lambda x: gc.random_normal(4, dtype=x.dtype),
    ],
)
def test_arithmetic_is_refused(call):
    with pytest.raises(gc.DTypeError, match="float8_e5m2 is only for storage; convert it with"):
        call(gc.ones(4, E5M2))


def test_a_number_must_fit_in_4_bits():
    with pytest.raises(gc.DTypeError, match="int4 can't hold the value 8"):
        gc.full(3, 8, gc.int4)


def test_a_4_bit_integer_is_its_bytes_low_half():
    x = gc.bitcast(np.uint8([0x1F, 0xF7, 0x80]), gc.int4)
    assert gc.astype(x, gc.int32).numpy().tolist() == [-1, 7, 0]
    assert gc.astype(x, gc.bool).numpy().tolist() == [True, True, False]


def test_past_one_binding(rng, pretend, device):
    pretend(binding_bytes=4096)
    x = values(rng, (70, 130), np.float32)
    for case in (Case("astype", x, E5M2), Case("astype", x.astype(E5M2), np.int64)):
        assert_same(*case.run(device), *case.expected())


def test_a_round_trip_is_one_trace_for_all_lengths(rng):
    traces = []

    def round_trip(xp, x):
        traces.append(xp)
        return xp.dequantize_linear(xp.quantize_linear(x, 0.25, 1, gc.int4), 0.25, 1)

    program = gc.compile(lambda x: round_trip(gc, x))
    program(np.ones(33, np.float32))
    program(np.ones(35, np.float32))  # the second shape is traced with a symbolic length
    traces.clear()
    for length in (37, 39, 41):
        x = values(rng, length, np.float32)
        assert_same(program(x), round_trip(gc.reference, x))
    assert gc not in traces


def test_the_comparison_is_exact():
    for dtype in (INT4, E5M2):
        with pytest.raises(AssertionError, match="1 apart"):
            assert_same(np.array([4], dtype), np.array([5], dtype))
