"""Keeps GPU-assisted validation from crashing lavapipe on a shader that accesses memory in a loop.

lavapipe runs the rest of a loop's body once more after every lane has left it, with all lanes
masked. The layer's bounds check then reads a null pointer from its own buffer, and follows it.
lavapipe does skip a branch that no lane takes, so each such access goes in a branch of its own,
on a condition that is always true and that no compiler can fold.
"""

from collections import defaultdict

from gcops.spirv.editor import Editor
from gcops.spirv.module import Instruction, Module
from gcops.spirv.opcodes import (
    ACCESS_CHAINS,
    LOADS,
    STORES,
    BuiltIn,
    Capability,
    Op,
    SelectionControl,
    Storage,
)

# An 8- or 16-bit value may pass through an OpPhi only with its arithmetic capability, which
# lavapipe has.
ARITHMETIC_FOR_STORAGE = {
    Capability.STORAGE_BUFFER_8_BIT_ACCESS: (Capability.INT8,),
    Capability.STORAGE_BUFFER_16_BIT_ACCESS: (Capability.INT16, Capability.FLOAT16),
}
IN_A_LOOP = 0  # in place of a function's ID, which is never 0


def with_loop_guards(spirv: bytes) -> bytes:
    editor, module = Editor(spirv), Module(spirv)
    unguarded = _accesses_in_loops(module, editor.functions)
    if not unguarded:
        return spirv
    guard = _Guard(module, editor)

    body: list[Instruction] = []
    last_block: dict[int, int] = {}  # guards split blocks: the last part of each original one
    original, line = 0, []
    for n, instruction in enumerate(editor.functions):
        if instruction.op == Op.LABEL:
            original = last_block[instruction.words[0]] = instruction.words[0]
        if instruction.op == Op.LINE:
            line = [instruction]
        if n in unguarded:
            after = editor.new_id()
            body += guard.around(instruction, line, last_block[original], after)
            last_block[original] = after
        else:
            body.append(instruction)

    for n, (op, words) in enumerate(body):
        if op == Op.PHI and words[1] not in guard.results:
            body[n] = Instruction(op, tuple(last_block.get(word, word) for word in words))
    editor.functions = body
    return editor.assemble()


def _accesses_in_loops(module: Module, code: list[Instruction]) -> set[int]:
    """The positions of buffer accesses inside a loop, or in a function that a loop calls."""
    buffers = Storage.UNIFORM, Storage.STORAGE_BUFFER
    pointers = {variable for variable, storage, _ in module.variables if storage in buffers}
    accesses: dict[int, set[int]] = defaultdict(set)  # by function, or IN_A_LOOP
    calls: dict[int, set[int]] = defaultdict(set)
    open_loops: set[int] = set()
    function, block_accesses = 0, set[int]()
    for n, (op, words) in enumerate(code):
        scope = IN_A_LOOP if open_loops else function
        if op in ACCESS_CHAINS and words[2] in pointers:
            pointers.add(words[1])
        elif op == Op.FUNCTION:
            function = words[1]
        elif op == Op.FUNCTION_CALL:
            calls[scope].add(words[2])
        elif op == Op.LABEL:
            open_loops.discard(words[0])
            block_accesses = set()
        elif op == Op.LOOP_MERGE:
            accesses[scope] -= block_accesses  # a loop's header can't be split
            open_loops.add(words[0])
        elif (op in STORES and words[0] in pointers) or (op in LOADS and words[2] in pointers):
            accesses[scope].add(n)
            block_accesses.add(n)

    reached, pending = set(), {IN_A_LOOP}
    while pending:
        reached |= pending
        pending = {callee for caller in pending for callee in calls[caller]} - reached
    return {n for scope in reached for n in accesses[scope]}


class _Guard:
    """The branch on `gl_LocalInvocationIndex != ~0u`, and the declarations that it needs."""

    def __init__(self, module: Module, editor: Editor) -> None:
        self._editor, self.results = editor, set[int]()
        for storage, arithmetic in ARITHMETIC_FOR_STORAGE.items():
            if (storage,) in module.others[Op.CAPABILITY]:
                for capability in arithmetic:
                    editor.add_capability(capability)
        self._bool = editor.type_id(Op.TYPE_BOOL)
        self._uint = editor.type_id(Op.TYPE_INT, 32, 0)
        self._never = editor.declare(Op.CONSTANT, self._uint, 0xFFFFFFFF)
        pointer = editor.type_id(Op.TYPE_POINTER, Storage.INPUT, self._uint)
        self._index = editor.built_in(BuiltIn.LOCAL_INVOCATION_INDEX, pointer)

    def around(
        self, access: Instruction, line: list[Instruction], before: int, after: int
    ) -> list[Instruction]:
        """`access` in a block of its own, between the blocks labelled `before` and `after`."""
        index, always, inside, loaded = (self._editor.new_id() for _ in range(4))
        op, words = access
        joined = []
        if op in LOADS:
            result_type, result = words[:2]
            self.results.add(result)
            undefined = self._editor.declare(Op.UNDEF, result_type)
            access = Instruction(op, (result_type, loaded, *words[2:]))
            joined = [Instruction(Op.PHI, (result_type, result, loaded, inside, undefined, before))]
        return [
            Instruction(Op.LOAD, (self._uint, index, self._index)),
            Instruction(Op.I_NOT_EQUAL, (self._bool, always, index, self._never)),
            Instruction(Op.SELECTION_MERGE, (after, SelectionControl.DONT_FLATTEN)),
            Instruction(Op.BRANCH_CONDITIONAL, (always, inside, after)),
            Instruction(Op.LABEL, (inside,)),
            *line,
            access,
            Instruction(Op.BRANCH, (after,)),
            Instruction(Op.LABEL, (after,)),
            *joined,
            *line,
        ]
