"""Who is calling, read from the stack."""

import sys
from collections.abc import Collection
from types import FrameType


def caller_outside(modules: Collection[str]) -> str:
    """The nearest line on the stack that is in none of `modules`."""
    frame = sys._getframe(1)
    while frame.f_back and _module(frame) in modules:
        frame = frame.f_back
    return f"{_module(frame)}:{frame.f_lineno}"


def is_called_by_user() -> bool:
    """Whether the function that asks was called from outside gcops."""
    frame = sys._getframe(2)
    while frame.f_back and _package(frame) in ("collections", "dataclasses", "reprlib"):
        frame = frame.f_back  # a record's repr, on the way to its fields
    return _package(frame) != "gcops"


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _package(frame: FrameType) -> str:
    return _module(frame).partition(".")[0]
