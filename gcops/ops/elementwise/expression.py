"""Expressions: trees of element-wise functions, which shaders/include/expression.glsl evaluates."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from gcops.core.dtypes import DType, NumpyArray, compute_dtype, storage_code
from gcops.spirv.shader import symbols

MAX_INPUTS = symbols("expression")["MAX_INPUTS"]
MAX_STEPS = symbols("expression")["MAX_STEPS"]


@dataclass(frozen=True)
class Input:
    index: int


@dataclass(frozen=True)
class Literal:
    text: str  # the number's repr, which tells 0.0 from -0.0


@dataclass(frozen=True)
class Call:
    function: str  # FN_NAME in shaders/include/functions.glsl, in lower case
    arguments: tuple[Expression, ...]


Expression: TypeAlias = Input | Literal | Call


def call(function: str, *arguments: Expression | float) -> Call:
    """Numbers among the arguments become literals."""
    return Call(function, tuple(x if isinstance(x, Expression) else literal(x) for x in arguments))


def literal(number: float) -> Literal:
    return Literal(repr(float(number) if isinstance(number, float | np.floating) else int(number)))


def substitute(expression: Expression, replace: Callable[[Input], Expression]) -> Expression:
    if isinstance(expression, Call):
        return Call(
            expression.function, tuple(substitute(x, replace) for x in expression.arguments)
        )
    return replace(expression) if isinstance(expression, Input) else expression


def _terms(expression: Expression) -> Iterator[Expression]:
    """Every term, each after its arguments."""
    for argument in expression.arguments if isinstance(expression, Call) else ():
        yield from _terms(argument)
    yield expression


def steps_of(expression: Expression) -> list[Call]:
    """The distinct calls, in an order in which they can run."""
    return [term for term in dict.fromkeys(_terms(expression)) if isinstance(term, Call)]


_ZEROS = literal(0), literal(0.0)


class Encoded(NamedTuple):
    constants: dict[str, int]
    literals: NumpyArray | None


@lru_cache(maxsize=1024)
def encode(expression: Expression, dtype: DType) -> Encoded:
    """The specialization constants and the table of literals, for operands of `dtype`."""
    if expression != Input(0) and not isinstance(expression, Call):
        expression = call("identity", expression)
    steps = steps_of(expression)
    assert len(steps) <= MAX_STEPS, f"{expression} has too many steps"
    literals = [term for term in dict.fromkeys(_terms(expression)) if isinstance(term, Literal)]
    literals = [term for term in literals if term not in _ZEROS]

    def source(term: Expression) -> int:
        if isinstance(term, Input):
            return term.index
        if term in _ZEROS:
            return symbols("expression")["ZERO"]
        if isinstance(term, Literal):
            return symbols("expression")["FIRST_LITERAL"] + literals.index(term)
        return MAX_INPUTS + steps.index(term)

    constants = {"EXPRESSION_DTYPE": storage_code(dtype), "STEPS": len(steps)}
    for n, step in enumerate(steps):
        function = symbols("functions")[f"FN_{step.function.upper()}"]
        fields = bytes([function, *map(source, step.arguments)])
        constants[f"STEP_{n}"] = int.from_bytes(fields, "little")
    parse = float if dtype.kind == "f" else int
    with np.errstate(over="ignore"):
        table = np.array([parse(term.text) for term in literals], compute_dtype(dtype))
    return Encoded(constants, table if literals else None)
