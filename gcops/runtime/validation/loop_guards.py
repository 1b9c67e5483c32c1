"""Keeps GPU-assisted validation from crashing lavapipe on a shader that accesses memory in a loop.

lavapipe runs the rest of a loop's body once more after every lane has left it, with all lanes
masked. The layer's bounds check then reads a null pointer from its own buffer, and follows it.
lavapipe does skip a branch that no lane takes, so each such access goes in a branch of its own,
on a condition that is always true and that no compiler can fold.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from gcops.spirv.module import (
    Decoration,
    Instruction,
    Module,
    Op,
    Storage,
    id_bound,
    instructions,
    rewritten,
)

UNDEF, FUNCTION_CALL, LOAD, NOT_EQUAL = 1, 57, 61, 171
PHI, LOOP_MERGE, SELECTION_MERGE, LABEL, BRANCH, BRANCH_CONDITIONAL = range(245, 251)
STORES = (Op.STORE, Op.ATOMIC_STORE)
LOADS = (LOAD, 227, *range(229, 243), 6035)  # with the atomics that give a result
INPUT, LOCAL_INVOCATION_INDEX, DONT_FLATTEN = 1, 29, 2
# A narrow value may pass through a branch only with Int8, Int16 or Float16, which lavapipe has.
NARROW_ARITHMETIC = ((4448, 39), (4433, 22), (4433, 9))


def with_loop_guards(spirv: bytes) -> bytes:
    code = list(instructions(spirv))
    exposed = _accesses_in_loops(code)
    if not exposed:
        return spirv
    ids = itertools.count(id_bound(spirv))
    start = next(n for n, (op, _) in enumerate(code) if op == Op.FUNCTION)
    guard = _Guard(Module(spirv), code[:start], ids)

    body: list[Instruction] = []
    last_block: dict[int, int] = {}  # what each original block now ends as
    original, line = 0, []
    for n, instruction in enumerate(code[start:], start):
        if instruction.op == LABEL:
            original = last_block[instruction.words[0]] = instruction.words[0]
        if instruction.op == Op.LINE:
            line = [instruction]
        if n in exposed:
            after = next(ids)
            body += guard.around(instruction, line, last_block[original], after)
            last_block[original] = after
        else:
            body.append(instruction)

    for n, (op, words) in enumerate(body):
        if op == PHI and words[1] not in guard.results:
            body[n] = Instruction(op, tuple(last_block.get(word, word) for word in words))
    return rewritten(spirv, guard.declarations + body, next(ids))


def _accesses_in_loops(code: list[Instruction]) -> set[int]:
    """The positions of buffer accesses that stand in a loop, or in a function that one calls."""
    pointers: set[int] = set()
    accesses: dict[int, set[int]] = defaultdict(set)  # by function, with 0 for loop bodies
    calls: dict[int, set[int]] = defaultdict(set)
    open_loops: set[int] = set()
    function, block_accesses = 0, set[int]()
    for n, (op, words) in enumerate(code):
        scope = 0 if open_loops else function
        if (op == Op.VARIABLE and words[2] in (Storage.UNIFORM, Storage.STORAGE_BUFFER)) or (
            op in (Op.ACCESS_CHAIN, Op.IN_BOUNDS_ACCESS_CHAIN) and words[2] in pointers
        ):
            pointers.add(words[1])
        elif op == Op.FUNCTION:
            function = words[1]
        elif op == FUNCTION_CALL:
            calls[scope].add(words[2])
        elif op == LABEL:
            open_loops.discard(words[0])
            block_accesses = set()
        elif op == LOOP_MERGE:
            accesses[scope] -= block_accesses  # a loop's header can't be split
            open_loops.add(words[0])
        elif (op in STORES and words[0] in pointers) or (op in LOADS and words[2] in pointers):
            accesses[scope].add(n)
            block_accesses.add(n)

    reached, pending = set(), {0}
    while pending:
        reached |= pending
        pending = {callee for caller in pending for callee in calls[caller]} - reached
    return {n for scope in reached for n in accesses[scope]}


class _Guard:
    """The branch on `gl_LocalInvocationIndex != ~0u`, and the declarations that it needs."""

    def __init__(self, module: Module, declarations: list[Instruction], ids: Iterator[int]) -> None:
        self.declarations, self.results, self._ids = declarations, set[int](), ids
        for storage, arithmetic in NARROW_ARITHMETIC:
            if (storage,) in module.others[Op.CAPABILITY]:
                declarations.insert(0, Instruction(Op.CAPABILITY, (arithmetic,)))
        self._bool = self._type(Op.TYPE_BOOL)
        self._uint = self._type(Op.TYPE_INT, 32, 0)
        self._never = next(ids)
        declarations.append(Instruction(Op.CONSTANT, (self._uint, self._never, 0xFFFFFFFF)))
        existing = (
            variable
            for variable, _, _ in module.variables()
            if module.decorations[variable].get(Decoration.BUILT_IN) == LOCAL_INVOCATION_INDEX
        )
        self._index = next(existing, None) or self._declare_index()
        for n, (op, words) in enumerate(declarations):
            if op == Op.ENTRY_POINT and self._index not in words[3:]:
                declarations[n] = Instruction(op, (*words, self._index))

    def _type(self, op: int, *operands: int) -> int:
        for other, words in self.declarations:
            if other == op and words[1:] == operands:
                return words[0]
        self.declarations.append(Instruction(op, (next(self._ids), *operands)))
        return self.declarations[-1].words[0]

    def _declare_index(self) -> int:
        pointer, index = self._type(Op.TYPE_POINTER, INPUT, self._uint), next(self._ids)
        self.declarations.append(Instruction(Op.VARIABLE, (pointer, index, INPUT)))
        first = next(n for n, (op, _) in enumerate(self.declarations) if op == Op.DECORATE)
        mark = (index, Decoration.BUILT_IN, LOCAL_INVOCATION_INDEX)
        self.declarations.insert(first, Instruction(Op.DECORATE, mark))
        return index

    def around(
        self, access: Instruction, line: list[Instruction], before: int, after: int
    ) -> list[Instruction]:
        index, always, inside, loaded, nothing = itertools.islice(self._ids, 5)
        op, words = access
        joined = []
        if op not in STORES:
            result_type, result = words[:2]
            self.results.add(result)
            self.declarations.append(Instruction(UNDEF, (result_type, nothing)))
            access = Instruction(op, (result_type, loaded, *words[2:]))
            joined = [Instruction(PHI, (result_type, result, loaded, inside, nothing, before))]
        return [
            Instruction(LOAD, (self._uint, index, self._index)),
            Instruction(NOT_EQUAL, (self._bool, always, index, self._never)),
            Instruction(SELECTION_MERGE, (after, DONT_FLATTEN)),
            Instruction(BRANCH_CONDITIONAL, (always, inside, after)),
            Instruction(LABEL, (inside,)),
            *line,
            access,
            Instruction(BRANCH, (after,)),
            Instruction(LABEL, (after,)),
            *joined,
            *line,
        ]
