"""Symbolic extents, with which one compilation serves a whole class of shapes.

A `Dim` is a polynomial in symbols, and behaves as the int that it is in the present call. Whatever
learns something of its value leaves a guard: a comparison leaves just that fact, and making it an
int or hashing it pins its value. What was compiled holds for all values that pass its guards.

Code that is right either way can ask without a guard, through `same`, `divisible` and `hint`.
"""

from __future__ import annotations

import math
import numbers
import operator
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gcops.core.errors import UnsupportedError

Monomial: TypeAlias = tuple[int, ...]  # the atoms that are multiplied, by number, in order
Terms: TypeAlias = dict[Monomial, int]  # with their coefficients

CLASS_RATIO = 4  # between the largest extents of two neighbouring size classes


class Atom(NamedTuple):
    """A symbol, or the floor quotient or the maximum of two extents."""

    operation: str  # "symbol", "//" or "max"
    arguments: tuple[Any, ...]  # of a symbol: its place among a call's values, and its name


class Symbols:
    """Makes Dims, one object for each polynomial. No symbol is ever below `least`."""

    def __init__(self, least: int = 0) -> None:
        self.atoms: list[Atom] = []
        self._least_symbol = least
        self._least: list[float] = []  # of each atom; infinitely negative if it may be negative
        self._atom_numbers: dict[object, int] = {}
        self._dims: dict[frozenset[tuple[Monomial, int]], Dim] = {}
        self._numbering = threading.Lock()  # threads may lower one trace for different shapes
        self.memo: dict[object, Any] = {}  # of what others derive from Dims, with no guard
        # For a Dim that outlives its trace, as in a list that the traced function appended to.
        self.first_values: dict[int, int] = {}

    def symbol(self, place: int, name: str, value: int) -> int:
        self.first_values.setdefault(place, value)
        return self.atom("symbol", place, name)

    def atom(self, operation: str, *arguments: Any) -> int:
        key = operation, *map(key_of, arguments)
        with self._numbering:
            if key not in self._atom_numbers:
                self._atom_numbers[key] = len(self.atoms)
                self.atoms.append(Atom(operation, arguments))
                self._least.append(self._least_of(self.atoms[-1]))
        return self.polynomial({(self._atom_numbers[key],): 1})

    def _least_of(self, atom: Atom) -> float:
        if atom.operation == "symbol":
            return self._least_symbol
        a, b = (x.least if type(x) is Dim else x for x in atom.arguments)
        if atom.operation == "max":
            return max(a, b) if max(a, b) >= 0 else -math.inf
        if a < 0 or b <= 0:
            return -math.inf
        return 0 if type(atom.arguments[1]) is Dim else a // b

    def bounds(self, terms: Terms) -> tuple[float, float]:
        """The least and the most that it can be. One is finite if the terms have one sign."""
        signs = {factor > 0 for monomial, factor in terms.items() if monomial}
        if len(signs) > 1 or any(self._least[atom] < 0 for monomial in terms for atom in monomial):
            return -math.inf, math.inf
        edge = sum(
            factor * math.prod(self._least[atom] for atom in monomial)
            for monomial, factor in terms.items()
        )
        return (edge, math.inf) if True in signs else (-math.inf, edge)

    def polynomial(self, terms: Terms) -> int:
        """A Dim, though typed as the int that it stands for."""
        terms = {monomial: factor for monomial, factor in terms.items() if factor}
        if terms.keys() <= {()}:
            return terms.get((), 0)
        key = frozenset(terms.items())
        dim: Any = self._dims.get(key)
        if dim is None:
            with self._numbering:
                dim = self._dims.setdefault(key, Dim(self, terms, f"#{len(self._dims)}@{id(self)}"))
        return dim  # type: ignore[no-any-return]


