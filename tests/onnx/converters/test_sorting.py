"""ONNX's searches and sorts, beyond the sizes and attributes of its own cases."""

import numpy as np
import pytest

import gcops as gc
from gcops.core.array import operand
from gcops.core.backend import Reference, apply
from gcops.onnx import InferenceSession
from gcops.ops.sorting.nms import Suppress
from gcops.testing.compare import EXACT, assert_same
from gcops.testing.inputs import ties, values


@pytest.fixture
def agrees(single, peer):
    def check(*arguments, **options):
        model, feeds = single(*arguments, **options)
        got, want = InferenceSession(model).run(None, feeds), peer(model).run(None, feeds)
        for pair in zip(got, want, strict=True):
            assert_same(*pair, EXACT)
        return got

    return check


def detections(rng, batches, classes, count):
    """Corners on a coarse grid, so that many overlaps are exactly a threshold."""
    corners = rng.integers(0, 60, (batches, count, 2))
    boxes = np.concatenate([corners, corners + rng.integers(-9, 10, corners.shape)], axis=-1)
    scores = rng.permutation(batches * classes * count).reshape(batches, classes, count)
    return boxes.astype(np.float32), (scores / scores.size).astype(np.float32)


@pytest.mark.parametrize("operator", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("last", [0, 1])
def test_arg_best(agrees, rng, operator, last):
    agrees(operator, ties(rng, (4, 500, 30), np.float32), axis=-2, select_last_index=last)


def test_top_k_with_k_as_an_attribute(agrees, rng):
    agrees("TopK", ties(rng, (6, 8400), np.float32), k=300, opset=9, outputs=2)


@pytest.mark.parametrize("opset", [11, 13])
def test_hardmax(agrees, rng, opset):
    agrees("Hardmax", ties(rng, (8, 21, 400), np.float32), axis=1, opset=opset)


@pytest.mark.parametrize("is_sorted", [0, 1])
@pytest.mark.parametrize(
    ("shape", "choices", "axis"), [((128, 160), 5000, {}), ((5, 3000, 1), 3, {"axis": 1})]
)
def test_unique(agrees, rng, shape, choices, axis, is_sorted):
    x = rng.integers(0, choices, shape).astype(np.float32)
    agrees("Unique", x, sorted=is_sorted, outputs=4, **axis)


@pytest.mark.parametrize("x", [[np.nan, 1e-45, 0.0, np.nan, -0.0, 3e-45, 1e-45], [7], []])
def test_unique_has_the_equality_of_numpy(single, x):
    x = np.array(x, np.float32)
    model, feeds = single("Unique", x, outputs=4)
    got = InferenceSession(model).run(None, feeds)
    for pair in zip(got, np.unique(x, True, True, True), strict=True):
        assert_same(*pair, EXACT)


@pytest.mark.parametrize(
    ("shape", "most", "iou", "score", "centred"),
    [
        ((2, 3, 700), 10**10, 0.2, None, 0),
        ((1, 2, 8400), 1500, 0.5, 0.25, 0),
        ((1, 1, 513), 300, None, None, 1),
    ],
)
def test_non_max_suppression(agrees, rng, shape, most, iou, score, centred):
    boxes, scores = detections(rng, *shape)
    if centred:
        boxes[..., 2:] = np.abs(boxes[..., 2:] - boxes[..., :2])
    thresholds = [None if x is None else np.array([x], np.float32) for x in (iou, score)]
    inputs = boxes, scores, np.array([most]), *thresholds
    (selected,) = agrees("NonMaxSuppression", *inputs, center_point_box=centred)
    assert 0 < len(selected) < scores.size


def test_non_max_suppression_that_selects_nothing(agrees, rng):
    inputs = detections(rng, 1, 2, 9)
    agrees("NonMaxSuppression", *inputs)
    agrees("NonMaxSuppression", *inputs, np.array([5]), None, np.array([2], np.float32))


def test_non_max_suppression_refuses_boxes_that_lack_scores(single, rng):
    inputs = values(rng, (1, 5, 4), np.float32), values(rng, (1, 1, 4), np.float32)
    model, feeds = single("NonMaxSuppression", *inputs, np.array([1]))
    with pytest.raises(gc.ShapeError, match=r"got \(1, 5, 4\) and \(1, 1, 4\)"):
        InferenceSession(model).run(None, feeds)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_suppress_past_one_binding(pretend, rng, dtype):
    pretend(binding_bytes=8192)
    boxes, scores = detections(rng, 2, 5, 400)
    eligible = (scores > 0.1).astype(np.int32)
    inputs = [*map(operand, (boxes.astype(dtype), np.argsort(scores), eligible, dtype(0.3)))]
    with Reference().active():
        want = apply(Suppress(), *inputs)
    assert_same(apply(Suppress(), *inputs), want)
