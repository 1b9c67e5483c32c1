"""A module's functions as basic blocks."""

from collections.abc import Iterable
from typing import NamedTuple

from gcops.spirv.module import Instruction
from gcops.spirv.opcodes import Op


class Block(NamedTuple):
    label: int
    code: list[Instruction]  # after the label

    @property
    def successors(self) -> tuple[int, ...]:
        """A switch's case values are among them, which does no harm to a search by label."""
        op, words = next(x for x in reversed(self.code) if x.op not in (Op.LINE, Op.NO_LINE))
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


def called_from(entry: int, functions: list[Function]) -> list[Function]:
    """The entry point's function, and those that it reaches."""
    by_id = {function.id: function for function in functions}
    reached, pending = set(), [entry]
    while pending:
        if (caller := pending.pop()) not in reached:
            reached.add(caller)
            code = (x for block in by_id[caller].blocks for x in block.code)
            pending += (words[2] for op, words in code if op == Op.FUNCTION_CALL)
    return [function for function in functions if function.id in reached]
