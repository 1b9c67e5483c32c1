"""coopmat.glsl in matrix shapes and types that the device doesn't have, on emulated matrices."""

from functools import cache
from pathlib import Path

import pytest

import gcops as gc
from gcops.core.dtypes import BFLOAT16, FLOAT16
from gcops.core.tuning import GPU
from gcops.lowering import variants
from gcops.ops.linalg import blockings, tiles
from gcops.spirv import glslang
from gcops.spirv.shader import Shader, builtin
from gcops.testing.cases.linalg import SUMS, weights
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values

pytestmark = [pytest.mark.needs_tools, pytest.mark.extended]

SHADERS = Path(__file__).parents[3] / "shaders"


@cache
def emulated_kernel():
    source = (SHADERS / f"{blockings.COOPMAT_SHADER}.comp").read_text()
    source = source.replace(
        '#include "coopmat.glsl"', (SHADERS / "linalg/coopmat.glsl").read_text()
    )
    source = source.replace("#define half_t", "#define QUANTIZED 0\n#define half_t")
    first_use = "Row rows[A_LOADS];"
    source = source.replace(first_use, f'#include "emulated_matrices.glsl"\n{first_use}')
    source = source.replace("FragmentC(0.0)", "filled(0.0)")
    folders = SHADERS / "include", SHADERS / "linalg", Path(__file__).parent
    return Shader("gemm_emulated", glslang.load(source, include_dirs=folders).spirv)


@pytest.fixture
def emulate(pretend, device, monkeypatch):
    """Gives the device matrices of one shape, and checks products on its leanest tiles."""
    used = []

    def with_emulation(name, *variant):
        if name not in (blockings.COOPMAT_SHADER, blockings.BFLOAT16_SHADER):
            return builtin(name, *variant)
        used.append(name)
        return emulated_kernel()

    def check(shape, a, b, count):
        shapes = frozenset({shape})
        pretend(tuning=GPU, matrix_shapes=shapes, bfloat16_matrix_shapes=shapes)
        usable = blockings.coopmat(device.capabilities, a.dtype)
        usable = [x for x in usable if x.fits(device.capabilities)]
        for tile in sorted(usable, key=lambda tile: tile.registers)[:count]:
            monkeypatch.setattr(tiles, "choose", lambda *_, tile=tile: (tile, 1))
            device._executables.clear()
            assert_same(gc.matmul(a, b), gc.reference.matmul(a, b), SUMS.get(a.dtype))
        assert len(used) == count

    monkeypatch.setattr(variants, "builtin", with_emulation)
    return check


@pytest.mark.parametrize("shape", [(8, 8, 16), (8, 16, 16), (16, 8, 8)], ids=str)
def test_a_matrix_shape_that_is_not_square(shape, emulate, rng):
    emulate(shape, values(rng, (77, 72), FLOAT16), weights(rng, (72, 88), FLOAT16, 72), count=4)


def test_a_shape_whose_rows_are_less_than_a_vector_is_not_used(pretend, device):
    pretend(tuning=GPU, matrix_shapes=frozenset({(4, 8, 8)}))
    assert not [*blockings.coopmat(device.capabilities, FLOAT16)]


def test_column_major_operands(emulate, rng):
    a, b = values(rng, (72, 80), FLOAT16), weights(rng, (88, 72), FLOAT16, 72)
    emulate((16, 8, 8), gc.asarray(a).mT, gc.asarray(b).mT, count=1)


@pytest.mark.parametrize("k", [72, 75])
def test_bfloat16(k, emulate, rng):
    emulate((8, 8, 16), values(rng, (77, k), BFLOAT16), weights(rng, (k, 88), BFLOAT16, k), count=1)
