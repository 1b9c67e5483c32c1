"""Resize and GridSample, beyond the conformance cases."""

import numpy as np
import pytest
from onnx_models import compare, run

from gcops.testing.inputs import values

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def test_old_opsets():
    compare("Upsample", X, scales=[2.0, 1.5], opset=7)
    compare("Upsample", X, np.float32([2, 3]), mode="linear", opset=9)
    compare("Resize", X, np.float32([1.4, 0.6]), opset=10)
    compare("Resize", X, np.float32([]), np.float32([]), [5, 3], opset=11)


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
