"""The float functions, in ULPs, from the smallest arguments to the largest."""

import ml_dtypes
import numpy as np
import pytest

import gcops as gc

DTYPES = [np.float32, np.float64]
HALVES = [np.float16, ml_dtypes.bfloat16]
COUNT = 8192

# The worst error that is allowed, on any device. In float64 the reference's own is part of it.
UNARY = {
    "sqrt": 0,
    "reciprocal": 0,
    "floor": 0,
    "ceil": 0,
    "trunc": 0,
    "round": 0,
    "exp": 1,
    "expm1": 2,
    "log": 1,
    "log1p": 1,
    "log2": 1,
    "log10": 2,
    "sin": 3,
    "cos": 3,
    "tan": 6,
    "asin": 5,
    "acos": 5,
    "atan": 4,
    "sinh": 8,
    "cosh": 4,
    "tanh": 4,
    "asinh": 3,
    "acosh": 3,
    "atanh": 3,
    "erf": 2,
    "softplus": 3,
}
BINARY = {
    "divide": 0,
    "fmod": 0,
    "remainder": 0,
    "copysign": 0,
    "nextafter": 0,
    "floor_divide": 2,
    "hypot": 1,
    "atan2": 4,
}


def landmarks(dtype):
    limits = ml_dtypes.finfo(dtype)
    sizes = [0, limits.tiny * 4, 0.5, 1, 1.5, 2, 2.5, 3, 7, 200, 8000, limits.max, np.inf, np.nan]
    return np.array([*sizes, *np.negative(sizes)], dtype)


def arguments(rng, dtype):
    limits = np.finfo(dtype)
    sizes = [
        np.exp2(rng.uniform(limits.minexp + 2, limits.maxexp - 0.01, COUNT)),
        np.exp2(rng.uniform(-30, 30, COUNT)),
        rng.uniform(0, 6, COUNT),
        rng.uniform(0, np.log(limits.max) + 2, COUNT),
        1 + rng.choice([-1, 1], COUNT) * np.exp2(rng.uniform(-limits.nmant, 0, COUNT)),
        np.arange(COUNT) * np.pi / 2,
    ]
    return (np.concatenate(sizes) * rng.choice([-1, 1], COUNT * len(sizes))).astype(dtype)


def every_normal(dtype):
    """Each value of a 16-bit dtype, but for those that are subnormal in float32."""
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(invalid="ignore"):
        size = abs(x.astype(float))
    return np.append(x[(size == 0) | (size >= np.finfo(np.float32).tiny)], dtype(np.nan))


def assert_within(ulps, got, want, *inputs):
    """A device may flush subnormals, so errors below the smallest normal number don't count."""
    got, limits = np.asarray(got), np.finfo(want.dtype)
    with np.errstate(all="ignore"):
        gap = np.abs(got - want)
        errors = gap / (np.ldexp(limits.eps, np.frexp(want)[1] - 1).astype(float))
    errors[(got == want) | (gap <= limits.tiny) | (np.isnan(got) & np.isnan(want))] = 0
    errors[np.isnan(errors)] = np.inf
    n = errors.argmax()
    assert errors[n] <= ulps, f"{[x[n] for x in inputs]} gave {got[n]}, not {want[n]}"
    zeros = (want == 0) & (got == 0)
    np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(want[zeros]))


def check(name, ulps, *inputs):
    assert_within(ulps, getattr(gc, name)(*inputs), getattr(gc.reference, name)(*inputs), *inputs)


def with_pairs_of_landmarks(x1, x2):
    first, second = np.meshgrid(landmarks(x1.dtype), landmarks(x1.dtype))
    return np.append(x1, first), np.append(x2, second)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", UNARY)
def test_unary(name, dtype, rng):
    check(name, UNARY[name], np.append(arguments(rng, dtype), landmarks(dtype)))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", BINARY)
def test_binary(name, dtype, rng):
    x1, x2 = arguments(rng, dtype), arguments(rng, dtype)
    if name == "remainder":  # a subnormal that is flushed on the way moves the result by all of x2
        x2[np.abs(x2) < np.finfo(dtype).tiny / np.finfo(dtype).eps] = 3
    check(name, BINARY[name], *with_pairs_of_landmarks(x1, x2))


@pytest.mark.parametrize("dtype", DTYPES)
def test_quotients_and_roots_near_a_tie(dtype):
    limits = np.finfo(dtype)
    near_one = (1 + np.arange(-512, 512) * limits.epsneg).astype(dtype)
    x = np.outer(np.ldexp(dtype(1), [limits.minexp + 2, 0, 1, limits.maxexp - 3]), near_one)
    check("reciprocal", 0, x.ravel())
    check("sqrt", 0, x.ravel())


