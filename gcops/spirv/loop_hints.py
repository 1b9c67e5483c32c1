"""Takes `[[unroll]]` off a module's loops."""

from gcops.spirv.module import HEADER_WORDS, Instruction, encoded, instructions
from gcops.spirv.opcodes import Op

UNROLL = 1  # a bit of the loop control


def without_unroll_hints(spirv: bytes) -> bytes:
    def rolled(instruction: Instruction) -> Instruction:
        if instruction.op != Op.LOOP_MERGE:
            return instruction
        merge, continuation, control, *parameters = instruction.words
        return instruction._replace(words=(merge, continuation, control & ~UNROLL, *parameters))

    return spirv[: 4 * HEADER_WORDS] + encoded(map(rolled, instructions(spirv)))
