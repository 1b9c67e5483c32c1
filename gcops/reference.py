"""Every function again, in NumPy: arrays in and out, and no device."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gcops.core.array import Array
from gcops.core.backend import Reference
from gcops.ops.movement.fill_border import fill_border_reference
from gcops.ops.registry import FUNCTIONS

__all__ = sorted(FUNCTIONS)


def _unwrapped(result: Any) -> Any:
    if isinstance(result, Array):
        return np.array(result.numpy(), order="C")
    return tuple(map(_unwrapped, result)) if isinstance(result, tuple | list) else result


@functools.cache
def __getattr__(name: str) -> Callable[..., Any]:
    if name not in FUNCTIONS:
        raise AttributeError(f"gcops has no function named {name!r}")

    implementation = fill_border_reference if name == "fill_border" else FUNCTIONS[name]

    @functools.wraps(FUNCTIONS[name])
    def function(*arguments: Any, **options: Any) -> Any:
        with Reference().active():
            return _unwrapped(implementation(*arguments, **options))

    return function


def __dir__() -> list[str]:
    return __all__
