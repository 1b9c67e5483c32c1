"""Where a symbolic schedule is divided, so that a new shape waits less for the host's recording."""

from collections.abc import Iterator, Sequence

from gcops.core.polynomials import Polynomial, symbols_in
from gcops.lowering.ir import Dispatch, Repeat, Step, SyncOp

# The first submit is short, since the device is idle until it comes. Each is twice the last.
STEPS_IN_FIRST_SUBMIT = 32
MIN_STEPS_IN_TAIL = 64  # fewer are quicker to record than to submit apart


def with_flushes(steps: Sequence[Step]) -> list[Step]:
    """With a flush after some of the barriers, so that the device works while the host records."""
    parts: list[Step] = []
    flushed, wanted = 0, STEPS_IN_FIRST_SUBMIT
    for step in steps:
        parts.append(step)
        if step is SyncOp.BARRIER and len(parts) - flushed >= wanted:
            parts.append(SyncOp.FLUSH)
            flushed, wanted = len(parts), 2 * wanted
    return parts


def head_and_tail(steps: list[Step]) -> tuple[list[Step], list[Step]]:
    """The tail is the longest ending that is free of one of the symbols, if it is long enough.

    In a decoder whose caches have a fixed capacity, only the first steps read the mask's length.
    """
    last_uses: dict[str, tuple[int, Polynomial]] = {}
    for n, step in enumerate(steps):
        last_uses.update((x.key, (n, x)) for x in _sizes(step) if isinstance(x, Polynomial))
    by_time = sorted(last_uses.values(), key=lambda use: use[0])
    last_of_symbol = {symbol: n for n, x in by_time for symbol in symbols_in(x)}
    starts = range(min(last_of_symbol.values(), default=len(steps)), len(steps) - MIN_STEPS_IN_TAIL)
    end = next((n + 1 for n in starts if steps[n] is SyncOp.BARRIER), len(steps))
    return steps[:end], steps[end:]


def _sizes(step: Step) -> Iterator[object]:
    if isinstance(step, SyncOp):
        return
    if isinstance(step, Repeat):
        yield step.count
        for inner in step.body:
            yield from _sizes(inner)
        return
    for bound in filter(None, step.ranges):
        yield from (bound.buffer.resolve()[1], bound.begin, bound.end)
    if isinstance(step, Dispatch):
        yield from (*step.groups, step.flops, step.loads)
        yield from (value for _, value in step.dynamic_push)
