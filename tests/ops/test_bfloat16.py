"""bfloat16 does all that float16 does."""

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

import gcops as gc
from gcops.core.dtypes import BFLOAT16, FLOAT16
from gcops.core.tuning import GPU
from gcops.testing.cases import Case, all_cases
from gcops.testing.cases.elementwise import OF_FLOATS, OF_TWO_FLOATS
from gcops.testing.compare import EXACT, Tolerance, assert_same
from gcops.testing.inputs import values

COARSER = 8  # it has three bits of precision less than float16
SMALLEST_NORMAL = float(np.finfo(np.float32).tiny)
ONE_ULP = Tolerance(2.0**-7, SMALLEST_NORMAL)  # a device may flush subnormals
# Near the least normal number, a flushed intermediate shows in these, as it does in float32.
UNDERFLOWING = "gelu", "floor_divide", "remainder"

with np.errstate(invalid="ignore"):
    EVERY_VALUE = np.arange(1 << 16, dtype=np.uint16).view(BFLOAT16)
    EVERY_VALUE = EVERY_VALUE[~((abs(EVERY_VALUE) < SMALLEST_NORMAL) & (EVERY_VALUE != 0))]
    EVERY_VALUE[np.isnan(EVERY_VALUE)] = np.nan  # NumPy warns of signalling ones


def in_bfloat16(x):
    if isinstance(x, list | tuple):
        return type(x)(map(in_bfloat16, x))
    if isinstance(x, np.ndarray):
        return x.astype(BFLOAT16) if x.dtype == FLOAT16 else x
    return BFLOAT16 if isinstance(x, np.dtype) and x == FLOAT16 else x


def twin(case):
    options = {name: in_bfloat16(x) for name, x in case.options.items()}
    tolerance = case.tolerance and Tolerance(*(COARSER * x for x in case.tolerance))
    arguments = in_bfloat16(case.arguments)
    return Case(case.function, *arguments, tolerance=tolerance, padding=case.padding, **options)


TWINS = [twin(x) for x in all_cases() if "float16" in str(x).replace("bfloat16", "")]


def assert_passes(case, device):
    for got, want in zip(case.run(device), case.expected(), strict=True):
        assert_same(got, want, case.tolerance)


@pytest.mark.extended
@pytest.mark.parametrize("case", TWINS, ids=str)
def test_each_case_of_float16(case, device):
    assert_passes(case, device)


@pytest.mark.slow
@pytest.mark.parametrize("case", TWINS, ids=str)
def test_each_case_on_a_gpu_with_only_32_bit_types(case, device, pretend):
    pretend(tuning=GPU, compute_units=64, without="narrow_storage int64 float64 float16")
    assert_passes(case, device)


def assert_accurate(device, name, *inputs):
    if name in UNDERFLOWING:
        in_float32 = getattr(gc, name)(*(x.astype(np.float32) for x in inputs)).numpy()
        with np.errstate(over="ignore"):
            assert_same(getattr(gc, name)(*inputs), in_float32.astype(BFLOAT16), EXACT)
    else:
        assert_passes(Case(name, *inputs, tolerance=ONE_ULP), device)


@pytest.mark.slow
@pytest.mark.parametrize("name", OF_FLOATS.split())
def test_a_function_on_every_value(name, device):
    assert_accurate(device, name, EVERY_VALUE)


@pytest.mark.slow
@pytest.mark.parametrize("name", OF_TWO_FLOATS.split())
def test_a_function_of_two_values(name, device, rng):
    assert_accurate(device, name, EVERY_VALUE, rng.permutation(EVERY_VALUE))


def test_gelu_keeps_the_tail_that_float16_has_no_range_for(device):
    assert_passes(Case("gelu", np.arange(-12, 0, 0.25).astype(BFLOAT16), tolerance=ONE_ULP), device)


def test_large_values_sort_below_infinity_and_nan():
    x = np.array([np.nan, 3e38, -np.inf, 1e37, np.inf, -3e38], BFLOAT16)
    assert gc.argsort(x).numpy().tolist() == [2, 5, 3, 1, 4, 0]


def test_sums_accumulate_in_float32():
    ones = np.ones((1, 1024), BFLOAT16)  # in bfloat16, 256 + 1 is 256
    assert gc.sum(ones).item() == gc.matmul(ones, ones.T).item() == 1024


STEPS = {
    "scale": lambda x, y: x * 1.7 + y,
    "divide": lambda x, y: x / y,
    "nextafter": gc.nextafter,
    "through float16": lambda x, y: gc.astype(gc.astype(x, gc.float16) * 0.3, gc.bfloat16),
    "through float32": lambda x, y: gc.astype(gc.astype(x, gc.float32) * 0.3, gc.bfloat16),
    "through float8": lambda x, y: gc.astype(gc.astype(x, gc.float8_e5m2), gc.bfloat16),
}


@pytest.mark.extended
@hypothesis.settings(max_examples=8)
@hypothesis.given(st.lists(st.sampled_from(list(STEPS)), min_size=2, max_size=4))
def test_a_fused_chain_rounds_where_eager_calls_do(names):
    def chain(x, y):
        for name in names:
            x = STEPS[name](x, y)
        return gc.astype(x, gc.float32)

    x, y = map(gc.asarray, values(np.random.default_rng(0), (2, 512), BFLOAT16))
    assert_same(gc.compile(chain)(x, y), chain(x, y), EXACT)


def test_both_roundings_of_one_result_are_kept(rng):
    def twice(x):
        return gc.astype(gc.astype(gc.astype(x * 3, gc.float16), gc.bfloat16), gc.float32)

    x = values(rng, 4096, np.float32)
    want = (x * 3).astype(FLOAT16).astype(BFLOAT16).astype(np.float32)
    assert_same(gc.compile(twice)(x), want, EXACT)


def test_an_epilogue_sees_the_rounded_product(rng, steps):
    def layer(x, w):
        return gc.astype(x @ w, gc.float32) + 1

    x, w = map(gc.asarray, rng.integers(-20, 20, (2, 16, 16)).astype(BFLOAT16))  # sums are exact
    program = gc.compile(layer)
    assert_same(program(x, w), layer(x, w), EXACT)
    assert "add" not in steps(program, x, w)


def test_its_scalars_are_numbers():
    assert gc.reference.leaky_relu(np.float32(-3), gc.bfloat16(0.5)) == -1.5


def test_a_loop_carries_it():
    def halved(x):
        return gc.scan(lambda total, row: (total * 0.5 + row, total), x[0], x)[0]

    x = np.arange(12).reshape(4, 3).astype(BFLOAT16)
    assert_same(gc.compile(halved)(x), np.array([12.75, 14.6875, 16.625], BFLOAT16), EXACT)


def test_the_comparison_sees_a_wrong_value():
    with pytest.raises(AssertionError, match="4 ULP apart"):
        assert_same(np.array([1.03125], BFLOAT16), np.array([1], BFLOAT16))
