"""The flash attention kernels, the tiles that each comes in, and what a tile needs and costs.

Times are in microseconds, and were fitted on an H100. Only their ratios matter.
"""

from collections.abc import Iterator, Mapping
from math import prod
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, DType
from gcops.core.shapes import Shape, ceil_div, round_up
from gcops.spirv.shader import built_variants

PORTABLE_SHADER = "nn/flash_attention"
COOPMAT_SHADER = "nn/flash_attention_coopmat"
BFLOAT16_SHADER = "nn/flash_attention_coopmat_bfloat16"
COOPMAT2_SHADER = "nn/flash_attention_coopmat2"
KHR_SHADERS = {FLOAT16: COOPMAT_SHADER, BFLOAT16: BFLOAT16_SHADER}

VECTOR_BYTES, VECTOR_HALVES = 16, 8
PORTABLE_THREADS = 128
# A compute unit's 32-bit registers, which it hands out to 128 threads at a time.
UNIT_REGISTERS, UNIT_THREADS, THREAD_REGISTERS = 65536, 128, 255
SPARE_REGISTERS = 36  # that a compiler can't do without, beside a tile's sums and operands


class Tile(NamedTuple):
    """A kernel, and the block of attention that one workgroup does in one iteration."""

    shader: str
    threads: int
    queries: int
    keys: int
    columns: int  # of the values
    shader_constants: Mapping[str, int]  # those that not every kernel has
    shared_bytes: int
    registers: int  # of one thread, for its sums and operands; see `Tuning.thread_registers`
    other_registers: int  # that a compiler takes besides, if it may
    work: float  # the time for which a block keeps a compute unit busy
    latency: float  # the time that it waits, which other resident workgroups can use
    subgroup_size: int = 0

    @property
    def constants(self) -> Mapping[str, int]:
        sizes = {"QUERIES": self.queries, "KEYS": self.keys, "COLUMNS": self.columns}
        return {"THREADS": self.threads, **sizes, **self.shader_constants}

    @property
    def register_limit(self) -> int:
        """The most that each thread can have."""
        return min(THREAD_REGISTERS, UNIT_REGISTERS // round_up(self.threads, UNIT_THREADS))

    @property
    def resident_groups(self) -> int:
        """How many a compute unit runs at once."""
        registers = min(self.registers + self.other_registers, self.register_limit)
        return UNIT_REGISTERS // (registers * UNIT_THREADS) * UNIT_THREADS // self.threads

    def fits(self, device: Capabilities) -> bool:
        return device.fits_workgroup(self.threads, self.subgroup_size, self.shared_bytes)

    def suits(self, device: Capabilities) -> bool:
        """Whether it fits, and is not expected to spill."""
        budget = min(device.tuning.thread_registers, self.register_limit - SPARE_REGISTERS)
        return self.fits(device) and self.registers <= budget


def has_matrices(device: Capabilities, dtype: DType) -> bool:
    return bool(_matrix_shapes(device, dtype))


def _matrix_shapes(device: Capabilities, dtype: DType) -> frozenset[Shape]:
    has_features = {"cooperative_matrix", "subgroups"} <= device.features
    if not has_features or dtype not in KHR_SHADERS or built_variants(KHR_SHADERS[dtype]) is None:
        return frozenset()
    return device.matrix_shapes if dtype == FLOAT16 else device.bfloat16_matrix_shapes


# flash_attention.comp


class ThreadBlocking(NamedTuple):
    lanes: int  # threads that share their queries
    queries: int  # of one thread
    keys: int  # of one thread
    slice_vectors: int
    slice_keys: int


THREAD_BLOCKINGS = (
    ThreadBlocking(lanes=8, queries=4, keys=8, slice_vectors=2, slice_keys=8),
    ThreadBlocking(lanes=16, queries=4, keys=4, slice_vectors=4, slice_keys=8),
    ThreadBlocking(lanes=8, queries=4, keys=4, slice_vectors=4, slice_keys=16),
    ThreadBlocking(lanes=4, queries=4, keys=8, slice_vectors=2, slice_keys=16),
    ThreadBlocking(lanes=8, queries=2, keys=4, slice_vectors=4, slice_keys=16),
    ThreadBlocking(lanes=16, queries=2, keys=4, slice_vectors=8, slice_keys=32),
    # For the fewest registers, and the 16 KiB of shared memory that every device has.
    ThreadBlocking(lanes=16, queries=2, keys=4, slice_vectors=2, slice_keys=4),
    ThreadBlocking(lanes=8, queries=1, keys=4, slice_vectors=2, slice_keys=4),
    ThreadBlocking(lanes=16, queries=1, keys=4, slice_vectors=2, slice_keys=4),
)
MAX_THREAD_SUMS = 24  # in vec4s
# For each of a thread's multiply-adds and loads from shared memory, and for each slice.
MULTIPLY_WORK, SHARED_LOAD_WORK, SLICE_WORK = 4.3e-4, 1.8e-3, 0.04
MULTIPLY_LATENCY, SLICE_LATENCY = 6.4e-4, 0.03


def portable(key_size: int, value_size: int) -> Iterator[Tile]:
    width, threads = value_size // 4, PORTABLE_THREADS
    for lanes, thread_queries, thread_keys, slice_vectors, slice_keys in THREAD_BLOCKINGS:
        queries, keys = threads // lanes * thread_queries, lanes * thread_keys
        key_slices, thread_sums = ceil_div(key_size, 4 * slice_vectors), ceil_div(width, lanes)
        if thread_queries * thread_sums > MAX_THREAD_SUMS:
            continue
        key_slice = queries * (slice_vectors | 1) + keys * slice_vectors + keys // 4
        vectors = 2 * max(key_slice, slice_keys * width) + queries * (keys // 4 + 1)
        key_loads = sum(ceil_div(rows * slice_vectors, threads) for rows in (queries, keys))
        prefetched = max(key_loads, ceil_div(slice_keys * width, threads))
        # Beside its sums and scores, a query has a vec4 of an operand, its maximum and its total.
        query_words = 4 * thread_sums + thread_keys + 6
        # Each of the two GEMMs takes four steps along its K for one load of each operand.
        gemms = (key_slices * slice_vectors, thread_keys), (keys // 4, 4 * thread_sums)
        multiplies = sum(4 * steps * thread_queries * columns for steps, columns in gemms)
        loads = sum(steps * (thread_queries + columns) for steps, columns in gemms)
        slices = key_slices + keys // slice_keys
        yield Tile(
            PORTABLE_SHADER,
            threads,
            queries,
            keys,
            value_size,
            {"LANES": lanes, "SLICE_VECTORS": slice_vectors, "SLICE_KEYS": slice_keys},
            shared_bytes=vectors * VECTOR_BYTES + queries * lanes * FLOAT32.itemsize,
            registers=thread_queries * query_words + 4 * (1 + prefetched),
            other_registers=78,
            work=multiplies * MULTIPLY_WORK + loads * SHARED_LOAD_WORK + slices * SLICE_WORK,
            latency=multiplies * MULTIPLY_LATENCY + slices * SLICE_LATENCY,
        )


# flash_attention_fragments.glsl


class SubgroupBlocking(NamedTuple):
    query_groups: int  # subgroups that share their keys
    key_groups: int  # subgroups that share their queries
    keys: int  # of one subgroup


SUBGROUP_BLOCKINGS = (
    # Several heights, so that one of them spreads evenly over the compute units.
    *(SubgroupBlocking(height, key_groups=1, keys=64) for height in (4, 8, 9, 12)),
    SubgroupBlocking(query_groups=4, key_groups=1, keys=32),
    # For few queries.
    SubgroupBlocking(query_groups=4, key_groups=2, keys=64),
    SubgroupBlocking(query_groups=2, key_groups=2, keys=32),
    SubgroupBlocking(query_groups=1, key_groups=4, keys=16),
    # For few keys too.
    SubgroupBlocking(query_groups=2, key_groups=1, keys=32),
    SubgroupBlocking(query_groups=1, key_groups=1, keys=16),
    # For the largest heads, and for narrow subgroups, whose lanes each hold more of a fragment.
    *(SubgroupBlocking(height, key_groups=1, keys=16) for height in (4, 8, 16)),
)
# Registers are saved by dividing the values' columns among workgroups, each of which finds all the
# scores again, and by leaving the queries in shared memory. These are (column tiles, in registers).
ECONOMIES = (1, True), (2, True), (1, False), (2, False), (4, False)
# For each score, each multiply-add, and each element that is staged or rescaled.
SOFTMAX_WORK, MATRIX_WORK, ELEMENT_WORK = 8.2e-5, 1.5e-7, 1.5e-5
MATRIX_LATENCY = 4.3e-5  # for each element of a subgroup's keys and values


def on_matrices(
    device: Capabilities, dtype: DType, key_size: int, value_size: int
) -> Iterator[Tile]:
    """Each blocking in the largest matrix shape, and with the least economy, that suits it."""
    lanes = device.matrix_subgroup_size
    for blocking in SUBGROUP_BLOCKINGS:
        shapes = [
            (m, n, k)
            for m, n, k in _matrix_shapes(device, dtype)
            if m <= lanes and all(x % VECTOR_HALVES == 0 and blocking.keys % x == 0 for x in (n, k))
        ]
        # More keys would spill in a narrow subgroup, and lavapipe would compile them for a minute.
        if not shapes or blocking.keys > 2 * lanes:
            continue
        fragment = max(shapes, key=lambda shape: (prod(shape), shape))
        for column_tiles, in_registers in ECONOMIES:
            columns = ceil_div(value_size, column_tiles)
            tile = _matrix_tile(device, dtype, blocking, fragment, key_size, columns, in_registers)
            if tile.suits(device):
                yield tile
                break


def _matrix_tile(
    device: Capabilities,
    dtype: DType,
    blocking: SubgroupBlocking,
    fragment: Shape,
    key_size: int,
    columns: int,
    queries_in_registers: bool,
) -> Tile:
    (m, n, k), lanes = fragment, device.matrix_subgroup_size
    shader = KHR_SHADERS[dtype]
    if dtype == FLOAT16 and "cooperative_matrix2" in device.features and n == k:
        shader = shader if built_variants(COOPMAT2_SHADER) is None else COOPMAT2_SHADER
    has_coopmat2 = shader == COOPMAT2_SHADER
    key_size, columns = round_up(key_size, k), round_up(columns, n)
    queries, keys = blocking.query_groups * m, blocking.key_groups * blocking.keys
    rows = blocking.key_groups * queries  # of all subgroups
    threads = rows // m * lanes

    # In vectors, as the shader lays out its shared memory.
    widths = key_size // VECTOR_HALVES, columns // VECTOR_HALVES
    block, query_rows = keys * sum(width | 1 for width in widths), queries * (widths[0] | 1)
    in_loop = block if queries_in_registers else block + query_rows
    strip = rows * (max(32 // n, 1) * n // 4 + 1)
    reduced = max(strip, 0 if has_coopmat2 else in_loop) + rows * n // 4
    weights = 0 if has_coopmat2 else rows * (blocking.keys // VECTOR_HALVES | 1)
    vectors, floats = max(in_loop, query_rows, reduced) + weights, m * n + rows + 2 * queries

    # Beside its sums and scores, a row has fragments for its maximum, its total and its rescaling.
    row_words = columns + blocking.keys + 3 * n + (key_size // 2 if queries_in_registers else 0)
    prefetched = sum(ceil_div(keys * width, threads) for width in widths)
    head_size = key_size + columns
    score_work = queries * keys * (SOFTMAX_WORK + head_size * MATRIX_WORK)
    return Tile(
        shader,
        threads,
        queries,
        keys,
        columns,
        {
            "KEY_GROUPS": blocking.key_groups,
            "QUERIES_IN_REGISTERS": queries_in_registers,
            "FRAGMENT_M": m,
            "FRAGMENT_N": n,
            "FRAGMENT_K": k,
        },
        shared_bytes=vectors * VECTOR_BYTES + floats * FLOAT32.itemsize,
        registers=m * row_words // lanes + 4 * prefetched,
        other_registers=56,
        work=score_work + (keys * head_size + rows * columns) * ELEMENT_WORK,
        latency=blocking.keys * head_size * MATRIX_LATENCY,
        subgroup_size=lanes,
    )
