"""Nested arguments and results, as a flat list and a structure."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gcops.core.array import Array, HostArray, host_array_of
from gcops.core.dims import Dim, hint
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.graph.aliasing import Traced
from gcops.graph.scalars import Scalar

LEAF = None  # in a structure, the place of the next leaf
FLAT = "flat"  # in the place of a structure: just a list of the leaves, which needs no walk


class Container(NamedTuple):
    kind: type
    keys: tuple[Any, ...] | None  # of a dict, or a dataclass's attributes
    items: tuple[Any, ...]


class Static(NamedTuple):
    """Anything else, such as a string or None. It is the same in every call of one trace."""

    kind: type
    value: Any


class NumpyScalar(HostArray):
    """Unlike a 0-d array, it is a basic index: eagerly, `x[n]` is a view."""

    __slots__ = ()


def flatten(
    tree: Any, as_leaf: Callable[[Any], Any], leaves: list[Any], is_result: bool = False
) -> Any:
    """Returns the structure, and appends each part for which `as_leaf` gives something."""
    if (leaf := as_leaf(tree)) is not None:
        leaves.append(leaf)
        return LEAF
    if isinstance(tree, list | tuple):
        items = tuple([flatten(x, as_leaf, leaves, is_result) for x in tree])
        return Container(type(tree), None, items)
    if isinstance(tree, slice):  # which has no hash before Python 3.12
        bounds = tree.start, tree.stop, tree.step
        return Container(slice, None, tuple([flatten(x, as_leaf, leaves) for x in bounds]))
    if isinstance(tree, dict):
        kind, named = dict, tree
    elif _is_dataclass(tree) and ((is_result and _holds_traced(tree)) or not _is_hashable(tree)):
        kind, named = type(tree), _attributes(tree)
    else:
        return Static(type(tree), tree)
    items = tuple([flatten(x, as_leaf, leaves, is_result) for x in named.values()])
    return Container(kind, tuple(named), items)


def unflatten(structure: Any, leaves: Iterator[Any]) -> Any:
    if structure is LEAF:
        return next(leaves)
    if isinstance(structure, Static):
        if structure.kind is Dim:
            return hint(structure.value)
        # An array that the function read back is the caller's to change.
        return structure.value.copy() if structure.kind is np.ndarray else structure.value
    kind, keys, items = structure
    parts = [unflatten(item, leaves) for item in items]
    if keys is None:
        return slice(*parts) if kind is slice else getattr(kind, "_make", kind)(parts)
    if kind is dict:
        return dict(zip(keys, parts, strict=True))
    # Not by its constructor: `__post_init__` has already had its effect on the parts.
    instance = object.__new__(kind)
    for name, part in zip(keys, parts, strict=True):
        object.__setattr__(instance, name, part)
    return instance


def flatten_result(result: Any) -> tuple[Any, list[Array]]:
    leaves: list[Array] = []
    structure = flatten(result, _result_leaf, leaves, is_result=True)
    is_flat = type(result) is list and all(item is LEAF for item in structure.items)
    return FLAT if is_flat else structure, leaves


def _result_leaf(x: Any) -> Array | None:
    if isinstance(x, Array):
        return x
    is_container = isinstance(x, dict | list | tuple) or _is_dataclass(x)
    if not is_container and (isinstance(x, Iterator) or _holds_traced(x)):
        raise ArgumentError(
            "compile: results may nest in lists, tuples, dicts and dataclasses, "
            f"got a {type(x).__name__}"
        )
    return None


def argument_leaf(x: Any) -> Array | complex | None:
    """An array or a Python number. A list that NumPy takes, with no Tensor in it, is one array."""
    if isinstance(x, Array) or type(x) in (int, float, complex, Dim):
        return x  # type: ignore[no-any-return]
    if isinstance(x, np.ndarray):
        return HostArray(x)
    if isinstance(x, np.generic):
        return NumpyScalar(x)
    # Bools and enums are passed as they are, since code tests them with `is`.
    if x is None or isinstance(x, int | float | dict | str | type) or _is_structured(x):
        return None
    try:
        return host_array_of(x)
    except (DTypeError, ShapeError):
        if isinstance(x, list | tuple | slice) or _is_dataclass(x) or _is_hashable(x):
            return None
        raise ArgumentError(
            f"compile: an argument that is no array must be hashable, got {type(x).__name__}"
        ) from None


def contents(tree: Any) -> list[Any]:
    """All that is nested in `tree`, in order. A change to any container in it changes the list."""
    parts: list[Any] = []
    flatten(tree, lambda x: parts.extend([x, *x] if isinstance(x, dict) else [x]), [])
    return parts


def _is_structured(x: Any) -> bool:
    """Whether `x` is a sequence that would lose Tensors or names by becoming one array."""
    return isinstance(x, list | tuple) and (
        hasattr(x, "_fields") or any(isinstance(item, Array) or _is_structured(item) for item in x)
    )


def _is_dataclass(x: Any) -> bool:
    return dataclasses.is_dataclass(type(x))


def _is_hashable(x: Any) -> bool:
    try:
        hash(x)
    except TypeError:
        return False
    return True


def _attributes(x: Any) -> dict[str, Any]:
    fields = dataclasses.fields(x) if _is_dataclass(x) else ()
    named = {field.name: getattr(x, field.name) for field in fields if hasattr(x, field.name)}
    return {**named, **getattr(x, "__dict__", {})}


def _holds_traced(x: Any, depth: int = 4) -> bool:
    """Whether a trace's stand-in lies within `depth` references of `x`."""
    if isinstance(x, Array):
        return isinstance(x, Traced | Scalar) and not x.tracer.finished
    if depth == 0 or callable(x):
        return False
    if not isinstance(x, list | tuple | set | frozenset | deque):
        x = (x if isinstance(x, dict) else _attributes(x)).values()
    return any(_holds_traced(part, depth - 1) for part in x)
