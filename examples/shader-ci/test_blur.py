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


def test_a_race_is_caught(gcops_device):
    """memoryBarrierShared() orders an invocation's own accesses, and waits for no other."""
    racy = gc.Kernel(BLUR.read_text().replace("barrier()", "memoryBarrierShared()"), name="blur")
    blurred = gc.empty(64, np.float32)
    racy(np.ones(64, np.float32), blurred, groups=1, count=64, taps=TAPS)
    with pytest.raises(gc.ValidationError, match=r"race: kernel 'blur' .*'tile'.* blur\.comp:21"):
        blurred.numpy()
