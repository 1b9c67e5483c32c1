"""The public functions by name, for `gcops.reference`, the command line and the docs."""

import inspect
from collections.abc import Callable
from typing import Any

import gcops.ops as ops
from gcops.ops.fourier import functions as fft

FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: getattr(ops, name) for name in ops.__all__ if inspect.isfunction(getattr(ops, name))
}
FUNCTIONS |= {f"fft.{name}": getattr(fft, name) for name in fft.__all__}
