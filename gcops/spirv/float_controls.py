"""Declares that a module's NaNs, infinities and signed zeros must be preserved.

Otherwise Vulkan lets a driver assume that there are none. A module may declare this only where the
device supports it, so it is added when the module is loaded.
"""

import struct
from collections.abc import Collection

from gcops.spirv.module import HEADER_WORDS, Instruction, encoded, instructions
from gcops.spirv.opcodes import Capability, ExecutionMode, Op

_EXTENSION = struct.unpack("<6I", b"SPV_KHR_float_controls\0\0")
_CAPABILITY_BY_WIDTH = {16: Capability.FLOAT16, 32: Capability.SHADER, 64: Capability.FLOAT64}


def with_special_values_preserved(spirv: bytes, widths: Collection[int]) -> bytes:
    """For those float `widths` that the module computes in. It has one entry point."""
    # Only the first few instructions are read: an Editor would take longer than a cached pipeline.
    head: list[Instruction] = []
    for instruction in instructions(spirv):
        head.append(instruction)
        if instruction.op == Op.ENTRY_POINT:
            break
    capabilities = [words[0] for op, words in head if op == Op.CAPABILITY]
    _, function, *_ = head[-1].words
    modes = [
        Instruction(
            Op.EXECUTION_MODE, (function, ExecutionMode.SIGNED_ZERO_INF_NAN_PRESERVE, width)
        )
        for width in widths
        if _CAPABILITY_BY_WIDTH[width] in capabilities
    ]
    if not modes:
        return spirv
    longer = [
        *head[: len(capabilities)],
        Instruction(Op.CAPABILITY, (Capability.SIGNED_ZERO_INF_NAN_PRESERVE,)),
        Instruction(Op.EXTENSION, _EXTENSION),
        *head[len(capabilities) :],
        *modes,
    ]
    start = 4 * HEADER_WORDS
    return spirv[:start] + encoded(longer) + spirv[start + len(encoded(head)) :]
