"""Checks the operands of instructions whose result SPIR-V leaves undefined for some of them."""

import struct
from collections.abc import Iterator
from functools import reduce

from gcops.sanitizer.emitter import Emitter
from gcops.sanitizer.sites import Kind
from gcops.spirv.module import Instruction
from gcops.spirv.opcodes import Glsl, Op

DIVISIONS = Op.U_DIV, Op.S_DIV, Op.U_MOD, Op.S_REM, Op.S_MOD
SHIFTS = Op.SHIFT_LEFT_LOGICAL, Op.SHIFT_RIGHT_LOGICAL, Op.SHIFT_RIGHT_ARITHMETIC
BIT_FIELDS = Op.BIT_FIELD_INSERT, Op.BIT_FIELD_S_EXTRACT, Op.BIT_FIELD_U_EXTRACT

# Each is false for NaN, which has no result to lose.
LESS, AT_MOST = Op.F_ORD_LESS_THAN, Op.F_ORD_LESS_THAN_EQUAL
GREATER, AT_LEAST, EQUAL = Op.F_ORD_GREATER_THAN, Op.F_ORD_GREATER_THAN_EQUAL, Op.F_ORD_EQUAL

# Functions of one argument: what the source calls it, and the comparisons that its argument fails.
DOMAINS: dict[int, tuple[str, tuple[tuple[Op, float], ...]]] = {
    Glsl.SQRT: ("sqrt of a negative number", ((LESS, 0),)),
    Glsl.INVERSE_SQRT: ("inversesqrt of zero or less", ((AT_MOST, 0),)),
    Glsl.LOG: ("log of zero or less", ((AT_MOST, 0),)),
    Glsl.LOG2: ("log2 of zero or less", ((AT_MOST, 0),)),
    Glsl.ASIN: ("asin outside [-1, 1]", ((LESS, -1), (GREATER, 1))),
    Glsl.ACOS: ("acos outside [-1, 1]", ((LESS, -1), (GREATER, 1))),
    Glsl.ACOSH: ("acosh of less than 1", ((LESS, 1),)),
    Glsl.ATANH: ("atanh outside (-1, 1)", ((AT_MOST, -1), (AT_LEAST, 1))),
}
CLAMPS: dict[int, Op] = {
    Glsl.F_CLAMP: GREATER,
    Glsl.N_CLAMP: GREATER,
    Glsl.U_CLAMP: Op.U_GREATER_THAN,
    Glsl.S_CLAMP: Op.S_GREATER_THAN,
}


class Arithmetic:
    def __init__(self, out: Emitter) -> None:
        self._out, self._types = out, out.types
        self._glsl = out.module.instruction_sets.get("GLSL.std.450")

    def check(self, instruction: Instruction) -> None:
        out, (op, words) = self._out, instruction
        if op == Op.EXT_INST and words[2] == self._glsl:
            faults = self._function_faults(words[3], *words[4:])
        elif op in DIVISIONS or op in SHIFTS or op in BIT_FIELDS:
            if self._types.op(self._types.component(words[0])) != Op.TYPE_INT:
                return  # a cooperative matrix
            faults = self._integer_faults(op, words[0], *words[2:])
        else:
            return
        for what, condition in faults:
            if out.type_of[condition] != out.bool_type:
                condition = out.value(Op.ANY, out.bool_type, condition)
            out.call(
                "check_arithmetic", out.site(Kind.UNDEFINED_ARITHMETIC, f"has {what}"), condition
            )

    def _integer_faults(self, op: int, type_id: int, *operands: int) -> Iterator[tuple[str, int]]:
        out, (a, b, *_) = self._out, operands
        width = self._types.bits(self._types.component(type_id))
        if op in SHIFTS:
            if out.known(b) not in range(width):
                too_far = self._compare(Op.U_GREATER_THAN_EQUAL, b, width)
                yield f"a shift by {width} bits or more, or by a negative count", too_far
        elif op in BIT_FIELDS:
            offset, count = map(out.as_uint, operands[-2:])
            ends = offset, count, out.plus(offset, count)
            limit = out.uint(width)
            past = [out.value(Op.U_GREATER_THAN, out.bool_type, x, limit) for x in ends]
            yield f"a bit field outside its {width} bits", self._joined(Op.LOGICAL_OR, *past)
        else:
            if not out.known(b):
                yield "an integer division by zero", self._compare(Op.I_EQUAL, b, 0)
            if op == Op.S_DIV:
                least = self._compare(Op.I_EQUAL, a, -(1 << width - 1))
                overflows = self._joined(Op.LOGICAL_AND, least, self._compare(Op.I_EQUAL, b, -1))
                yield "the least integer divided by -1", overflows
            elif op in (Op.S_REM, Op.S_MOD):
                negatives = (self._compare(Op.S_LESS_THAN, x, 0) for x in (a, b))
                yield "% with a negative operand", self._joined(Op.LOGICAL_OR, *negatives)

    def _function_faults(self, function: int, *operands: int) -> Iterator[tuple[str, int]]:
        if function in DOMAINS:
            what, comparisons = DOMAINS[function]
            outside = (self._compare(op, operands[0], bound) for op, bound in comparisons)
            yield what, self._joined(Op.LOGICAL_OR, *outside)
        elif function == Glsl.POW:
            base, exponent = operands
            yield "pow of a negative base", self._compare(LESS, base, 0)
            zero, not_positive = self._compare(EQUAL, base, 0), self._compare(AT_MOST, exponent, 0)
            yield "pow of zero to zero or less", self._joined(Op.LOGICAL_AND, zero, not_positive)
        elif function == Glsl.ATAN2:
            zeros = (self._compare(EQUAL, x, 0) for x in operands)
            yield "atan(0, 0)", self._joined(Op.LOGICAL_AND, *zeros)
        elif function in CLAMPS:
            yield (
                "a clamp whose minimum is above its maximum",
                self._between(CLAMPS[function], *operands[1:]),
            )
        elif function == Glsl.SMOOTH_STEP:
            yield (
                "a smoothstep whose edges are not in order",
                self._between(AT_LEAST, *operands[:2]),
            )

    def _between(self, op: Op, a: int, b: int) -> int:
        out = self._out
        bools = out.vector(out.bool_type, self._types.components(out.type_of[a]))
        return out.value(op, bools, a, b)

    def _compare(self, op: Op, value: int, number: float) -> int:
        return self._between(op, value, self._constant(self._out.type_of[value], number))

    def _joined(self, op: Op, *conditions: int) -> int:
        out = self._out
        return reduce(lambda a, b: out.value(op, out.type_of[a], a, b), conditions)

    def _constant(self, type_id: int, number: float) -> int:
        """`number` in each component of a scalar or vector type."""
        out, types = self._out, self._types
        scalar = types.component(type_id)
        width = types.bits(scalar)
        if types.op(scalar) == Op.TYPE_FLOAT:
            packed = struct.pack({16: "<e", 32: "<f", 64: "<d"}[width], number)
            bits = int.from_bytes(packed, "little")
        else:
            is_signed = types.operands(scalar)[1]  # then a narrow one is sign-extended to its word
            bits = int(number) % 2 ** (max(width, 32) if is_signed else width)
        words = [bits % 2**32, bits >> 32] if width == 64 else [bits]
        constant = out.constant(Op.CONSTANT, scalar, *words)
        if scalar == type_id:
            return constant
        return out.constant(Op.CONSTANT_COMPOSITE, type_id, *[constant] * types.components(type_id))
