"""The values of a SPIR-V module's integer constants, once it is specialized."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from gcops.core.errors import UnsupportedError
from gcops.spirv.module import Decoration, Module, Op

SHUFFLE, EXTRACT = 79, 81


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# By opcode: those that read their operands as unsigned, and those that read them as signed.
UNSIGNED: dict[int, Callable[..., Any]] = {
    113: operator.pos,
    126: operator.neg,
    128: operator.add,
    130: operator.sub,
    132: operator.mul,
    134: operator.floordiv,
    137: operator.mod,
    164: operator.eq,
    165: operator.ne,
    166: operator.or_,
    167: operator.and_,
    168: operator.not_,
    169: lambda condition, a, b: a if condition else b,
    170: operator.eq,
    171: operator.ne,
    172: operator.gt,
    174: operator.ge,
    176: operator.lt,
    178: operator.le,
    194: operator.rshift,
    196: lambda a, b: a << min(b, 64),
    197: operator.or_,
    198: operator.xor,
    199: operator.and_,
    200: operator.invert,
}
SIGNED: dict[int, Callable[..., Any]] = {
    114: operator.pos,
    135: _quotient,
    138: lambda a, b: a - b * _quotient(a, b),
    139: operator.mod,
    173: operator.gt,
    175: operator.ge,
    177: operator.lt,
    179: operator.le,
    195: operator.rshift,
}


class Constants:
    """`given` maps specialization IDs to bytes. Values are kept as unsigned bits, or tuples."""

    def __init__(self, module: Module, given: Mapping[int, bytes]) -> None:
        self._module, self._given = module, given
        self._known: dict[int, Any] = {}

    def integer(self, constant: int) -> int:
        """Negative where its type is signed and its top bit set."""
        kind = self._module.definitions[self._module.definitions[constant].type]
        value = self._bits(constant)
        return int(self._signed(value, constant) if kind.words[1] else value)

    def _bits(self, constant: int) -> Any:
        if constant not in self._known:
            self._known[constant] = self._evaluate(constant)
        return self._known[constant]

    def _evaluate(self, constant: int) -> Any:
        op, _, words = self._module.definitions[constant]
        spec_id = self._module.decorations[constant].get(Decoration.SPEC_ID)
        if spec_id is not None and spec_id in self._given:
            return int.from_bytes(self._given[spec_id], "little")
        if op in (Op.CONSTANT_COMPOSITE, Op.SPEC_CONSTANT_COMPOSITE):
            return tuple(map(self._bits, words))
        if op == Op.SPEC_CONSTANT_OP:
            return self._operate(constant, words[0], words[1:])
        if op in (Op.CONSTANT, Op.SPEC_CONSTANT):
            bits = sum(word << 32 * n for n, word in enumerate(words[:2]))
            return bits % self._range(constant)
        return int(op in (Op.CONSTANT_TRUE, Op.SPEC_CONSTANT_TRUE))

    def _operate(self, result: int, opcode: int, operands: tuple[int, ...]) -> Any:
        if opcode == EXTRACT:
            value = self._bits(operands[0])
            for index in operands[1:]:
                value = value[index]
            return value
        if opcode == SHUFFLE:
            both = (*self._bits(operands[0]), *self._bits(operands[1]))
            return tuple(both[index] for index in operands[2:])
        function = UNSIGNED.get(opcode) or SIGNED.get(opcode)
        if function is None:
            raise UnsupportedError(f"a size depends on SPIR-V operation {opcode}, unknown to gcops")

        def scalar(*values: int) -> int:
            numbers = map(self._signed, values, operands) if opcode in SIGNED else values
            return int(function(*numbers)) % self._range(result)

        values = [self._bits(operand) for operand in operands]
        lanes = max((len(x) for x in values if isinstance(x, tuple)), default=0)
        if not lanes:
            return scalar(*values)
        return tuple(map(scalar, *(x if isinstance(x, tuple) else (x,) * lanes for x in values)))

    def _range(self, constant: int) -> int:
        """How many values each of its scalars can take."""
        kind = self._module.definitions[self._module.definitions[constant].type]
        if kind.op == Op.TYPE_VECTOR:
            kind = self._module.definitions[kind.words[0]]
        return 2 if kind.op == Op.TYPE_BOOL else 1 << min(kind.words[0], 64)

    def _signed(self, bits: int, constant: int) -> int:
        count = self._range(constant)
        return bits - count if 2 * bits >= count else bits
