"""Chooses a GEMM kernel, its tile and its split-K, from the shape and the device's limits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dims import is_dim, typical, upper_bound
from gcops.core.dtypes import FLOAT16, FLOAT32, DType, compute_dtype
from gcops.core.shapes import ceil_div
from gcops.spirv.shader import variant_macros

TILED_SHADER = "linalg/gemm_tiled"
COOPMAT_SHADER = "linalg/gemm_coopmat"
COOPMAT2_SHADER = "linalg/gemm_coopmat2"
DIRECT_SHADER = "linalg/gemm_direct"

MAX_K_PER_THREAD = 1 << 15  # Mesa 22's lavapipe stops any thread after 65,535 loop iterations
MAX_GEMV_ROWS = 4  # up to here, a GPU takes the matrix-vector kernel
SMALL_EXTENT = 256  # one tile serves all symbolic extents up to here
CPU_TILE_ROWS = 8
MIN_CPU_TILE_WORK = 1 << 18  # multiply-adds; below it, a tile takes longer to compile than it saves
SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256)
MAX_PARTIAL_BYTES = 32 << 20  # of split-K's partial sums
CACHED_BYTES = 8 << 20  # with a larger `b`, workgroups are swizzled to reuse the L2 cache
SWIZZLE_ROWS = 8


class Cost(NamedTuple):
    """Microseconds, fitted to a sweep of GEMMs on an H200. Only their ratios matter."""

    compute: float  # how long one iteration of one workgroup's K loop occupies a compute unit
    latency: float  # in each iteration, however many workgroups share the unit
    overhead: float  # one workgroup's prologue and epilogue


GEMV_COST = Cost(0.1, 0.35, 0.2)

# The cost of split-K's reduction pass.
REDUCE_TIME = 2.7  # microseconds
REDUCE_TIME_PER_SPLIT = 0.03
REDUCE_BANDWIDTH = 40_000  # bytes a microsecond, for each compute unit


class Problem(NamedTuple):
    batches: int
    rows: int  # M
    columns: int  # N
    k: int
    dtype: DType
    aligned_float16: bool  # all three are row-major float16 matrices that take 16-byte vectors


@dataclass(frozen=True)
class Tile:
    """A kernel, and the part of the GEMM that one workgroup does in one iteration along K."""

    shader: str
    threads: int
    rows: int
    columns: int
    k: int
    shader_constants: tuple[tuple[str, int], ...] = ()  # those that not every kernel has
    shared_bytes: int = 0
    cost: Cost = GEMV_COST
    load_width: int = 4
    subgroup_size: int = 0

    @property
    def constants(self) -> Mapping[str, int]:
        sizes = {"THREADS": self.threads, "ROWS": self.rows, "COLUMNS": self.columns}
        return sizes | dict(self.shader_constants)

    def count(self, problem: Problem) -> int:
        tiles_m = ceil_div(problem.rows, self.rows)
        tiles_n = ceil_div(problem.columns, self.columns)
        return problem.batches * tiles_m * tiles_n


class Blocking(NamedTuple):
    """A workgroup's tile, and the subtile that one thread or one subgroup accumulates."""

    rows: int
    columns: int
    k: int
    sub_rows: int
    sub_columns: int
    cost: Cost

    @property
    def subtiles(self) -> int:
        return self.rows * self.columns // (self.sub_rows * self.sub_columns)


