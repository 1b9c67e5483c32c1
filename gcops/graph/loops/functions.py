"""`gcops.scan` and `gcops.while_loop`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, is_number, operand, operand_of
from gcops.core.dtypes import BOOL, FLOAT32, is_float
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.core.shapes import as_int
from gcops.graph import trees
from gcops.graph.loops.tracing import LoopTracer
from gcops.ops.movement.reshape import reshape
from gcops.ops.movement.views import flip

COUNTER = np.dtype(np.uint32)


def scan(
    body: Callable[[Any, Any], tuple[Any, Any]],
    carried: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Runs `carried, y = body(carried, x)` for each row of `xs`. Returns `carried` and the ys.

    Each of these may be arrays nested in lists, tuples and dicts. With no `xs`, give a `length`.
    `reverse` starts at the last row, and the ys keep the order of `xs`. The body is traced once.
    """
    _check_callable("scan", "body", body)
    structure, initial = _flatten("scan", carried)
    xs_structure, scanned = _flatten("scan", xs)
    count = _length(scanned, length)
    loop = LoopTracer("scan", initial, _flipped(scanned) if reverse else scanned, COUNTER)
    with loop.active():
        result = body(_unflatten(structure, loop.carried), _unflatten(xs_structure, loop.rows))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ArgumentError(f"scan: its body must return a pair (carried, y), got {result!r}")
        following = _next_carries("scan", structure, result[0], initial)
        ys_structure, rows = _flatten("scan", result[1])
    last, ys = loop.scan(count, following, rows)
    return _unflatten(structure, last), _unflatten(ys_structure, _flipped(ys) if reverse else ys)


def while_loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], carried: Any) -> Any:
    """Runs `carried = body(carried)` while `condition(carried)` is true. Returns `carried`.

    That may be arrays nested in lists, tuples and dicts. The body is traced once, and the host
    reads the condition after each iteration.
    """
    name = "while_loop"
    _check_callable(name, "condition", condition)
    _check_callable(name, "body", body)
    structure, initial = _flatten(name, carried)
    first = _flag(condition(_unflatten(structure, initial)))
    loop = LoopTracer(name, initial, [], COUNTER)
    with loop.active():
        result = body(_unflatten(structure, loop.carried))
        following = _next_carries(name, structure, result, initial)
        again = _flag(condition(_unflatten(structure, following)))
    last, _ = loop.while_true(first, again, following)
    return _unflatten(structure, last)


def _check_callable(name: str, what: str, function: object) -> None:
    if not callable(function):
        raise ArgumentError(f"{name}: its {what} must be a function, got {function!r}")


def _is_leaf(x: object) -> bool:
    return isinstance(x, Array | np.ndarray | np.generic) or is_number(x)


def _flatten(name: str, tree: Any) -> tuple[Any, list[Array]]:
    """A Python number becomes a bool, an int64 or a float32."""

    def as_leaf(x: Any) -> Array | None:
        if is_number(x):
            dtype = operand(x).dtype
            return operand_of(name, x, FLOAT32 if is_float(dtype) else dtype)
        if _is_leaf(x):
            return operand(x)
        if x is None or isinstance(x, dict | list | tuple):
            return None
        raise ArgumentError(f"{name}: takes arrays in lists, tuples and dicts, got {x!r}")

    leaves: list[Array] = []
    return trees.flatten(tree, as_leaf, leaves), leaves


def _unflatten(structure: Any, leaves: Sequence[Array]) -> Any:
    return trees.unflatten(structure, iter(leaves))


def _flipped(arrays: Sequence[Array]) -> list[Array]:
    return [flip(x, 0) for x in arrays]


def _length(scanned: Sequence[Array], length: int | None) -> int:
    if any(x.ndim == 0 for x in scanned):
        raise ShapeError(f"scan: xs need a first axis, got shapes {[x.shape for x in scanned]}")
    lengths = [x.shape[0] for x in scanned]
    if length is not None:
        lengths.append(as_int("scan", "length", length, minimum=0))
    if not lengths:
        raise ArgumentError("scan: needs xs or a length, got neither")
    if any(n != lengths[0] for n in lengths[1:]):
        raise ShapeError(f"scan: xs and length must agree on one length, got {lengths}")
    return lengths[0]


def _flag(value: Any) -> Array:
    if not _is_leaf(value):
        raise ArgumentError(f"while_loop: its condition must return a bool, got {value!r}")
    flag = operand(value)
    if flag.dtype != BOOL:
        raise DTypeError(f"while_loop: its condition must return a bool, got {flag.dtype}")
    if flag.size != 1:
        raise ShapeError(f"while_loop: its condition must return one bool, got shape {flag.shape}")
    return reshape(flag, ())


def _next_carries(name: str, structure: Any, tree: Any, initial: Sequence[Array]) -> list[Array]:
    """The leaves of what the body returned, which must be like the carries that it was given."""
    carries = []
    for (path, leaf), before in zip(_match(name, structure, tree, "carried"), initial, strict=True):
        after = operand_of(name, leaf, before.dtype)
        if after.dtype != before.dtype:
            raise DTypeError(
                f"{name}: {path} must keep its dtype, {before.dtype}, got {after.dtype}"
            )
        if after.shape != before.shape:
            raise ShapeError(
                f"{name}: {path} must keep its shape, {before.shape}, got {after.shape}"
            )
        carries.append(after)
    return carries


def _match(name: str, structure: Any, tree: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Each leaf with its path. A list may stand for a tuple, and a dict's order is free."""
    if structure is trees.LEAF:
        wanted = "an array"
        if _is_leaf(tree):
            yield path, tree
            return
    elif isinstance(structure, trees.Static):
        wanted = "None"
        if tree is None:
            return
    else:
        if structure.keys is None:
            keys, wanted = range(len(structure.items)), f"a sequence of {len(structure.items)}"
            matches = isinstance(tree, list | tuple) and len(tree) == len(keys)
        else:
            keys, wanted = structure.keys, f"a dict of {list(structure.keys)}"
            matches = isinstance(tree, dict) and tree.keys() == set(keys)
        if matches:
            for key, item in zip(keys, structure.items, strict=True):
                yield from _match(name, item, tree[key], f"{path}[{key!r}]")
            return
    raise ArgumentError(f"{name}: {path} must stay {wanted}, got {tree!r}")
