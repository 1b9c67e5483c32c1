"""Narrow and 64-bit dtypes on a device that has only 32-bit types."""

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import gcops as gc
from gcops.core.tuning import GPU
from gcops.testing.compare import assert_same

NARROW = "bool", "int8", "uint16", "float16"
WIDE = "int64", "uint64"

BINARY = (
    *("add", "subtract", "multiply", "maximum", "minimum", "floor_divide", "remainder", "pow"),
    *("equal", "not_equal", "less", "greater_equal", "bitwise_and", "bitwise_or", "bitwise_xor"),
    *("bitwise_left_shift", "bitwise_right_shift"),
)
UNARY = "negative", "abs", "sign", "bitwise_invert", "floor"


@pytest.fixture(autouse=True)
def only_32_bit_types(pretend):
    pretend(tuning=GPU, without="narrow_storage int64 float64 float16 cooperative_matrix")


def assert_as_reference(name, *arguments, **options):
    got = getattr(gc, name)(*arguments, **options).numpy()
    want = getattr(gc.reference, name)(*arguments, **options)
    np.testing.assert_array_equal(got, want, strict=True)


def edges(dtype):
    """Values on both sides of each carry and sign, and small ones to shift and raise by."""
    near = [2**n + step for n in (0, 5, 6, 31, 32, 33, 62, 63) for step in (-1, 0, 1)]
    numbers = [*near, *(-n for n in near), 0x0123456789ABCDEF, 3**39]
    return np.array([n % 2**64 for n in numbers], np.uint64).view(dtype)


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("name", BINARY)
def test_binary_functions_on_every_pair_of_edges(name, dtype):
    assert_as_reference(name, edges(dtype)[:, None], edges(dtype))


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("name", UNARY)
def test_unary_functions(name, dtype):
    assert_as_reference(name, edges(dtype))


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("name", ["sum", "prod", "max", "min", "mean", "cumulative_sum", "argmax"])
def test_reductions_and_scans(name, dtype, rng):
    x = rng.choice(edges(dtype), (3, 700))
    assert_as_reference(name, x | 1 if name == "prod" else x, axis=1)


@hypothesis.given(arrays(np.int64, 16), arrays(np.int64, 16), arrays(np.int64, 16))
def test_a_fused_expression(a, b, c):
    def function(a, b, c):
        return gc.where(a < b, a * b + c, (a - 2**40) // c)

    with np.errstate(all="ignore"):
        want = np.where(a < b, a * b + c, (a - 2**40) // c)
    assert_same(gc.compile(function)(a, b, c).numpy(), want)


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("other", ["bool", "int8", "uint32", "int32", "float16", "float32"])
def test_casts_from_64_bits(dtype, other):
    # float32 keeps 24 bits. The last one decides on which side of a tie these fall.
    ties = [(2**24 + odd << 30) + step for odd in (1, 3) for step in (-1, 0, 1)]
    with np.errstate(over="ignore"):
        assert_as_reference("astype", np.append(edges(dtype), np.array(ties, dtype)), other)


@pytest.mark.parametrize(
    "x",
    [
        np.float32(
            [0, -0.9, 1.9, -(2**31), 2**32 + 512, -(2**40) - 2**17, 2**63 - 2**39, -(2**63)]
        ),
        np.float16([-65504, 0.5, 3]),
        np.int8([-128, -1, 127]),
        np.uint32([0, 2**31, 2**32 - 1]),
        np.array([True, False]),
    ],
    ids=lambda x: x.dtype.name,
)
def test_casts_to_64_bits(x):
    assert_as_reference("astype", x, "int64")


def test_arange_and_scatter_carry_into_the_high_word():
    assert_as_reference("arange", 2**32 - 5, -(2**36), -(2**31) - 1)
    updates = np.int64([2**32 - 1, 1, -(2**40), 2**32 - 1])
    for reduction in "add", "multiply", "max", "min":
        arguments = np.int64([1, 3]), np.int64([0, 0, 1, 0]), updates
        assert_as_reference("put_along_axis", *arguments, axis=0, reduction=reduction)


def test_what_needs_native_64_bit_types_is_refused(steps):
    x = gc.asarray(np.ones((2, 2), np.int64))

    def refused(call, feature):
        with pytest.raises(gc.UnsupportedError, match=f"needs the device feature '{feature}'"):
            call()

    assert steps(refused, lambda: x @ x, "int64") == []
    assert steps(refused, lambda: gc.astype(x, "float64"), "float64") == []


@pytest.mark.parametrize("dtype", NARROW)
@hypothesis.given(st.lists(st.integers(0, 9), min_size=1, max_size=5))
def test_dispatches_store_to_neighbours_in_one_word(dtype, lengths):
    rng = np.random.default_rng(0)
    parts = [rng.integers(0, 100, (3, n)).astype(dtype) for n in lengths]
    assert_as_reference("concat", parts, axis=1)
    joined = gc.compile(lambda *parts: gc.concat(parts, axis=1))(*map(gc.asarray, parts))
    assert_same(joined.numpy(), np.concatenate(parts, 1))


@pytest.mark.parametrize("dtype", NARROW)
def test_a_store_leaves_the_rest_of_its_word(dtype, rng):
    x = rng.integers(1, 100, (1, 2, 3, 3)).astype(dtype)
    padded = gc.fill_border(gc.asarray(x, padding=1), value=0)
    np.testing.assert_array_equal(padded.numpy(padded=True), np.pad(x, [(0, 0)] * 2 + [(1, 1)] * 2))
    assert_as_reference("permute_dims", x[0], (2, 0, 1))