@pytest.mark.parametrize("dtype", DTYPES)
def test_sigmoid(dtype, rng):
    x = arguments(rng, dtype)
    with np.errstate(over="ignore"):
        want = (1 / (1 + np.exp(-x.astype(float)))).astype(dtype)
    assert_within(4, gc.sigmoid(x), want, x)


def test_gelu_keeps_its_negative_tail(rng):
    x = arguments(rng, np.float32)
    check("gelu", 8, np.maximum(x, -12))


@pytest.mark.parametrize("dtype", [np.float16, *DTYPES])
def test_gelu_far_from_zero(dtype):
    most = np.finfo(dtype).max
    check("gelu", 0, np.array([0, -0.0, 40, -40, most, -most, np.inf, -np.inf, np.nan], dtype))


@pytest.mark.parametrize("name", ["erf", "gelu"])
def test_every_float16_is_all_but_correctly_rounded(name):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    x = x[np.isfinite(x)]
    got, want = getattr(gc, name)(x).numpy(), getattr(gc.reference, name)(x.astype(float))
    ulp = np.ldexp(1.0, np.frexp(np.maximum(np.abs(want), 2.0**-14))[1] - 11)
    assert np.max(np.abs(got - want) / ulp) < 0.52


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize(
    ("name", "others"),
    [
        *((name, ()) for name in ("exp", "sigmoid", "tanh", "log", "log1p", "log2", "log10")),
        *(("pow", (exponent,)) for exponent in (0.5, 3, -4, -1, 0, 2.25)),
    ],
    ids=str,
)
def test_the_short_forms_for_every_16_bit_float(name, others, dtype):
    x, limits = every_normal(dtype), ml_dtypes.finfo(dtype)
    got = getattr(gc, name)(x, *others).numpy().astype(float)
    # NumPy takes a square root for a scalar exponent of 0.5, and so differs from C at -0 and -inf.
    want = getattr(gc.reference, name)(
        x.astype(float), *(np.full(x.shape, n, float) for n in others)
    )
    with np.errstate(all="ignore"):
        rounded = want.astype(dtype).astype(float)
    special = ~np.isfinite(rounded) | (want == 0)
    np.testing.assert_array_equal(got[special], rounded[special])
    got, want = got[~special], want[~special]
    ulp = np.ldexp(float(limits.eps), np.frexp(np.maximum(abs(want), float(limits.tiny)))[1] - 1)
    assert np.all(abs(got - want) < np.maximum(0.52 * ulp, np.finfo(np.float32).tiny))


@pytest.mark.parametrize("dtype", HALVES)
def test_16_bit_quotients_and_roots_are_correctly_rounded(dtype, rng):
    x = every_normal(dtype)
    a, b = with_pairs_of_landmarks(np.tile(x, 4), rng.choice(x, 4 * x.size))
    for name, inputs in (("sqrt", [x]), ("divide", [a, b])):
        got, want = (getattr(side, name)(*inputs) for side in (gc, gc.reference))
        assert_within(0, got.numpy().astype(np.float32), want.astype(np.float32), *inputs)


@pytest.mark.parametrize(("dtype", "ulps"), [(np.float32, 3), (np.float64, 16)])
def test_pow_over_the_whole_range_of_results(dtype, ulps, rng):
    base = np.abs(arguments(rng, dtype))
    base = base[(base != 1) & (base != 0)][: 5 * COUNT]
    limit = np.log(np.finfo(dtype).max)
    exponent = (rng.uniform(-limit, limit, base.size) / np.log(base)).astype(dtype)
    check("pow", ulps, *with_pairs_of_landmarks(base, exponent))


@pytest.mark.parametrize("dtype", DTYPES)
def test_whole_results_are_exact(dtype):
    most = 2 ** (np.finfo(dtype).nmant + 1)
    powers = [(b, n, b**n) for b in range(-300, 300) for n in range(53) if abs(b**n) <= most]
    base, exponent, want = np.array(powers * 4, dtype).T
    np.testing.assert_array_equal(gc.pow(base, exponent).numpy(), want)
    n = np.arange(44) % 11
    np.testing.assert_array_equal(gc.log10((10**n).astype(dtype)).numpy(), n)
    np.testing.assert_array_equal(gc.log2(np.ldexp(dtype(1), -12 * n)).numpy(), -12 * n)


def test_the_float64_that_is_nearest_to_a_quarter_turn():
    x = np.full(4, np.ldexp(6381956970095103, 797))
    assert gc.cos(x).numpy() == pytest.approx(-4.687165924254628e-19, rel=1e-15, abs=0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_logarithm_of_subnormals(dtype):
    check("log", 1, np.finfo(dtype).smallest_subnormal * np.array([1, 3, 1000, -1], dtype))
