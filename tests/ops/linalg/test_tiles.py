"""Which GEMM and attention tiles a device is offered."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from gcops.core import tuning
from gcops.core.capabilities import FEATURES, Capabilities
from gcops.core.errors import UnsupportedError
from gcops.core.gemm_model import GemmModel, TileCost
from gcops.core.tensor_info import dense_info
from gcops.lowering.ir import dispatches
from gcops.lowering.plan import lower
from gcops.ops.linalg import blockings, tiles
from gcops.ops.linalg.matmul import MatMul
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.conv import Conv, ConvTranspose
from gcops.runtime.discovery import _tuning_of
from gcops.spirv.requirements import requirements_of

FLOAT16, FLOAT32, FLOAT64 = map(np.dtype, (np.float16, np.float32, np.float64))

H200 = Capabilities(
    FEATURES,
    shared_bytes=49152,
    compute_units=132,
    matrix_shapes=frozenset({(16, 16, 16), (16, 8, 16), (16, 8, 8)}),
)


def problem(dtype, rows=999):
    return tiles.Problem(1, rows, 999, 999, dtype)


def offered(device, dtype, rows=999, **model):
    device = replace(device, tuning=replace(device.tuning, gemm_model=GemmModel(**model)))
    return [tile.name for tile in tiles.candidates(problem(dtype, rows), device)]


def launches(op, shapes, dtype, device):
    """The threads and shared bytes of each GEMM or attention kernel, as its SPIR-V has them."""
    steps = lower(op, [dense_info(x, np.dtype(dtype)) for x in shapes], None, device).steps
    for step in dispatches(steps):
        if step.name.startswith(op.name):
            needs = requirements_of(step.shader, step.specialization)
            yield step.shader.name, needs.workgroup[0], needs.shared_bytes


@pytest.mark.parametrize("limit", [{"invocations": 128}, {"workgroup": (128, 128, 64)}], ids=str)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i4", "i8"])
def test_every_dtype_has_a_kernel_at_the_least_limits(dtype, limit):
    work = [(MatMul(), [(rows, 4096), (4096, 2048)]) for rows in (1, 4, 40, 4096)]
    work.append((Conv(), [(8, 64, 56, 56), (64, 64, 3, 3)]))
    if dtype.startswith("f"):
        work.append((Conv(groups=64), [(8, 64, 56, 56), (64, 1, 3, 3)]))
        work.append((ConvTranspose(), [(8, 64, 56, 56), (64, 64, 3, 3)]))
    device = replace(H200, shared_bytes=16384, **limit)
    for op, shapes in work:
        _, threads, shared_bytes = zip(*launches(op, shapes, dtype, device), strict=True)
        assert max(threads) <= 128
        assert max(shared_bytes) <= 16384


def test_every_head_size_has_a_flash_kernel_at_the_least_limits():
    device = Capabilities(shared_bytes=16384, invocations=128)
    for size in range(4, 129, 4):
        ((shader, threads, shared),) = launches(Attention(), [(96, 512, size)] * 3, "f4", device)
        assert (shader, threads) == ("flash_attention", 128)
        assert shared <= 16384


@pytest.mark.parametrize(
    ("shape", "dtype", "name", "splits"),
    [
        ((4096, 4096, 4096), FLOAT32, "tiled 128x128x16/256", 1),
        ((4096, 4096, 4096), FLOAT16, "coopmat 128x128x64/128", 1),
        ((197, 768, 768), FLOAT32, "tiled 64x64x16/128", 8),
        ((197, 768, 768), FLOAT16, "coopmat 32x32x128/128", 1),
        ((49, 512, 4608), FLOAT32, "tiled 64x64x16/128", 32),
        ((49, 512, 4608), FLOAT16, "coopmat 32x64x64/128", 24),
        ((1, 1000, 2048), FLOAT32, "direct 1x32x512/512", 4),
        ((1, 1000, 2048), FLOAT16, "direct 1x32x512/512", 4),
    ],
)
def test_an_h200_takes_the_tiles_that_the_built_in_costs_favour(shape, dtype, name, splits):
    tile, chosen_splits = tiles.choose(tiles.Problem(1, *shape, dtype), H200)
    assert (tile.name, chosen_splits) == (name, splits)


@pytest.mark.parametrize("lanes", [4, 8, 16, 32, 64])
def test_each_tile_has_a_name_of_its_own(lanes):
    device = replace(H200, subgroup_size=lanes, matrix_shapes=frozenset({(8, 8, 8)}))
    names = [tile.name for family in tiles.runnable(problem(FLOAT16), device) for tile in family]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize("shape", [(4, 4, 4), (16, 16, 4), (128, 16, 16), (16, 40, 16)])
def test_a_matrix_shape_that_no_blocking_suits_is_left_alone(shape):
    device = replace(H200, matrix_shapes=frozenset({shape}))
    assert list(blockings.coopmat(device, FLOAT16)) == []


@pytest.mark.parametrize(
    ("vendor", "driver", "kind", "expected"),
    [
        (0x10DE, "NVIDIA 570", "integrated GPU", tuning.NVIDIA),
        (0x1002, "radv Mesa", "integrated GPU", tuning.GPU),
        (0x8086, "Intel open-source Mesa driver", "discrete GPU", tuning.INTEL),
        (0x106B, "MoltenVK 1.4", "integrated GPU", tuning.APPLE),
        (0x10005, "Honeykrisp Mesa", "integrated GPU", tuning.APPLE),
        (0x10005, "llvmpipe Mesa", "CPU", tuning.CPU),
        (0x13B5, "panvk Mesa", "integrated GPU", tuning.MOBILE),
        (0x14E4, "V3DV Mesa", "integrated GPU", tuning.RASPBERRY_PI),
        (0x1ED5, "unknown", "discrete GPU", tuning.GPU),
    ],
)
def test_the_tuning_of_a_vendor(vendor, driver, kind, expected):
    info = SimpleNamespace(kind=kind, driver=driver, _adapter=SimpleNamespace(vendor=vendor))
    assert _tuning_of(info) is expected


def test_few_registers_leave_the_leanest_tile():
    mobile = Capabilities(tuning=tuning.MOBILE)
    assert offered(mobile, FLOAT32) == ["tiled 32x32x16/128"]
    # No 64-bit tile is within the budget, so it gets the one that is nearest.
    assert offered(mobile, FLOAT64) == ["tiled 32x32x16/128"]


def test_few_registers_take_a_matrix_vector_product_row_by_row():
    mobile = Capabilities(tuning=tuning.MOBILE)
    for dtype, rows in ((FLOAT32, 4), (FLOAT64, 1)):
        assert {tile.rows for tile in tiles.candidates(problem(dtype, 3), mobile)} == {rows}


def test_a_measured_tile_is_offered_past_the_budget_but_not_at_64_bits():
    measured = tuple((f"tiled {x}/128", TileCost(1, 1, 1)) for x in ("128x64x8", "32x32x16"))
    intel = Capabilities(tuning=tuning.INTEL)
    assert offered(intel, FLOAT32, tiles=measured) == list(dict(measured))
    assert offered(intel, FLOAT64, tiles=measured) == ["tiled 32x32x16/128"]


def test_a_wrong_tile_is_never_offered():
    everything = tuple(offered(H200, FLOAT32))
    assert offered(H200, FLOAT32, wrong=everything[1:]) == [everything[0]]
    gemvs = tuple(offered(H200, FLOAT32, rows=1))
    assert offered(H200, FLOAT32, rows=1, wrong=gemvs) == list(everything)
    with pytest.raises(UnsupportedError, match="no GEMM kernel for float32"):
        offered(H200, FLOAT32, wrong=everything)
