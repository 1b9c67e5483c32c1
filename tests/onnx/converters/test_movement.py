"""What the conformance cases leave out of the operators that move elements."""

import numpy as np
import pytest
from onnx_models import compare, run

import gcops as gc

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def test_old_opsets_have_attributes_for_inputs():
    compare("Slice", X, starts=[1], ends=[-1], axes=[1], opset=9)
    compare("Pad", X, pads=[1, 0, 0, -1], value=2.5, opset=7)
    compare("Split", X, split=[1, 3], axis=1, outputs=2, opset=11)


def test_a_backward_slice_from_before_the_start_takes_the_first_element():
    compare("Slice", X, [-9], [-(2**63)], [1], [-1])


def test_concat_along_the_depth_refuses_unequal_planes():
    x = np.ones((1, 2, 5, 5), np.float32)
    with gc.trace() as events:
        run("Concat", x, x, axis=1)
    assert "depth_concat" in {event.name for event in events}
    with pytest.raises(gc.ShapeError, match="only along axis 1"):
        run("Concat", x, x[..., :3, :3], axis=1)


@pytest.mark.parametrize(
    ("operator", "constants", "attributes", "words"),
    [
        ("Slice", ([0, 0], [1]), {}, "as many"),
        ("Split", ([1, 1],), {"outputs": 2}, "don't split"),
        ("Tile", ([2],), {}, "each axis"),
        ("Pad", ([1, 1],), {}, "two pads"),
        ("Expand", ([2, 4],), {}, "broadcast"),
        ("DepthToSpace", (), {"blocksize": 2}, "multiple of 4"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_errors(operator, constants, attributes, words):
    with pytest.raises(gc.GcopsError, match=words):
        run(operator, X, *constants, **attributes)
