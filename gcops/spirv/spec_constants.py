"""The values of a SPIR-V module's integer constants, once it is specialized."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from gcops.core.errors import UnsupportedError
from gcops.spirv.module import Module
from gcops.spirv.opcodes import Decoration, Op


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# By opcode: those that read their operands as unsigned, and those that read them as signed.
UNSIGNED: dict[int, Callable[..., Any]] = {
    Op.U_CONVERT: operator.pos,
    Op.S_NEGATE: operator.neg,
    Op.I_ADD: operator.add,
    Op.I_SUB: operator.sub,
    Op.I_MUL: operator.mul,
    Op.U_DIV: operator.floordiv,
    Op.U_MOD: operator.mod,
    Op.LOGICAL_EQUAL: operator.eq,
    Op.LOGICAL_NOT_EQUAL: operator.ne,
    Op.LOGICAL_OR: operator.or_,
    Op.LOGICAL_AND: operator.and_,
    Op.LOGICAL_NOT: operator.not_,
    Op.SELECT: lambda condition, a, b: a if condition else b,
    Op.I_EQUAL: operator.eq,
    Op.I_NOT_EQUAL: operator.ne,
    Op.U_GREATER_THAN: operator.gt,
    Op.U_GREATER_THAN_EQUAL: operator.ge,
    Op.U_LESS_THAN: operator.lt,
    Op.U_LESS_THAN_EQUAL: operator.le,
    Op.SHIFT_RIGHT_LOGICAL: operator.rshift,
    Op.SHIFT_LEFT_LOGICAL: lambda a, b: a << min(b, 64),
    Op.BITWISE_OR: operator.or_,
    Op.BITWISE_XOR: operator.xor,
    Op.BITWISE_AND: operator.and_,
    Op.NOT: operator.invert,
}
SIGNED: dict[int, Callable[..., Any]] = {
    Op.S_CONVERT: operator.pos,
    Op.S_DIV: _quotient,
    Op.S_REM: lambda a, b: a - b * _quotient(a, b),
    Op.S_MOD: operator.mod,
    Op.S_GREATER_THAN: operator.gt,
    Op.S_GREATER_THAN_EQUAL: operator.ge,
    Op.S_LESS_THAN: operator.lt,
    Op.S_LESS_THAN_EQUAL: operator.le,
    Op.SHIFT_RIGHT_ARITHMETIC: operator.rshift,
}


class Constants:
    """`specialization` maps constant IDs to bytes. Values are kept as unsigned bits, or tuples."""

    def __init__(self, module: Module, specialization: Mapping[int, bytes]) -> None:
        self._module, self._specialization = module, specialization
        self._known: dict[int, Any] = {}

    def integer(self, constant: int) -> int:
        """Negative where its type is signed and its top bit set."""
        kind = self._module.definitions[self._module.definitions[constant].type]
        value = self.bits(constant)
        return int(self._signed(value, constant) if kind.words[1] else value)

    def bits(self, constant: int) -> Any:
        if constant not in self._known:
            self._known[constant] = self._evaluate(constant)
        return self._known[constant]

    def _evaluate(self, constant: int) -> Any:
        op, _, words = self._module.definitions[constant]
        spec_id = self._module.decorations[constant].get(Decoration.SPEC_ID)
        if spec_id is not None and spec_id in self._specialization:
            return int.from_bytes(self._specialization[spec_id], "little")
        if op in (Op.CONSTANT_COMPOSITE, Op.SPEC_CONSTANT_COMPOSITE):
            return tuple(map(self.bits, words))
        if op == Op.SPEC_CONSTANT_OP:
            return self._operate(constant, words[0], words[1:])
        if op in (Op.CONSTANT, Op.SPEC_CONSTANT):
            bits = sum(word << 32 * n for n, word in enumerate(words[:2]))
            return bits % self._range(constant)
        return int(op in (Op.CONSTANT_TRUE, Op.SPEC_CONSTANT_TRUE))

    def _operate(self, result: int, opcode: int, operands: tuple[int, ...]) -> Any:
        if opcode == Op.COMPOSITE_EXTRACT:
            value = self.bits(operands[0])
            for index in operands[1:]:
                value = value[index]
            return value
        if opcode == Op.VECTOR_SHUFFLE:
            both = (*self.bits(operands[0]), *self.bits(operands[1]))
            return tuple(both[index] for index in operands[2:])
        function = UNSIGNED.get(opcode) or SIGNED.get(opcode)
        if function is None:
            raise UnsupportedError(f"a size depends on SPIR-V operation {opcode}, unknown to gcops")

        def scalar(*values: int) -> int:
            numbers = map(self._signed, values, operands) if opcode in SIGNED else values
            return int(function(*numbers)) % self._range(result)

        values = [self.bits(operand) for operand in operands]
        components = max((len(x) for x in values if isinstance(x, tuple)), default=0)
        if not components:
            return scalar(*values)
        return tuple(
            map(scalar, *(x if isinstance(x, tuple) else (x,) * components for x in values))
        )

    def _range(self, constant: int) -> int:
        """How many values each of its scalars can take."""
        kind = self._module.definitions[self._module.definitions[constant].type]
        if kind.op == Op.TYPE_VECTOR:
            kind = self._module.definitions[kind.words[0]]
        return 2 if kind.op == Op.TYPE_BOOL else 1 << min(kind.words[0], 64)

    def _signed(self, bits: int, constant: int) -> int:
        count = self._range(constant)
        return bits - count if 2 * bits >= count else bits
