"""Arguments and results that nest in lists, tuples and dicts, as a flat list and a structure."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gcops.core.array import Array, HostArray
from gcops.core.dims import Dim, hint
from gcops.core.errors import ArgumentError, DTypeError, ShapeError

LEAF = None  # in a structure, the place of the next leaf
FLAT = "flat"  # in the place of a structure: just a list of the leaves, which needs no walk


class Container(NamedTuple):
    kind: type
    keys: tuple[Any, ...] | None  # of a dict
    items: tuple[Any, ...]


class Static(NamedTuple):
    """Anything else, such as a string or None. It is the same in every call of one trace."""

    kind: type
    value: Any


def flatten(tree: Any, as_leaf: Callable[[Any], Any], leaves: list[Any]) -> Any:
    """Returns the structure, and appends each part for which `as_leaf` gives something."""
    if (leaf := as_leaf(tree)) is not None:
        leaves.append(leaf)
        return LEAF
    if isinstance(tree, dict):
        items = tuple([flatten(x, as_leaf, leaves) for x in tree.values()])
        return Container(dict, tuple(tree), items)
    if isinstance(tree, list | tuple):
        return Container(type(tree), None, tuple([flatten(x, as_leaf, leaves) for x in tree]))
    return Static(type(tree), tree)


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
    if keys is not None:
        return dict(zip(keys, parts, strict=True))
    return getattr(kind, "_make", kind)(parts)


def flatten_result(result: Any) -> tuple[Any, list[Array]]:
    leaves: list[Array] = []
    structure = flatten(result, lambda x: x if isinstance(x, Array) else None, leaves)
    is_flat = type(result) is list and all(item is LEAF for item in structure.items)
    return FLAT if is_flat else structure, leaves


def argument_leaf(x: Any) -> Array | bool | int | float | None:
    """An array or a Python number. A list that NumPy takes, with no Tensor in it, is one array."""
    if isinstance(x, Array) or type(x) in (bool, int, float, Dim):
        return x  # type: ignore[no-any-return]
    if isinstance(x, np.ndarray | np.generic):
        return HostArray(x)
    if x is None or isinstance(x, dict | str | type) or _holds_arrays(x):
        return None
    try:
        return HostArray(x)
    except (DTypeError, ShapeError):
        if isinstance(x, list | tuple):
            return None
        if not isinstance(x, Hashable):
            raise ArgumentError(
                f"compile: an argument that is no array must be hashable, got {type(x).__name__}"
            ) from None
        return None


def _holds_arrays(x: Any) -> bool:
    return isinstance(x, list | tuple) and any(
        isinstance(item, Array) or _holds_arrays(item) for item in x
    )
