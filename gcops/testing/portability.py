"""What may work on lavapipe and fail on a GPU, as far as SPIR-V shows it."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from gcops.spirv.module import Instruction, Module, Place, located
from gcops.spirv.opcodes import (
    ACCESS_CHAINS,
    SUBGROUP_REDUCTIONS,
    SUBGROUP_SHUFFLES,
    BuiltIn,
    Decoration,
    GroupOperation,
    Op,
    Storage,
)

Code: TypeAlias = list[tuple[Instruction, Place | None]]

SMALLEST_SUBGROUP = 4  # of GPUs in use
NAMES_A_LANE = SUBGROUP_SHUFFLES | {Op.GROUP_NON_UNIFORM_BROADCAST}


class Problem(NamedTuple):
    message: str
    where: Place | str | None  # a place from the SPIR-V, or a pattern to look for in the GLSL


def portability_problems(spirv: bytes, invocations: int) -> Iterator[Problem]:
    module, code = Module(spirv), list(located(spirv))
    if _has_relaxed_floats(module, code):
        message = "mediump and lowp are 32 bits wide on some devices, and 16 or fewer on others"
        yield Problem(message, r"\b(mediump|lowp)\b")
    yield from _fixed_lanes(module, code)
    if invocations > 1:
        yield from _shared_memory_without_barrier(module, code)


def _has_relaxed_floats(module: Module, code: Code) -> bool:
    """Integers don't count, since built-ins such as gl_SubgroupSize are mediump."""
    floats = set()
    for type_id, (op, _, words) in module.definitions.items():
        if op == Op.TYPE_FLOAT or (op in (Op.TYPE_VECTOR, Op.TYPE_MATRIX) and words[0] in floats):
            floats.add(type_id)
    relaxed = {
        x
        for x, decorations in module.decorations.items()
        if Decoration.RELAXED_PRECISION in decorations
    }
    return any(
        op == Op.LOAD and words[0] in floats and words[1] in relaxed for (op, words), _ in code
    )


def _fixed_lanes(module: Module, code: Code) -> Iterator[Problem]:
    if BuiltIn.SUBGROUP_SIZE in (x.get(Decoration.BUILT_IN) for x in module.decorations.values()):
        return
    for (op, words), place in code:
        is_cluster = op in SUBGROUP_REDUCTIONS and words[3] == GroupOperation.CLUSTERED_REDUCE
        operand = module.definitions.get(words[-1]) if is_cluster or op in NAMES_A_LANE else None
        if operand and operand.op == Op.CONSTANT:
            lanes = operand.words[0] if is_cluster else operand.words[0] + 1
            if lanes > SMALLEST_SUBGROUP:
                message = f"assumes subgroups of at least {lanes}, and never reads gl_SubgroupSize"
                yield Problem(message, place)


def _shared_memory_without_barrier(module: Module, code: Code) -> Iterator[Problem]:
    if any(op in (Op.CONTROL_BARRIER, Op.MEMORY_BARRIER) for (op, _), _ in code):
        return
    shared = {x for x, storage, _ in module.variables if storage == Storage.WORKGROUP}
    for (op, words), place in code:
        if op in ACCESS_CHAINS and words[2] in shared:
            shared.add(words[1])
        elif op == Op.LOAD and words[2] in shared:
            message = "reads shared memory with no barrier(), so may miss other invocations' writes"
            yield Problem(message, place)
            return
