"""Changes to a shader's code that let the validation layer see more, and the way back."""

import itertools
from functools import lru_cache

from gcops.spirv.module import (
    Decoration,
    Instruction,
    Module,
    Op,
    Place,
    id_bound,
    instructions,
    located,
    rewritten,
)

ATOMIC_UPDATES = frozenset({*range(230, 243), 5614, 5615, 6035})


@lru_cache(maxsize=256)
def with_checked_atomics(spirv: bytes) -> bytes:
    """The layer checks no bounds for atomicAdd and its kin, so a load of the element goes first."""
    code = list(instructions(spirv))
    if ATOMIC_UPDATES.isdisjoint(op for op, _ in code):
        return spirv
    bindings, ids = _bindings_by_pointer(spirv), itertools.count(id_bound(spirv))
    checked = []
    for op, words in code:
        if op in ATOMIC_UPDATES and words[2] in bindings:
            checked.append(Instruction(Op.LOAD, (words[0], next(ids), words[2])))
        checked.append(Instruction(op, words))
    return rewritten(spirv, checked, next(ids))


@lru_cache(maxsize=256)
def without_lines(spirv: bytes) -> bytes:
    return rewritten(spirv, (x for x, _ in located(spirv)), id_bound(spirv))


def access_at(spirv: bytes, index: int) -> tuple[int | None, Place | None]:
    """The binding that an instruction loads or stores, and its place. Line markers don't count."""
    for n, ((op, words), place) in enumerate(located(spirv)):
        if n == index:
            pointer = words[:1] if op in (Op.STORE, Op.ATOMIC_STORE) else words[2:3]
            return next(map(_bindings_by_pointer(spirv).get, pointer), None), place
    return None, None


def _bindings_by_pointer(spirv: bytes) -> dict[object, int]:
    marked = Module(spirv).decorations.items()
    bindings: dict[object, int] = {
        variable: marks[Decoration.BINDING]
        for variable, marks in marked
        if Decoration.BINDING in marks
    }
    for op, words in instructions(spirv):
        if op in (Op.ACCESS_CHAIN, Op.IN_BOUNDS_ACCESS_CHAIN) and words[2] in bindings:
            bindings[words[1]] = bindings[words[2]]
    return bindings
