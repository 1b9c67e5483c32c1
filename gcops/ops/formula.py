"""Formulas: trees of element-wise functions, which shaders/include/formula.glsl evaluates."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from gcops.core.dtypes import DType, NumpyArray, storage_code, value_dtype
from gcops.core.shader import symbols

MAX_INPUTS = symbols("formula")["MAX_INPUTS"]
MAX_STEPS = symbols("formula")["MAX_STEPS"]


@dataclass(frozen=True)
class Input:
    index: int


@dataclass(frozen=True)
class Literal:
    text: str  # the number's repr, which tells 0.0 from -0.0


@dataclass(frozen=True)
class Call:
    function: str  # FN_NAME in shaders/include/functions.glsl, in lower case
    arguments: tuple[Formula, ...]


Formula: TypeAlias = Input | Literal | Call


def call(function: str, *arguments: Formula | float) -> Call:
    """Numbers among the arguments become literals."""
    return Call(function, tuple(x if isinstance(x, Formula) else literal(x) for x in arguments))


def literal(number: float) -> Literal:
    return Literal(repr(float(number) if isinstance(number, float | np.floating) else int(number)))


def substitute(formula: Formula, replace: Callable[[Input], Formula]) -> Formula:
    if isinstance(formula, Call):
        return Call(formula.function, tuple(substitute(x, replace) for x in formula.arguments))
    return replace(formula) if isinstance(formula, Input) else formula


def _terms(formula: Formula) -> Iterator[Formula]:
    """Every term, each after its arguments."""
    for argument in formula.arguments if isinstance(formula, Call) else ():
        yield from _terms(argument)
    yield formula


def steps_of(formula: Formula) -> list[Call]:
    """The distinct calls, in an order in which they can run."""
    return [term for term in dict.fromkeys(_terms(formula)) if isinstance(term, Call)]


_ZEROS = literal(0), literal(0.0)


class Encoded(NamedTuple):
    constants: dict[str, int]
    literals: NumpyArray | None


@lru_cache(maxsize=1024)
def encode(formula: Formula, dtype: DType) -> Encoded:
    """The specialization constants and the table of literals, for operands of `dtype`."""
    if formula != Input(0) and not isinstance(formula, Call):
        formula = call("identity", formula)
    steps = steps_of(formula)
    assert len(steps) <= MAX_STEPS, f"{formula} has too many steps"
    literals = [term for term in dict.fromkeys(_terms(formula)) if isinstance(term, Literal)]
    literals = [term for term in literals if term not in _ZEROS]

    def source(term: Formula) -> int:
        if isinstance(term, Input):
            return term.index
        if term in _ZEROS:
            return symbols("formula")["ZERO"]
        if isinstance(term, Literal):
            return symbols("formula")["FIRST_LITERAL"] + literals.index(term)
        return MAX_INPUTS + steps.index(term)

    constants = {"FORMULA_DTYPE": storage_code(dtype), "STEPS": len(steps)}
    for n, step in enumerate(steps):
        function = symbols("functions")[f"FN_{step.function.upper()}"]
        fields = bytes([function, *map(source, step.arguments)])
        constants[f"STEP_{n}"] = int.from_bytes(fields, "little")
    parse = float if dtype.kind == "f" else int
    with np.errstate(over="ignore"):
        table = np.array([parse(term.text) for term in literals], value_dtype(dtype))
    return Encoded(constants, table if literals else None)
