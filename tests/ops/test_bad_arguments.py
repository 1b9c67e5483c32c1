"""Arguments of the wrong type or size give gcops errors, never Python's or NumPy's own."""

import numpy as np
import pytest

import gcops as gc

X = np.ones((2, 4, 4), np.float32)


@pytest.mark.parametrize("function", ["concat", "stack", "depth_concat"])
@pytest.mark.parametrize(
    ("element", "error"),
    [(None, gc.DTypeError), ("text", gc.DTypeError), ([[1], [2, 3]], gc.ShapeError)],
)
def test_a_bad_list_element_is_named(function, element, error, assert_refused):
    assert_refused(function, [[X, element]], error, rf"input 1 \({type(element).__name__}\)")
