"""Chooses a GEMM kernel, its tile and its split of k, from the shape and the device's limits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import FLOAT16, DType, compute_dtype
from gcops.core.shapes import ceil_div
from gcops.spirv.shader import variant_macros

MOST_DEPTH = 1 << 15  # for one thread: Mesa 22's lavapipe stops any after 65,535 iterations
MOST_VECTOR_ROWS = 4
CPU_ROWS = 8
LEAST_CPU_TILE_WORK = 1 << 18  # below it, a tile takes longer to compile than it saves
SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256)
MOST_PARTIAL_BYTES = 32 << 20
CACHED_BYTES = 8 << 20  # a larger `b` is walked in bands of tiles, not a row of them at a time
BAND = 8


class Cost(NamedTuple):
    """Microseconds, fitted to a sweep of products on an H200. Only their ratios matter."""

    step: float  # that one workgroup's step along k keeps a compute unit busy
    wait: float  # in each step, however many workgroups share the unit
    finish: float  # one workgroup's start and epilogue


VECTOR_COST = Cost(0.1, 0.35, 0.2)
MERGE_TIME, MERGE_TIME_PER_SPLIT, MERGE_BYTES_PER_UNIT = 2.7, 0.03, 40_000


class Problem(NamedTuple):
    batches: int
    rows: int
    columns: int
    depth: int
    dtype: DType
    plain: bool  # aligned, row-major float16 matrices on every side


@dataclass(frozen=True)
class Tile:
    shader: str
    threads: int
    rows: int
    columns: int
    depth: int
    extra: tuple[tuple[str, int], ...] = ()
    shared_bytes: int = 0
    cost: Cost = VECTOR_COST
    load_width: int = 4
    subgroup_size: int = 0

    @property
    def constants(self) -> Mapping[str, int]:
        sizes = {"THREADS": self.threads, "ROWS": self.rows, "COLUMNS": self.columns}
        return sizes | dict(self.extra)

    def count(self, problem: Problem) -> int:
        down, across = ceil_div(problem.rows, self.rows), ceil_div(problem.columns, self.columns)
        return problem.batches * down * across


# Each entry is the tile's rows, columns and depth; the rows and columns of one thread or subgroup
# (for WORKGROUP, the threads and the unrolled steps); and its cost.
TILED = (
    (128, 128, 16, 8, 8, Cost(1.6, 0, 1.42)),
    (128, 64, 8, 8, 8, Cost(0.44, 0.07, 0.85)),
    (64, 64, 32, 4, 4, Cost(1.11, 0, 0.55)),
    (64, 32, 32, 4, 4, Cost(0.67, 0, 0.65)),
    (32, 32, 32, 2, 4, Cost(0.42, 0.06, 0.37)),
    (32, 32, 8, 4, 4, Cost(0.12, 0.1, 0.14)),
)
COOPERATIVE = (
    (128, 128, 32, 32, 64, Cost(0.65, 0, 1.96)),
    (64, 128, 32, 32, 64, Cost(0.42, 0, 1.6)),
    (64, 64, 32, 32, 32, Cost(0.21, 0.07, 0.76)),
    (32, 64, 64, 16, 32, Cost(0.33, 0, 0.82)),
    (32, 32, 128, 16, 16, Cost(0.46, 0, 0.72)),
    (32, 32, 32, 16, 16, Cost(0.15, 0.1, 0.47)),
)
WORKGROUP = ((128, 256, 32, 256, 32, Cost(1.19, 0.05, 8.7)),)


def _tiled(dtype: DType) -> Iterator[Tile]:
    for rows, columns, depth, thread_rows, thread_columns, cost in TILED:
        yield Tile(
            "tiled",
            rows * columns // (thread_rows * thread_columns),
            rows,
            columns,
            depth,
            (("DEPTH", depth), ("THREAD_ROWS", thread_rows), ("THREAD_COLUMNS", thread_columns)),
            shared_bytes=2 * (rows * (depth + 4) + depth * columns) * compute_dtype(dtype).itemsize,
            cost=cost,
        )


def _cooperative(capabilities: Capabilities) -> Iterator[Tile]:
    sizes = [m for m, n, k in capabilities.matrix_shapes if m == n == k and m in (8, 16)]
    if not sizes or variant_macros("linear/cooperative") is None:
        return
    for rows, columns, depth, part_rows, part_columns, cost in COOPERATIVE:
        parts = rows * columns // (part_rows * part_columns)
        threads = parts * capabilities.subgroup_size
        slices = 2 * (rows * (depth + 8) + depth * (columns + 8)) * FLOAT16.itemsize
        strips = parts * max(sizes) * (part_columns + 4) * 4
        # Each thread carries whole units, and a subgroup sweeps whole rows of its strip.
        if (
            min(rows, columns) * depth // 8 % threads
            or capabilities.subgroup_size * 4 < part_columns
        ):
            continue
        yield Tile(
            "cooperative",
            threads,
            rows,
            columns,
            depth,
            (
                ("DEPTH", depth),
                ("PART_ROWS", part_rows),
                ("PART_COLUMNS", part_columns),
                ("FRAGMENT", max(sizes)),
            ),
            shared_bytes=max(slices, strips),
            cost=cost,
            load_width=8,
            subgroup_size=capabilities.subgroup_size,
        )


def _workgroup() -> Iterator[Tile]:
    for rows, columns, depth, threads, unroll, cost in WORKGROUP:
        yield Tile(
            "workgroup",
            threads,
            rows,
            columns,
            depth,
            (("DEPTH", depth), ("UNROLL", unroll)),
            cost=cost,
            load_width=8,
        )


def _direct(problem: Problem, capabilities: Capabilities) -> Tile:
    if not capabilities.tuning.tiled_gemm:
        lanes = capabilities.subgroup_size
        work = problem.batches * problem.rows * problem.columns * problem.depth
        rows = CPU_ROWS if problem.rows > MOST_VECTOR_ROWS and work >= LEAST_CPU_TILE_WORK else 1
        return Tile("direct", lanes, rows, 4 * lanes, 4)
    rows = 1 if problem.rows == 1 else MOST_VECTOR_ROWS
    return Tile("direct", 128, rows, 32, 64)


def candidates(problem: Problem, capabilities: Capabilities) -> list[Tile]:
    if not capabilities.tuning.tiled_gemm or problem.rows <= MOST_VECTOR_ROWS:
        return [_direct(problem, capabilities)]
    tiles: list[Tile] = []
    if problem.dtype == FLOAT16 and "cooperative_matrix" in capabilities.features:
        tiles += _cooperative(capabilities)
        built = variant_macros("linear/workgroup") is not None
        if problem.plain and built and "cooperative_matrix2" in capabilities.features:
            tiles += _workgroup()

    def fits(tile: Tile) -> bool:
        limits = capabilities.shared_bytes, capabilities.invocations
        return tile.shared_bytes <= limits[0] and tile.threads <= limits[1]

    return list(filter(fits, tiles)) or list(filter(fits, _tiled(problem.dtype)))


def estimate(problem: Problem, compute_units: int, tile: Tile, splits: int) -> float:
    """Microseconds, roughly. Only the order of the estimates matters."""
    groups = ceil_div(tile.count(problem) * splits, compute_units)
    steps = ceil_div(problem.depth, splits * tile.depth)
    time = steps * (groups * tile.cost.step + tile.cost.wait) + groups * tile.cost.finish
    if splits > 1:
        time += MERGE_TIME + MERGE_TIME_PER_SPLIT * splits
        time += _partial_bytes(problem, splits) / (MERGE_BYTES_PER_UNIT * compute_units)
    return time


def _partial_bytes(problem: Problem, splits: int) -> int:
    elements = problem.batches * problem.rows * problem.columns
    return splits * elements * compute_dtype(problem.dtype).itemsize


@lru_cache(maxsize=1024)
def choose(problem: Problem, capabilities: Capabilities) -> tuple[Tile, int]:
    """The tile, and into how many parts k is split."""
    tiles = candidates(problem, capabilities)
    if not capabilities.tuning.tiled_gemm:
        return tiles[0], ceil_div(max(problem.depth, 1), MOST_DEPTH)
    room = min(MOST_PARTIAL_BYTES, capabilities.binding_bytes)
    options = [
        (tile, splits)
        for tile in tiles
        for splits in SPLITS
        if splits == 1 or (tile.shader != "workgroup" and _partial_bytes(problem, splits) <= room)
    ]
    return min(options, key=lambda option: estimate(problem, capabilities.compute_units, *option))
