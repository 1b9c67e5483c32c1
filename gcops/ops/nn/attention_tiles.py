"""Chooses a flash attention kernel and its tile, from the head size and the device."""

from collections.abc import Iterable
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import FLOAT16
from gcops.core.shapes import ceil_div
from gcops.lowering.ir import View
from gcops.spirv.shader import built_variants

PORTABLE_SHADER = "nn/flash_attention"
COOPMAT2_SHADER = "nn/flash_attention_coopmat2"

MAX_HEAD_SIZE = 128
# As in flash_attention.comp: a workgroup is ROWS rows of LANES threads.
ROWS, LANES = 16, 8
VEC4_BYTES = 16


class Tile(NamedTuple):
    """A kernel, the queries of one workgroup, and the keys that it takes in one iteration."""

    shader: str
    queries: int
    keys: int


COOPMAT2_TILE = Tile(COOPMAT2_SHADER, queries=64, keys=64)
WIDE_TILE = Tile(PORTABLE_SHADER, queries=2 * ROWS, keys=32)
# The last takes the largest head in the 16 KiB of shared memory that every device has.
NARROW_TILES = tuple(Tile(PORTABLE_SHADER, ROWS, keys) for keys in (32, 16, 8))


def suits_coopmat2(device: Capabilities, matrices: Iterable[View]) -> bool:
    return (
        "cooperative_matrix2" in device.features
        and built_variants(COOPMAT2_SHADER) is not None
        and all(
            x.dtype == FLOAT16
            and x.shape[-1] % 32 == 0
            and x.vectorizable(8)
            and x.strides[-2] >= x.shape[-1]
            for x in matrices
        )
    )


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
        head_size <= MAX_HEAD_SIZE // 2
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
