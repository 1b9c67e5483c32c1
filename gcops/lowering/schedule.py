"""Turns a plan's steps into a schedule: independent steps side by side, scratch in one arena."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from gcops.core.tensor_info import TensorInfo
from gcops.lowering.arena import pack
from gcops.lowering.ir import Dispatch, Range, Step, SyncOp, Transfer, View, VirtualBuffer


@dataclass(frozen=True)
class Schedule:
    """Runs on a list of buffers: the `externals`, then one for each of `allocated`."""

    steps: list[Step]
    externals: list[VirtualBuffer]
    allocated: list[VirtualBuffer]  # the outputs, then the arena if there is one
    results: list[tuple[VirtualBuffer, TensorInfo]]
    workspace: int  # the arena's bytes
    live_bytes: int  # the most scratch alive at once, which no arena can beat


def schedule(
    steps: Iterable[Step],
    externals: list[VirtualBuffer],
    outputs: Sequence[View],
    add_barriers: bool = True,
) -> Schedule:
    results = []
    for view in outputs:
        buffer, offset = view.buffer.resolve()
        results.append(
            (buffer, view.info.moved(offset // view.dtype.itemsize) if offset else view.info)
        )
    allocated = dict.fromkeys(s for s, _ in results if not s.external and s.constant is None)

    ordered: list[Step] = []
    lifetimes: dict[VirtualBuffer, tuple[int, int]] = {}
    for time, level in enumerate(_levels(steps)):
        if isinstance(level, SyncOp):
            ordered.append(level)
            continue
        if add_barriers and ordered and not isinstance(ordered[-1], SyncOp):
            ordered.append(SyncOp.BARRIER)
        ordered += level
        for bound in (bound for step in level for bound in _ranges(step)):
            if bound.buffer.temporary and bound.buffer not in allocated:
                lifetimes[bound.buffer] = lifetimes.get(bound.buffer, (time, time))[0], time

    packing = pack([(buffer.nbytes, *lifetime) for buffer, lifetime in lifetimes.items()])
    arena = VirtualBuffer(packing.nbytes)
    for buffer, offset in zip(lifetimes, packing.offsets, strict=True):
        buffer.alias_of = arena, offset
    _mark_idle_barriers(ordered)
    buffers = [*allocated, arena] if lifetimes else [*allocated]
    return Schedule(ordered, externals, buffers, results, packing.nbytes, packing.live_bytes)


def _mark_idle_barriers(steps: list[Step]) -> None:
    """Finds the barriers between a dispatch of no threads and a step that needs no barrier."""
    if not any(isinstance(step, Dispatch) and 0 in step.groups for step in steps):
        return
    # Whole buffers stand for their ranges, which errs on the side of a real barrier.
    read: set[VirtualBuffer] = set()
    written: set[VirtualBuffer] = set()
    for n, step in enumerate(steps):
        if not isinstance(step, SyncOp):
            for bound in _ranges(step):
                (written if bound.written else read).add(bound.buffer)
            continue
        before, rest = steps[n - 1], (steps[later] for later in range(n + 1, len(steps)))
        following = list(takewhile(lambda x: not isinstance(x, SyncOp), rest))
        if (
            step is SyncOp.BARRIER
            and isinstance(before, Dispatch)
            and 0 in before.groups
            and not any(
                (buffer in written and not (is_write and buffer.written_once))
                or (is_write and buffer in read)
                for later in following
                if not isinstance(later, SyncOp)
                for buffer, _, _, is_write in _ranges(later)
            )
        ):
            steps[n] = SyncOp.IDLE_BARRIER
        else:
            read.clear()
            written.clear()


def _ranges(step: Dispatch | Transfer) -> Iterator[Range]:
    for bound in step.ranges:
        if bound is not None and bound.buffer.constant is None:
            buffer, offset = bound.buffer.resolve()
            yield Range(buffer, offset + bound.begin, offset + bound.end, bound.written)


class _Uses:
    """One buffer's reads, or its writes: for each stretch of bytes, the level after its last."""

    def __init__(self) -> None:
        self._starts, self._levels = [0], [0]

    def _stretches(self, begin: int, end: int) -> slice:
        return slice(bisect_right(self._starts, begin) - 1, bisect_left(self._starts, end))

    def first_level_after(self, begin: int, end: int) -> int:
        return max(self._levels[self._stretches(begin, end)], default=0)

    def add(self, begin: int, end: int, level: int) -> None:
        for edge in (begin, end):
            if self._starts[(n := bisect_right(self._starts, edge)) - 1] != edge:
                self._starts.insert(n, edge)
                self._levels.insert(n, self._levels[n - 1])
        touched = self._stretches(begin, end)
        starts: list[int] = []
        levels: list[int] = []
        for start, old in zip(self._starts[touched], self._levels[touched], strict=True):
            if levels[-1:] != [new := max(old, level + 1)]:
                starts.append(start)
                levels.append(new)
        self._starts[touched], self._levels[touched] = starts, levels


def _levels(steps: Iterable[Step]) -> Iterator[list[Dispatch | Transfer] | SyncOp]:
    """Groups of steps that need no barrier among them, each as early as its inputs allow."""
    levels: list[list[Dispatch | Transfer]] = []
    uses: dict[tuple[VirtualBuffer, bool], _Uses] = defaultdict(_Uses)
    for step in steps:
        if isinstance(step, SyncOp):
            yield from levels
            yield step
            levels = []
            uses.clear()
            continue
        ranges = list(_ranges(step))
        level = 0
        for buffer, begin, end, written in ranges:
            if not (written and buffer.written_once):
                level = max(level, uses[buffer, True].first_level_after(begin, end))
            if written:
                level = max(level, uses[buffer, False].first_level_after(begin, end))
        for buffer, begin, end, written in ranges:
            uses[buffer, written].add(begin, end, level)
        if level == len(levels):
            levels.append([])
        levels[level].append(step)
    yield from levels
