"""Edits that let the validation layer check more of a shader, and mapping its reports back."""

from functools import lru_cache

from gcops.spirv.editor import Editor
from gcops.spirv.module import Instruction, Module, Place, instructions, located
from gcops.spirv.opcodes import ACCESS_CHAINS, ATOMIC_UPDATES, STORES, Decoration, Op, Storage


@lru_cache(maxsize=256)
def with_checked_atomics(spirv: bytes) -> bytes:
    """Loads each element before an atomic updates it, since the layer checks only that load."""
    editor = Editor(spirv)
    if ATOMIC_UPDATES.isdisjoint(op for op, _ in editor.functions):
        return spirv
    bindings = _bindings_by_pointer(spirv)
    checked = []
    for op, words in editor.functions:
        if op in ATOMIC_UPDATES:
            result_type, _, pointer, *_ = words
            if pointer in bindings:
                checked.append(Instruction(Op.LOAD, (result_type, editor.new_id(), pointer)))
        checked.append(Instruction(op, words))
    editor.functions = checked
    return editor.assemble()


@lru_cache(maxsize=256)
def without_lines(spirv: bytes) -> bytes:
    editor = Editor(spirv)
    editor.remove(Op.LINE, Op.NO_LINE)
    return editor.assemble()


@lru_cache(maxsize=256)
def with_unchecked_addresses(spirv: bytes) -> bytes:
    """Hides accesses through device addresses from an old layer, which knows only OpAccessChain.

    On an old lavapipe, that layer's check spins in inactive lanes until the driver ends all loops,
    the shader's own included.
    """
    editor = Editor(spirv)
    addresses = {
        words[0]
        for op, words in editor.declarations
        if op == Op.TYPE_POINTER and words[1] == Storage.PHYSICAL_STORAGE_BUFFER
    }
    if not addresses:
        return spirv
    for n, (op, words) in enumerate(editor.functions):
        if op == Op.ACCESS_CHAIN and words[0] in addresses:
            editor.functions[n] = Instruction(Op.IN_BOUNDS_ACCESS_CHAIN, words)
    return editor.assemble()


def access_at(spirv: bytes, index: int) -> tuple[tuple[int, int] | None, Place | None]:
    """The set and binding that an instruction accesses, and its place. Line markers don't count."""
    for n, ((op, words), place) in enumerate(located(spirv)):
        if n == index:
            pointer = words[:1] if op in STORES else words[2:3]
            return next(map(_bindings_by_pointer(spirv).get, pointer), None), place
    return None, None


def _bindings_by_pointer(spirv: bytes) -> dict[object, tuple[int, int]]:
    bindings: dict[object, tuple[int, int]] = {
        variable: (decorations.get(Decoration.DESCRIPTOR_SET, 0), decorations[Decoration.BINDING])
        for variable, decorations in Module(spirv).decorations.items()
        if Decoration.BINDING in decorations
    }
    for op, words in instructions(spirv):
        if op in ACCESS_CHAINS and words[2] in bindings:
            bindings[words[1]] = bindings[words[2]]
    return bindings
