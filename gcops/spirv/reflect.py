"""A shader's interface, read from its SPIR-V, so that Python repeats none of its layouts."""

import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gcops.core.dtypes import DType
from gcops.core.errors import ShaderError
from gcops.spirv.module import Module, literal_string
from gcops.spirv.opcodes import BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, Storage

MAX_PUSH_SCALARS = 4096

_INTEGER_FORMATS = {8: "b", 16: "h", 32: "i", 64: "q"}
_FLOAT_FORMATS = {16: "e", 32: "f", 64: "d"}


class Binding(NamedTuple):
    number: int
    name: str
    readonly: bool
    elements: frozenset[DType] = frozenset()

    def __str__(self) -> str:
        return f"binding {self.number} ('{self.name}')" if self.name else f"binding {self.number}"


class PushField(NamedTuple):
    format: str  # of one scalar, for `struct`
    offsets: tuple[int, ...]  # of each scalar


class Constant(NamedTuple):
    id: int
    format: str
    default: Any


@dataclass(frozen=True)
class Interface:
    entry_point: str
    bindings: tuple[Binding, ...]
    unbindable: tuple[str, ...]  # images, uniform blocks, arrays of blocks, and other sets
    push: Mapping[str, PushField]
    push_bytes: int
    constants: Mapping[str, Constant]
    local_size: tuple[tuple[str, int], ...]  # each axis's constant, if any, and its default
    capabilities: frozenset[int]

    def workgroup(self, constants: Mapping[str, Any]) -> tuple[int, ...]:
        return tuple(int(constants.get(name, default)) for name, default in self.local_size)


def reflect(module: Module) -> Interface:
    """For code that may be damaged, call it under `module.reading`."""
    push = dict(_push_fields(module))
    ends = (max(field.offsets) + struct.calcsize(field.format) for field in push.values())
    bindings, unbindable = _bindings(module)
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


def _bindings(module: Module) -> tuple[tuple[Binding, ...], tuple[str, ...]]:
    """Blocks that share a binding are one tensor, which goes by the shortest of their names."""
    found: dict[int, Binding] = {}
    unbindable = []
    for variable, storage, block in module.variables:
        decorations = module.decorations[variable]
        if Decoration.BINDING not in decorations:
            continue
        number = decorations[Decoration.BINDING]
        name = module.names.get(variable) or module.names.get((block, 0)) or ""
        is_buffer = (
            storage == Storage.STORAGE_BUFFER
            or Decoration.BUFFER_BLOCK in module.decorations[block]
        ) and module.definitions[block].op == Op.TYPE_STRUCT
        if not is_buffer or decorations.get(Decoration.DESCRIPTOR_SET):
            unbindable.append(str(Binding(number, name, False)))
            continue
        members = range(len(module.definitions[block].words))
        readonly = Decoration.NON_WRITABLE in decorations or all(
            Decoration.NON_WRITABLE in module.decorations[block, member] for member in members
        )
        alias = found.get(number, Binding(number, name, readonly))
        found[number] = Binding(
            number,
            min(alias.name, name, key=len),
            alias.readonly and readonly,
            alias.elements | _elements(module, block),
        )
    return tuple(found[number] for number in sorted(found)), tuple(unbindable)


def _elements(module: Module, block: int) -> frozenset[DType]:
    """The scalar types in a block. A vector of 32-bit unsigned words may carry 64-bit values."""
    formats, seen, waiting = set(), set(), [block]
    while waiting:
        if (type_id := waiting.pop()) in seen:
            continue
        seen.add(type_id)
        op, _, words = module.definitions[type_id]
        if op == Op.TYPE_STRUCT:
            waiting += words
        elif Op.TYPE_VECTOR <= op <= Op.TYPE_RUNTIME_ARRAY:
            waiting.append(words[0])
            if op == Op.TYPE_VECTOR and _scalar_format(module, words[0]) == "I":
                formats.add("Q")
        else:
            formats.add(_scalar_format(module, type_id))
    return frozenset(map(np.dtype, formats))


def _scalar_format(module: Module, type_id: int) -> str:
    op, _, words = module.definitions[type_id]
    if op == Op.TYPE_BOOL:
        return "I"
    if op == Op.TYPE_POINTER:
        return "Q"
    if op == Op.TYPE_FLOAT:
        return _FLOAT_FORMATS[words[0]]
    return _INTEGER_FORMATS[words[0]] if words[1] else _INTEGER_FORMATS[words[0]].upper()


def _push_fields(module: Module) -> Iterator[tuple[str, PushField]]:
    for _, storage, block in module.variables:
        if storage == Storage.PUSH_CONSTANT:
            for count, field in enumerate(_fields(module, "", block, [0], {})):
                if count > MAX_PUSH_SCALARS:
                    raise ShaderError("it has far more push constants than any device takes")
                yield field


def _fields(
    module: Module, name: str, type_id: int, starts: list[int], decorations: Mapping[int, int]
) -> Iterator[tuple[str, PushField]]:
    """The fields in a value that occurs at each offset in `starts`. Structs give dotted names."""
    op, _, words = module.definitions[type_id]

    def repeated(starts: list[int], count: int, stride: int) -> list[int]:
        if len(starts) * count > MAX_PUSH_SCALARS:
            raise ShaderError(f"push constant '{name}' is far larger than any device takes")
        return [start + n * stride for start in starts for n in range(count)]

    if op == Op.TYPE_STRUCT:
        if not words:
            raise ShaderError(f"push constant '{name}' is an empty struct")
        for member, member_type in enumerate(words):
            decorations = module.decorations[type_id, member]
            inner = f"{name}.{module.names.get((type_id, member), member)}".lstrip(".")
            moved = [start + decorations[Decoration.OFFSET] for start in starts]
            yield from _fields(module, inner, member_type, moved, decorations)
    elif op == Op.TYPE_ARRAY:
        stride = module.decorations[type_id][Decoration.ARRAY_STRIDE]
        elements = repeated(starts, module.definitions[words[1]].words[0], stride)
        yield from _fields(module, name, words[0], elements, decorations)
    elif op == Op.TYPE_MATRIX:
        scalar, rows = module.definitions[words[0]].words
        code = _scalar_format(module, scalar)
        column_stride, row_stride = decorations[Decoration.MATRIX_STRIDE], struct.calcsize(code)
        if Decoration.ROW_MAJOR in decorations:
            column_stride, row_stride = row_stride, column_stride
        columns = repeated(starts, words[1], column_stride)
        yield name, PushField(code, tuple(repeated(columns, rows, row_stride)))
    elif op == Op.TYPE_VECTOR:
        code = _scalar_format(module, words[0])
        yield name, PushField(code, tuple(repeated(starts, words[1], struct.calcsize(code))))
    else:
        yield name, PushField(_scalar_format(module, type_id), tuple(starts))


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
        code = _scalar_format(module, type_id)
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
