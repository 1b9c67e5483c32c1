"""Polynomials with whole coefficients: the algebra behind Dims, with no values and no guards."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

Monomial: TypeAlias = tuple[int, ...]  # the atoms that are multiplied, by number, in order
Terms: TypeAlias = dict[Monomial, int]  # with their coefficients


class Atom(NamedTuple):
    """A symbol, or the floor quotient or the maximum of two extents."""

    operation: str  # "symbol", "//" or "max"
    arguments: tuple[Any, ...]  # of a symbol: its place among a call's values, and its name

    def __str__(self) -> str:
        a, b = self.arguments
        if self.operation == "symbol":
            return str(b)
        return f"max({a!r}, {b!r})" if self.operation == "max" else f"(({a!r})//({b!r}))"


class SymbolTable:
    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        # For a Dim that outlives its trace, as in a list that the traced function appended to.
        self.first_values: dict[int, int] = {}


class Polynomial:
    """Terms in the atoms of a table. No other polynomial, of any table, has its `key`."""

    __slots__ = ("key", "symbols", "terms")

    key: str
    symbols: SymbolTable
    terms: Terms


def symbols_in(x: Polynomial) -> set[int]:
    """The places of the symbols that it depends on."""
    places = set()
    for atom in {atom for monomial in x.terms for atom in monomial}:
        operation, arguments = x.symbols.atoms[atom]
        if operation == "symbol":
            places.add(arguments[0])
        places.update(*(symbols_in(y) for y in arguments if isinstance(y, Polynomial)))
    return places


def add(a: Terms, b: Terms, sign: int = 1) -> Terms:
    terms = dict(a)
    for monomial, factor in b.items():
        terms[monomial] = terms.get(monomial, 0) + sign * factor
    return terms


def multiply(a: Terms, b: Terms) -> Terms:
    terms: Terms = {}
    for left, x in a.items():
        for right, y in b.items():
            monomial = tuple(sorted(left + right))
            terms[monomial] = terms.get(monomial, 0) + x * y
    return terms


def without_zeros(terms: Terms) -> Terms:
    return {monomial: factor for monomial, factor in terms.items() if factor}


def exact_quotient(a: Terms, b: Terms) -> Terms | None:
    """Long division, if it leaves nothing."""
    quotient: Terms = {}
    divisor, scale = _leading(b)
    while a := without_zeros(a):
        monomial, factor = _leading(a)
        left = list(monomial)
        for atom in divisor:
            if atom not in left:
                return None
            left.remove(atom)
        if factor % scale:
            return None
        term = {tuple(left): factor // scale}
        quotient, a = add(quotient, term), add(a, multiply(b, term), -1)
    return quotient


def _leading(terms: Terms) -> tuple[Monomial, int]:
    return max(terms.items(), key=lambda term: (len(term[0]), term[0][::-1]))


def bounds(terms: Terms, least: Sequence[float]) -> tuple[float, float]:
    """Its range, given the `least` of each atom. One end is finite if the terms have one sign."""
    signs = {factor > 0 for monomial, factor in terms.items() if monomial}
    if len(signs) > 1 or any(least[atom] < 0 for monomial in terms for atom in monomial):
        return -math.inf, math.inf
    edge = sum(
        factor * math.prod(least[atom] for atom in monomial) for monomial, factor in terms.items()
    )
    return (edge, math.inf) if True in signs else (-math.inf, edge)


def text(terms: Terms, atom_text: Callable[[int], str]) -> str:
    """As a Python expression."""

    def term(monomial: Monomial, factor: int) -> str:
        factors = [*map(atom_text, monomial)]
        return "*".join(factors if factor == 1 and factors else [str(factor), *factors])

    return " + ".join(term(*x) for x in sorted(terms.items(), reverse=True)).replace("+ -", "- ")