# A subtile for each thread.
TILED_BLOCKINGS = (
    Blocking(rows=128, columns=128, k=16, sub_rows=8, sub_columns=8, cost=Cost(1.6, 0, 1.42)),
    Blocking(rows=128, columns=64, k=8, sub_rows=8, sub_columns=8, cost=Cost(0.44, 0.07, 0.85)),
    Blocking(rows=64, columns=64, k=32, sub_rows=4, sub_columns=4, cost=Cost(1.11, 0, 0.55)),
    Blocking(rows=64, columns=32, k=32, sub_rows=4, sub_columns=4, cost=Cost(0.67, 0, 0.65)),
    Blocking(rows=32, columns=32, k=32, sub_rows=2, sub_columns=4, cost=Cost(0.42, 0.06, 0.37)),
    Blocking(rows=32, columns=32, k=8, sub_rows=4, sub_columns=4, cost=Cost(0.12, 0.1, 0.14)),
)
# A subtile for each subgroup.
COOPMAT_BLOCKINGS = (
    Blocking(rows=128, columns=128, k=32, sub_rows=32, sub_columns=64, cost=Cost(0.65, 0, 1.96)),
    Blocking(rows=64, columns=128, k=32, sub_rows=32, sub_columns=64, cost=Cost(0.42, 0, 1.6)),
    Blocking(rows=64, columns=64, k=32, sub_rows=32, sub_columns=32, cost=Cost(0.21, 0.07, 0.76)),
    Blocking(rows=32, columns=64, k=64, sub_rows=16, sub_columns=32, cost=Cost(0.33, 0, 0.82)),
    Blocking(rows=32, columns=32, k=128, sub_rows=16, sub_columns=16, cost=Cost(0.46, 0, 0.72)),
    Blocking(rows=32, columns=32, k=32, sub_rows=16, sub_columns=16, cost=Cost(0.15, 0.1, 0.47)),
)
# The driver divides this one among the subgroups.
COOPMAT2_TILE = Tile(
    COOPMAT2_SHADER,
    threads=256,
    rows=128,
    columns=256,
    k=32,
    shader_constants=(("TILE_K", 32), ("UNROLL", 32)),
    cost=Cost(1.19, 0.05, 8.7),
    load_width=8,
)


def _tiled(dtype: DType) -> Iterator[Tile]:
    for blocking in TILED_BLOCKINGS:
        rows, columns, k, sub_rows, sub_columns, cost = blocking
        yield Tile(
            TILED_SHADER,
            blocking.subtiles,
            rows,
            columns,
            k,
            (("TILE_K", k), ("THREAD_ROWS", sub_rows), ("THREAD_COLUMNS", sub_columns)),
            shared_bytes=2 * (rows * (k + 4) + k * columns) * compute_dtype(dtype).itemsize,
            cost=cost,
        )


def _coopmat(capabilities: Capabilities) -> Iterator[Tile]:
    sizes = [m for m, n, k in capabilities.matrix_shapes if m == n == k and m in (8, 16)]
    if not sizes or variant_macros(COOPMAT_SHADER) is None:
        return
    fragment = max(sizes)
    for blocking in COOPMAT_BLOCKINGS:
        rows, columns, k, sub_rows, sub_columns, cost = blocking
        threads = blocking.subtiles * capabilities.subgroup_size
        # The shader needs a K slice's 16-byte vectors to divide evenly among the threads, and a
        # subgroup to cover a row of its subtile with one vec4 for each thread.
        vectors = min(rows, columns) * k // 8
        if vectors % threads or capabilities.subgroup_size * 4 < sub_columns:
            continue
        slice_bytes = (rows * (k + 8) + k * (columns + 8)) * FLOAT16.itemsize
        strip_bytes = fragment * (sub_columns + 4) * FLOAT32.itemsize
        yield Tile(
            COOPMAT_SHADER,
            threads,
            rows,
            columns,
            k,
            (
                ("TILE_K", k),
                ("SUBGROUP_ROWS", sub_rows),
                ("SUBGROUP_COLUMNS", sub_columns),
                ("FRAGMENT", fragment),
            ),
            shared_bytes=max(2 * slice_bytes, blocking.subtiles * strip_bytes),
            cost=cost,
            load_width=8,
            subgroup_size=capabilities.subgroup_size,
        )


