"""The GEMM kernels, the tiles that each comes in, and what a tile needs of a device."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import FLOAT16, FLOAT32, DType, compute_dtype
from gcops.core.gemm_model import TileCost
from gcops.core.shapes import Shape, ceil_div
from gcops.spirv.shader import built_variants

TILED_SHADER = "linalg/gemm_tiled"
COOPMAT_SHADER = "linalg/gemm_coopmat"
COOPMAT2_SHADER = "linalg/gemm_coopmat2"
DIRECT_SHADER = "linalg/gemm_direct"

REGISTER_BYTES = 4
VECTOR_HALVES = 8  # in the 16 bytes that the matrix kernels load and stage at a time
GEMV_COST = TileCost(0.1, 0.35, 0.2)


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
    cost: TileCost = GEMV_COST
    load_width: int = 4
    subgroup_size: int = 0

    @property
    def name(self) -> str:
        """The same for every dtype, such as "tiled 64x32x32/128"."""
        kernel = self.shader.removeprefix("linalg/gemm_")
        return f"{kernel} {self.rows}x{self.columns}x{self.k}/{self.threads}"

    @property
    def constants(self) -> Mapping[str, int]:
        sizes = {"THREADS": self.threads, "ROWS": self.rows, "COLUMNS": self.columns}
        return sizes | dict(self.shader_constants)

    def fits(self, device: Capabilities) -> bool:
        subgroups = self.threads // self.subgroup_size if self.subgroup_size else 0
        return (
            self.shared_bytes <= device.shared_bytes
            and self.threads <= device.max_threads
            and subgroups <= device.workgroup_subgroups
        )


class Blocking(NamedTuple):
    """A workgroup's tile, and the subtile that one thread or one subgroup accumulates."""

    rows: int
    columns: int
    k: int
    sub_rows: int
    sub_columns: int
    cost: TileCost

    @property
    def subtiles(self) -> int:
        return self.rows * self.columns // (self.sub_rows * self.sub_columns)


# The costs were fitted to a sweep of GEMMs on an H200. Only their ratios matter.

# A subtile for each thread.
TILED_BLOCKINGS = (
    Blocking(128, 128, k=16, sub_rows=8, sub_columns=8, cost=TileCost(1.6, 0, 1.42)),
    Blocking(128, 64, k=8, sub_rows=8, sub_columns=8, cost=TileCost(0.44, 0.07, 0.85)),
    Blocking(64, 64, k=32, sub_rows=4, sub_columns=4, cost=TileCost(1.11, 0, 0.55)),
    Blocking(64, 32, k=32, sub_rows=4, sub_columns=4, cost=TileCost(0.67, 0, 0.65)),
    Blocking(32, 32, k=32, sub_rows=2, sub_columns=4, cost=TileCost(0.42, 0.06, 0.37)),
    Blocking(32, 32, k=8, sub_rows=4, sub_columns=4, cost=TileCost(0.12, 0.1, 0.14)),
    # For the fewest registers. Its cost is not fitted, and ranks it behind the one above.
    Blocking(32, 32, k=16, sub_rows=2, sub_columns=4, cost=TileCost(0.25, 0.2, 0.37)),
)
# A subtile for each subgroup.
COOPMAT_BLOCKINGS = (
    Blocking(128, 128, k=32, sub_rows=32, sub_columns=64, cost=TileCost(0.65, 0, 1.96)),
    Blocking(64, 128, k=32, sub_rows=32, sub_columns=64, cost=TileCost(0.42, 0, 1.6)),
    Blocking(64, 64, k=32, sub_rows=32, sub_columns=32, cost=TileCost(0.21, 0.07, 0.76)),
    Blocking(32, 64, k=64, sub_rows=16, sub_columns=32, cost=TileCost(0.33, 0, 0.82)),
    Blocking(32, 32, k=128, sub_rows=16, sub_columns=16, cost=TileCost(0.46, 0, 0.72)),
    Blocking(32, 32, k=32, sub_rows=16, sub_columns=16, cost=TileCost(0.15, 0.1, 0.47)),
    # These suit only subgroups of 8 or 16, whose lanes each hold more of a subtile. Their costs are
    # not fitted, but scaled from those above.
    Blocking(64, 64, k=16, sub_rows=16, sub_columns=32, cost=TileCost(0.11, 0.07, 0.76)),
    Blocking(64, 64, k=16, sub_rows=16, sub_columns=16, cost=TileCost(0.14, 0.07, 0.76)),
    Blocking(32, 32, k=16, sub_rows=8, sub_columns=16, cost=TileCost(0.09, 0.1, 0.47)),
)
# For packed weights, whose costs were fitted apart. The leanest serve narrow subgroups as above.
PACKED_BLOCKINGS = (
    Blocking(128, 128, k=32, sub_rows=64, sub_columns=64, cost=TileCost(0.5, 0.2, 2.4)),
    Blocking(128, 128, k=32, sub_rows=32, sub_columns=64, cost=TileCost(0.68, 0, 1.96)),
    Blocking(64, 64, k=64, sub_rows=32, sub_columns=32, cost=TileCost(0.39, 0.09, 0.7)),
    Blocking(64, 64, k=32, sub_rows=32, sub_columns=32, cost=TileCost(0.23, 0.1, 0.76)),
    Blocking(32, 64, k=64, sub_rows=16, sub_columns=32, cost=TileCost(0.26, 0.2, 0.5)),
    *COOPMAT_BLOCKINGS[-4:],
)
# The driver divides this one among the subgroups.
COOPMAT2_TILE = Tile(
    COOPMAT2_SHADER,
    threads=256,
    rows=128,
    columns=256,
    k=32,
    shader_constants=(("TILE_K", 32), ("UNROLL", 32)),
    cost=TileCost(1.19, 0.05, 8.7),
    load_width=VECTOR_HALVES,
)


