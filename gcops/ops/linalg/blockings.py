"""The GEMM kernels, the tiles that each comes in, and what a tile needs of a device."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import gcd, prod
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, DType, compute_dtype
from gcops.core.gemm_model import TileCost
from gcops.core.shapes import Shape, ceil_div
from gcops.spirv.shader import built_variants

TILED_SHADER = "linalg/gemm_tiled"
COOPMAT_SHADER = "linalg/gemm_coopmat"
BFLOAT16_SHADER = "linalg/gemm_coopmat_bfloat16"
DIRECT_SHADER = "linalg/gemm_direct"

REGISTER_BYTES = 4
VECTOR_HALVES = 8  # in the 16 bytes that the matrix kernels load and stage at a time
ROW_REGISTERS = 3  # for each further row that a thread loads: its start and its window's corner
LOOKAHEAD_K = 48  # how far ahead a compiler loads fragments
GEMV_UNROLL = 2
MAX_EARLY_COLUMNS = 32  # of a strip whose epilogue's inputs wait in registers; more slow the loop
UNFITTED = TileCost(0, 0, 0)  # of a tile that is never weighed against another
ALL_RESIDENT = 1 << 30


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
    registers: int = 0  # of one thread, for its sums and operands; see `Tuning.thread_registers`
    cost: TileCost = UNFITTED
    resident: int = ALL_RESIDENT  # workgroups that share a compute unit, and so wait together
    load_width: int = 4
    subgroup_size: int = 0
    per_workgroup: int = 1  # more than one where each thread has a tile of its own

    @property
    def name(self) -> str:
        """The same for every dtype, such as "tiled 64x32x32/128"."""
        kernel = self.shader.removeprefix("linalg/gemm_").removesuffix("_bfloat16")
        return f"{kernel} {self.rows}x{self.columns}x{self.k}/{self.threads}"

    @property
    def constants(self) -> Mapping[str, int]:
        sizes = {"THREADS": self.threads, "ROWS": self.rows, "COLUMNS": self.columns}
        return sizes | dict(self.shader_constants)

    def fits(self, device: Capabilities) -> bool:
        return device.fits_workgroup(self.threads, self.subgroup_size, self.shared_bytes)


class Blocking(NamedTuple):
    """A workgroup's tile, and the subtile that one thread or one subgroup accumulates."""

    rows: int
    columns: int
    k: int
    sub_rows: int
    sub_columns: int
    cost: TileCost
    resident: int = ALL_RESIDENT
    buffers: int = 2  # of K slices in shared memory

    @property
    def subtiles(self) -> int:
        return self.rows * self.columns // (self.sub_rows * self.sub_columns)


class GemvBlocking(NamedTuple):
    columns: int
    threads: int
    cost: TileCost
    resident: int


# The costs were fitted to a sweep of GEMMs on an H100, with weights that were not in its cache.
# Only their ratios matter.

# A GEMV's threads lie along the rows of `b`, or else down its columns. Memory bounds them all.
GEMV_COST = TileCost(0.55, 0.9, 0.1, 4)
GEMV_BLOCKINGS = (
    GemvBlocking(32, 128, GEMV_COST, resident=8),
    GemvBlocking(32, 512, TileCost(1.9, 0.1, 0.4, 4), resident=1),
    GemvBlocking(128, 128, GEMV_COST, resident=8),
)
COLUMN_MAJOR_GEMV_BLOCKINGS = tuple(GemvBlocking(n, 128, GEMV_COST, 8) for n in (4, 16, 64))

