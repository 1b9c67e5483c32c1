"""gemm_coopmat.comp in matrix shapes that the device doesn't have, on emulated matrices."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import gcops as gc
from gcops.core.tuning import GPU
from gcops.lowering import variants
from gcops.ops.linalg import blockings, tiles
from gcops.spirv import glslang
from gcops.spirv.shader import Shader, builtin
from gcops.testing.cases.linalg import SUMS, weights
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values

pytestmark = [pytest.mark.needs_tools, pytest.mark.extended]

FLOAT16 = np.dtype(np.float16)
SHADERS = Path(__file__).parents[3] / "shaders"


@cache
def emulated_kernel():
    source = (SHADERS / f"{blockings.COOPMAT_SHADER}.comp").read_text()
    first_use = "Row rows[A_LOADS];"
    source = source.replace(first_use, f'#include "emulated_matrices.glsl"\n{first_use}')
    source = source.replace("FragmentC(0.0)", "filled(0.0)")
    folders = SHADERS / "include", SHADERS / "linalg", Path(__file__).parent
    return Shader("gemm_emulated", glslang.load(source, include_dirs=folders).spirv)


@pytest.mark.parametrize("shape", [(8, 8, 16), (8, 16, 16), (16, 8, 8)], ids=str)
def test_a_matrix_shape_that_is_not_square(shape, pretend, device, monkeypatch, rng):
    used = []

    def with_emulation(name, *variant):
        if name != blockings.COOPMAT_SHADER:
            return builtin(name, *variant)
        used.append(name)
        return emulated_kernel()

    monkeypatch.setattr(variants, "builtin", with_emulation)
    pretend(tuning=GPU, matrix_shapes=frozenset({shape}))
    usable = [x for x in blockings.coopmat(device.capabilities) if x.fits(device.capabilities)]
    leanest = sorted(usable, key=lambda tile: tile.registers)[:4]
    a, b = values(rng, (77, 72), FLOAT16), weights(rng, (72, 88), FLOAT16, 72)
    for tile in leanest:
        monkeypatch.setattr(tiles, "choose", lambda *_, tile=tile: (tile, 1))
        device._executables.clear()
        assert_same(gc.matmul(a, b), gc.reference.matmul(a, b), SUMS[FLOAT16])
    assert len(used) == 4
