"""The layouts of blocks in memory: push constants, uniform blocks and buffers."""

import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from gcops.core.dtypes import DType
from gcops.core.errors import ShaderError
from gcops.spirv.module import Module
from gcops.spirv.opcodes import Decoration, Op
from gcops.spirv.spec_constants import Constants

MAX_SCALARS = 1 << 16  # that are listed one by one

_INTEGER_FORMATS = {8: "b", 16: "h", 32: "i", 64: "q"}
_FLOAT_FORMATS = {16: "e", 32: "f", 64: "d"}


class Field(NamedTuple):
    format: str  # of one scalar, for `struct`
    offsets: tuple[int, ...]  # of each scalar
    pointee: int = 0  # the type behind a buffer reference


def scalar_format(module: Module, type_id: int) -> str:
    op, _, words = module.definitions[type_id]
    if op == Op.TYPE_BOOL:
        return "I"
    if op == Op.TYPE_POINTER:
        return "Q"
    if op == Op.TYPE_FLOAT:
        if len(words) > 1:  # an encoding that NumPy lacks, such as bfloat16, is held as its bits
            return _INTEGER_FORMATS[max(words[0], 8)].upper()
        return _FLOAT_FORMATS[words[0]]
    return _INTEGER_FORMATS[words[0]] if words[1] else _INTEGER_FORMATS[words[0]].upper()


def is_readonly(module: Module, block: int) -> bool:
    op, _, members = module.definitions[block]
    return op == Op.TYPE_STRUCT and all(
        Decoration.NON_WRITABLE in module.decorations[block, n] for n in range(len(members))
    )


def elements_of(module: Module, block: int) -> frozenset[DType]:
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
            if op == Op.TYPE_VECTOR and scalar_format(module, words[0]) == "I":
                formats.add("Q")
        else:
            formats.add(scalar_format(module, type_id))
    return frozenset(map(np.dtype, formats))


class Record(NamedTuple):
    """What one element of a structured dtype stands for in a buffer."""

    fields: Mapping[str, Field]
    stride: int | None  # None where the record is the whole block


class Layouts:
    """Of one module's types, with its specialization constants set."""

    def __init__(self, module: Module, specialization: Mapping[int, bytes]) -> None:
        self._module, self._constants = module, Constants(module, specialization)

    def size(self, type_id: int, decorations: Mapping[int, int] = {}) -> int:
        """Up to the end of its last scalar. `decorations` are those of the member that holds it."""
        op, _, words = self._module.definitions[type_id]
        if op == Op.TYPE_STRUCT:
            members = ((x, self._module.decorations[type_id, n]) for n, x in enumerate(words))
            return max((on[Decoration.OFFSET] + self.size(x, on) for x, on in members), default=0)
        if op == Op.TYPE_ARRAY:
            last = (self._constants.integer(words[1]) - 1) * self._stride(type_id)
            return last + self.size(words[0], decorations)
        fields = self._fields("", type_id, [0], decorations)
        return max((max(x.offsets) + struct.calcsize(x.format) for _, x in fields), default=0)

    def fields(self, block: int) -> dict[str, Field]:
        """Structs give dotted names. A field inside an array lists its scalars in all elements."""
        fields, scalars = {}, 0
        for name, field in self._fields("", block, [0], {}):
            fields[name], scalars = field, scalars + len(field.offsets)
            if scalars > MAX_SCALARS:
                raise ShaderError("it has a block that is far larger than any device takes")
        return fields

    def record(self, block: int) -> Record:
        """An element, where the block is one array. Otherwise all of it that has a fixed size."""
        op, _, members = self._module.definitions[block]
        if op == Op.TYPE_STRUCT and len(members) == 1:
            op, _, words = self._module.definitions[members[0]]
            if op in (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY):
                name, on = (
                    self._module.names.get((block, 0), ""),
                    self._module.decorations[block, 0],
                )
                fields = dict(self._fields(name, words[0], [on[Decoration.OFFSET]], on))
                return Record(fields, self._stride(members[0]))
        return Record(self.fields(block), None)

    def _stride(self, array: int) -> int:
        return self._module.decorations[array][Decoration.ARRAY_STRIDE]

    def _fields(
        self, name: str, type_id: int, starts: list[int], decorations: Mapping[int, int]
    ) -> Iterator[tuple[str, Field]]:
        """The fields in a value that occurs at each offset in `starts`."""
        module = self._module
        op, _, words = module.definitions[type_id]

        def repeated(starts: list[int], count: int, stride: int) -> list[int]:
            if len(starts) * count > MAX_SCALARS:
                raise ShaderError(f"'{name}' is far larger than any device takes")
            return [start + n * stride for start in starts for n in range(count)]

        if op == Op.TYPE_STRUCT:
            if not words:
                raise ShaderError(f"'{name}' is an empty struct")
            for member, member_type in enumerate(words):
                decorations = module.decorations[type_id, member]
                inner = f"{name}.{module.names.get((type_id, member), member)}".lstrip(".")
                moved = [start + decorations[Decoration.OFFSET] for start in starts]
                yield from self._fields(inner, member_type, moved, decorations)
        elif op == Op.TYPE_ARRAY:
            elements = repeated(starts, self._constants.integer(words[1]), self._stride(type_id))
            yield from self._fields(name, words[0], elements, decorations)
        elif op == Op.TYPE_MATRIX:
            scalar, rows = module.definitions[words[0]].words
            code = scalar_format(module, scalar)
            column_stride, row_stride = decorations[Decoration.MATRIX_STRIDE], struct.calcsize(code)
            if Decoration.ROW_MAJOR in decorations:
                column_stride, row_stride = row_stride, column_stride
            columns = repeated(starts, words[1], column_stride)
            yield name, Field(code, tuple(repeated(columns, rows, row_stride)))
        elif op == Op.TYPE_VECTOR:
            code = scalar_format(module, words[0])
            yield name, Field(code, tuple(repeated(starts, words[1], struct.calcsize(code))))
        elif op != Op.TYPE_RUNTIME_ARRAY:
            pointee = words[1] if op == Op.TYPE_POINTER else 0
            yield name, Field(scalar_format(module, type_id), tuple(starts), pointee)