# A subtile for each thread.
TILED_BLOCKINGS = (
    Blocking(128, 128, 16, 8, 8, TileCost(1.4, 0, 2.14, 4.5), resident=1),
    Blocking(128, 64, 16, 8, 8, TileCost(0.54, 0.36, 0.4, 5.6), resident=2),
    Blocking(128, 64, 8, 8, 8, TileCost(0.26, 0.33, 0.63, 4.6), resident=3),
    Blocking(64, 64, 16, 8, 4, TileCost(0.3, 0.31, 0.47, 4.4), resident=3),
    Blocking(64, 32, 32, 4, 4, TileCost(0.44, 0.26, 0.17, 4.7), resident=4),
    Blocking(64, 32, 16, 4, 4, TileCost(0.23, 0.33, 0.17, 4.7), resident=4),  # scaled from above
    Blocking(128, 16, 16, 4, 4, TileCost(0.2, 0.46, 0.15, 3.9), resident=4),
    Blocking(16, 128, 32, 4, 4, TileCost(0.44, 0.32, 0.43, 4.9), resident=2),
    Blocking(32, 32, 32, 2, 4, TileCost(0.37, 0.27, 0.06, 4.2), resident=3),
    Blocking(32, 32, 8, 4, 4, TileCost(0.02, 0.5, 0.05, 3.6), resident=6),
    Blocking(32, 32, 16, 2, 4, TileCost(0.09, 0.42, 0.08, 3.6), resident=3),  # the fewest registers
)
# These suit only subgroups of 8 or 16, whose lanes each hold more of a subtile. Their costs are not
# fitted, but scaled from those of packed weights.
NARROW_BLOCKINGS = (
    Blocking(64, 64, 16, 16, 32, TileCost(0.11, 0.07, 0.76)),
    Blocking(64, 64, 16, 16, 16, TileCost(0.14, 0.07, 0.76)),
    Blocking(32, 32, 16, 8, 16, TileCost(0.09, 0.1, 0.47)),
)
# A subtile for each subgroup.
COOPMAT_BLOCKINGS = (
    Blocking(128, 128, 64, 64, 64, TileCost(0.43, 0.81, 1.18, 6), resident=2, buffers=1),
    Blocking(96, 128, 64, 48, 64, TileCost(0.44, 0.47, 0.98, 4.9), resident=2, buffers=1),
    Blocking(64, 128, 64, 32, 32, TileCost(0.29, 0.54, 0.75, 3.8), resident=2, buffers=1),
    # Scaled from the one above, and checked in a ViT, whose 3,072 columns it spreads in one wave.
    Blocking(64, 96, 128, 16, 48, TileCost(0.44, 0.78, 0.75, 4.2), resident=1, buffers=1),
    Blocking(64, 64, 64, 32, 32, TileCost(0.07, 0.54, 0.78, 3.5), resident=2),
    Blocking(64, 64, 32, 32, 32, TileCost(0.05, 0.52, 0.47, 3.6), resident=4),
    Blocking(32, 64, 128, 16, 32, TileCost(0.24, 0.74, 0.36, 3.5), resident=3, buffers=1),
    Blocking(32, 64, 64, 16, 32, TileCost(0.06, 0.52, 0.42, 3.4), resident=3),
    Blocking(128, 32, 32, 32, 32, TileCost(0.13, 0.47, 0.48, 3.4), resident=4),
    Blocking(16, 128, 64, 16, 32, TileCost(0.01, 0.61, 0.47, 3.7), resident=2),
    Blocking(32, 32, 128, 16, 16, TileCost(0.09, 0.58, 0.45, 3.4), resident=2),
    Blocking(32, 32, 32, 16, 16, TileCost(0.03, 0.48, 0.13, 3.3), resident=6),
    *NARROW_BLOCKINGS,
)
# For packed weights, whose costs were fitted apart, on an H200.
PACKED_BLOCKINGS = (
    Blocking(128, 128, 32, 64, 64, TileCost(0.5, 0.2, 2.4)),
    Blocking(128, 128, 32, 32, 64, TileCost(0.68, 0, 1.96)),
    Blocking(64, 64, 64, 32, 32, TileCost(0.39, 0.09, 0.7)),
    Blocking(64, 64, 32, 32, 32, TileCost(0.23, 0.1, 0.76)),
    Blocking(32, 64, 64, 16, 32, TileCost(0.26, 0.2, 0.5)),
    Blocking(32, 32, 32, 16, 16, TileCost(0.15, 0.1, 0.47)),
    *NARROW_BLOCKINGS,
)


