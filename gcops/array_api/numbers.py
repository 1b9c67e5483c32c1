"""Python's floats where no array gives them a width. `gcops` makes those 64-bit, as NumPy does."""

import functools
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from gcops.core.array import Array, WeakList, operand
from gcops.core.dtypes import DType
from gcops.core.promotion import DEFAULT_WIDTHS, is_weak, promotable, typed_operands
from gcops.runtime.tensor import Tensor


def default_dtype(numbers: Sequence[Any]) -> DType:
    dtype = np.result_type(*(operand(x).dtype for x in numbers))
    return DEFAULT_WIDTHS.get(dtype, dtype)


def in_default_width(name: str, *inputs: Any) -> Sequence[Any]:
    """Makes floats and lists of them float32 or complex64, if no input is an array."""
    if not inputs or Tensor in map(type, inputs):
        return inputs
    values = promotable(name, inputs)
    if not all(is_weak(x) or isinstance(x, WeakList) for x in values):
        return values
    if (dtype := default_dtype(values)).kind not in "fc":
        return values
    typed = typed_operands(name, values, dtype)
    return [x.narrowed(dtype) if isinstance(x, WeakList) else x for x in typed]


def install_default_widths(namespace: ModuleType) -> None:
    """Wraps the element-wise functions that `namespace` takes from `gcops`."""
    for name in namespace.__all__:
        function = getattr(namespace, name)
        module = getattr(function, "__module__", "")
        if module.startswith(("gcops.ops.elementwise.", "gcops.ops.complex.")):
            wrapper = _with_default_width(function)
            wrapper.__module__ = namespace.__name__  # where pickle looks for it
            setattr(namespace, name, wrapper)


def _with_default_width(function: Callable[..., Array]) -> Callable[..., Array]:
    @functools.wraps(function)
    def call(*inputs: Any, **keywords: Any) -> Array:
        return function(*in_default_width(function.__name__, *inputs), **keywords)

    return call
