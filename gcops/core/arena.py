"""Packs buffers into one arena, where those that are never alive together share bytes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gcops.core.axes import round_up

ALIGNMENT = 256  # the most that Vulkan may ask of a binding


class Packing(NamedTuple):
    offsets: list[int]
    nbytes: int
    live_bytes: int


def pack(buffers: Sequence[tuple[int, int, int]]) -> Packing:
    """Places each (bytes, first use, last use), the largest first, in the lowest gap that fits."""
    offsets = [0] * len(buffers)
    taken: dict[int, list[tuple[int, int]]] = defaultdict(list)  # byte ranges, by time
    for n in sorted(range(len(buffers)), key=lambda n: -buffers[n][0]):
        nbytes, first, last = buffers[n]
        times = range(first, last + 1)
        offset = 0
        for begin, end in sorted({span for time in times for span in taken[time]}):
            if offset + nbytes <= begin:
                break
            offset = max(offset, round_up(end, ALIGNMENT))
        offsets[n] = offset
        for time in times:
            taken[time].append((offset, offset + nbytes))
    return Packing(
        offsets,
        max((end for spans in taken.values() for _, end in spans), default=0),
        max((sum(end - begin for begin, end in spans) for spans in taken.values()), default=0),
    )
