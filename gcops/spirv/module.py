"""Reads a SPIR-V module: its instructions, and its types, constants and variables."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple, TypeAlias

from gcops.core.errors import ShaderError
from gcops.spirv.opcodes import CONSTANTS, TYPES, Op

MAGIC = 0x07230203
HEADER_WORDS = 5

# Of a name or a decoration: an ID, or a struct's ID and a member's number.
Target: TypeAlias = int | tuple[int, int]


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
        raise ShaderError(f"{file}: damaged SPIR-V: it is inconsistent ({error!r})") from None


def instructions(spirv: bytes) -> Iterator[Instruction]:
    return map(Instruction._make, _decoded(spirv))


def _decoded(spirv: bytes) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Each opcode and its operands. Most callers stop early, so nothing is unpacked ahead."""
    if not spirv:
        raise ShaderError("empty, where SPIR-V was expected")
    if spirv[:4] != struct.pack("<I", MAGIC):
        raise ShaderError("not SPIR-V: it lacks the magic number")
    if len(spirv) % 4 or len(spirv) < 4 * HEADER_WORDS:
        raise ShaderError("damaged SPIR-V: it is cut short")
    words = memoryview(spirv).cast("I")
    position, end = HEADER_WORDS, len(words)
    while position < end:
        first = words[position]
        following = position + (first >> 16)
        if not position < following <= end:
            raise ShaderError(f"damaged SPIR-V: the instruction at word {position} is cut short")
        yield first & 0xFFFF, tuple(words[position + 1 : following])
        position = following


def encoded(code: Iterable[Instruction]) -> bytes:
    flat: list[int] = []
    for op, words in code:
        flat += (len(words) + 1) << 16 | op, *words
    return struct.pack(f"<{len(flat)}I", *flat)


def check_complete(spirv: bytes) -> None:
    ops = [op for op, _ in instructions(spirv) if op in (Op.FUNCTION, Op.FUNCTION_END)]
    if ops[-1:] != [Op.FUNCTION_END]:
        raise ShaderError("damaged SPIR-V: it is cut short")


def vulkan_version(spirv: bytes) -> str:
    """The oldest Vulkan that takes this version of SPIR-V, and at least 1.1, which gcops needs."""
    minor = spirv[5]
    return "vulkan1.1" if minor <= 3 else "vulkan1.2" if minor <= 5 else "vulkan1.3"


def literal_string(words: tuple[int, ...]) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode(errors="replace")


def located(spirv: bytes) -> Iterator[tuple[Instruction, Place | None]]:
    """Every instruction but the line markers, with its place in the source where that is known."""
    files: dict[int, str] = {}
    place = None
    for instruction in instructions(spirv):
        op, words = instruction
        if op == Op.STRING:
            files[words[0]] = literal_string(words[1:])
        if op == Op.LINE:
            place = Place(files[words[0]], words[1])
        elif op == Op.NO_LINE:
            place = None
        else:
            yield instruction, place


class Names(Mapping[Target, str]):
    """Decodes a name when it is asked for. Most are of locals, and never are."""

    def __init__(self) -> None:
        self.words: dict[Target, tuple[int, ...]] = {}

    def __getitem__(self, target: Target) -> str:
        return literal_string(self.words[target])

    def __contains__(self, target: object) -> bool:
        return target in self.words

    def __iter__(self) -> Iterator[Target]:
        return iter(self.words)

    def __len__(self) -> int:
        return len(self.words)


class Module:
    def __init__(self, spirv: bytes) -> None:
        self.names = Names()
        self.decorations: dict[Target, dict[int, int]] = defaultdict(dict)
        self.definitions: dict[int, Definition] = {}
        self.others: dict[int, list[tuple[int, ...]]] = defaultdict(list)
        names, name, function = self.names.words, Op.NAME, Op.FUNCTION
        for op, words in _decoded(spirv):
            if op == name:  # over half of what comes before the code
                names[words[0]] = words[1:]
            elif op == function:
                return
            else:
                self._read(op, words)
        raise ShaderError("damaged SPIR-V: it has no function")

    def _read(self, op: int, words: tuple[int, ...]) -> None:
        if op == Op.MEMBER_NAME:
            self.names.words[words[0], words[1]] = words[2:]
        elif op == Op.DECORATE:
            self.decorations[words[0]][words[1]] = words[-1]
        elif op == Op.MEMBER_DECORATE:
            self.decorations[words[0], words[1]][words[2]] = words[-1]
        elif op in TYPES:
            self.definitions[words[0]] = Definition(op, 0, words[1:])
        elif op in CONSTANTS or op == Op.VARIABLE:
            self.definitions[words[1]] = Definition(op, words[0], words[2:])
        else:
            self.others[op].append(words)

    @cached_property
    def strings(self) -> dict[int, str]:
        return {words[0]: literal_string(words[1:]) for words in self.others[Op.STRING]}

    @cached_property
    def instruction_sets(self) -> dict[str, int]:
        """The extended ones that it imports, by name."""
        return {literal_string(words[1:]): words[0] for words in self.others[Op.EXT_INST_IMPORT]}

    @cached_property
    def arrays(self) -> list[tuple[int, ...]]:
        """The IDs of each array type's element type and length."""
        return [words for op, _, words in self.definitions.values() if op == Op.TYPE_ARRAY]

    @cached_property
    def variables(self) -> list[tuple[int, int, int]]:
        """Each global variable's ID, storage class, and the ID of the type that it points to."""
        return [
            (variable, words[0], self.definitions[pointer].words[1])
            for variable, (op, pointer, words) in self.definitions.items()
            if op == Op.VARIABLE
        ]
