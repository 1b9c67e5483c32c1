"""A module's functions as basic blocks."""

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from gcops.sanitizer.types import Types
from gcops.spirv.module import Instruction
from gcops.spirv.opcodes import MATRIX_CALLBACKS, Op


class Block(NamedTuple):
    label: int
    code: list[Instruction]  # after the label

    @property
    def terminator(self) -> Instruction:
        return next(x for x in reversed(self.code) if x.op not in (Op.LINE, Op.NO_LINE))

    @property
    def successors(self) -> tuple[int, ...]:
        """A switch's case values are among them, so a search by label may find too many."""
        op, words = self.terminator
        if op == Op.BRANCH:
            return words
        return words[1:] if op in (Op.BRANCH_CONDITIONAL, Op.SWITCH) else ()


class Function(NamedTuple):
    id: int
    result_type: int
    head: list[Instruction]  # up to the first label
    blocks: list[Block]

    @property
    def parameters(self) -> list[int]:
        return [words[1] for op, words in self.head if op == Op.FUNCTION_PARAMETER]


def split_functions(code: Iterable[Instruction]) -> list[Function]:
    functions: list[Function] = []
    current: list[Instruction] = []
    for instruction in code:
        op, words = instruction
        if op == Op.FUNCTION:
            current = [instruction]
            functions.append(Function(words[1], words[0], current, []))
        elif op == Op.LABEL:
            current = []
            functions[-1].blocks.append(Block(words[0], current))
        elif op == Op.FUNCTION_END:
            current = []  # drops line markers between functions
        else:
            current.append(instruction)
    return functions


def without_dead_calls(function: Function, reached: Container[int], types: Types) -> Function:
    """A block that is never reached stays, since it may close a construct, but calls nothing."""

    def inert(code: list[Instruction]) -> Iterator[Instruction]:
        for op, words in code:
            if op not in (Op.FUNCTION_CALL, Op.EXT_INST, *MATRIX_CALLBACKS):
                yield Instruction(op, words)
            elif op != Op.COOPERATIVE_MATRIX_STORE_TENSOR and types.op(words[0]) != Op.TYPE_VOID:
                yield Instruction(Op.UNDEF, words[:2])

    blocks = [
        x if x.label in reached else Block(x.label, [*inert(x.code)]) for x in function.blocks
    ]
    return function._replace(blocks=blocks)
