"""ONNX's own node cases, at their own tolerances.

Each case passes on the device, or is refused at load for an operator or type that gcops leaves
out, or stands in DIFFERENT and keeps to its bound there. A case that moves from one of these to
another fails.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.backend.test.runner import Runner

import gcops as gc
from gcops.onnx import InferenceSession


def assert_near(case, got, *, atol):
    """ONNX's relative tolerance, with a larger absolute one."""
    Runner.assert_similar_outputs(case.expected, got, case.rtol, atol)


def assert_leaves_out_the_overhang(case, got):
    """The last window on each axis has 4 of its 5 taps inside, so its divisor is 4/5 of ONNX's."""
    factors = np.float32([1] * 8 + [5 / 4])
    want = case.expected[0] * np.einsum("i,j,k", factors, factors, factors)
    Runner.assert_similar_outputs([want], got, case.rtol, case.atol)


REPEATS = 4096
FIVE_SIGMA = 5 * 0.5 / REPEATS**0.5  # for the share of ones among that many draws, at its widest


def run_repeated(case):
    """The outputs for many copies of the feed x along a new axis."""
    model = onnx.load_from_string(case.model)
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.ClearField("shape")
    x = np.stack([case.feeds["x"]] * REPEATS)
    return InferenceSession(model).run(None, {**case.feeds, "x": x})


def assert_bernoulli(case, got):
    assert (got[0].shape, got[0].dtype) == (case.expected[0].shape, case.expected[0].dtype)
    (draws,) = run_repeated(case)
    assert set(np.append(draws, got)) == {0, 1}
    # ONNX's function body gives 1 with the opposite probability to the one that it specifies.
    chances = 1 - case.feeds["x"] if "expanded" in case.name else case.feeds["x"]
    assert_allclose(draws.mean(0), chances, 0, FIVE_SIGMA)


def assert_dropout(case, got):
    x, ratio = case.feeds["x"], case.feeds["r"]
    assert [(y.shape, y.dtype) for y in got] == [(y.shape, y.dtype) for y in case.expected]
    repeated = run_repeated(case)
    for y, *masks in (got, repeated):
        assert_allclose(y, np.where(y == 0, 0, x / (1 - ratio)), 1e-6)
        for mask in masks:
            assert_array_equal(mask, y != 0)
    assert_allclose((repeated[0] == 0).mean(0), ratio, 0, FIVE_SIGMA)


class Difference(NamedTuple):
    pattern: str  # for the names of cases
    reason: str
    check: Callable  # of the case and its outputs


RANDOM = "expects NumPy's random draws"
ROUNDED = "the expanded expression rounds 1 + x to 1"
LOG_SOFTMAX = r"test_logsoftmax_small_log_probability_{}_.*_expanded(_ver18)?"

# Each comment gives the error on lavapipe.
DIFFERENT = [
    Difference(r"test_bernoulli.*", RANDOM, assert_bernoulli),
    Difference(r"test_training_dropout(_default)?(_mask)?", RANDOM, assert_dropout),
    Difference(LOG_SOFTMAX.format("float16"), ROUNDED, partial(assert_near, atol=2e-4)),  # 9.1e-5
    Difference(LOG_SOFTMAX.format("float32"), ROUNDED, partial(assert_near, atol=2e-7)),  # 3.1e-8
    Difference(LOG_SOFTMAX.format("float64"), ROUNDED, partial(assert_near, atol=2e-17)),  # 8.5e-18
    # ONNX Runtime differs on these too.
    Difference(
        r"test_dft_inverse(_opset19)?",
        "expects NumPy's rounding error where the result is 0",
        partial(assert_near, atol=1.9e-6),  # 1.9e-7
    ),
    Difference(
        r"test_attention_4d_causal_fp16(_expanded)?",
        "two elements are off by two units in the last place",
        partial(assert_near, atol=1e-3),  # 4.9e-4
    ),
    Difference(
        r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
        "counts the overhang of ceil_mode as padding",
        assert_leaves_out_the_overhang,
    ),
]


def difference_of(case):
    return next((x for x in DIFFERENT if re.fullmatch(x.pattern, case.name)), None)


@pytest.mark.extended
def test_case(node_case):
    case = node_case
    if case.left_out:
        with pytest.raises(gc.UnsupportedError, match=r"node '.*' \(opset \d+.*\): gcops lacks"):
            InferenceSession(case.model)
        return

    with gc.trace() as events:
        got = InferenceSession(case.model).run(None, case.feeds)
    if difference := difference_of(case):
        difference.check(case, got)
        if difference.reason != RANDOM:  # ten draws may match by chance
            with pytest.raises(AssertionError):
                Runner.assert_similar_outputs(case.expected, got, case.rtol, case.atol)
        return
    Runner.assert_similar_outputs(case.expected, got, case.rtol, case.atol)
    assert any(event.kind == "dispatch" for event in events) or not computes_on_a_feed(case)


# Here the feeds only decide a shape, such as a mask's, or which constant is the result.
ONLY_STEERED = {"Shape", "Size", "ConstantOfShape", "EyeLike", "Dropout", "If"}


def computes_on_a_feed(case):
    """False where every output is empty, or a run of some feed's bytes: a view or a transfer."""
    feeds = [x.tobytes() for x in case.feeds.values()]
    is_new = [all(x.tobytes() not in feed for feed in feeds) for x in case.expected]
    return any(feeds[:1]) and any(is_new) and not case.operators <= ONLY_STEERED


def test_the_docs_have_the_counts(node_cases, pytestconfig):
    refused = sum(case.left_out for case in node_cases)
    different = sum(bool(difference_of(case)) and not case.left_out for case in node_cases)
    passed = len(node_cases) - refused - different
    assert passed >= 2020
    counts = f"| gcops | {passed:,} | {refused} | {different} |"
    assert counts in (pytestconfig.rootpath / "docs/onnx.md").read_text()
