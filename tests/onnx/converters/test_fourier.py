"""DFT, beyond the conformance cases."""

import numpy as np
import pytest

from gcops.testing.inputs import values


@pytest.mark.parametrize("length", [4, 23])
def test_a_dft_of_another_length(single, assert_agrees, rng, length):
    x = values(rng, (2, 9, 3, 2), np.float32)
    assert_agrees(*single("DFT", x, np.array(length), opset=17), within=1e-4)
