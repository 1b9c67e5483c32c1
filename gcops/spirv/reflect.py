"""A shader's interface, read from its SPIR-V, so that Python repeats none of its layouts."""

import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from gcops.core.errors import ShaderError
from gcops.spirv.blocks import Field, Layouts, scalar_format
from gcops.spirv.descriptors import Binding, DescriptorType, bindings_of
from gcops.spirv.module import Module, literal_string
from gcops.spirv.opcodes import BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, Storage


class Constant(NamedTuple):
    id: int
    format: str
    default: Any


@dataclass(frozen=True)
class Interface:
    entry_point: str
    bindings: tuple[Binding, ...]  # by set, then by number
    unbindable: tuple[str, ...]  # words on each resource that gcops can't bind
    push: Mapping[str, Field]
    push_bytes: int
    constants: Mapping[str, Constant]
    local_size: tuple[tuple[str, int], ...]  # each axis's constant, if any, and its default
    capabilities: frozenset[int]

    @cached_property
    def descriptors(self) -> tuple[Binding, ...]:
        """The bindings, with an array's once for each of its elements."""
        return tuple(x for x in self.bindings for _ in range(x.descriptors))

    @cached_property
    def descriptors_with_memory(self) -> tuple[Binding, ...]:
        return tuple(x for x in self.descriptors if x.type.has_memory)

    @cached_property
    def has_only_plain_buffers(self) -> bool:
        """Whether all its bindings are single storage buffers in set 0."""
        plain = DescriptorType.STORAGE_BUFFER, 0, None
        return all((x.type, x.set, x.length) == plain for x in self.bindings)

    @property
    def refusal(self) -> str | None:
        """Why no device can run it under gcops."""
        return f"gcops can't bind {'; '.join(self.unbindable)}" if self.unbindable else None

    def workgroup(self, constants: Mapping[str, Any]) -> tuple[int, ...]:
        return tuple(int(constants.get(name, default)) for name, default in self.local_size)


def reflect(module: Module) -> Interface:
    """For code that may be damaged, call it under `module.reading`."""
    blocks = [block for _, storage, block in module.variables if storage == Storage.PUSH_CONSTANT]
    push = {k: v for block in blocks for k, v in Layouts(module, {}).fields(block).items()}
    ends = (max(field.offsets) + struct.calcsize(field.format) for field in push.values())
    bindings, unbindable = bindings_of(module)
    return Interface(
        entry_point=literal_string(_entry_point(module)[2:]),
        bindings=bindings,
        unbindable=unbindable,
        push=push,
        push_bytes=(max(ends, default=0) + 3) // 4 * 4,
        constants=dict(_constants(module)),
        local_size=_local_size(module),
        capabilities=frozenset(words[0] for words in module.others[Op.CAPABILITY]),
    )


def _entry_point(module: Module) -> tuple[int, ...]:
    for words in module.others[Op.ENTRY_POINT]:
        if words[0] == ExecutionModel.GL_COMPUTE:
            if "\N{REPLACEMENT CHARACTER}" in literal_string(words[2:]):
                raise ShaderError("damaged SPIR-V: its entry point's name is not UTF-8")
            return words
    raise ShaderError("not a compute shader")


def _constant_name(module: Module, constant: int) -> str:
    """The name that any declaration of this specialization ID has, else the ID itself."""
    spec_id = module.decorations[constant][Decoration.SPEC_ID]
    for other in module.definitions:
        if other in module.names and module.decorations[other].get(Decoration.SPEC_ID) == spec_id:
            return module.names[other]
    return str(spec_id)


def _constants(module: Module) -> Iterator[tuple[str, Constant]]:
    for constant, (op, type_id, words) in module.definitions.items():
        spec_id = module.decorations[constant].get(Decoration.SPEC_ID)
        if spec_id is None:
            continue
        code = scalar_format(module, type_id)
        default: Any = op == Op.SPEC_CONSTANT_TRUE
        if op == Op.SPEC_CONSTANT:
            (default,) = struct.unpack_from(code, struct.pack(f"<{len(words)}I", *words))
        name = module.names.get(constant) or _constant_name(module, constant)
        yield name, Constant(spec_id, code, default)


@lru_cache(maxsize=16)  # it is asked for each specialization of a module
def local_size_operands(module: Module) -> tuple[tuple[int, ...], bool]:
    """The workgroup's size in x, y and z, and whether those are numbers and not constants' IDs."""
    for constant, (op, _, words) in module.definitions.items():
        built_in = module.decorations[constant].get(Decoration.BUILT_IN)
        if built_in == BuiltIn.WORKGROUP_SIZE and op != Op.VARIABLE:
            x, y, z = words
            return (x, y, z), False
    modes = module.others[Op.EXECUTION_MODE] + module.others[Op.EXECUTION_MODE_ID]
    size_modes = ExecutionMode.LOCAL_SIZE, ExecutionMode.LOCAL_SIZE_ID
    for function, mode, *sizes in modes:
        if function == _entry_point(module)[1] and mode in size_modes:
            x, y, z = sizes
            return (x, y, z), mode == ExecutionMode.LOCAL_SIZE
    raise ShaderError("the shader declares no workgroup size")


def _local_size(module: Module) -> tuple[tuple[str, int], ...]:
    sizes, literal = local_size_operands(module)
    if literal:
        return tuple(("", size) for size in sizes)
    return tuple(
        (
            _constant_name(module, x) if Decoration.SPEC_ID in module.decorations[x] else "",
            module.definitions[x].words[0],
        )
        for x in sizes
    )
