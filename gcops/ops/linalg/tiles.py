"""Chooses a GEMM kernel, its tile and its split-K, by the least estimated time."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from operator import mul
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dims import is_dim, typical, upper_bound
from gcops.core.dtypes import FLOAT16, HALVES, DType, compute_dtype
from gcops.core.errors import UnsupportedError
from gcops.core.shapes import ceil_div
from gcops.ops.linalg import blockings
from gcops.ops.linalg.blockings import DIRECT_SHADER, REGISTER_BYTES, Tile

MAX_K_PER_THREAD = 1 << 15  # Mesa 22's lavapipe stops any thread after 65,535 loop iterations
MAX_GEMV_ROWS = 4  # up to here, a GPU takes the matrix-vector kernel
# With matrices this small, or with no sum to speak of, each thread has a tile of its own.
TINY_EXTENT, TINY_K = 16, 8
SHORT_K = 32  # up to here a sum is not worth sharing among threads
THREADS_TO_FILL = 128  # each compute unit
THREADS_TO_SATURATE = 1024  # with so many on each, a GEMV takes all of the memory's bandwidth
SMALL_EXTENT = 256  # one tile serves all symbolic extents up to here
CPU_TILE_ROWS = 8
MIN_CPU_TILE_WORK = 1 << 18  # multiply-adds; below it, a tile takes longer to compile than it saves
SPLITS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64, 128, 256)
MAX_PARTIAL_BYTES = 32 << 20  # of split-K's partial sums
CACHED_BYTES = 8 << 20  # with a larger `b`, workgroups are swizzled to reuse the L2 cache
SWIZZLE_ROWS = 8


class Problem(NamedTuple):
    batches: int
    rows: int  # M
    columns: int  # N
    k: int
    dtype: DType
    column_major_b: bool = False
    implicit: bool = False  # `a` is gathered from an image
    packed: bool = False  # `b` is quantized, and is decoded as it is staged
    normalized: bool = False  # a norm follows, which the reduction of split-K would include

    def tile_count(self, tile: Tile) -> int:
        return self.batches * ceil_div(self.rows, tile.rows) * ceil_div(self.columns, tile.columns)

    def partial_bytes(self, splits: int) -> int:
        elements = self.batches * self.rows * self.columns
        return splits * elements * compute_dtype(self.dtype).itemsize


def _cpu_tile(problem: Problem, device: Capabilities) -> Tile:
    lanes = device.subgroup_size
    work = problem.batches * problem.rows * problem.columns * problem.k
    repays_compiling = is_dim(work) or work >= MIN_CPU_TILE_WORK
    rows = CPU_TILE_ROWS if repays_compiling and problem.rows > MAX_GEMV_ROWS else 1
    return Tile(DIRECT_SHADER, threads=lanes, rows=rows, columns=4 * lanes, k=4)


def _gemv_tiles(problem: Problem, device: Capabilities) -> Iterator[Tile]:
    registers = blockings.direct_registers(MAX_GEMV_ROWS, problem.dtype)
    by_row = problem.rows == 1 or registers > device.tuning.thread_registers
    return blockings.gemv(1 if by_row else MAX_GEMV_ROWS, problem.dtype, problem.column_major_b)


def _is_tiny(problem: Problem, device: Capabilities) -> bool:
    """Whether a workgroup's tile would be mostly empty."""
    tile = blockings.per_thread(problem.dtype)
    if problem.implicit or tile.registers > device.tuning.thread_registers:
        return False
    if problem.k <= SHORT_K:
        return problem.k <= TINY_K or problem.columns <= TINY_EXTENT
    fills_device = problem.tile_count(tile) >= THREADS_TO_FILL * device.compute_units
    return max(problem.rows, problem.columns) <= TINY_EXTENT and fills_device


def runnable(problem: Problem, device: Capabilities) -> tuple[list[Tile], list[Tile]]:
    """A GPU's tiles within its limits: those for this kind of problem, and those for any."""
    special: list[Tile] = []
    if problem.rows <= MAX_GEMV_ROWS:
        special += _gemv_tiles(problem, device)
    elif problem.dtype in HALVES:
        special += blockings.coopmat(device, problem.dtype)
    general = blockings.tiled(problem.dtype)
    return [x for x in special if x.fits(device)], [x for x in general if x.fits(device)]