def _direct(problem: Problem, capabilities: Capabilities) -> Tile:
    if not capabilities.tuning.tiled_gemm:
        lanes = capabilities.subgroup_size
        work = problem.batches * problem.rows * problem.columns * problem.k
        repays_compiling = is_dim(work) or work >= MIN_CPU_TILE_WORK
        rows = CPU_TILE_ROWS if repays_compiling and problem.rows > MAX_GEMV_ROWS else 1
        return Tile(DIRECT_SHADER, threads=lanes, rows=rows, columns=4 * lanes, k=4)
    rows = 1 if problem.rows == 1 else MAX_GEMV_ROWS
    return Tile(DIRECT_SHADER, threads=128, rows=rows, columns=32, k=64)


def candidates(problem: Problem, capabilities: Capabilities) -> list[Tile]:
    if not capabilities.tuning.tiled_gemm or problem.rows <= MAX_GEMV_ROWS:
        return [_direct(problem, capabilities)]
    tiles: list[Tile] = []
    if problem.dtype == FLOAT16 and "cooperative_matrix" in capabilities.features:
        tiles += _coopmat(capabilities)
        built = variant_macros(COOPMAT2_SHADER) is not None
        if problem.aligned_float16 and built and "cooperative_matrix2" in capabilities.features:
            tiles.append(COOPMAT2_TILE)

    def fits(tile: Tile) -> bool:
        return (
            tile.shared_bytes <= capabilities.shared_bytes
            and tile.threads <= capabilities.invocations
        )

    return list(filter(fits, tiles)) or list(filter(fits, _tiled(problem.dtype)))


def estimate(problem: Problem, compute_units: int, tile: Tile, splits: int) -> float:
    """Microseconds, roughly. Only the order of the estimates matters."""
    groups = ceil_div(tile.count(problem) * splits, compute_units)
    iterations = ceil_div(problem.k, splits * tile.k)
    time = iterations * (groups * tile.cost.compute + tile.cost.latency)
    time += groups * tile.cost.overhead
    if splits > 1:
        time += REDUCE_TIME + REDUCE_TIME_PER_SPLIT * splits
        time += _partial_bytes(problem, splits) / (REDUCE_BANDWIDTH * compute_units)
    return time


def _partial_bytes(problem: Problem, splits: int) -> int:
    elements = problem.batches * problem.rows * problem.columns
    return splits * elements * compute_dtype(problem.dtype).itemsize


def fewest_splits(k: int, capabilities: Capabilities) -> int:
    """The parts that K must be split into. `choose` adds more only if their partial sums fit."""
    if capabilities.tuning.tiled_gemm:
        return 1
    return ceil_div(max(upper_bound(k, MAX_K_PER_THREAD), 1), MAX_K_PER_THREAD)


def choose(problem: Problem, capabilities: Capabilities) -> tuple[Tile, int]:
    """The tile, and into how many parts K is split."""
    if not capabilities.tuning.tiled_gemm:
        return _direct(problem, capabilities), fewest_splits(problem.k, capabilities)
    usual = problem._replace(
        batches=typical(problem.batches, SMALL_EXTENT),
        rows=typical(problem.rows, SMALL_EXTENT if problem.rows > MAX_GEMV_ROWS else MAX_GEMV_ROWS),
        columns=typical(problem.columns, SMALL_EXTENT),
        k=typical(problem.k, SMALL_EXTENT),
    )
    tile, splits = _fastest(usual, capabilities)
    if splits > 1 and _partial_bytes(problem, splits) > capabilities.binding_bytes:
        return tile, 1
    return tile, splits


@lru_cache(maxsize=1024)
def _fastest(problem: Problem, capabilities: Capabilities) -> tuple[Tile, int]:
    tiles = candidates(problem, capabilities)
    room = min(MAX_PARTIAL_BYTES, capabilities.binding_bytes)
    # The coopmat2 kernel stores only float16, so it has no split-K.
    options = [
        (tile, splits)
        for tile in tiles
        for splits in SPLITS
        if splits == 1
        or (tile.shader != COOPMAT2_SHADER and _partial_bytes(problem, splits) <= room)
    ]
    return min(options, key=lambda option: estimate(problem, capabilities.compute_units, *option))
