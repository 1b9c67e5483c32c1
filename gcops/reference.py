"""Every function again, in NumPy: arrays in and out, and no device."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import gcops.ops  # noqa: F401 (fills FUNCTIONS)
from gcops.core.array import FUNCTIONS, Array
from gcops.core.backend import Reference

__all__ = sorted(FUNCTIONS)


def _unwrapped(result: Any) -> Any:
    if isinstance(result, Array):
        return np.array(result.numpy(), order="C")
    return tuple(map(_unwrapped, result)) if isinstance(result, tuple | list) else result


@functools.cache
def __getattr__(name: str) -> Callable[..., Any]:
    if name not in FUNCTIONS:
        raise AttributeError(f"gcops has no function named {name!r}")

    @functools.wraps(FUNCTIONS[name])
    def function(*arguments: Any, **options: Any) -> Any:
        with Reference().active():
            return _unwrapped(FUNCTIONS[name](*arguments, **options))

    return function


def __dir__() -> list[str]:
    return __all__
