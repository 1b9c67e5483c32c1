"""Keeps Python's cycle collector out of a compilation."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """A graph is a great many objects that stay alive, which each collection would scan in vain."""
    if not gc.isenabled():  # whoever turned it off turns it on again
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
