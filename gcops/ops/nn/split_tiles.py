"""Chooses the tile of the attention kernel for few queries, from the head size and the device."""

from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dims import typical
from gcops.core.shapes import ceil_div, next_power_of_two, power_of_two_up_to

MAX_PARTS = 64
# More parts keep more loads in flight, but cost a short context more to merge.
MAX_STREAMING_PARTS, MIN_STREAMING_KEYS = 32, 256
MAX_LANES = 32
MAX_PART_KEYS = 4096  # bounds the rounding error, and stays within lavapipe's loop limit


class SplitTile(NamedTuple):
    """As in split_attention.glsl. `lanes` threads share a key, and the keys are in `parts`."""

    queries: int
    keys: int
    threads: int
    lanes: int
    parts: int


def choose(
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

        def parts_for(unit_groups: int) -> int:
            return power_of_two_up_to(unit_groups * device.compute_units // (groups * tiles))

        parts = min(parts_for(tuning.split_attention_groups), MAX_PARTS)
        streaming_parts = min(parts_for(tuning.streaming_attention_groups), MAX_STREAMING_PARTS)
        while parts < streaming_parts and keys >= 2 * parts * MIN_STREAMING_KEYS:
            parts *= 2
        while keys > parts * MAX_PART_KEYS:
            parts *= 2
    return SplitTile(ceil_div(rows, tiles), loads, threads, lanes, parts)
