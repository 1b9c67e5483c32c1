"""Element-wise expressions as flat SSA lists, which shaders/include/expression.glsl evaluates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from gcops.core.dtypes import (
    BFLOAT16,
    FLOAT16,
    DType,
    NumpyArray,
    compute_dtype,
    is_float,
    real_dtype,
    storage_code,
)
from gcops.spirv.shader import symbols

_SYMBOLS = symbols("expression")
MAX_INPUTS = _SYMBOLS["MAX_INPUTS"]
MAX_INSTRUCTIONS = _SYMBOLS["MAX_INSTRUCTIONS"]


@dataclass(frozen=True)
class Input:
    index: int


@dataclass(frozen=True)
class Literal:
    text: str  # the number's repr, which tells 0.0 from -0.0 and lets NaN equal itself


@dataclass(frozen=True)
class Result:
    index: int  # of an earlier instruction


Operand: TypeAlias = Input | Literal | Result


class Instruction(NamedTuple):
    function: str  # FN_NAME in shaders/include/functions.glsl, in lower case
    operands: tuple[Operand, ...]
    # A 16-bit float is computed in float32. An expression that mixes them says which is meant.
    half: DType | None = None  # the dtype of the operands, as nextafter must know
    rounded_to: DType | None = None  # the result is rounded to it, as storing it would


class Expression(NamedTuple):
    """Distinct instructions, each after those whose results it uses."""

    instructions: tuple[Instruction, ...]
    result: Operand

    @property
    def functions(self) -> list[str]:
        return [instruction.function for instruction in self.instructions]

    def substituted(self, inputs: Sequence["Expression"]) -> "Expression":
        """This expression with `inputs[n]` in the place of its input n."""
        merged = _Merger()
        result = merged.add(self, [merged.add(x) for x in inputs])
        return Expression(tuple(merged.instructions), result)

    def in_half(self, dtype: DType) -> "Expression":
        marked = tuple(instruction._replace(half=dtype) for instruction in self.instructions)
        return Expression(marked, self.result)

    def rounded_to(self, dtype: DType) -> "Expression":
        is_last = self.result == Result(len(self.instructions) - 1)
        if not is_last or self.instructions[-1].rounded_to not in (None, dtype):
            return call("identity", self).rounded_to(dtype)
        *earlier, last = self.instructions
        return Expression((*earlier, last._replace(rounded_to=dtype)), self.result)


class _Merger:
    """Joins the instructions of several expressions, and keeps one of those that are equal."""

    def __init__(self) -> None:
        self.instructions: dict[Instruction, Result] = {}

    def add(self, expression: Expression, inputs: Sequence[Operand] | None = None) -> Operand:
        results: list[Result] = []

        def renumbered(operand: Operand) -> Operand:
            if isinstance(operand, Result):
                return results[operand.index]
            return inputs[operand.index] if inputs and isinstance(operand, Input) else operand

        for instruction in expression.instructions:
            moved = instruction._replace(operands=tuple(map(renumbered, instruction.operands)))
            results.append(self.instructions.setdefault(moved, Result(len(self.instructions))))
        return renumbered(expression.result)


def nth_input(index: int) -> Expression:
    return Expression((), Input(index))


IDENTITY = nth_input(0)


def literal(number: float) -> Expression:
    plain = float(number) if isinstance(number, float | np.floating) else int(number)
    return Expression((), Literal(repr(plain)))


def call(function: str, *arguments: Expression | float) -> Expression:
    """Numbers among the arguments become literals."""
    instruction = Instruction(function, tuple(map(Input, range(len(arguments)))))
    terms = [x if isinstance(x, Expression) else literal(x) for x in arguments]
    return Expression((instruction,), Result(0)).substituted(terms)


_ZEROS = Literal("0"), Literal("0.0")
_HALF_CODES: dict[DType | None, int] = {None: 0, FLOAT16: 1, BFLOAT16: 2}


class Encoded(NamedTuple):
    constants: dict[str, int]
    literals: NumpyArray | None


@lru_cache(maxsize=1024)
def encode(expression: Expression, dtype: DType) -> Encoded:
    """The specialization constants and the table of literals, for operands of `dtype`."""
    # The shader gives the last instruction's result, or with none, the first input.
    if expression != IDENTITY and expression.result != Result(len(expression.instructions) - 1):
        expression = call("identity", expression)
    instructions = expression.instructions
    assert len(instructions) <= MAX_INSTRUCTIONS, f"{expression} has too many instructions"
    operands = dict.fromkeys(x for instruction in instructions for x in instruction.operands)
    literals = [x for x in operands if isinstance(x, Literal) and x not in _ZEROS]

    def code(operand: Operand) -> int:
        if isinstance(operand, Input):
            return operand.index
        if isinstance(operand, Result):
            return MAX_INPUTS + operand.index
        if operand in _ZEROS:
            return _SYMBOLS["ZERO"]
        return _SYMBOLS["FIRST_LITERAL"] + literals.index(operand)

    constants = {
        "EXPRESSION_DTYPE": storage_code(dtype),
        "INSTRUCTIONS": len(instructions),
        "HALF_OPERANDS": sum(_HALF_CODES[x.half] << 2 * n for n, x in enumerate(instructions)),
        "HALF_RESULTS": sum(_HALF_CODES[x.rounded_to] << 2 * n for n, x in enumerate(instructions)),
    }
    for n, instruction in enumerate(instructions):
        function = symbols("functions")[f"FN_{instruction.function.upper()}"]
        fields = bytes([function, *map(code, instruction.operands)])
        constants[f"CODE_{n}"] = int.from_bytes(fields, "little")
    parse = float if is_float(real_dtype(dtype)) else int
    with np.errstate(over="ignore"):
        table = np.array([parse(x.text) for x in literals], compute_dtype(real_dtype(dtype)))
    return Encoded(constants, table if literals else None)
