"""Finds and replaces the Dims in shapes, tensor infos and operators' attributes."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

from gcops.core.dims import Dim
from gcops.core.operator import Operator
from gcops.core.tensor_info import TensorInfo, is_symbolic, with_layout

T = TypeVar("T")


def contains_dims(x: object) -> bool:
    if isinstance(x, tuple | list):
        return any(map(contains_dims, x))
    if isinstance(x, TensorInfo):
        return is_symbolic(x)
    if isinstance(x, slice):
        return contains_dims((x.start, x.stop, x.step))
    if isinstance(x, Operator):
        return any(map(contains_dims, _attributes(x).values()))
    return type(x) is Dim


def substituted(x: T, value_of: Callable[[Any], int]) -> T:
    """`x` with a number for each Dim. `int` pins them, and `hint` leaves no guard."""
    result: Any = x
    if type(x) is Dim:
        result = value_of(x)
    elif not contains_dims(x):
        pass
    elif isinstance(x, tuple | list):
        result = getattr(type(x), "_make", type(x))(substituted(item, value_of) for item in x)
    elif isinstance(x, TensorInfo):
        result = with_layout(x, *substituted((x.shape, x.strides, x.offset), value_of))
    elif isinstance(x, slice):
        result = slice(*substituted((x.start, x.stop, x.step), value_of))
    elif isinstance(x, Operator):
        changed = {name: substituted(item, value_of) for name, item in _attributes(x).items()}
        result = dataclasses.replace(x, **changed)  # type: ignore[type-var]
    return result  # type: ignore[no-any-return]


def _attributes(op: Any) -> dict[str, Any]:
    return {field.name: getattr(op, field.name) for field in dataclasses.fields(op)}
