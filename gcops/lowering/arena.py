"""Memory planning: buffers whose lifetimes don't overlap share bytes of one arena."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gcops.core.shapes import round_up

ALIGNMENT = 256  # the most that Vulkan may ask of a binding


class Request(NamedTuple):
    """A buffer to place. It is live from `first_use` through `last_use`."""

    nbytes: int
    first_use: int
    last_use: int


class Packing(NamedTuple):
    offsets: list[int]
    nbytes: int
    live_bytes: int  # the peak of the live buffers' total size


def pack(buffers: Sequence[Request]) -> Packing:
    """Greedy by size: places each buffer, the largest first, in the lowest gap that fits."""
    offsets = [0] * len(buffers)
    placed = np.zeros((4, len(buffers)), np.int64)  # begin, end, first, last; in order of begin
    growth: Counter[int] = Counter()  # of the live bytes, by time
    for count, n in enumerate(sorted(range(len(buffers)), key=lambda n: -buffers[n].nbytes)):
        nbytes, first, last = buffers[n]
        begins, ends, firsts, lasts = placed[:, :count]
        overlapping = np.flatnonzero((firsts <= last) & (lasts >= first))
        gap_starts = np.concatenate([[0], np.maximum.accumulate(ends[overlapping])])
        fitting = np.append(gap_starts[:-1] + nbytes <= begins[overlapping], True)
        offset = offsets[n] = int(gap_starts[fitting.argmax()])

        at = np.searchsorted(begins, offset, side="right")
        placed[:, at + 1 : count + 1] = placed[:, at:count]
        placed[:, at] = offset, round_up(offset + nbytes, ALIGNMENT), first, last
        growth[first] += nbytes
        growth[last + 1] -= nbytes
    return Packing(
        offsets,
        max((offset + x.nbytes for offset, x in zip(offsets, buffers, strict=True)), default=0),
        max(accumulate(growth[time] for time in sorted(growth)), default=0),
    )
