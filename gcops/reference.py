"""Every function again, in NumPy: arrays in and out, and no device."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from gcops.core.array import Array
from gcops.core.backend import Reference
from gcops.graph import trees
from gcops.graph.loops import functions as loops
from gcops.ops.fourier import functions as _fft
from gcops.ops.movement.fill_border import fill_border_reference
from gcops.ops.registry import FUNCTIONS

_LOOPS: dict[str, Callable[..., Any]] = {"scan": loops.scan, "while_loop": loops.while_loop}
_FUNCTIONS = FUNCTIONS | _LOOPS

__all__ = sorted({name.partition(".")[0] for name in _FUNCTIONS})


def _unwrapped(result: Any) -> Any:
    if isinstance(result, Array):
        return np.array(result.numpy(), order="C")
    if isinstance(result, tuple | list):
        return getattr(result, "_make", tuple)(map(_unwrapped, result))
    return result


def _unwrapped_tree(result: Any) -> Any:
    """A loop's results keep their lists, tuples and dicts."""
    structure, leaves = trees.flatten_result((result,))
    return trees.unflatten(structure, map(_unwrapped, leaves))[0]


@functools.cache
def __getattr__(name: str) -> Any:
    if name == "fft":
        return SimpleNamespace(**{x: __getattr__(f"fft.{x}") for x in _fft.__all__})
    if name not in _FUNCTIONS:
        raise AttributeError(f"gcops has no function named {name!r}")

    implementation = fill_border_reference if name == "fill_border" else _FUNCTIONS[name]
    unwrap = _unwrapped_tree if name in _LOOPS else _unwrapped

    @functools.wraps(_FUNCTIONS[name])
    def function(*arguments: Any, **options: Any) -> Any:
        with Reference().active():
            return unwrap(implementation(*arguments, **options))

    return function


def __dir__() -> list[str]:
    return __all__
