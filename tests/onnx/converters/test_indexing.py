"""Gathers and scatters, beyond the conformance cases."""

import numpy as np
import pytest
from onnx_models import compare, run

import gcops as gc
from gcops.testing.inputs import values

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def test_elements_are_indexed_in_a_corner():
    compare("GatherElements", X, [[3, 0]], axis=1)
    compare("ScatterElements", X, [[3, 0]], np.float32([[7, 8]]), axis=1, reduction="add")


def test_a_mean_does_not_overflow():
    most = np.iinfo(np.int64).max
    updates = np.array([most, most - 4])
    got = run("ScatterElements", np.array([most, 5]), [0, 0], updates, reduction="mean", opset=29)
    assert got.tolist() == [most - 2, 5]


def test_col2im_of_overlapping_patches(rng):
    columns = values(rng, (2, 8 * 9, 28 * 54), np.float32)
    compare("Col2Im", columns, [56, 56], [3, 3], strides=[2, 1], pads=[1] * 4, dilations=[1, 2])


@pytest.mark.parametrize(
    ("operator", "constants", "attributes", "words"),
    [
        ("Gather", ([3],), {}, "out of range"),
        ("Gather", (3,), {}, "out of range"),
        ("Compress", ([False] * 3 + [True],), {"axis": 0}, "out of range"),
        ("ReverseSequence", ([1, 2, 3, 4],), {}, "out of range"),
        ("Col2Im", ([4, 4], [2, 2]), {}, "needs columns"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_errors(operator, constants, attributes, words):
    with pytest.raises(gc.GcopsError, match=words):
        run(operator, X, *constants, **attributes)
