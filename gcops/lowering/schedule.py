"""Schedules a plan: groups independent steps between barriers, and puts scratch in one arena."""

import sys
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from gcops.core.dims import is_dim
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.arena import Request, pack
from gcops.lowering.ir import Dispatch, Range, Repeat, Step, SyncOp, View, VirtualBuffer, Work


@dataclass(frozen=True)
class Schedule:
    """Runs on a list of buffers: the `externals`, then one for each of `allocated`."""

    steps: list[Step]
    externals: list[VirtualBuffer]
    allocated: list[VirtualBuffer]  # the outputs, then the arena if there is one
    results: list[tuple[VirtualBuffer, TensorInfo]]
    workspace: int  # the arena's bytes
    live_bytes: int  # the peak of live scratch: a lower bound on `workspace`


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
            (
                buffer,
                view.info.moved(offset // view.dtype.itemsize)
                if is_dim(offset) or offset
                else view.info,
            )
        )
    allocated = dict.fromkeys(s for s, _ in results if not s.external and s.constant is None)

    ordered: list[Step] = []
    lifetimes: dict[VirtualBuffer, tuple[int, int]] = {}
    for time, group in enumerate(_barrier_groups(steps)):
        if isinstance(group, SyncOp):
            ordered.append(group)
            continue
        if add_barriers and ordered and not isinstance(ordered[-1], SyncOp):
            ordered.append(SyncOp.BARRIER)
        ordered += map(_with_ordered_body, group)
        for bound in (bound for step in group for bound in _ranges(step)):
            if bound.buffer.temporary and bound.buffer not in allocated:
                lifetimes[bound.buffer] = lifetimes.get(bound.buffer, (time, time))[0], time

    packing = pack([Request(buffer.nbytes, *life) for buffer, life in lifetimes.items()])
    arena = VirtualBuffer(packing.nbytes)
    for buffer, offset in zip(lifetimes, packing.offsets, strict=True):
        buffer.alias_of = arena, offset
    _mark_redundant_barriers(ordered)
    buffers = [*allocated, arena] if lifetimes else [*allocated]
    return Schedule(ordered, externals, buffers, results, packing.nbytes, packing.live_bytes)


def _with_ordered_body(step: Work) -> Work:
    """A loop's body gets its own barriers, and one at its end. Its scratch lives throughout."""
    if not isinstance(step, Repeat):
        return step
    body: list[Step] = []
    for group in _barrier_groups(step.body):
        if not isinstance(group, SyncOp):
            body += *map(_with_ordered_body, group), SyncOp.BARRIER
    return Repeat(step.count, tuple(body))


def _mark_redundant_barriers(steps: list[Step]) -> None:
    """Marks each barrier that follows an empty dispatch and guards no hazard."""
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
                _is_hazard(bound, read, written)
                for later in following
                if not isinstance(later, SyncOp)
                for bound in _ranges(later)
            )
        ):
            steps[n] = SyncOp.REDUNDANT_BARRIER
        else:
            read.clear()
            written.clear()


def _is_hazard(access: Range, read: set[VirtualBuffer], written: set[VirtualBuffer]) -> bool:
    if not access.written:
        return access.buffer in written
    return access.buffer in read or (access.buffer in written and not access.buffer.written_once)


def _ranges(step: Work) -> Iterator[Range]:
    for bound in step.ranges:
        if bound is not None and bound.buffer.constant is None:
            buffer, offset = bound.buffer.resolve()
            begin, end = offset + bound.begin, offset + bound.end
            if is_dim(begin) or is_dim(end):  # it may lie anywhere in its buffer
                begin, end = 0, sys.maxsize
            yield Range(buffer, begin, end, bound.written)


class _AccessMap:
    """One buffer's reads, or its writes: maps each byte interval to the group after its last."""

    def __init__(self) -> None:
        self._starts, self._groups = [0], [0]

    def _intervals(self, begin: int, end: int) -> slice:
        return slice(bisect_right(self._starts, begin) - 1, bisect_left(self._starts, end))

    def first_group_after(self, begin: int, end: int) -> int:
        return max(self._groups[self._intervals(begin, end)], default=0)

    def add(self, begin: int, end: int, group: int) -> None:
        for edge in (begin, end):
            if self._starts[(n := bisect_right(self._starts, edge)) - 1] != edge:
                self._starts.insert(n, edge)
                self._groups.insert(n, self._groups[n - 1])
        touched = self._intervals(begin, end)
        starts: list[int] = []
        groups: list[int] = []
        for start, old in zip(self._starts[touched], self._groups[touched], strict=True):
            new = max(old, group + 1)
            if not groups or groups[-1] != new:
                starts.append(start)
                groups.append(new)
        self._starts[touched], self._groups[touched] = starts, groups


def _barrier_groups(steps: Iterable[Step]) -> Iterator[list[Work] | SyncOp]:
    """Groups of steps with no hazard among them. Most steps join the earliest that they can."""
    groups: list[list[Work]] = []
    accesses: dict[tuple[VirtualBuffer, bool], _AccessMap] = defaultdict(_AccessMap)
    for step in steps:
        if isinstance(step, SyncOp):
            yield from _with_constant_work_delayed(groups)
            yield step
            groups = []
            accesses.clear()
            continue
        ranges = list(_ranges(step))
        group = 0
        for buffer, begin, end, written in ranges:
            if not (written and buffer.written_once):
                group = max(group, accesses[buffer, True].first_group_after(begin, end))
            if written:
                group = max(group, accesses[buffer, False].first_group_after(begin, end))
        for buffer, begin, end, written in ranges:
            accesses[buffer, written].add(begin, end, group)
        if group == len(groups):
            groups.append([])
        groups[group].append(step)
    yield from _with_constant_work_delayed(groups)


def _with_constant_work_delayed(groups: list[list[Work]]) -> list[list[Work]]:
    """Work on constants alone, such as dequantizing a weight, waits until its result is needed.

    It could all run first, but then the arena would hold all its results at once.
    """
    derived: set[VirtualBuffer] = set()
    movable: set[int] = set()
    for step in (step for group in groups for step in group):
        read = [x.buffer for x in step.ranges if x is not None and not x.written]
        if read and all(x.constant is not None or x.resolve()[0] in derived for x in read):
            movable.add(id(step))
            derived.update(x.buffer for x in _ranges(step) if x.buffer.temporary)
    if not movable:
        return groups

    delayed: list[list[Work]] = [[] for _ in groups]
    next_use: dict[VirtualBuffer, int] = {}
    for earliest, group in reversed(list(enumerate(groups))):
        for step in reversed(group):
            buffers, time = [x.buffer for x in _ranges(step)], earliest
            if id(step) in movable:
                uses = (next_use[x] for x in buffers if x in next_use)
                time = max(min(uses, default=0) - 1, earliest)
            delayed[time].append(step)
            next_use.update({x: min(next_use.get(x, time), time) for x in buffers})
    return [group[::-1] for group in delayed]
