"""Chooses a flash attention kernel, its tile, and the parts that its keys are split into."""

import itertools
from functools import lru_cache
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dims import typical
from gcops.core.dtypes import FLOAT32, DType
from gcops.core.shapes import ceil_div
from gcops.ops.nn.flash_blockings import VECTOR_HALVES, Tile, has_matrices, on_matrices, portable

PARTS = 1, 2, 3, 4, 8, 16, 32, 64
MAX_PART_BYTES = 64 << 20
START_TIME = 5.0  # in microseconds, for a workgroup's first loads and last stores
MERGE_TIME, MERGE_BYTE_TIME = 3.5, 4e-7


class Problem(NamedTuple):
    """Heads that share their keys count as one, with the queries of them all."""

    heads: int
    queries: int
    keys: int  # the most that a query sees
    key_size: int
    value_size: int

    def tile_count(self, tile: Tile) -> int:
        column_tiles = ceil_div(self.value_size, tile.columns)
        return self.heads * ceil_div(self.queries, tile.queries) * column_tiles


def load_width(device: Capabilities, dtype: DType) -> int:
    """The elements of a head that a kernel loads at a time."""
    return VECTOR_HALVES if has_matrices(device, dtype) else 4


def choose(device: Capabilities, problem: Problem, dtype: DType) -> tuple[Tile, int]:
    """The tile and the number of parts with the least estimated time."""
    problem = Problem(*map(typical, problem[:3]), *map(int, problem[3:]))
    part_bytes = problem.heads * problem.queries * (problem.value_size + 4) * FLOAT32.itemsize
    # Symbolic heads and queries may each be twice their typical number.
    room = min(MAX_PART_BYTES, device.binding_bytes // 4)
    splits = [parts for parts in PARTS if parts == 1 or parts * part_bytes <= room]

    def estimated_time(option: tuple[Tile, int]) -> float:
        tile, parts = option
        groups = ceil_div(problem.tile_count(tile) * parts, device.compute_units)
        waves = ceil_div(groups, tile.resident_groups)
        blocks = ceil_div(problem.keys, parts * tile.keys)
        merge = 0 if parts == 1 else MERGE_TIME + parts * part_bytes * MERGE_BYTE_TIME
        return blocks * (groups * tile.work + waves * tile.latency) + waves * START_TIME + merge

    tiles = candidates(device, dtype, problem.key_size, problem.value_size)
    return min(itertools.product(tiles, splits), key=estimated_time)


@lru_cache(maxsize=64)
def candidates(device: Capabilities, dtype: DType, key_size: int, value_size: int) -> list[Tile]:
    if tiles := list(on_matrices(device, dtype, key_size, value_size)):
        return tiles
    fitting = [tile for tile in portable(key_size, value_size) if tile.fits(device)]
    return [x for x in fitting if x.suits(device)] or [min(fitting, key=lambda x: x.registers)]
