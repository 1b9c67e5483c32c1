"""Reads a SPIR-V module's declarations: its types, constants, variables and their decorations."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from gcops.core.errors import ShaderError

MAGIC = 0x07230203
HEADER_WORDS = 5


class Op(IntEnum):
    NAME = 5
    MEMBER_NAME = 6
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    CAPABILITY = 17
    TYPE_BOOL = 20
    TYPE_INT = 21
    TYPE_FLOAT = 22
    TYPE_VECTOR = 23
    TYPE_MATRIX = 24
    TYPE_ARRAY = 28
    TYPE_RUNTIME_ARRAY = 29
    TYPE_STRUCT = 30
    TYPE_POINTER = 32
    CONSTANT_TRUE = 41
    CONSTANT = 43
    SPEC_CONSTANT_TRUE = 48
    SPEC_CONSTANT = 50
    SPEC_CONSTANT_OP = 52
    FUNCTION = 54
    VARIABLE = 59
    DECORATE = 71
    MEMBER_DECORATE = 72
    EXECUTION_MODE_ID = 331


class Decoration(IntEnum):
    SPEC_ID = 1
    BUFFER_BLOCK = 3
    ROW_MAJOR = 4
    ARRAY_STRIDE = 6
    MATRIX_STRIDE = 7
    BUILT_IN = 11
    NON_WRITABLE = 24
    BINDING = 33
    DESCRIPTOR_SET = 34
    OFFSET = 35


class Storage(IntEnum):
    UNIFORM = 2
    WORKGROUP = 4
    PUSH_CONSTANT = 9
    STORAGE_BUFFER = 12


class Instruction(NamedTuple):
    op: int
    words: tuple[int, ...]


class Definition(NamedTuple):
    op: int
    type: int  # 0 where the definition is itself a type
    words: tuple[int, ...]


def instructions(spirv: bytes) -> Iterator[Instruction]:
    words = struct.unpack_from(f"<{len(spirv) // 4}I", spirv)
    if len(spirv) % 4 or len(words) < HEADER_WORDS or words[0] != MAGIC:
        raise ShaderError("not SPIR-V: the header is wrong")
    position = HEADER_WORDS
    while position < len(words):
        count, op = divmod(words[position], 1 << 16)
        if count == 0 or position + count > len(words):
            raise ShaderError(f"damaged SPIR-V: the instruction at word {position} is cut short")
        yield Instruction(op, words[position + 1 : position + count])
        position += count


def text(words: tuple[int, ...]) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode(errors="replace")


class Module:
    """Names and decorations are keyed by an ID, or by a struct's ID and a member's number."""

    def __init__(self, spirv: bytes) -> None:
        self.names: dict[int | tuple[int, int], str] = {}
        self.decorations: dict[int | tuple[int, int], dict[int, int]] = defaultdict(dict)
        self.definitions: dict[int, Definition] = {}
        self.others: dict[int, list[tuple[int, ...]]] = defaultdict(list)
        for op, words in instructions(spirv):
            if op == Op.FUNCTION:
                return
            self._read(op, words)
        raise ShaderError("damaged SPIR-V: it has no function")

    def _read(self, op: int, words: tuple[int, ...]) -> None:
        if op == Op.NAME:
            self.names[words[0]] = text(words[1:])
        elif op == Op.MEMBER_NAME:
            self.names[words[0], words[1]] = text(words[2:])
        elif op == Op.DECORATE:
            self.decorations[words[0]][words[1]] = words[-1]
        elif op == Op.MEMBER_DECORATE:
            self.decorations[words[0], words[1]][words[2]] = words[-1]
        elif Op.TYPE_BOOL <= op <= Op.TYPE_POINTER:
            self.definitions[words[0]] = Definition(op, 0, words[1:])
        elif Op.CONSTANT_TRUE <= op <= Op.SPEC_CONSTANT_OP or op == Op.VARIABLE:
            self.definitions[words[1]] = Definition(op, words[0], words[2:])
        else:
            self.others[op].append(words)

    def variables(self) -> Iterator[tuple[int, int, int]]:
        """Each global variable's ID, storage class, and the ID of the type that it points to."""
        for variable, (op, pointer, words) in self.definitions.items():
            if op == Op.VARIABLE:
                yield variable, words[0], self.definitions[pointer].words[1]
