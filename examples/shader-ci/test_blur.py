import math
from pathlib import Path

import numpy as np
import pytest
import reference

import gcops as gc
from gcops.testing import assert_matches, edge_sizes, values

BLUR = Path(__file__).parent / "shaders" / "blur.comp"
TAPS = 0.125, 0.5, 0.375  # uneven, so that a mirrored window fails


@pytest.mark.parametrize("size", edge_sizes(workgroup=64))
def test_blur(size, gcops_device, gcops_rng):
    kernel = gc.Kernel(BLUR)
    assert_matches(
        kernel,
        values(gcops_rng, size, np.float32),
        reference=lambda signal: reference.blur(signal, TAPS),
        groups=math.ceil(size / kernel.workgroup[0]),
        count=size,
        taps=TAPS,
    )
