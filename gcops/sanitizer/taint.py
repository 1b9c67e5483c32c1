"""Which variables and values may hold something that was never written. Only those are followed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from gcops.sanitizer.functions import Function
from gcops.sanitizer.pointers import LOCAL, Pointer
from gcops.spirv.module import Instruction
from gcops.spirv.opcodes import COMPARISONS, SUBGROUP_SHUFFLES, Op, Storage

LANE_MOVES = SUBGROUP_SHUFFLES | {
    Op.GROUP_NON_UNIFORM_BROADCAST,
    Op.GROUP_NON_UNIFORM_BROADCAST_FIRST,
}

# glslang evaluates both sides of `first || x > best`, so only a branch on the result is a use.
DECISIONS = COMPARISONS | {Op.LOGICAL_AND, Op.LOGICAL_OR, Op.LOGICAL_NOT}

# The operands that an instruction only moves into its result. Any other operand is used.
MOVED: dict[int, slice] = {
    Op.COPY_OBJECT: slice(2, 3),
    Op.COPY_LOGICAL: slice(2, 3),
    Op.COMPOSITE_EXTRACT: slice(2, 3),
    Op.VECTOR_EXTRACT_DYNAMIC: slice(2, 3),
    Op.COMPOSITE_INSERT: slice(2, 4),
    Op.VECTOR_SHUFFLE: slice(2, 4),
    Op.COMPOSITE_CONSTRUCT: slice(2, None),
    Op.SELECT: slice(3, 5),
    Op.PHI: slice(2, None, 2),
    **dict.fromkeys(LANE_MOVES, slice(3, 4)),
    **dict.fromkeys(DECISIONS, slice(2, None)),
}


def read_before_written(
    function: Function, pointers: Mapping[int, Pointer], variables: set[int]
) -> set[int]:
    """Those of `variables` that, on some path, are reached before a store to the whole of them."""
    found: set[int] = set()
    # A block comes after its dominators, and a loop's back edge can only bring more stores.
    unwritten_at = {function.blocks[0].label: set(variables)}
    for block in function.blocks:
        unwritten = unwritten_at.get(block.label, set())
        for op, words in block.code:
            target = pointers.get(words[0]) if op == Op.STORE else None
            if target and not target.indices:
                unwritten.discard(target.root)
            elif op in (Op.LOAD, Op.FUNCTION_CALL):
                found |= {pointers[x].root for x in words[2:] if x in pointers} & unwritten
        for successor in block.successors:
            unwritten_at[successor] = unwritten_at.get(successor, set()) | unwritten
    return found


def unwritten_globals(
    entry: Function, pointers: Mapping[int, Pointer], private: set[int]
) -> set[int]:
    """glslang initializes a global with a store at the start of main."""
    unwritten, found = set(private), set()
    for op, words in entry.blocks[0].code:
        if op == Op.FUNCTION_CALL:
            break
        if op == Op.STORE and words[0] in private:
            unwritten.discard(words[0])
        elif op == Op.LOAD and words[2] in pointers:
            found |= {pointers[words[2]].root} & unwritten
    return found | unwritten


def spread(
    sources: set[int],
    followed: Mapping[int, int],
    functions: Sequence[Function],
    pointers: Mapping[int, Pointer],
) -> set[int]:
    """All that `sources` can be moved into, among `followed`. A function stands for its result."""
    parameters = {function.id: function.parameters for function in functions}
    targets: dict[int, list[int]] = defaultdict(list)
    for function in functions:
        for block in function.blocks:
            for instruction in block.code:
                for source, target in _moves(instruction, function.id, parameters, pointers):
                    targets[source].append(target)
    tainted, pending = set(), [x for x in sources if x in followed]
    while pending:
        if (source := pending.pop()) not in tainted:
            tainted.add(source)
            pending += (x for x in targets[source] if x in followed)
    return tainted


def _moves(
    instruction: Instruction,
    function: int,
    parameters: Mapping[int, Sequence[int]],
    pointers: Mapping[int, Pointer],
) -> Iterator[tuple[int, int]]:
    op, words = instruction
    if op in MOVED:
        yield from ((operand, words[1]) for operand in words[MOVED[op]])
    elif op == Op.LOAD and words[2] in pointers:
        yield pointers[words[2]].root, words[1]
    elif op == Op.STORE and words[0] in pointers and pointers[words[0]].storage in LOCAL:
        yield words[1], pointers[words[0]].root
    elif op == Op.RETURN_VALUE:
        yield words[0], function
    elif op == Op.FUNCTION_CALL:
        yield words[2], words[1]
        for argument, parameter in zip(words[3:], parameters[words[2]], strict=True):
            if argument not in pointers:
                yield argument, parameter
            elif pointers[argument].storage != Storage.WORKGROUP:
                yield pointers[argument].root, parameter
                yield parameter, pointers[argument].root
