"""Every function of the standard gives what array-api-strict gives, on random calls."""

import inspect
import operator
import warnings
import zlib

import array_api_strict as strict
import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st
from standard_calls import CALLS, Call, Draw

import gcops as gc
import gcops.array_api as xp
from gcops.testing.compare import Tolerance, assert_same

DECOMPOSITIONS = """
    cholesky det eig eigh eigvals eigvalsh inv matrix_rank pinv qr slogdet solve svd svdvals
"""
STRICTS_OWN = """
    ArrayAPIStrictFlags Device __version__
    get_array_api_strict_flags reset_array_api_strict_flags set_array_api_strict_flags
"""
GIVE_NO_ARRAY = "broadcast_shapes", "can_cast", "finfo", "iinfo", "isdtype", "result_type"
QUICK_SAMPLE = ["add", "astype", "cumulative_sum", "roll", "sum", "linalg.trace"]
# Both sides round, and the terms of a sum are about 1.
TOLERANCES = {4: Tolerance(1e-5, 1e-5), 8: Tolerance(1e-12, 1e-13)}


def functions_of(module, prefix=""):
    return {prefix + x for x in module.__all__ if inspect.isfunction(getattr(module, x))}


def test_the_namespace_is_the_standards():
    assert xp.__array_api_version__ == strict.__array_api_version__
    assert set(xp.__all__) == set(strict.__all__) - set(STRICTS_OWN.split())
    assert set(xp.fft.__all__) == set(strict.fft.__all__)
    assert set(xp.linalg.__all__) == set(strict.linalg.__all__) - set(DECOMPOSITIONS.split())


def test_no_function_is_left_out():
    functions = functions_of(xp) | functions_of(xp.fft, "fft.") | functions_of(xp.linalg, "linalg.")
    assert set(CALLS) == functions - {"__array_namespace_info__"}  # which the next test compares


@pytest.mark.parametrize("kind", [None, "numeric", "integral", ("bool", "complex floating")])
def test_inspection(kind):
    ours, theirs = xp.__array_namespace_info__(), strict.__array_namespace_info__()
    assert ours.dtypes(kind=kind).keys() == theirs.dtypes(kind=kind).keys()
    assert ours.capabilities().keys() == theirs.capabilities().keys()
    assert ours.default_dtypes().keys() == theirs.default_dtypes().keys()


@pytest.mark.parametrize("name", CALLS)
def test_each_keyword_of_the_standard_is_taken(name):
    ours, theirs = (
        inspect.signature(operator.attrgetter(name)(x)).parameters for x in (xp, strict)
    )
    keywords = {n for n, x in theirs.items() if x.kind in (x.KEYWORD_ONLY, x.POSITIONAL_OR_KEYWORD)}
    assert keywords <= {n for n, x in ours.items() if x.kind is not x.POSITIONAL_ONLY}


def sent(x, module):
    if isinstance(x, list):
        return [sent(item, module) for item in x]
    if isinstance(x, tuple):
        return tuple(sent(item, module) for item in x)
    if isinstance(x, np.dtype):
        return getattr(module, x.name)
    return module.asarray(x) if isinstance(x, np.ndarray) else x


def result_of(module, name, call):
    options = {key: sent(x, module) for key, x in call.options.items()}
    return operator.attrgetter(name)(module)(*sent(call.arguments, module), **options)


def assert_agree(name, got, want):
    if name in ("finfo", "iinfo"):
        assert got._asdict() == {**vars(want), "dtype": got.dtype}
        assert getattr(strict, got.dtype.name) == want.dtype
    elif name == "result_type":
        assert getattr(strict, got.name) == want
    elif name == "unique_inverse":  # NumPy numbers the NaNs in any order
        assert_agree("values", got.values, want.values)
        rebuilt = got.values.numpy()[got.inverse_indices.numpy()]
        assert_same(rebuilt, np.from_dlpack(want.values)[np.from_dlpack(want.inverse_indices)])
        assert got.inverse_indices.dtype == np.int64
    elif isinstance(want, tuple):
        assert getattr(got, "_fields", None) == getattr(want, "_fields", None)
        for ours, theirs in zip(got, want, strict=True):
            assert_agree(name, ours, theirs)
    elif isinstance(want, int):
        assert (type(got), got) == (type(want), want)
    else:
        assert isinstance(got, gc.Tensor)
        assert_arrays_agree(name, got.numpy(), np.from_dlpack(want))


def assert_arrays_agree(name, got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if name == "unique_values":  # the standard leaves their order open
        want = np.sort(want)
    if not name.startswith("empty"):
        assert_same(got, want, TOLERANCES.get(want.real.itemsize))


def compiled_result_of(name, call):
    """The arrays among the call's arguments are the program's, and the rest are constants."""
    places = [n for n, x in enumerate(call.arguments) if isinstance(x, np.ndarray)]

    def function(*tensors):
        arguments = dict(enumerate(call.arguments)) | dict(zip(places, tensors, strict=True))
        return result_of(xp, name, Call(*arguments.values(), **call.options))

    return gc.compile(function)(*(xp.asarray(call.arguments[n]) for n in places))


def check(name, seed, compiled=False):
    call = CALLS[name](Draw(np.random.default_rng([seed, zlib.crc32(name.encode())])))
    note(f"{name}: {call}")
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        want = result_of(strict, name, call)
    assert_agree(name, result_of(xp, name, call), want)
    if compiled and name not in GIVE_NO_ARRAY:
        assert_agree(name, compiled_result_of(name, call), want)


# A call takes its dtypes, shapes and values from the seed. Most need a new pipeline.
# Hypothesis tries 0 first.
SEEDS = st.integers(0, 2**32)


@pytest.mark.parametrize("name", QUICK_SAMPLE)
@settings(max_examples=2)
@given(seed=SEEDS)
def test_a_sample(name, seed):
    check(name, seed, compiled=True)


@pytest.mark.extended
@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=3)
@given(seed=SEEDS)
def test_function(name, seed):
    check(name, seed, compiled=seed == 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=40)
@given(seed=SEEDS)
def test_function_at_length(name, seed):
    check(name, seed, compiled=True)