def tiled(dtype: DType) -> Iterator[Tile]:
    itemsize = compute_dtype(dtype).itemsize
    for blocking in TILED_BLOCKINGS:
        rows, columns, k, sub_rows, sub_columns, cost = blocking
        threads = blocking.subtiles
        # Beside its sums, a thread holds a vec4 of `a` for each row, one of `b`, and its prefetch.
        prefetched = ceil_div(rows * k, 4 * threads) + ceil_div(k * columns, 4 * threads)
        vectors = sub_rows + 1 + prefetched
        yield Tile(
            TILED_SHADER,
            threads,
            rows,
            columns,
            k,
            (("TILE_K", k), ("THREAD_ROWS", sub_rows), ("THREAD_COLUMNS", sub_columns)),
            shared_bytes=2 * (rows * (k + 4) + k * columns) * itemsize,
            registers=(sub_rows * sub_columns + 4 * vectors) * itemsize // REGISTER_BYTES,
            cost=cost,
        )


def coopmat(device: Capabilities, packed: bool = False) -> Iterator[Tile]:
    """Each blocking in the largest of the device's matrix shapes that suits it."""
    if "cooperative_matrix" not in device.features or built_variants(COOPMAT_SHADER) is None:
        return
    narrow = device.tuning.narrow_matrix_subgroups
    lanes = device.min_subgroup_size if narrow else device.subgroup_size
    for blocking in PACKED_BLOCKINGS if packed else COOPMAT_BLOCKINGS:
        shapes = [x for x in device.matrix_shapes if _suits(blocking, x, lanes)]
        if shapes:
            largest = max(shapes, key=lambda shape: (prod(shape), shape))
            yield _coopmat_tile(blocking, largest, lanes, packed)


def coopmat2(device: Capabilities) -> Iterator[Tile]:
    if "cooperative_matrix2" in device.features and built_variants(COOPMAT2_SHADER) is not None:
        yield COOPMAT2_TILE


def _suits(blocking: Blocking, fragment: Shape, lanes: int) -> bool:
    """Whether gemm_coopmat.comp can run `blocking` in fragments of this shape."""
    rows, columns, k, sub_rows, sub_columns, _ = blocking
    fragment_m, fragment_n, fragment_k = fragment
    multiples = (
        # Whole fragments, each of which starts at a vector.
        (sub_rows, fragment_m),
        (sub_columns, fragment_n),
        (k, fragment_k),
        (fragment_n, VECTOR_HALVES),
        (fragment_k, VECTOR_HALVES),
        # All threads stage equally many vectors of a K slice.
        (min(rows, columns) * k, VECTOR_HALVES * blocking.subtiles * lanes),
        # With one vec4 for each lane, a subgroup stores whole rows of a strip, in whole sweeps.
        (4 * lanes, sub_columns),
        (fragment_m * sub_columns, 4 * lanes),
    )
    return all(whole % part == 0 for whole, part in multiples)


def _coopmat_tile(blocking: Blocking, fragment: Shape, lanes: int, packed: bool) -> Tile:
    rows, columns, k, sub_rows, sub_columns, cost = blocking
    fragment_m, fragment_n, fragment_k = fragment
    threads = blocking.subtiles * lanes
    padding = VECTOR_HALVES * (rows + (columns if packed else k))  # packed weights are column-major
    slice_bytes = ((rows + columns) * k + padding) * FLOAT16.itemsize
    strip_bytes = fragment_m * (sub_columns + 4) * FLOAT32.itemsize
    # Beside its sums, a subgroup holds a row of fragments of `a`, all of `b`, and its prefetch.
    halves = (fragment_m + sub_columns) * k + (rows + columns) * k // blocking.subtiles
    subgroup_bytes = sub_rows * sub_columns * FLOAT32.itemsize + halves * FLOAT16.itemsize
    return Tile(
        COOPMAT_SHADER,
        threads,
        rows,
        columns,
        k,
        (
            ("TILE_K", k),
            ("SUBGROUP_ROWS", sub_rows),
            ("SUBGROUP_COLUMNS", sub_columns),
            ("FRAGMENT_M", fragment_m),
            ("FRAGMENT_N", fragment_n),
            ("FRAGMENT_K", fragment_k),
        ),
        shared_bytes=max(2 * slice_bytes, blocking.subtiles * strip_bytes),
        registers=subgroup_bytes // (lanes * REGISTER_BYTES),
        cost=cost,
        load_width=VECTOR_HALVES,
        subgroup_size=lanes,
    )


def gemv(rows: int, dtype: DType) -> Tile:
    """The matrix-vector kernel of a GPU."""
    threads, itemsize = 128, compute_dtype(dtype).itemsize
    return Tile(
        DIRECT_SHADER,
        threads,
        rows,
        columns=32,
        k=64,
        shared_bytes=rows * threads * 4 * itemsize,
        registers=4 * (rows + 4) * itemsize // REGISTER_BYTES,  # its sums, and four vec4s of `b`
    )