def _arithmetic(
    combine: Callable[[Symbols, Any, Any], int],
    plain: Callable[[Any, Any], Any],
    reflected: bool = False,
) -> Callable[[Dim, Any], Any]:
    tag = object()

    def method(self: Dim, other: Any) -> Any:
        kind = type(other)
        if kind is Dim and other.symbols is self.symbols:
            key = tag, other.key
        elif kind is int:
            key = tag, other
        elif isinstance(other, np.integer | bool):
            return method(self, int(other))
        elif isinstance(other, numbers.Number | np.ndarray | list | tuple | str):
            return plain(other, int(self)) if reflected else plain(int(self), other)
        else:
            return NotImplemented
        # With a guard, since a quotient may cancel, or go unused and never be evaluated.
        if combine in (_floor_divide, _remainder) and (self if reflected else other) == 0:
            raise ZeroDivisionError("integer division or modulo by zero")
        result = self.results.get(key)
        if result is None:
            operands = (other, self) if reflected else (self, other)
            result = self.results[key] = combine(self.symbols, *operands)
        return result

    return method


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Dim, Any], Any]:
    def method(self: Dim, other: Any) -> Any:
        if type(other) is int:
            if other < self.least:  # most comparisons are with 0 or 1
                return compare(self.least, other)
            if other > self.most:
                return compare(self.most, other)
            return _guards_for(self).compare(self, compare, other)
        if isinstance(other, Dim | np.integer | bool):
            return compare(self - other, 0)
        if isinstance(other, float) and math.isinf(other):
            return compare(0, other)
        if isinstance(other, numbers.Number | np.ndarray):
            return compare(int(self), other)
        return NotImplemented

    return method


def _pinned(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: Dim, *others: Any) -> Any:
        if not all(x is None or isinstance(x, numbers.Number | np.ndarray | str) for x in others):
            return NotImplemented
        return function(*others, int(self)) if reflected else function(int(self), *others)

    return method


def _terms(x: Any) -> Terms:
    return x.terms if type(x) is Dim else {(): x}


def _add(symbols: Symbols, a: Any, b: Any, sign: int = 1) -> int:
    terms = dict(_terms(a))
    for monomial, factor in _terms(b).items():
        terms[monomial] = terms.get(monomial, 0) + sign * factor
    return symbols.polynomial(terms)


def _subtract(symbols: Symbols, a: Any, b: Any) -> int:
    return _add(symbols, a, b, -1)


def _multiply(symbols: Symbols, a: Any, b: Any) -> int:
    terms: Terms = {}
    for left, x in _terms(a).items():
        for right, y in _terms(b).items():
            monomial = tuple(sorted(left + right))
            terms[monomial] = terms.get(monomial, 0) + x * y
    return symbols.polynomial(terms)


