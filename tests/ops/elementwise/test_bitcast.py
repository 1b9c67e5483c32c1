import numpy as np
import pytest

import gcops as gc
from gcops.testing.compare import assert_same


@pytest.mark.parametrize("side", [gc, gc.reference])
def test_values_by_hand(side):
    assert_same(side.bitcast(np.float32([1, -0.0]), "uint32"), np.uint32([0x3F800000, 1 << 31]))
    assert_same(side.bitcast(np.int16([0x3C00, -0x4000]), "float16"), np.float16([1, -2]))
    assert_same(side.bitcast(np.array([True, False]), "int8"), np.int8([1, 0]))


@pytest.mark.parametrize("side", [gc, gc.reference])
def test_a_byte_becomes_a_bool_of_0_or_1(side):
    flags = side.bitcast(np.uint8([0, 1, 2, 255]), bool)
    assert_same(side.bitcast(flags, "uint8"), np.uint8([0, 1, 1, 1]))


def test_it_is_a_view(steps):
    x = gc.asarray(np.float32([[1, 2], [3, 4]]))[:, ::-1]
    assert steps(gc.bitcast, x, "int32") == []
    assert_same(gc.bitcast(x, "int32"), np.float32([[2, 1], [4, 3]]).view("int32"))


def test_errors():
    with pytest.raises(gc.DTypeError, match=r"bitcast: .* one size, got float32 and int64"):
        gc.bitcast(np.float32([1, 2]), "int64")
    with pytest.raises(gc.DTypeError, match="bitcast: a bool holds only 0 or 1"):
        gc.ops.Bitcast(np.dtype(bool)).validate(gc.TensorInfo(2, "uint8"))
