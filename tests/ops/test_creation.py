"""New tensors."""

import numpy as np
import pytest

import gcops as gc


def test_creation_errors_name_their_function():
    with pytest.raises(gc.ShapeError, match=r"^empty: "):
        gc.empty(-1)
    with pytest.raises(gc.ShapeError, match=r"^asarray: "):
        gc.asarray(np.ones(3), padding=1)
