"""Memory planning: buffers whose lifetimes don't overlap share bytes of one arena."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gcops.core.dims import hint, is_dim, key_of, maximum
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
    """Buffers of fixed sizes come first, so that their offsets are the same for every shape."""
    front = _pack_in_gaps([x for x in buffers if not is_dim(x.nbytes)])
    symbolic = [x for x in buffers if is_dim(x.nbytes)]
    if not symbolic:
        return front
    start = round_up(front.nbytes, ALIGNMENT)
    back, end = _pack_in_slots(symbolic, start)
    fixed_offsets, symbolic_offsets = iter(front.offsets), iter(back)
    offsets = [next(symbolic_offsets if is_dim(x.nbytes) else fixed_offsets) for x in buffers]
    return Packing(offsets, end, _live_bytes([x._replace(nbytes=hint(x.nbytes)) for x in buffers]))


def _pack_in_slots(buffers: Sequence[Request], start: int) -> tuple[list[int], int]:
    """The offsets and their end. Buffers take turns in slots that fit them all, in any call."""
    sizes: list[dict[object, int]] = []  # each slot's distinct ones
    capacities: list[int] = []  # in the present call
    last_uses: list[int] = []
    slots = [0] * len(buffers)
    for n in sorted(range(len(buffers)), key=lambda n: buffers[n].first_use):
        nbytes, first, last = buffers[n]
        wanted = hint(nbytes)
        free = (slot for slot, busy_until in enumerate(last_uses) if busy_until < first)
        slot = slots[n] = min(free, key=lambda x: abs(capacities[x] - wanted), default=len(sizes))
        if slot == len(sizes):
            sizes.append({})
            capacities.append(0)
            last_uses.append(0)
        sizes[slot][key_of(nbytes)] = nbytes
        capacities[slot], last_uses[slot] = max(capacities[slot], wanted), last
    widths = (round_up(reduce(maximum, slot.values()), ALIGNMENT) for slot in sizes)
    starts = list(accumulate(widths, initial=start))
    return [starts[slot] for slot in slots], starts[-1]


def _live_bytes(buffers: Sequence[Request]) -> int:
    growth: Counter[int] = Counter()  # by time
    for nbytes, first, last in buffers:
        growth[first] += nbytes
        growth[last + 1] -= nbytes
    return max(accumulate(growth[time] for time in sorted(growth)), default=0)


def _pack_in_gaps(buffers: Sequence[Request]) -> Packing:
    """Greedy by size: places each buffer, the largest first, in the lowest gap that fits."""
    offsets = [0] * len(buffers)
    placed = np.zeros((4, len(buffers)), np.int64)  # begin, end, first, last; in order of begin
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
    return Packing(
        offsets,
        max((offset + x.nbytes for offset, x in zip(offsets, buffers, strict=True)), default=0),
        _live_bytes(buffers),
    )