def candidates(problem: Problem, device: Capabilities) -> list[Tile]:
    """The tiles to choose from, each with its cost on this device."""
    if not device.tuning.tiled_gemm:
        return [_cpu_tile(problem, device)]
    if problem.packed:
        return packed_tiles(device)
    model = device.tuning.gemm_model
    if _is_tiny(problem, device):
        return [blockings.per_thread(problem.dtype)]
    special, general = (
        [x for x in tiles if x.name not in model.wrong] for tiles in runnable(problem, device)
    )
    if special and problem.rows <= MAX_GEMV_ROWS:
        return [replace(x, cost=dict(model.tiles).get(x.name, x.cost)) for x in special]
    matrices, plain = (list(_worthwhile(x, problem.dtype, device)) for x in (special, general))
    # Only measured costs can say that the general kernel beats a device's matrix units.
    if offered := matrices + plain if model.tiles else matrices or plain:
        return offered
    if not general:
        raise UnsupportedError(
            f"no GEMM kernel for {problem.dtype} is within this device's limits and gave right "
            "results in `gcops tune`"
        )
    return [min(general, key=lambda tile: tile.registers)]


def packed_tiles(device: Capabilities) -> list[Tile]:
    """Those that decode packed weights for float16 rows. `gcops tune` does not time them."""
    tuning = device.tuning
    return [
        tile
        for tile in (blockings.coopmat(device, FLOAT16, packed=True) if tuning.tiled_gemm else ())
        if tile.fits(device)
        and tile.registers <= tuning.thread_registers
        and tile.name not in tuning.gemm_model.wrong
    ]


def _worthwhile(tiles: list[Tile], dtype: DType, device: Capabilities) -> Iterator[Tile]:
    """Those that were measured or, failing that, are not expected to spill."""
    tuning = device.tuning
    measured = dict(tuning.gemm_model.tiles)
    is_wide = compute_dtype(dtype).itemsize > REGISTER_BYTES  # tiles are measured at 32 bits
    for tile in tiles:
        within_budget = tile.registers <= tuning.thread_registers
        if not measured and within_budget:
            yield tile
        elif tile.name in measured and (within_budget or not is_wide):
            yield replace(tile, cost=measured[tile.name])


def split_options(problem: Problem, tile: Tile, device: Capabilities) -> list[int]:
    threads = problem.tile_count(tile) * tile.threads
    is_saturated = threads >= THREADS_TO_SATURATE * device.compute_units
    if tile.per_workgroup > 1 or (tile.shader == DIRECT_SHADER and is_saturated):
        return [1]
    room, part = min(MAX_PARTIAL_BYTES, device.binding_bytes), problem.partial_bytes(1)
    return [splits for splits in SPLITS if splits == 1 or splits * part <= room]


def tile_terms(problem: Problem, tile: Tile, splits: int, compute_units: int) -> tuple[int, ...]:
    """How often each field of `TileCost` is paid."""
    groups = ceil_div(problem.tile_count(tile) * splits, compute_units)
    iterations = ceil_div(problem.k, splits * tile.k)
    return iterations * groups, iterations * ceil_div(groups, tile.resident), groups, 1


def reduction_terms(problem: Problem, splits: int, compute_units: int) -> tuple[float, ...]:
    """How often each field of `ReductionCost` is paid."""
    return 1, splits, problem.partial_bytes(splits) / compute_units


def estimate(problem: Problem, device: Capabilities, tile: Tile, splits: int) -> float:
    """Microseconds, roughly. Only the order of the estimates matters."""
    model = device.tuning.gemm_model
    units = model.compute_units or device.compute_units
    total = sum(map(mul, tile.cost, tile_terms(problem, tile, splits, units)))
    if splits > 1:
        total += sum(map(mul, model.reduction, reduction_terms(problem, splits, units)))
    elif problem.normalized:
        total += model.reduction.launch  # of the norm
    return float(total)


def fewest_splits(k: int, device: Capabilities) -> int:
    """The parts that K must be split into. `choose` adds more only if their partial sums fit."""
    if device.tuning.tiled_gemm:
        return 1
    return ceil_div(max(upper_bound(k, MAX_K_PER_THREAD), 1), MAX_K_PER_THREAD)


def choose(problem: Problem, device: Capabilities) -> tuple[Tile, int]:
    """The tile, and into how many parts K is split."""
    if not device.tuning.tiled_gemm:
        return _cpu_tile(problem, device), fewest_splits(problem.k, device)
    usual = problem._replace(
        batches=typical(problem.batches, SMALL_EXTENT),
        rows=typical(problem.rows, SMALL_EXTENT if problem.rows > MAX_GEMV_ROWS else MAX_GEMV_ROWS),
        columns=typical(problem.columns, SMALL_EXTENT),
        k=typical(problem.k, SMALL_EXTENT),
    )
    tile, splits = _fastest(usual, device)
    if splits > 1 and problem.partial_bytes(splits) > device.binding_bytes:
        return tile, 1
    return tile, splits


@lru_cache(maxsize=1024)
def _fastest(problem: Problem, device: Capabilities) -> tuple[Tile, int]:
    best, least = None, math.inf
    for tile in candidates(problem, device):
        for splits in split_options(problem, tile, device):
            if (time := estimate(problem, device, tile, splits)) < least:
                best, least = (tile, splits), time
            if splits * tile.k >= problem.k:  # each part is down to one iteration
                break
    assert best is not None
    return best
