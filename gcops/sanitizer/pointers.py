"""Follows each pointer of a module back to its variable."""

from collections.abc import Iterable
from typing import NamedTuple

from gcops.sanitizer.types import Types
from gcops.spirv.module import Instruction, Module
from gcops.spirv.opcodes import ACCESS_CHAINS, Decoration, Op, Storage

LOCAL = Storage.FUNCTION, Storage.PRIVATE
TEMPORARIES = {"param": "an argument", "indexable": "an array"}  # by glslang's names for them


class Pointer(NamedTuple):
    root: int  # a variable, or a function's parameter
    storage: int  # all storage buffers have STORAGE_BUFFER, also in the old spelling
    root_type: int  # that the root points to
    indices: tuple[int, ...] = ()


def find_pointers(module: Module, types: Types, code: Iterable[Instruction]) -> dict[int, Pointer]:
    """Those that can be followed: not device addresses, nor ones that are chosen at run time."""
    pointers = {}
    for variable, storage, pointee in module.variables:
        block = types.part(pointee) if types.op(pointee) == Op.TYPE_ARRAY else pointee
        is_buffer = Decoration.BUFFER_BLOCK in module.decorations[block]
        pointers[variable] = Pointer(
            variable, Storage.STORAGE_BUFFER if is_buffer else storage, pointee
        )
    for op, words in code:
        if op in (Op.VARIABLE, Op.FUNCTION_PARAMETER) and types.op(words[0]) == Op.TYPE_POINTER:
            storage, pointee = types.operands(words[0])
            if storage in LOCAL:
                pointers[words[1]] = Pointer(words[1], storage, pointee)
        elif (op in ACCESS_CHAINS or op == Op.COPY_OBJECT) and words[2] in pointers:
            base = pointers[words[2]]
            pointers[words[1]] = base._replace(indices=base.indices + words[3:])
    return pointers


def name_of(pointer: Pointer, module: Module, types: Types) -> str:
    """As in the source, such as `tile[][]` or `particles[].position`."""
    name, type_id = module.names.get(pointer.root, ""), pointer.root_type
    for index in pointer.indices:
        if types.op(type_id) == Op.TYPE_STRUCT:
            member = module.definitions[index].words[0]
            name += "." + module.names.get((type_id, member), str(member))
            type_id = types.part(type_id, member)
        else:
            type_id = types.part(type_id)
            name += "[]"
    while name.endswith("[]"):
        name = name.removesuffix("[]")
    plain = name.lstrip(".").replace("{", "{{").replace("}", "}}")
    if plain in TEMPORARIES:
        return TEMPORARIES[plain]
    return f"'{plain}'" if plain else f"variable %{pointer.root}"
