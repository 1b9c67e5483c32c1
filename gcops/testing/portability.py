"""What may work on lavapipe and fail on a GPU, as far as SPIR-V shows it."""

from collections.abc import Iterator
from typing import TypeAlias

from gcops.spirv.module import Decoration, Instruction, Module, Op, Place, Storage, located

Code: TypeAlias = list[tuple[Instruction, Place | None]]
Concern: TypeAlias = tuple[str, Place | str | None]  # a message; its place, or a GLSL pattern

SUBGROUP_SIZE = 36  # the built-in
SMALLEST_SUBGROUP = 4  # of GPUs in use
NAMES_A_LANE = {337, 345, 346, 347, 348}  # broadcast, and the four shuffles
REDUCTIONS, CLUSTERED = range(349, 365), 3


def concerns(spirv: bytes, invocations: int) -> Iterator[Concern]:
    module, code = Module(spirv), list(located(spirv))
    if _has_relaxed_floats(module, code):
        message = "mediump and lowp are 32 bits wide on some devices, and 16 or fewer on others"
        yield message, r"\b(mediump|lowp)\b"
    yield from _fixed_lanes(module, code)
    if invocations > 1:
        yield from _unfenced_shared_memory(module, code)


def _has_relaxed_floats(module: Module, code: Code) -> bool:
    """Integers don't count, since built-ins such as gl_SubgroupSize are mediump."""
    floats = set()
    for type_id, (op, _, words) in module.definitions.items():
        if op == Op.TYPE_FLOAT or (op in (Op.TYPE_VECTOR, Op.TYPE_MATRIX) and words[0] in floats):
            floats.add(type_id)
    relaxed = {
        x for x, marks in module.decorations.items() if Decoration.RELAXED_PRECISION in marks
    }
    return any(
        op == Op.LOAD and words[0] in floats and words[1] in relaxed for (op, words), _ in code
    )


def _fixed_lanes(module: Module, code: Code) -> Iterator[Concern]:
    if any(x.get(Decoration.BUILT_IN) == SUBGROUP_SIZE for x in module.decorations.values()):
        return
    for (op, words), place in code:
        is_cluster = op in REDUCTIONS and words[3] == CLUSTERED
        operand = module.definitions.get(words[-1]) if is_cluster or op in NAMES_A_LANE else None
        if operand and operand.op == Op.CONSTANT:
            lanes = operand.words[0] + (not is_cluster)
            if lanes > SMALLEST_SUBGROUP:
                message = f"assumes subgroups of at least {lanes}, and never reads gl_SubgroupSize"
                yield message, place


def _unfenced_shared_memory(module: Module, code: Code) -> Iterator[Concern]:
    if any(op in (Op.CONTROL_BARRIER, Op.MEMORY_BARRIER) for (op, _), _ in code):
        return
    shared = {x for x, storage, _ in module.variables() if storage == Storage.WORKGROUP}
    for (op, words), place in code:
        if op in (Op.ACCESS_CHAIN, Op.IN_BOUNDS_ACCESS_CHAIN) and words[2] in shared:
            shared.add(words[1])
        elif op == Op.LOAD and words[2] in shared:
            yield (
                "reads shared memory with no barrier(), so may miss other invocations' writes",
                place,
            )
            return
