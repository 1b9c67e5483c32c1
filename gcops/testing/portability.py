"""What may work on lavapipe and fail on a GPU, as far as SPIR-V shows it."""

from collections.abc import Iterator
from typing import NamedTuple

from gcops.spirv.module import Module, Place, located
from gcops.spirv.opcodes import ACCESS_CHAINS, Decoration, Op, Storage
from gcops.spirv.value_flow import Code
from gcops.testing.lanes import lane_assumptions


class Problem(NamedTuple):
    message: str
    where: Place | str | None  # a place from the SPIR-V, or a pattern to look for in the GLSL


def portability_problems(spirv: bytes, invocations: float) -> Iterator[Problem]:
    """`invocations` is infinite for a workgroup of unknown size."""
    module, code = Module(spirv), list(located(spirv))
    if _has_relaxed_floats(module, code):
        message = "mediump and lowp are 32 bits wide on some devices, and 16 or fewer on others"
        yield Problem(message, r"\b(mediump|lowp)\b")
    yield from map(Problem._make, lane_assumptions(module, code, invocations))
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
