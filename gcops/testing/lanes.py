"""Code that assumes a subgroup size, as far as SPIR-V shows it."""

from collections import defaultdict
from collections.abc import Iterator

from gcops.spirv.module import Module, Place
from gcops.spirv.opcodes import (
    INTEGER_COMPARISONS,
    SUBGROUP_MASKS,
    SUBGROUP_REDUCTIONS,
    SUBGROUP_SHUFFLES,
    BuiltIn,
    GroupOperation,
    Op,
)
from gcops.spirv.value_flow import Code, ValueFlow

SMALLEST_SUBGROUP = 4  # of GPUs in use
WARP = 32
LARGEST_SUBGROUP = 128  # a number past it stands for "no lane yet"
NAMES_A_LANE = SUBGROUP_SHUFFLES | {Op.GROUP_NON_UNIFORM_BROADCAST}
INVOCATION_INDICES = {
    BuiltIn.LOCAL_INVOCATION_ID,
    BuiltIn.GLOBAL_INVOCATION_ID,
    BuiltIn.LOCAL_INVOCATION_INDEX,
}
# The second operand with which each gives a warp's number, or a lane in it.
SPLITS_BY_WARP: dict[int, int] = {
    **dict.fromkeys((Op.U_DIV, Op.S_DIV, Op.U_MOD, Op.S_MOD, Op.S_REM), WARP),
    **dict.fromkeys((Op.SHIFT_RIGHT_LOGICAL, Op.SHIFT_RIGHT_ARITHMETIC), 5),
    Op.BITWISE_AND: WARP - 1,
}
BITWISE = {Op.BITWISE_AND, Op.BITWISE_OR, Op.BITWISE_XOR, Op.NOT}
NEVER_ASKS = "and never reads gl_SubgroupSize"

Assumption = tuple[str, Place | None]


def lane_assumptions(module: Module, code: Code, invocations: float) -> Iterator[Assumption]:
    flow = ValueFlow(module, code)
    built_ins = set(flow.built_ins.values())
    if BuiltIn.SUBGROUP_SIZE not in built_ins:
        yield from _fixed_lanes(flow, code)
        if BuiltIn.SUBGROUP_ID not in built_ins and _works_on_whole_subgroups(code):
            yield from _indices_split_by_warp(flow, code)
        yield from _warps_in_subgroup_ids(flow, code)
    if invocations > WARP and not _tests_subgroup_size(flow, code):
        yield from _first_words_of_ballots(flow, code)
        yield from _lane_bits_in_a_word(module, flow, code)


def _is_clustered(op: int, words: tuple[int, ...]) -> bool:
    return op in SUBGROUP_REDUCTIONS and words[3] == GroupOperation.CLUSTERED_REDUCE


def _works_on_whole_subgroups(code: Code) -> bool:
    return any(
        op in (Op.GROUP_NON_UNIFORM_ELECT, Op.GROUP_NON_UNIFORM_BALLOT)
        or op in NAMES_A_LANE
        or (op in SUBGROUP_REDUCTIONS and not _is_clustered(op, words))
        for (op, words), _ in code
    )


def _tests_subgroup_size(flow: ValueFlow, code: Code) -> bool:
    """Such a shader has a path for each size, or refuses some."""
    return any(
        flow.is_built_in(a, {BuiltIn.SUBGROUP_SIZE}) and flow.constant(b) is not None
        for (op, words), _ in code
        if op in INTEGER_COMPARISONS
        for a, b in (words[2:], words[:1:-1])
    )


def _fixed_lanes(flow: ValueFlow, code: Code) -> Iterator[Assumption]:
    """A lane or a cluster that is a constant, or a loop's counter that starts or ends at one."""
    ends = defaultdict(list)
    for (op, words), _ in code:
        if op in (Op.U_LESS_THAN, Op.S_LESS_THAN) and flow.constant(words[3]) == WARP:
            ends[flow.loaded_from(words[2])].append(WARP)
    ends.pop(None, None)
    for (op, words), place in code:
        if _is_clustered(op, words):
            lanes = flow.constant(words[-1]) or 0
        elif op in NAMES_A_LANE:
            constants = (flow.constant(x.value) for x in flow.origins(words[-1]))
            fixed = (n for n in constants if n is not None)
            lanes = max((n + 1 for n in fixed if n < LARGEST_SUBGROUP), default=0)
            if lanes:
                lanes = max([lanes, *ends[flow.loaded_from(flow.uncast(words[-1]))]])
        else:
            continue
        if lanes > SMALLEST_SUBGROUP:
            yield f"assumes subgroups of at least {lanes}, {NEVER_ASKS}", place


def _indices_split_by_warp(flow: ValueFlow, code: Code) -> Iterator[Assumption]:
    for (op, words), place in code:
        if (
            op in SPLITS_BY_WARP
            and flow.constant(words[3]) == SPLITS_BY_WARP[op]
            and flow.is_built_in(words[2], INVOCATION_INDICES)
        ):
            what = "splits the invocation's index by 32 beside subgroup operations"
            yield f"assumes subgroups of 32: it {what}, {NEVER_ASKS}", place


def _warps_in_subgroup_ids(flow: ValueFlow, code: Code) -> Iterator[Assumption]:
    for (op, words), place in code:
        for a, b in (words[2:], words[:1:-1]) if op in (Op.I_MUL, Op.I_EQUAL) else ():
            if op == Op.I_MUL:
                built_in, number, what = BuiltIn.SUBGROUP_ID, WARP, "multiplies gl_SubgroupID by 32"
            else:
                built_in, number = BuiltIn.SUBGROUP_LOCAL_INVOCATION_ID, WARP - 1
                what = "takes lane 31 for the last"
            if flow.constant(b) == number and flow.is_built_in(a, {built_in}):
                yield f"assumes subgroups of 32: it {what}, {NEVER_ASKS}", place


def _first_words_of_ballots(flow: ValueFlow, code: Code) -> Iterator[Assumption]:
    """Those of which `.x` is read, and no other word."""
    ballots = {words[1] for (op, words), _ in code if op == Op.GROUP_NON_UNIFORM_BALLOT}
    ballots |= {x for x, built_in in flow.built_ins.items() if built_in in SUBGROUP_MASKS}
    if not ballots:
        return
    first_reads: dict[int, Place | None] = {}
    read_further = set()
    for (op, words), place in code:
        if op in (Op.COMPOSITE_EXTRACT, Op.LOAD):
            for ballot, word in flow.origins(words[1], through=BITWISE):
                if ballot in ballots and word == 0:
                    first_reads.setdefault(ballot, place)
                elif word is not None:
                    read_further.add(ballot)
        elif op in (Op.VECTOR_SHUFFLE, Op.VECTOR_EXTRACT_DYNAMIC, Op.BIT_COUNT):
            whole = flow.origins(words[2], through=BITWISE)
            read_further.update(ballot for ballot, word in whole if word is None)
    for ballot, place in first_reads.items():
        if ballot not in read_further:
            yield "assumes subgroups of at most 32: it reads only .x of a ballot or mask", place


def _lane_bits_in_a_word(module: Module, flow: ValueFlow, code: Code) -> Iterator[Assumption]:
    for (op, words), place in code:
        if (
            op == Op.SHIFT_LEFT_LOGICAL
            and module.definitions[words[0]].op == Op.TYPE_INT
            and module.definitions[words[0]].words[0] == WARP
            and flow.is_built_in(words[3], {BuiltIn.SUBGROUP_LOCAL_INVOCATION_ID})
        ):
            yield "assumes subgroups of at most 32: it shifts 32 bits by the lane's index", place
