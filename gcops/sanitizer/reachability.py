"""Finds the blocks that one specialization can reach, by propagating its constants through calls.

A driver inlines every call before it drops dead code, so checks in a branch that specialization
turns off would take it many times as long to compile as the rest.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from gcops.core.errors import UnsupportedError
from gcops.sanitizer.functions import Block, Function
from gcops.sanitizer.types import Types
from gcops.spirv.module import Instruction, Module
from gcops.spirv.opcodes import CONSTANTS, MATRIX_CALLBACKS, Op
from gcops.spirv.spec_constants import SIGNED, UNSIGNED

Known: TypeAlias = int | None  # the bits of a bool or a 32-bit integer, or None if they vary

_DECIDED_BY: dict[int, int] = {Op.LOGICAL_AND: 0, Op.LOGICAL_OR: 1}


class _Summary(NamedTuple):
    """What holds in a function whatever its arguments."""

    fixed: set[int]  # variables with one store, and parameters with none
    lent: set[int]  # variables that a callee could change
    is_ordered: bool  # every branch but a loop's back edge goes forward


def reachable_blocks(
    module: Module, types: Types, functions: Sequence[Function], entry: int
) -> set[int]:
    propagation = _Propagation(module, types, functions)
    propagation.result_of(entry, ())
    return propagation.reached


class _Propagation:
    def __init__(self, module: Module, types: Types, functions: Sequence[Function]) -> None:
        self._types = types
        self._functions = {function.id: function for function in functions}
        self._summaries: dict[int, _Summary] = {}
        self._results: dict[tuple[int, tuple[Known, ...]], Known] = {}
        self.reached: set[int] = set()
        self._plain_types = {
            x
            for x, (op, _, words) in module.definitions.items()
            if op == Op.TYPE_BOOL or (op == Op.TYPE_INT and words[0] == 32)
        }
        self._constants: dict[int, Known] = {}
        for constant, (op, type_id, _) in module.definitions.items():
            if op in CONSTANTS and type_id in self._plain_types:
                with suppress(UnsupportedError, ZeroDivisionError):
                    self._constants[constant] = types.bits_of(constant)

    def result_of(self, function: int, arguments: tuple[Known, ...]) -> Known:
        """An argument that is a pointer stands for what it points to."""
        if (function, arguments) not in self._results:
            results = set(self._results_of(self._functions[function], arguments))
            self._results[function, arguments] = results.pop() if len(results) == 1 else None
        return self._results[function, arguments]

    def _results_of(self, function: Function, arguments: tuple[Known, ...]) -> Iterator[Known]:
        if function.id not in self._summaries:
            self._summaries[function.id] = _summary(function, self._types)
        summary = self._summaries[function.id]
        known = dict(self._constants) if summary.is_ordered else {}
        known |= {
            x: y for x, y in zip(function.parameters, arguments, strict=False) if x in summary.fixed
        }
        sources: dict[int, set[int]] = {function.blocks[0].label: set()}  # of the edges taken
        for block in function.blocks:
            if summary.is_ordered and block.label not in sources:
                continue
            self.reached.add(block.label)
            is_join = summary.is_ordered and not _is_loop_header(block)
            for instruction in block.code:
                op, words = instruction
                if op == Op.PHI and is_join:
                    pairs = zip(words[2::2], words[3::2], strict=True)
                    options = {
                        known.get(x) for x, parent in pairs if parent in sources[block.label]
                    }
                    known[words[1]] = options.pop() if len(options) == 1 else None
                elif op == Op.RETURN_VALUE:
                    yield known.get(words[0])
                else:
                    self._evaluate(instruction, known, summary)
            for successor in _taken(block, known):
                sources.setdefault(successor, set()).add(block.label)

    def _evaluate(
        self, instruction: Instruction, known: dict[int, Known], summary: _Summary
    ) -> None:
        op, words = instruction
        if op == Op.STORE and words[0] in summary.fixed:
            known[words[0]] = known.get(words[1])
        elif op == Op.FUNCTION_CALL:
            known[words[1]] = self.result_of(words[2], tuple(map(known.get, words[3:])))
        elif op in (Op.LOAD, Op.BITCAST) and words[0] in self._plain_types:
            known[words[1]] = None if words[2] in summary.lent else known.get(words[2])
        elif (op in UNSIGNED or op in SIGNED) and words[0] in self._plain_types:
            known[words[1]] = _operate(op, [known.get(x) for x in words[2:]])
        elif op in MATRIX_CALLBACKS:
            for callback in self._functions.keys() & words[3:]:
                self.result_of(callback, ())


def _operate(op: int, operands: list[Known]) -> Known:
    if op in _DECIDED_BY and _DECIDED_BY[op] in operands:
        return _DECIDED_BY[op]
    numbers = [x for x in operands if x is not None]
    if len(numbers) < len(operands):
        return None
    if op in SIGNED:
        numbers = [x - 2**32 if x >= 2**31 else x for x in numbers]
    try:
        return int((SIGNED.get(op) or UNSIGNED[op])(*numbers)) % 2**32
    except (ZeroDivisionError, ValueError):
        return None


def _taken(block: Block, known: dict[int, Known]) -> Sequence[int]:
    op, words = block.terminator
    selector = known.get(words[0]) if op in (Op.BRANCH_CONDITIONAL, Op.SWITCH) else None
    if selector is None:
        return block.successors
    if op == Op.BRANCH_CONDITIONAL:
        return [words[1] if selector else words[2]]
    return [dict(zip(words[2::2], words[3::2], strict=True)).get(selector, words[1])]


def _is_loop_header(block: Block) -> bool:
    return any(op == Op.LOOP_MERGE for op, _ in block.code)


def _summary(function: Function, types: Types) -> _Summary:
    code = [x for block in function.blocks for x in block.code]
    stores = Counter(words[0] for op, words in code if op == Op.STORE)
    variables = {words[1] for op, words in code if op == Op.VARIABLE and len(words) == 3}
    parameters = (words for op, words in function.head if op == Op.FUNCTION_PARAMETER)
    pointers = variables | {x for kind, x in parameters if types.op(kind) == Op.TYPE_POINTER}
    fixed = {x for x in variables if stores[x] == 1}
    fixed |= {x for x in function.parameters if not stores[x]}

    # A callee may write through a pointer. glslang lends a copy that it stores just before the
    # call, and only then is the value known that the callee gets.
    lent: set[int] = set()
    for block in function.blocks:
        fresh = set()
        for op, words in block.code:
            if op == Op.STORE:
                fresh.add(words[0])
            elif op in (Op.FUNCTION_CALL, Op.EXT_INST, Op.COPY_OBJECT):
                loaned = pointers.intersection(words[2:])
                lent |= loaned
                fixed -= loaned - fresh if op == Op.FUNCTION_CALL else loaned
                fresh -= loaned

    positions = {block.label: n for n, block in enumerate(function.blocks)}
    is_ordered = all(
        positions.get(x, n + 1) > n or _is_loop_header(function.blocks[positions[x]])
        for n, block in enumerate(function.blocks)
        for x in block.successors
    )
    return _Summary(fixed, lent, is_ordered)
