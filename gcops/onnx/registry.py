"""The converters by operator name. `gcops.onnx.converters` says how to write one."""

import inspect
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import UnionType
from typing import Any, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

from gcops.core.array import Array
from gcops.core.backend import read_extents
from gcops.core.dtypes import SUPPORTED, DType
from gcops.core.errors import DTypeError
from gcops.core.shapes import Shape

OLDEST_OPSET, NEWEST_OPSET = 7, 29

# The keywords that tell a converter about its node. All others are attributes.
CONTEXT = frozenset(("opset", "operator", "outputs", "named_outputs", "call_path"))

# What is an attribute in old opsets and an input in new ones.
Ints: TypeAlias = Array | Sequence[int]
Number: TypeAlias = Array | float

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Converter:
    function: Callable[..., Any]
    since: int
    dtypes: Collection[DType]
    ignores: Collection[str]

    @cached_property
    def most_inputs(self) -> float:
        declared = inspect.getfullargspec(self.function)
        return math.inf if declared.varargs else len(declared.args)

    @cached_property
    def annotations(self) -> dict[str, tuple[Any, ...]]:
        """The alternatives in each parameter's annotation."""
        hints = get_type_hints(self.function)
        del hints["return"]
        if keywords := inspect.getfullargspec(self.function).varkw:
            (typed_dict,) = get_args(hints.pop(keywords))  # of Unpack[...]
            hints.update(get_type_hints(typed_dict))
        return {
            name: get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
            for name, hint in hints.items()
        }


CONVERTERS: dict[str, Converter] = {}


def converter(
    *operators: str,
    since: int = OLDEST_OPSET,
    dtypes: Collection[DType] = SUPPORTED,
    ignores: Collection[str] = (),
) -> Callable[[Function], Function]:
    """Registers a function for `operators`, from opset `since` on.

    The name of an operator outside the standard domain starts with its domain and a dot.
    `dtypes` narrows what the specification allows for the first input. `ignores` names attributes
    that make no difference to the result.
    """

    def register(function: Function) -> Function:
        for operator in operators:
            assert operator not in CONVERTERS, f"{operator} has two converters"
            CONVERTERS[operator] = Converter(function, since, dtypes, ignores)
        return function

    return register


def ints(values: Ints) -> Shape:
    """The integers of an attribute, or of an input in row-major order."""
    if not isinstance(values, Array):
        return tuple(values)
    if values.dtype.kind not in "iu":
        raise DTypeError(f"needs integers, got {values!r}")
    return read_extents(values)


def number(value: Number) -> Any:
    """The value of an attribute, or of an input with one element, as a Python number."""
    if not isinstance(value, Array):
        return value
    return read_extents(value)[0] if value.dtype.kind in "iu" and value.size == 1 else value.item()
