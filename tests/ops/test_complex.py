"""Complex numbers."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gcops as gc
from gcops.core.dtypes import COMPLEX
from gcops.testing.cases import all_cases
from gcops.testing.compare import assert_same, mismatch
from gcops.testing.inputs import extremes, values

TRANSCENDENTAL = [
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "exp", "log", "log10", "sin",
    "sinh", "sqrt", "tan", "tanh",
]  # fmt: skip
OTHER_UNARY = [
    "abs", "conj", "expm1", "isfinite", "isinf", "isnan", "log1p", "log2", "negative", "positive",
    "reciprocal", "round", "sign", "square",
]  # fmt: skip
BINARY = ["add", "divide", "equal", "multiply", "not_equal", "pow", "subtract"]
inf, nan = np.inf, np.nan


def grid(parts, dtype):
    return np.array([complex(*pair) for pair in itertools.product(parts, repeat=2)], dtype)


def ulps(count, dtype):
    return count * np.finfo(dtype).eps, 4 * np.finfo(dtype).tiny


@pytest.mark.extended
@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
@pytest.mark.parametrize("name", TRANSCENDENTAL)
def test_branch_cuts_special_values_and_accuracy(name, dtype, rng):
    limits = np.finfo(dtype)
    sizes = [0.0, 1e-30, 1e-5, 0.5, 1 - limits.eps, 1, 1 + limits.eps, 2, 25, 1e12, inf]
    sizes += [np.log(limits.max) + 0.2, limits.max / 2]
    spread = values(rng, 2000, dtype) * 10 ** rng.uniform(-6, 2, 2000)
    z = np.concatenate([grid([*sizes, *np.negative(sizes), nan], dtype), spread.astype(dtype)])
    got = getattr(gc, name)(z).numpy()

    with np.errstate(all="ignore"):
        want = getattr(np, name)(z.astype(np.clongdouble)).astype(dtype)
    # The array API leaves some signs open beside a NaN or an infinity.
    has_open_signs = ~np.isfinite(z) & np.isnan(want)
    for ours, theirs in ((got.real, want.real), (got.imag, want.imag)):
        is_open = has_open_signs | (~np.isfinite(z) & (theirs == 0))
        assert_same(*(np.where(is_open, abs(x), x) for x in (ours, theirs)), ulps(8, dtype))
        assert (np.signbit(ours) == np.signbit(theirs))[~is_open & ~np.isnan(theirs)].all()


@pytest.mark.parametrize(
    ("name", "z", "want"),
    [
        ("sqrt", [complex(-4, 0.0), complex(-4, -0.0)], [2j, -2j]),
        ("sqrt", [complex(nan, inf), complex(inf, nan)], [complex(inf, inf), complex(inf, nan)]),
        ("log", [complex(-1, -0.0), 0], [-np.pi * 1j, -inf]),
        ("abs", [complex(nan, -inf), 3e38 + 1e38j], [inf, 3.1622777e38]),
        ("sign", [0, complex(nan, 1), 3e38 + 3e38j], [0, complex(nan, nan), (1 + 1j) / 2**0.5]),
        ("tanh", [complex(inf, nan), 100 + 1j], [1, 1]),
    ],
)
def test_values_by_hand(name, z, want):
    got = getattr(gc, name)(np.complex64(z))
    assert_same(got, np.array(want).astype(got.dtype))


@pytest.mark.extended
@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_functions_near_zero_keep_their_precision(dtype, rng):
    z = (values(rng, 200, dtype) * np.finfo(dtype).eps ** 0.5).astype(dtype)
    assert_same(gc.expm1(z), z + z * z / 2, ulps(4, dtype))
    assert_same(gc.log1p(z), z - z * z / 2, ulps(4, dtype))
    edges = np.array([complex(-inf, nan), complex(inf, 0), complex(nan, 0), -1], dtype)
    assert_same(gc.expm1(edges[:3]), np.array([-1, inf, complex(nan, 0)], dtype))
    assert_same(gc.log1p(edges), np.array([complex(inf, nan), inf, complex(nan, nan), -inf], dtype))


@pytest.mark.extended
@pytest.mark.parametrize("name", [*OTHER_UNARY, *BINARY])
def test_the_other_elementwise_functions(name, rng):
    special = name.startswith("is") or name in ("abs", "add", "conj", "equal", "not_equal", "round")
    make = extremes if special else values
    inputs = [make(rng, shape, np.complex128) for shape in [(9, 40), 40][: 1 + (name in BINARY)]]
    assert_same(getattr(gc, name)(*inputs), getattr(gc.reference, name)(*inputs))


def test_whole_powers_are_exact():
    z = np.complex64([1j, 1 + 1j, 0, 0, 2j])
    assert_same(
        gc.pow(z, np.complex64([2, 4, 0, 3, -1])), np.complex64([-1, -4, 1, 0, -0.5j]), (0, 0)
    )


@pytest.mark.parametrize(
    ("first", "second", "want"),
    [
        (np.float32([2]), 1j, np.complex64),
        (np.float64([2]), 1j, np.complex128),
        (np.int64([2]), 1j, np.complex64),
        (np.complex64([2]), 1.5, np.complex64),
        (np.complex64([2]), np.complex128(1j), np.complex64),
        (np.complex64([2]), np.int64([3]), np.complex64),
        (np.complex64([2]), np.float64([3]), np.complex128),
    ],
)
def test_promotion(first, second, want):
    assert_same(gc.reference.multiply(first, second), (first * second).astype(want))


def test_the_parts_are_views(rng, steps):
    z = values(rng, (3, 4), np.complex128)
    tensor = gc.asarray(z)[::-1, 1:]
    assert steps(gc.imag, tensor) == []
    assert_same(gc.real(tensor), z[::-1, 1:].real)
    assert_same(gc.imag(tensor), z[::-1, 1:].imag)
    assert_same(gc.imag(z.real), np.zeros((3, 4)))


MOVES_AND_SUMS = {
    "transpose": lambda m, z: m.reshape(m.permute_dims(z, (1, 0)), -1),
    "stack": lambda m, z: m.stack([z, z[::-1]], 1),
    "tile": lambda m, z: m.tile(z, (2, 2)),
    "triu": lambda m, z: m.triu(z),
    "pad": lambda m, z: m.pad(z, 1, "wrap"),
    "take_along_axis": lambda m, z: m.take_along_axis(z, np.array([[0, -1]]), 1),
    "gather_nd": lambda m, z: m.gather_nd(z, np.array([[0, -1]])),
    "scatter": lambda m, z: m.scatter_nd(
        z, np.array([[0, 0], [0, 0]]), m.stack([z[-1, 0], z[-1, -1]])
    ),
    "scatter add": lambda m, z: m.put_along_axis(z, np.array([[0, 0]]), 1j, 1, "add"),
    "mean": lambda m, z: m.mean(z, 0, True),
    "prod": lambda m, z: m.prod(z),
    "cumulative_sum": lambda m, z: m.cumulative_sum(z, 1, True, True),
    "cumulative_prod": lambda m, z: m.cumulative_prod(z, 1, True, True),
    "all": lambda m, z: m.all(m.round(z), 0),
    "dot": lambda m, z: m.matmul(z[0], z[-1]),
    "linear": lambda m, z: m.linear(z, z, z[:, 0]),
    "einsum": lambda m, z: m.einsum("ij,kj->kij", z, z),
}


@pytest.mark.extended
@pytest.mark.parametrize("name", MOVES_AND_SUMS)
@settings(max_examples=4)
@given(st.integers(1, 5), st.integers(1, 9), st.sampled_from(COMPLEX))
def test_decompositions(name, rows, columns, dtype):
    function, z = MOVES_AND_SUMS[name], values(np.random.default_rng(0), (rows, columns), dtype)
    want = function(gc.reference, z)
    assert_same(function(gc, z), want)
    assert_same(gc.compile(lambda z: function(gc, z))(gc.asarray(z)), want)


def test_empty_reductions_and_products():
    z = np.ones((2, 0), np.complex64)
    assert_same(gc.prod(z, 1), np.complex64([1, 1]))
    assert_same(gc.sum(z, 1), np.complex64([0, 0]))
    assert_same(gc.mean(z, 1), np.full(2, complex(nan, nan), np.complex64))
    assert_same(gc.matmul(z, z.T), np.zeros((2, 2), np.complex64))


@pytest.mark.extended
def test_past_one_binding(pretend, rng):
    z = values(rng, (40, 30), np.complex128)
    pretend(binding_bytes=4096)
    for name, *rest in [("multiply", z), ("prod", 1), ("sum", 0), ("take", np.array([39, 0]), 0)]:
        assert_same(getattr(gc, name)(z, *rest), getattr(gc.reference, name)(z, *rest))


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_program_fuses_complex_arithmetic(rng, steps, precision):
    def function(z, x, shift):
        return abs(gc.conj(z) * x * 2j + shift)

    z, x = (gc.asarray(values(rng, 50, dtype)) for dtype in (np.complex64, np.float32))
    program = gc.compile(function, precision=precision)
    for shift in (1j, 2 - 3j):
        assert_same(program(z, x, shift), function(z, x, shift))
    assert len(program.describe()["compilations"]) == 1
    assert sum("multiply" in name for name in steps(program, z, x, 1j)) == 1


@pytest.mark.extended
def test_a_program_takes_no_complex_graph_for_a_real_pattern(rng):
    def norm(z):
        centred = z - gc.mean(z, -1, True)
        return centred / gc.sqrt(gc.mean(centred * centred, -1, True) + 1e-5)

    z = gc.asarray(values(rng, (2, 8), np.complex64))
    assert_same(gc.compile(norm)(z), norm(z))


def test_a_programs_results_share_memory_as_eager_ones_do(rng):
    def function(z):
        doubled = z + z
        return doubled, gc.imag(doubled)

    whole, imaginary = gc.compile(function)(gc.asarray(values(rng, 4, np.complex64)))
    imaginary[...] = 7
    assert (whole.numpy().imag == 7).all()


def test_a_complex_carry(rng):
    def powers(z):
        return gc.scan(lambda carry, x: (carry * x, carry), z[0], z)

    z = gc.asarray(np.exp(1j * values(rng, (40, 3), np.float32)))
    want = np.cumprod(np.concatenate([z.numpy()[:1], z.numpy()]), 0)
    for last, earlier in (gc.compile(powers)(z), powers(z)):
        assert_same(last, want[-1])
        assert_same(earlier, want[:-1])


def _complex(x):
    if isinstance(x, np.ndarray) and x.dtype == np.float32:
        return np.complex64(1 + 0.5j) * np.where(abs(x) < 100, x, 1)
    return [*map(_complex, x)] if isinstance(x, list) else x


@pytest.mark.extended
def test_every_function_takes_complex_numbers_or_refuses_them(device):
    cases = {x.function: x for x in reversed([*all_cases()]) if "float32[" in str(x)}
    taken = set()
    for name, case in cases.items():
        case.arguments = [*map(_complex, case.arguments)]
        try:
            wanted = case.expected()
        except gc.DTypeError:
            continue
        taken.add(name)
        if name not in (*TRANSCENDENTAL, *OTHER_UNARY, *BINARY):
            reports = [
                mismatch(*pair, (1e-4, 1e-4)) for pair in zip(case.run(device), wanted, strict=True)
            ]
            assert not any(reports), (name, reports)
    assert taken >= {"concat", "matmul", "sum"}
    assert taken.isdisjoint({"clip", "conv", "floor", "less", "max", "relu", "softmax", "sort"})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (gc.max, "max: needs real inputs, got complex64"),
        (gc.floor, "floor: needs .* inputs, got complex64"),
        (lambda z: gc.less(z, 1), "less: needs .* inputs, got complex64"),
        (lambda z: gc.astype(z, np.float32), r"float32 can't hold complex64; take real\(x\)"),
        (lambda z: float(gc.asarray(z[0])), "float: needs a real number"),
        (lambda z: gc.take(z, z), "take: .*complex64"),
        (lambda z: gc.put_along_axis(z, [0], z[:1], 0, "max"), "'max' needs real inputs"),
    ],
)
def test_errors(call, message):
    with pytest.raises(gc.DTypeError, match=message):
        call(np.ones(3, np.complex64))


def test_complex128_needs_float64(pretend):
    pretend(without="float64")
    with pytest.raises(gc.UnsupportedError, match="complex128 needs the device feature 'float64'"):
        gc.asarray([1j])
