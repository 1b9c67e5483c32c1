"""Chooses an attention kernel's tile, from the head size and the device."""

from collections.abc import Iterable
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dims import typical
from gcops.core.dtypes import FLOAT16
from gcops.core.shapes import ceil_div, next_power_of_two, power_of_two_up_to
from gcops.lowering.ir import View
from gcops.spirv.shader import built_variants

PORTABLE_SHADER = "nn/flash_attention"
COOPMAT2_SHADER = "nn/flash_attention_coopmat2"

MAX_HEAD_SIZE = 256
# As in flash_attention.comp: a workgroup is ROWS rows of LANES threads.
ROWS, LANES = 16, 8
VEC4_BYTES = 16

MAX_PARTS = 64
MAX_LANES = 32
MAX_PART_KEYS = 4096  # bounds the rounding error, and stays within lavapipe's loop limit


class Tile(NamedTuple):
    """A kernel, the queries of one workgroup, and the keys that it takes in one iteration."""

    shader: str
    queries: int
    keys: int


class SplitTile(NamedTuple):
    """As in split_attention.glsl. `lanes` threads share a key, and the keys are in `parts`."""

    queries: int
    keys: int
    threads: int
    lanes: int
    parts: int


COOPMAT2_TILE = Tile(COOPMAT2_SHADER, queries=64, keys=64)
LARGE_HEAD_COOPMAT2_TILE = Tile(COOPMAT2_SHADER, queries=32, keys=32)
WIDE_TILE = Tile(PORTABLE_SHADER, queries=2 * ROWS, keys=32)
# The last takes a head of 128 in the 16 KiB of shared memory that every device has.
NARROW_TILES = tuple(Tile(PORTABLE_SHADER, ROWS, keys) for keys in (32, 16, 8))


def suits_coopmat2(device: Capabilities, matrices: Iterable[View]) -> bool:
    return (
        "cooperative_matrix2" in device.features
        and built_variants(COOPMAT2_SHADER) is not None
        and all(
            x.dtype == FLOAT16 and x.vectorizable(8) and x.strides[-2] >= x.shape[-1]
            for x in matrices
        )
    )


def coopmat2_tile(head_size: int) -> Tile:
    return COOPMAT2_TILE if head_size <= 128 else LARGE_HEAD_COOPMAT2_TILE


def has_portable_tile(device: Capabilities, head_size: int) -> bool:
    return _shared_bytes(NARROW_TILES[-1], head_size) <= device.shared_bytes


def portable_tile(
    device: Capabilities, heads: int, queries: int, key_size: int, value_size: int
) -> Tile:
    """The largest tile that fits shared memory and is not expected to spill, else the smallest."""
    head_size = max(key_size, value_size)

    def suits(tile: Tile) -> bool:
        return (
            _shared_bytes(tile, head_size) <= device.shared_bytes
            and _registers(tile, head_size, value_size) <= device.tuning.thread_registers
        )

    # Two queries for each thread halve the reads of shared memory. That takes small heads, and
    # enough workgroups to fill the device.
    if (
        head_size <= 64
        and suits(WIDE_TILE)
        and heads * ceil_div(queries, WIDE_TILE.queries) >= device.compute_units
    ):
        return WIDE_TILE
    return next(filter(suits, NARROW_TILES), NARROW_TILES[-1])


def _shared_bytes(tile: Tile, head_size: int) -> int:
    pitch = head_size // 4 | 1
    return ((tile.queries + tile.keys) * pitch + tile.queries * (LANES + 1)) * VEC4_BYTES


def _registers(tile: Tile, head_size: int, value_size: int) -> int:
    """For each of a thread's queries, its sums, scores and weights; and its part of a block."""
    query_vectors = ceil_div(value_size, 4 * LANES) + 2
    staged_vectors = ceil_div(tile.keys * head_size, 4 * ROWS * LANES)
    return 4 * (tile.queries // ROWS * query_vectors + staged_vectors)


def split_tile(
    device: Capabilities, groups: int, rows: int, head_size: int, keys: int, is_short: bool
) -> SplitTile:
    """For `groups` of heads, each with `rows` queries in all that share their keys."""
    tuning, groups = device.tuning, typical(groups)
    threads, loads = tuning.split_attention_threads, tuning.split_attention_keys
    most_rows = tuning.split_attention_rows
    if is_short and groups * rows <= device.compute_units:
        # Only latency counts: each row gets a large workgroup, which loads its keys all at once.
        threads, loads, most_rows = tuning.short_attention_threads, tuning.short_attention_keys, 1

    columns = max(4, min(tuning.split_attention_columns, tuning.thread_registers // 16))
    lanes = min(next_power_of_two(ceil_div(head_size, columns)), MAX_LANES, threads)
    columns = 4 * ceil_div(head_size, 4 * lanes)

    def rows_in_shared_memory(threads: int) -> int:
        # A row takes each team's sums, maximum and total. The shuffles take 8 bytes a thread.
        return (device.shared_bytes - 8 * threads) // (threads // lanes * (4 * head_size + 8))

    while threads > device.max_threads or rows_in_shared_memory(threads) < 1:
        threads //= 2
    # A row has its query and sums, and a key its value. Half of the registers are for the rest.
    slots = tuning.thread_registers // (4 * columns)
    loads = max(1, min(loads, slots - min(most_rows, slots // 2)))
    tiles = ceil_div(rows, max(1, min(most_rows, rows_in_shared_memory(threads), slots - loads)))

    parts = 1
    if not is_short:
        wanted = tuning.split_attention_groups * device.compute_units // (groups * tiles)
        parts = min(power_of_two_up_to(wanted), MAX_PARTS)
        while keys > parts * MAX_PART_KEYS:
            parts *= 2
    return SplitTile(ceil_div(rows, tiles), loads, threads, lanes, parts)