def tiled(dtype: DType) -> Iterator[Tile]:
    itemsize = compute_dtype(dtype).itemsize
    for blocking in TILED_BLOCKINGS:
        rows, columns, k, sub_rows, sub_columns, cost, resident, _ = blocking
        threads = blocking.subtiles
        # Beside its sums, a thread holds two lines of each operand, and its prefetch.
        a_loads, b_loads = ceil_div(rows * k, 4 * threads), ceil_div(k * columns, 4 * threads)
        vectors = 2 * (ceil_div(sub_rows, 4) + sub_columns // 4) + a_loads + b_loads
        values = sub_rows * sub_columns + 4 * vectors
        gaps = 2 * k * ceil_div(32, k)
        yield Tile(
            TILED_SHADER,
            threads,
            rows,
            columns,
            k,
            (("TILE_K", k), ("THREAD_ROWS", sub_rows), ("THREAD_COLUMNS", sub_columns)),
            shared_bytes=2 * ((rows + columns) * k + gaps) * itemsize,
            registers=values * itemsize // REGISTER_BYTES + ROW_REGISTERS * (a_loads - 1),
            cost=cost,
            resident=resident,
        )


def coopmat(device: Capabilities, dtype: DType, packed: bool = False) -> Iterator[Tile]:
    """Each blocking in the largest of the device's matrix shapes that suits it."""
    shader, shapes = COOPMAT_SHADER, device.matrix_shapes
    if dtype == BFLOAT16:
        shader, shapes = BFLOAT16_SHADER, device.bfloat16_matrix_shapes
    if "cooperative_matrix" not in device.features or built_variants(shader) is None:
        return
    lanes = device.matrix_subgroup_size
    for blocking in PACKED_BLOCKINGS if packed else COOPMAT_BLOCKINGS:
        if suitable := [x for x in shapes if _suits(blocking, x, lanes)]:
            largest = max(suitable, key=lambda shape: (prod(shape), shape))
            yield _coopmat_tile(blocking, largest, lanes, shader)


def _suits(blocking: Blocking, fragment: Shape, lanes: int) -> bool:
    """Whether gemm_coopmat.comp can run `blocking` in fragments of this shape."""
    rows, columns, k, sub_rows, sub_columns, *_ = blocking
    fragment_m, fragment_n, fragment_k = fragment
    multiples = (
        # Whole fragments, each of which starts at a vector.
        (sub_rows, fragment_m),
        (sub_columns, fragment_n),
        (k, fragment_k),
        (fragment_m, VECTOR_HALVES),
        (fragment_n, VECTOR_HALVES),
        (fragment_k, VECTOR_HALVES),
        # All threads stage equally many vectors of a K slice.
        (gcd(rows, columns) * k, VECTOR_HALVES * blocking.subtiles * lanes),
        # All lanes store equally many vec4s of a strip.
        (fragment_m * sub_columns, 4 * lanes),
    )
    return all(whole % part == 0 for whole, part in multiples)


def _coopmat_tile(blocking: Blocking, fragment: Shape, lanes: int, shader: str) -> Tile:
    rows, columns, k, sub_rows, sub_columns, cost, resident, buffers = blocking
    fragment_m, fragment_n, fragment_k = fragment
    threads = blocking.subtiles * lanes
    padding = VECTOR_HALVES * (max(rows, k) + max(columns, k))  # in the layouts with most lines
    slice_bytes = ((rows + columns) * k + padding) * FLOAT16.itemsize
    strip_bytes = fragment_m * (sub_columns + 4) * FLOAT32.itemsize
    # Beside its sums, a subgroup holds a row of fragments of `a`, those of `b`, and its prefetch.
    halves = (fragment_m + sub_columns) * min(k, LOOKAHEAD_K) + (
        rows + columns
    ) * k // blocking.subtiles
    subgroup_bytes = sub_rows * sub_columns * FLOAT32.itemsize + halves * FLOAT16.itemsize
    loads_early = sub_rows == fragment_m and sub_columns <= MAX_EARLY_COLUMNS
    return Tile(
        shader,
        threads,
        rows,
        columns,
        k,
        (
            ("TILE_K", k),
            ("BUFFERS", buffers),
            ("EARLY_EPILOGUE", loads_early),
            ("SUBGROUP_ROWS", sub_rows),
            ("SUBGROUP_COLUMNS", sub_columns),
            ("FRAGMENT_M", fragment_m),
            ("FRAGMENT_N", fragment_n),
            ("FRAGMENT_K", fragment_k),
        ),
        shared_bytes=max(buffers * slice_bytes, blocking.subtiles * strip_bytes),
        registers=subgroup_bytes // (lanes * REGISTER_BYTES),
        cost=cost,
        resident=resident,
        load_width=VECTOR_HALVES,
        subgroup_size=lanes,
    )


def gemv(rows: int, dtype: DType, column_major: bool) -> Iterator[Tile]:
    """The matrix-vector kernel of a GPU."""
    itemsize = compute_dtype(dtype).itemsize
    for columns, threads, cost, resident in (
        COLUMN_MAJOR_GEMV_BLOCKINGS if column_major else GEMV_BLOCKINGS
    ):
        yield Tile(
            DIRECT_SHADER,
            threads,
            rows,
            columns,
            k=GEMV_UNROLL * 16 * threads // columns,  # a thread takes 4 by 4 elements at a time
            shader_constants=(("UNROLL", GEMV_UNROLL),),
            shared_bytes=rows * threads * 4 * itemsize,
            registers=direct_registers(rows, dtype),
            cost=cost,
            resident=resident,
        )


def per_thread(dtype: DType) -> Tile:
    """For tiny matrices."""
    constants = ("UNROLL", 1), ("TILE_PER_THREAD", True)
    registers = direct_registers(4, dtype)
    return Tile(DIRECT_SHADER, 128, 4, 4, 4, constants, registers=registers, per_workgroup=128)


def direct_registers(rows: int, dtype: DType) -> int:
    """For its sums, and four vec4s of `b`."""
    return 4 * (rows + 4) * compute_dtype(dtype).itemsize // REGISTER_BYTES