def _floor_divide(symbols: Symbols, a: Any, b: Any) -> int:
    if type(b) is Dim:
        exact = _exact_quotient(symbols, a, b)
        return symbols.atom("//", a, b) if exact is None else exact
    if b < 0:
        return _floor_divide(symbols, -a, -b)
    # Whole multiples of b leave the quotient, so that equal quotients are written alike.
    whole = symbols.polynomial({monomial: x // b for monomial, x in a.terms.items()})
    rest = {monomial: x % b for monomial, x in a.terms.items() if x % b}
    if rest.keys() <= {()}:
        return whole
    common = math.gcd(b, *(x for monomial, x in rest.items() if monomial))
    numerator = symbols.polynomial({monomial: x // common for monomial, x in rest.items()})
    return whole + symbols.atom("//", numerator, b // common)


def _exact_quotient(symbols: Symbols, a: Any, b: Dim) -> int | None:
    """Long division of polynomials, if it leaves nothing."""

    def leading(x: Any) -> tuple[Monomial, int]:
        return max(_terms(x).items(), key=lambda term: (len(term[0]), term[0][::-1]))

    quotient, (divisor, scale) = 0, leading(b)
    while not same(a, 0):
        monomial, factor = leading(a)
        left = list(monomial)
        for atom in divisor:
            if atom not in left:
                return None
            left.remove(atom)
        if factor % scale:
            return None
        term = symbols.polynomial({tuple(left): factor // scale})
        quotient, a = quotient + term, a - b * term
    return quotient


def _remainder(symbols: Symbols, a: Any, b: Any) -> int:
    return a - b * (a // b)  # type: ignore[no-any-return]


class Dim:
    """An extent that differs between calls. It is no subclass of int, so no use goes unseen."""

    __slots__ = ("key", "least", "most", "results", "symbols", "terms")

    def __init__(self, symbols: Symbols, terms: Terms, key: str) -> None:
        self.symbols, self.terms, self.key = symbols, terms, key
        self.results: dict[object, Any] = {}  # of arithmetic, which a model's layers repeat
        self.least, self.most = symbols.bounds(terms)  # in any call; they need no guard

    __add__ = __radd__ = _arithmetic(_add, operator.add)
    __mul__ = __rmul__ = _arithmetic(_multiply, operator.mul)
    __sub__ = _arithmetic(_subtract, operator.sub)
    __rsub__ = _arithmetic(_subtract, operator.sub, reflected=True)
    __floordiv__ = _arithmetic(_floor_divide, operator.floordiv)
    __rfloordiv__ = _arithmetic(_floor_divide, operator.floordiv, reflected=True)
    __mod__ = _arithmetic(_remainder, operator.mod)
    __rmod__ = _arithmetic(_remainder, operator.mod, reflected=True)

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    __truediv__, __rtruediv__ = _pinned(operator.truediv), _pinned(operator.truediv, reflected=True)
    __pow__, __rpow__ = _pinned(pow), _pinned(pow, reflected=True)
    __float__, __round__ = _pinned(float), _pinned(round)
    __format__, __str__, bit_length = _pinned(format), _pinned(str), _pinned(int.bit_length)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance(n, int)`, `match` and `singledispatch` in a traced function."""
        return int

    def __hash__(self) -> int:
        if is_live(self) and _is_called_by_user():
            # A cache would keep Dims past their trace, and hand them out for other shapes.
            raise UnsupportedError("it uses an extent as a key")
        return hash(int(self))

    def __index__(self) -> int:
        return _guards_for(self).pin(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(int(self), dtype)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Dim:
        return self

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __repr__(self) -> str:
        """Its polynomial, which tells it from every other Dim. A traced function sees a number."""
        if is_live(self) and _is_called_by_user():
            return str(self)
        return polynomial_text(self, lambda atom: _atom_text(self.symbols.atoms[atom]))


numbers.Integral.register(Dim)


def polynomial_text(dim: Dim, atom_text: Callable[[int], str]) -> str:
    def term(monomial: Monomial, factor: int) -> str:
        factors = [*map(atom_text, monomial)]
        return "*".join(factors if factor == 1 and factors else [str(factor), *factors])

    return " + ".join(term(*x) for x in sorted(dim.terms.items(), reverse=True)).replace(
        "+ -", "- "
    )


def _atom_text(atom: Atom) -> str:
    first, second = atom.arguments
    if atom.operation == "symbol":
        return str(second)
    return (
        f"max({first!r}, {second!r})" if atom.operation == "max" else f"(({first!r})//({second!r}))"
    )


class Guard(NamedTuple):
    """`low <= dim <= high`, and `dim` is none of `excluded`."""

    dim: Dim
    low: float = -math.inf
    high: float = math.inf
    excluded: frozenset[int] = frozenset()
    source: str = ""  # where its range was last narrowed

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.dim!r} == {self.low} ({self.source})"
        low = f"{self.low} <= " if math.isfinite(self.low) else ""
        high = f" <= {self.high}" if math.isfinite(self.high) else ""
        excluded = f", not {sorted(self.excluded)}" if self.excluded else ""
        return f"{low}{self.dim!r}{high}{excluded} ({self.source})"


class Guards:
    """The symbols' values in one call, and what has been learnt of them while this is active."""

    def __init__(self, symbols: Symbols, values: Mapping[int, int] | Sequence[int]) -> None:
        self.symbols, self._symbol_values = symbols, values
        self._values: dict[str, int] = {}
        self.recorded: dict[str, Guard] = {}
        self.met_stale_dim = False

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    def take(self, values: Sequence[int]) -> list[Guard]:
        """What has been recorded. It starts again, with these values."""
        recorded = list(self.recorded.values())
        self._symbol_values, self._values, self.recorded = values, {}, {}
        return recorded

    def value(self, x: Any) -> int:
        if type(x) is not Dim:
            return x  # type: ignore[no-any-return]
        if x.key not in self._values:
            self._values[x.key] = sum(
                factor * math.prod(map(self._atom_value, monomial))
                for monomial, factor in x.terms.items()
            )
        return self._values[x.key]

    def _atom_value(self, number: int) -> int:
        operation, arguments = self.symbols.atoms[number]
        if operation == "symbol":
            return self._symbol_values[arguments[0]]
        a, b = map(self.value, arguments)
        return max(a, b) if operation == "max" else a // b

    def pin(self, dim: Dim) -> int:
        value = self.value(dim)
        self._narrow(dim, value, value)
        return value

    def compare(self, dim: Dim, compare: Callable[[int, int], bool], other: int) -> bool:
        value = self.value(dim)
        result = compare(value, other)
        if compare is operator.eq or compare is operator.ne:
            if value == other:
                self._narrow(dim, value, value)
            else:
                self._exclude(dim, other)
        else:
            # The comparison's answer changes between `edge` and the next number.
            edge = other if compare is operator.le or compare is operator.gt else other - 1
            if value <= edge:
                self._narrow(dim, -math.inf, edge)
            else:
                self._narrow(dim, edge + 1, math.inf)
        return result

    def _narrow(self, dim: Dim, low: float, high: float) -> None:
        guard = self.recorded.get(dim.key) or Guard(dim)
        if low > guard.low or high < guard.high:
            low, high = max(low, guard.low), min(high, guard.high)
            excluded = frozenset(x for x in guard.excluded if low <= x <= high)
            self.recorded[dim.key] = Guard(dim, low, high, excluded, _caller())

    def _exclude(self, dim: Dim, value: int) -> None:
        guard = self.recorded.get(dim.key) or Guard(dim)
        if guard.low <= value <= guard.high and value not in guard.excluded:
            excluded, source = guard.excluded | {value}, guard.source or _caller()
            self.recorded[dim.key] = guard._replace(excluded=excluded, source=source)


_active: ContextVar[Guards | None] = ContextVar("guards", default=None)


def _guards_for(dim: Dim) -> Guards:
    guards = _active.get()
    if guards is not None:
        if guards.symbols is dim.symbols:
            return guards
        guards.met_stale_dim = True
    return Guards(dim.symbols, dim.symbols.first_values)


def _caller() -> str:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename == __file__:
        frame = frame.f_back
    return f"{frame.f_globals.get('__name__')}:{frame.f_lineno}"


def _is_called_by_user() -> bool:
    frame = sys._getframe(2)
    while frame.f_back and _package(frame) in ("collections", "dataclasses", "reprlib"):
        frame = frame.f_back  # a record's repr, on the way to its fields
    return _package(frame) != "gcops"


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_dim(x: object) -> bool:
    return type(x) is Dim


def is_live(x: object) -> bool:
    """Whether `x` is a Dim of the present trace. One that outlives its trace is just a number."""
    guards = _active.get() if type(x) is Dim else None
    return guards is not None and guards.symbols is x.symbols  # type: ignore[attr-defined]


def has_dims(values: Iterable[object]) -> bool:
    return Dim in map(type, values)


def key_of(x: Any) -> Any:
    """What to hash in the place of a number that may be a Dim."""
    return x.key if type(x) is Dim else x


def same(a: Any, b: Any) -> bool:
    """Whether two extents are equal in every call. Leaves no guard."""
    return a is b if type(a) is Dim or type(b) is Dim else bool(a == b)


def divisible(x: Any, divisor: int) -> bool:
    """Whether `x` is a multiple of `divisor` in every call. Leaves no guard."""
    if type(x) is Dim:
        return all(factor % divisor == 0 for factor in x.terms.values())
    return bool(x % divisor == 0)


def maximum(a: Any, b: Any) -> int:
    """The larger extent, whichever that is in a call. Leaves no guard."""
    difference = a - b
    if type(difference) is not Dim:
        return a if difference >= 0 else b  # type: ignore[no-any-return]
    return difference.symbols.atom("max", a, b)


def hint(x: Any) -> int:
    """The value in the present call, for a choice that affects only speed. Leaves no guard."""
    return _guards_for(x).value(x) if type(x) is Dim else x


def upper_bound(x: Any, least: int = CLASS_RATIO) -> int:
    """The most that `x` can be. A Dim is guarded to its size class.

    The first class ends at `least`, and each later one at four times as much.
    """
    if type(x) is not Dim:
        return x  # type: ignore[no-any-return]
    guards, bound = _guards_for(x), least
    while bound < guards.value(x):
        bound *= CLASS_RATIO
    guards._narrow(x, bound // CLASS_RATIO + 1 if bound > least else -math.inf, bound)
    return bound


def typical(x: Any, least: int = CLASS_RATIO) -> int:
    """The middle of the size class of `x`, for a choice of kernel that should follow its size."""
    return upper_bound(x, least) // 2 if type(x) is Dim else x
