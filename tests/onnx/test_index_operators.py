"""What the conformance cases leave out of the operators that move and resample elements."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import gcops as gc
from gcops.onnx import InferenceSession
from gcops.testing.compare import Tolerance, assert_same
from gcops.testing.inputs import values

X = np.arange(12, dtype=np.float32).reshape(3, 4)
# ONNX Runtime works out positions in float32.
AS_ONNX_RUNTIME = Tolerance(1e-4, 2e-5)


def model(operator, x, *constants, opset=22, outputs=1, **attributes):
    """One node, with `x` as its feed."""
    names = ["" if value is None else f"c{n}" for n, value in enumerate(constants)]
    results = [f"y{n}" for n in range(outputs)]
    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", *names], results, **attributes)],
        operator,
        [helper.make_tensor_value_info("x", element, x.shape)],
        [helper.make_tensor_value_info(name, element, None) for name in results],
        [
            onnx.numpy_helper.from_array(np.asarray(value), name)
            for name, value in zip(names, constants, strict=True)
            if name
        ],
    )
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def run(operator, x, *constants, **options):
    return InferenceSession(model(operator, x, *constants, **options)).run(None, {"x": x})[0]


def compare(operator, x, *constants, **options):
    data = model(operator, x, *constants, **options)
    peer = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
    results = InferenceSession(data).run(None, {"x": x})
    for got, want in zip(results, peer.run(None, {"x": x}), strict=True):
        assert_same(got, want, AS_ONNX_RUNTIME)


def test_old_opsets_have_attributes_for_inputs():
    compare("Slice", X, starts=[1], ends=[-1], axes=[1], opset=9)
    compare("Pad", X, pads=[1, 0, 0, -1], value=2.5, opset=7)
    compare("Split", X, split=[1, 3], axis=1, outputs=2, opset=11)
    compare("Upsample", X, scales=[2.0, 1.5], opset=7)
    compare("Upsample", X, np.float32([2, 3]), mode="linear", opset=9)
    compare("Resize", X, np.float32([1.4, 0.6]), opset=10)
    compare("Resize", X, np.float32([]), np.float32([]), [5, 3], opset=11)


def test_a_backward_slice_from_before_the_start_takes_the_first_element():
    compare("Slice", X, [-9], [-(2**63)], [1], [-1])


def test_elements_are_indexed_in_a_corner():
    compare("GatherElements", X, [[3, 0]], axis=1)
    compare("ScatterElements", X, [[3, 0]], np.float32([[7, 8]]), axis=1, reduction="add")


def test_concat_along_the_depth_refuses_unequal_planes():
    x = np.ones((1, 2, 5, 5), np.float32)
    with gc.trace() as events:
        run("Concat", x, x, axis=1)
    assert "depth_concat" in {event.name for event in events}
    with pytest.raises(gc.ShapeError, match="only along axis 1"):
        run("Concat", x, x[..., :3, :3], axis=1)


def test_a_mean_does_not_overflow():
    most = np.iinfo(np.int64).max
    updates = np.array([most, most - 4])
    got = run("ScatterElements", np.array([most, 5]), [0, 0], updates, reduction="mean", opset=29)
    assert got.tolist() == [most - 2, 5]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    "coordinates",
    ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"],
)
def test_resize(rng, mode, coordinates):
    x = values(rng, (1, 2, 13, 18), np.float32)
    options = {"mode": mode, "coordinate_transformation_mode": coordinates}
    compare("Resize", x, None, np.float32([1, 1, 1.73, 0.61]), **options)
    compare("Resize", x, None, None, [1, 2, 1, 29], **options)
    if mode != "nearest":
        compare("Resize", x, None, None, [1, 2, 4, 7], antialias=1, exclude_outside=1, **options)


def test_resize_rounds_and_saturates_integers():
    got = run("Resize", np.uint8([0, 0, 255, 255]), None, np.float32([2]), mode="cubic")
    assert got.tolist() == [0, 0, 0, 58, 197, 255, 255, 255]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["border", "reflection"])
def test_grid_sample(rng, mode, padding):
    x, grid = values(rng, (2, 3, 5, 6), np.float32), values(rng, (2, 9, 9, 2), np.float32)
    for align in (0, 1):
        compare("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=align)


def test_col2im_of_overlapping_patches(rng):
    columns = values(rng, (2, 8 * 9, 28 * 54), np.float32)
    compare("Col2Im", columns, [56, 56], [3, 3], strides=[2, 1], pads=[1] * 4, dilations=[1, 2])


@pytest.mark.parametrize(
    ("operator", "constants", "attributes", "words"),
    [
        ("Slice", ([0, 0], [1]), {}, "as many"),
        ("Split", ([1, 1],), {"outputs": 2}, "don't split"),
        ("Tile", ([2],), {}, "each axis"),
        ("Pad", ([1, 1],), {}, "two pads"),
        ("Expand", ([2, 4],), {}, "broadcast"),
        ("Gather", ([3],), {}, "out of range"),
        ("Gather", (3,), {}, "out of range"),
        ("Compress", ([False] * 3 + [True],), {"axis": 0}, "out of range"),
        ("ReverseSequence", ([1, 2, 3, 4],), {}, "out of range"),
        ("DepthToSpace", (), {"blocksize": 2}, "multiple of 4"),
        ("Col2Im", ([4, 4], [2, 2]), {}, "needs columns"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_errors(operator, constants, attributes, words):
    with pytest.raises(gc.GcopsError, match=words):
        run(operator, X, *constants, **attributes)
