"""ONNX's own node cases, at their own tolerances.

Each case passes on the device, or is refused at load for an operator or type that gcops leaves
out, or stands in DIFFERENT. A case that moves from one of these to another fails.
"""

import re

import pytest
from onnx.backend.test.runner import Runner

import gcops as gc
from gcops.onnx import InferenceSession

# A pattern for the names of cases, and why they differ.
DIFFERENT = {
    r"test_bernoulli.*|test_training_dropout(_default)?(_mask)?": "expects NumPy's random draws",
    r"test_logsoftmax_small_log_.*_expanded(_ver18)?": "the expanded expression rounds 1 + x to 1",
    # ONNX Runtime differs on these too.
    r"test_dft_inverse(_opset19)?": "expects NumPy's rounding error, 1.9e-7, where the result is 0",
    r"test_attention_4d_causal_fp16(_expanded)?": "two elements lie two float16 steps away",
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "counts the overhang of ceil_mode as padding"
    ),
}


def differs(case):
    return any(re.fullmatch(pattern, case.name) for pattern in DIFFERENT)


def test_case(node_case):
    case = node_case
    if case.left_out:
        with pytest.raises(gc.UnsupportedError, match=r"node '.*' \(opset \d+.*\): gcops lacks"):
            InferenceSession(case.model)
        return

    with gc.trace() as events:
        got = InferenceSession(case.model).run(None, case.feeds)
    if differs(case):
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
    different = sum(differs(case) and not case.left_out for case in node_cases)
    passed = len(node_cases) - refused - different
    assert passed >= 1800
    counts = f"| gcops | {passed:,} | {refused} | {different} |"
    assert counts in (pytestconfig.rootpath / "docs/onnx.md").read_text()
