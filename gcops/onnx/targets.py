"""Outputs that are written into the caller's tensors."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from gcops.core.array import Array
from gcops.core.backend import apply
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.core.tensor_info import is_broadcast
from gcops.graph.aliasing import Traced, overlap
from gcops.lowering.copy import Assign, Copy
from gcops.runtime.tensor import Tensor

# Each output that has a target, and where that stands among a program's arguments.
Places: TypeAlias = tuple[tuple[str, int], ...]


def add_targets(arguments: list[Any], into: Mapping[str, Tensor]) -> Places:
    """Appends the targets that are not among `arguments` already."""
    if not isinstance(into, Mapping):
        raise ArgumentError(f"run: `into` is a dict of Tensors, got {type(into).__name__}")
    known = dict(zip(map(id, arguments), range(len(arguments)), strict=True))
    places = []
    for name, target in into.items():
        if not isinstance(target, Tensor):
            raise ArgumentError(
                f"output {name!r} needs a Tensor to write to, got {type(target).__name__}"
            )
        if (place := known.setdefault(id(target), len(arguments))) == len(arguments):
            arguments.append(target)
        places.append((name, place))
    return tuple(places)


def write_targets(results: Sequence[Array], targets: Mapping[str, Array]) -> list[Array]:
    """Assigns the last of `results` to `targets`, and returns the others."""
    sharing: dict[object, list[str]] = {}
    for name, target in targets.items():
        for other in sharing.setdefault(_memory(target), []):
            infos = target.info, targets[other].info
            if infos[0].may_overlap(infos[1]) and overlap(infos):
                raise ArgumentError(f"the tensors for outputs {other!r} and {name!r} share memory")
        sharing[_memory(target)].append(name)

    # A result that is a view of a feed must be read before that feed is overwritten.
    results = [apply(Copy(), x) if _memory(x) in sharing else x for x in results]
    returned = len(results) - len(targets)
    for (name, target), result in zip(targets.items(), results[returned:], strict=True):
        _check(name, target, result)
        apply(Assign(), target, result)
    return results[:returned]


def _memory(x: Array) -> object:
    return x.storage if isinstance(x, Traced) else id(x)


def _check(name: str, target: Array, result: Array) -> None:
    if target.dtype != result.dtype:
        raise DTypeError(f"output {name!r} needs a tensor of {result.dtype}, got {target.dtype}")
    if target.shape != result.shape:
        raise ShapeError(
            f"output {name!r} needs a tensor of shape {list(result.shape)}, "
            f"got {list(target.shape)}"
        )
    if is_broadcast(target.info):
        raise ArgumentError(f"output {name!r} can't go to a broadcast, whose elements share memory")
