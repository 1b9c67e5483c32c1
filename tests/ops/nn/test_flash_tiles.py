"""Every tile of the flash attention kernels, and the choice among them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gcops as gc
from gcops.core.capabilities import FEATURES, Capabilities
from gcops.core.tensor_info import dense_info
from gcops.core.tuning import GPU, INTEL
from gcops.lowering import variants
from gcops.lowering.ir import dispatches
from gcops.lowering.plan import lower
from gcops.ops.nn import flash_tiles
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.flash_blockings import COOPMAT_SHADER
from gcops.spirv import glslang
from gcops.spirv.requirements import requirements_of
from gcops.spirv.shader import Shader, builtin
from gcops.testing.cases.linalg import SUMS
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values

FLOAT16, FLOAT32 = np.dtype(np.float16), np.dtype(np.float32)
SHADERS = Path(__file__).parents[3] / "shaders"

NVIDIA = Capabilities(
    FEATURES,
    shared_bytes=49152,
    compute_units=132,
    matrix_shapes=frozenset({(16, 16, 16), (16, 8, 16), (16, 8, 8)}),
)
WITH_KHR = replace(NVIDIA, features=FEATURES - {"cooperative_matrix2"})
ARC = replace(WITH_KHR, tuning=INTEL, min_subgroup_size=8, matrix_shapes=frozenset({(8, 8, 16)}))

needs_matrices = pytest.mark.skipif(
    flash_tiles.load_width(NVIDIA, FLOAT16) == 4, reason="built without cooperative matrices"
)


def attention_step(device, shape, dtype, keys=None):
    q, k = dense_info(shape, dtype), dense_info((shape[0], keys or shape[1], shape[2]), dtype)
    steps = dispatches(lower(Attention(), [q, k, k], None, device).steps)
    return next(step for step in steps if step.shader.name.startswith("flash"))


@needs_matrices
@pytest.mark.parametrize(
    ("device", "shader"),
    [(NVIDIA, "flash_attention_coopmat2"), (WITH_KHR, "flash_attention_coopmat")],
    ids=["nv", "khr"],
)
def test_any_float16_head_takes_tensor_cores(device, shader):
    for size in (1, 33, 40, 72, 80, 100, 160, 255):
        assert attention_step(device, (8, 512, size), FLOAT16).shader.name == shader


@pytest.mark.parametrize("dtype", [FLOAT16, FLOAT32], ids=str)
def test_few_queries_with_many_keys_fill_the_device(dtype):
    assert attention_step(NVIDIA, (8, 16, 128), dtype, keys=8192).groups[0] >= 128


@needs_matrices
@pytest.mark.parametrize(("batch", "shader"), [(1, "split_attention"), (8, "flash_attention")])
def test_a_large_batch_of_grouped_heads_takes_tensor_cores(batch, shader):
    q, k = dense_info((batch, 32, 1, 128), FLOAT16), dense_info((batch, 8, 4096, 128), FLOAT16)
    first, *_ = dispatches(lower(Attention(), [q, k, k], None, NVIDIA).steps)
    assert first.shader.name.startswith(shader)


@pytest.mark.extended
@pytest.mark.parametrize("device", [NVIDIA, WITH_KHR, ARC], ids=["nv", "khr", "arc"])
@pytest.mark.parametrize("dtype", [FLOAT16, FLOAT32], ids=str)
def test_a_tile_knows_its_shared_memory(device, dtype, monkeypatch):
    for size in (40, 256):
        for tile in flash_tiles.candidates(device, dtype, size, size):
            monkeypatch.setattr(flash_tiles, "choose", lambda *_, tile=tile: (tile, 1))
            step = attention_step(device, (8, 512, size), dtype)
            needed = requirements_of(step.shader, step.specialization).shared_bytes
            assert tile.shared_bytes == needed


def check_tile(tile, parts, dtype, sizes, device, monkeypatch, rng):
    """Rising scores raise the maximum in many blocks, and the window leaves whole ones unseen."""
    monkeypatch.setattr(flash_tiles, "choose", lambda *_: (tile, parts))
    device._executables.clear()
    queries, keys = tile.queries // 3 + 5, tile.queries + 3 * tile.keys
    q, k = (values(rng, (heads, n, sizes[0]), dtype) for heads, n in ((6, queries), (2, keys)))
    v = values(rng, (2, keys, sizes[1]), dtype)
    mask = values(rng, (6, queries, keys), FLOAT32) + np.arange(keys, dtype=FLOAT32) / 4
    options = {"offset": 2 * tile.keys, "window": 2 * tile.keys + 9, "sinks": mask[:, 0, 0]}
    want = gc.reference.attention(q, k, v, mask, causal=True, **options)
    assert_same(gc.attention(q, k, v, mask, causal=True, **options), want, SUMS[dtype])


@pytest.mark.extended
@pytest.mark.parametrize("sizes", [(24, 40), (136, 256)], ids=str)
@pytest.mark.parametrize("dtype", [FLOAT16, FLOAT32], ids=str)
def test_every_tile(dtype, sizes, pretend, device, monkeypatch, rng):
    on_cpu = not device.capabilities.tuning.flash_attention
    pretend(tuning=GPU)
    tiles = flash_tiles.candidates(device.capabilities, dtype, *sizes)
    if on_cpu:  # lavapipe takes seconds to compile each
        tiles = sorted(tiles, key=lambda tile: tile.registers)[: 4 if sizes[0] < 64 else 1]
    for n, tile in enumerate(tiles):
        check_tile(tile, 1 + n % 3, dtype, sizes, device, monkeypatch, rng)


def emulated_kernel(n, k):
    source = (SHADERS / f"{COOPMAT_SHADER}.comp").read_text()
    for body in ("flash_attention_coopmat.glsl", "flash_attention_fragments.glsl"):
        source = source.replace(f'#include "{body}"', (SHADERS / "nn" / body).read_text())
    first_use = "FragmentA query_rows"
    emulation = f'#define N {n}\n#define K {k}\n#include "emulated_fragments.glsl"\n'
    source = source.replace(first_use, emulation + first_use).replace("= FragmentC(", "= filled(")
    source = re.sub(r"= (\S+) \* rescale;", r"= product_of(\1, rescale);", source)
    source = source.replace("row_sums + scores[j]", "sum_of(row_sums, scores[j])")
    source = source.replace("operands[d] = FragmentA(0.0);", "")
    folders = SHADERS / "include", SHADERS / "nn", Path(__file__).parent
    return Shader("flash_emulated", glslang.load(source, include_dirs=folders).spirv)


@pytest.mark.extended
@pytest.mark.needs_tools
@pytest.mark.parametrize("shape", [(8, 8, 16), (8, 16, 16)], ids=str)
def test_the_matrix_shapes_of_arc(shape, pretend, device, monkeypatch, rng):
    if "cooperative_matrix" not in device.capabilities.features:
        pytest.skip("this driver has no cooperative matrices")
    if device.capabilities.subgroup_size != 8:
        pytest.skip("the emulation needs subgroups of 8")
    kernel = emulated_kernel(*shape[1:])

    def with_emulation(name, *variant):
        return kernel if name == COOPMAT_SHADER else builtin(name, *variant)

    monkeypatch.setattr(variants, "builtin", with_emulation)
    # As on an Arc, the queries stay in shared memory and workgroups divide the values' columns.
    pretend(tuning=replace(GPU, thread_registers=8 * shape[1]), matrix_shapes=frozenset({shape}))
    tiles = flash_tiles.candidates(device.capabilities, FLOAT16, 40, 56)
    tile = min(tiles, key=lambda tile: (tile.constants["QUERIES_IN_REGISTERS"], tile.registers))
    assert tile.shader == COOPMAT_SHADER
    assert tile.columns < 56
    check_tile(tile, 2, FLOAT16, (40, 56), device, monkeypatch, rng)
