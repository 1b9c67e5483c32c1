"""Packs buffers into one arena, where those that are never alive together share bytes."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gcops.core.shapes import round_up

ALIGNMENT = 256  # the most that Vulkan may ask of a binding


class Packing(NamedTuple):
    offsets: list[int]
    nbytes: int
    live_bytes: int


def pack(buffers: Sequence[tuple[int, int, int]]) -> Packing:
    """Places each (bytes, first use, last use), the largest first, in the lowest gap that fits."""
    offsets = [0] * len(buffers)
    placed = np.zeros((4, len(buffers)), np.int64)  # begin, end, first, last; in order of begin
    growth: Counter[int] = Counter()  # of the live bytes, by time
    for count, n in enumerate(sorted(range(len(buffers)), key=lambda n: -buffers[n][0])):
        nbytes, first, last = buffers[n]
        begins, ends, firsts, lasts = placed[:, :count]
        rivals = np.flatnonzero((firsts <= last) & (lasts >= first))
        gap_starts = np.concatenate([[0], np.maximum.accumulate(ends[rivals])])
        fitting = np.append(gap_starts[:-1] + nbytes <= begins[rivals], True)
        offset = offsets[n] = int(gap_starts[fitting.argmax()])

        at = np.searchsorted(begins, offset, side="right")
        placed[:, at + 1 : count + 1] = placed[:, at:count]
        placed[:, at] = offset, round_up(offset + nbytes, ALIGNMENT), first, last
        growth[first] += nbytes
        growth[last + 1] -= nbytes
    return Packing(
        offsets,
        max((offset + x[0] for offset, x in zip(offsets, buffers, strict=True)), default=0),
        max(accumulate(growth[time] for time in sorted(growth)), default=0),
    )
