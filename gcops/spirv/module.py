"""Reads a SPIR-V module: its instructions, and its types, constants and variables."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import NamedTuple

from gcops.core.errors import ShaderError

MAGIC = 0x07230203
HEADER_WORDS = 5


class Op(IntEnum):
    NAME = 5
    MEMBER_NAME = 6
    STRING = 7
    LINE = 8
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
    CONSTANT_COMPOSITE = 44
    SPEC_CONSTANT_TRUE = 48
    SPEC_CONSTANT = 50
    SPEC_CONSTANT_COMPOSITE = 51
    SPEC_CONSTANT_OP = 52
    FUNCTION = 54
    FUNCTION_END = 56
    VARIABLE = 59
    LOAD = 61
    STORE = 62
    ACCESS_CHAIN = 65
    IN_BOUNDS_ACCESS_CHAIN = 66
    DECORATE = 71
    MEMBER_DECORATE = 72
    CONTROL_BARRIER = 224
    MEMORY_BARRIER = 225
    ATOMIC_STORE = 228
    NO_LINE = 317
    EXECUTION_MODE_ID = 331


class Decoration(IntEnum):
    RELAXED_PRECISION = 0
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


class Place(NamedTuple):
    file: str
    line: int


class Definition(NamedTuple):
    op: int
    type: int  # 0 where the definition is itself a type
    words: tuple[int, ...]


@contextmanager
def reading(file: str) -> Iterator[None]:
    """Whatever goes wrong in reading damaged SPIR-V becomes a ShaderError that names `file`."""
    try:
        yield
    except ShaderError as error:
        raise ShaderError(f"{file}: {error}") from None
    except (
        ArithmeticError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
        struct.error,
    ) as error:
        raise ShaderError(f"{file}: damaged SPIR-V: it doesn't add up ({error!r})") from None


def instructions(spirv: bytes) -> Iterator[Instruction]:
    words = struct.unpack_from(f"<{len(spirv) // 4}I", spirv)
    if not spirv:
        raise ShaderError("empty, where SPIR-V was expected")
    if words[:1] != (MAGIC,):
        raise ShaderError("not SPIR-V: it lacks the magic number")
    if len(spirv) % 4 or len(words) < HEADER_WORDS:
        raise ShaderError("damaged SPIR-V: it is cut short")
    position = HEADER_WORDS
    while position < len(words):
        count, op = divmod(words[position], 1 << 16)
        if count == 0 or position + count > len(words):
            raise ShaderError(f"damaged SPIR-V: the instruction at word {position} is cut short")
        yield Instruction(op, words[position + 1 : position + count])
        position += count


def id_bound(spirv: bytes) -> int:
    """The first ID that is free."""
    return int.from_bytes(spirv[12:16], "little")


def rewritten(spirv: bytes, code: Iterable[Instruction], free_id: int) -> bytes:
    """`code` under the header of `spirv`."""
    flat = [word for op, words in code for word in (len(words) + 1 << 16 | op, *words)]
    return spirv[:12] + struct.pack(f"<{len(flat) + 2}I", free_id, 0, *flat)


def check_complete(spirv: bytes) -> None:
    ops = [op for op, _ in instructions(spirv) if op in (Op.FUNCTION, Op.FUNCTION_END)]
    if ops[-1:] != [Op.FUNCTION_END]:
        raise ShaderError("damaged SPIR-V: it is cut short")


def vulkan_version(spirv: bytes) -> str:
    """The first that takes this version of SPIR-V, but no older than gcops's own need."""
    minor = spirv[5]
    return "vulkan1.1" if minor <= 3 else "vulkan1.2" if minor <= 5 else "vulkan1.3"


def text(words: tuple[int, ...]) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode(errors="replace")


def located(spirv: bytes) -> Iterator[tuple[Instruction, Place | None]]:
    """Every instruction but the line markers, with its place in the source where that is known."""
    files: dict[int, str] = {}
    place = None
    for instruction in instructions(spirv):
        op, words = instruction
        if op == Op.STRING:
            files[words[0]] = text(words[1:])
        if op == Op.LINE:
            place = Place(files[words[0]], words[1])
        elif op == Op.NO_LINE:
            place = None
        else:
            yield instruction, place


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
