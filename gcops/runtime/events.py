"""`gcops.trace()`: what this thread hands to its devices."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gcops_native import vulkan


class Event(NamedTuple):
    kind: str  # "dispatch", "barrier" or "submit"
    name: str


class _OpenTraces(threading.local):
    def __init__(self) -> None:
        self.lists: list[list[Event]] = []


_open = _OpenTraces()


def deliver_events(keep_tracing: bool = False) -> None:
    if _open.lists or keep_tracing:
        events = [Event(*event) for event in vulkan.take_events(keep_tracing=True)]
        for found in _open.lists:
            found += events


@contextmanager
def trace() -> Iterator[list[Event]]:
    """Collects this thread's dispatches, barriers and submits, in order."""
    deliver_events(keep_tracing=True)
    _open.lists.append([])
    try:
        yield _open.lists[-1]
    finally:
        deliver_events()
        _open.lists.pop()
        vulkan.take_events(keep_tracing=bool(_open.lists))
