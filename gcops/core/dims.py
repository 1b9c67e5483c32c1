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
import threading
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gcops.core import polynomials
from gcops.core.callers import is_called_by_user
from gcops.core.errors import UnsupportedError
from gcops.core.guards import active_guards, guards_for
from gcops.core.polynomials import Atom, Monomial, Polynomial, SymbolTable, Terms

CLASS_RATIO = 4  # between the largest extents of two neighbouring size classes


class Symbols(SymbolTable):
    """Makes Dims, one object for each polynomial. No symbol is ever below `least`."""

    def __init__(self, least: int = 0) -> None:
        super().__init__()
        self._least_symbol = least
        self.least: list[float] = []  # of each atom; infinitely negative if it may be negative
        self._atom_numbers: dict[object, int] = {}
        self._dims: dict[frozenset[tuple[Monomial, int]], Dim] = {}
        self._numbering = threading.Lock()  # threads may lower one trace for different shapes
        self.memo: dict[object, Any] = {}  # of what others derive from Dims, with no guard

    def symbol(self, place: int, name: str, value: int) -> int:
        self.first_values.setdefault(place, value)
        return self.atom("symbol", place, name)

    def atom(self, operation: str, *arguments: Any) -> int:
        key = operation, *map(key_of, arguments)
        with self._numbering:
            if key not in self._atom_numbers:
                self._atom_numbers[key] = len(self.atoms)
                self.atoms.append(Atom(operation, arguments))
                self.least.append(self._least_of(self.atoms[-1]))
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

    def polynomial(self, terms: Terms) -> int:
        """A Dim, though typed as the int that it stands for."""
        terms = polynomials.without_zeros(terms)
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
            return guards_for(self).compare(self, compare, other)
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


def _add(symbols: Symbols, a: Any, b: Any) -> int:
    return symbols.polynomial(polynomials.add(_terms(a), _terms(b)))


def _subtract(symbols: Symbols, a: Any, b: Any) -> int:
    return symbols.polynomial(polynomials.add(_terms(a), _terms(b), -1))


def _multiply(symbols: Symbols, a: Any, b: Any) -> int:
    return symbols.polynomial(polynomials.multiply(_terms(a), _terms(b)))


def _floor_divide(symbols: Symbols, a: Any, b: Any) -> int:
    if type(b) is Dim:
        exact = polynomials.exact_quotient(_terms(a), b.terms)
        return symbols.atom("//", a, b) if exact is None else symbols.polynomial(exact)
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


def _remainder(symbols: Symbols, a: Any, b: Any) -> int:
    return a - b * (a // b)  # type: ignore[no-any-return]


class Dim(Polynomial):
    """An extent that differs between calls. It is no subclass of int, so no use goes unseen."""

    __slots__ = ("least", "most", "results")

    symbols: Symbols

    def __init__(self, symbols: Symbols, terms: Terms, key: str) -> None:
        self.symbols, self.terms, self.key = symbols, terms, key
        self.results: dict[object, Any] = {}  # of arithmetic, which a model's layers repeat
        self.least, self.most = polynomials.bounds(terms, symbols.least)  # they need no guard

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
    __and__ = __rand__ = _pinned(operator.and_)
    __or__ = __ror__ = _pinned(operator.or_)
    __xor__ = __rxor__ = _pinned(operator.xor)
    __lshift__, __rlshift__ = _pinned(operator.lshift), _pinned(operator.lshift, reflected=True)
    __rshift__, __rrshift__ = _pinned(operator.rshift), _pinned(operator.rshift, reflected=True)
    __float__, __round__ = _pinned(float), _pinned(round)
    __format__, __str__, bit_length = _pinned(format), _pinned(str), _pinned(int.bit_length)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance(n, int)`, `match` and `singledispatch` in a traced function."""
        return int

    def __hash__(self) -> int:
        if is_live(self) and is_called_by_user():
            # A cache would keep Dims past their trace, and hand them out for other shapes.
            raise UnsupportedError("it uses an extent as a key")
        return hash(int(self))

    def __index__(self) -> int:
        return guards_for(self).pin(self)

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
        if is_live(self) and is_called_by_user():
            return str(self)
        return polynomials.text(self.terms, lambda atom: str(self.symbols.atoms[atom]))


numbers.Integral.register(Dim)


def is_dim(x: object) -> bool:
    return type(x) is Dim


def is_live(x: object) -> bool:
    """Whether `x` is a Dim of the present trace. One that outlives its trace is just a number."""
    guards = active_guards() if type(x) is Dim else None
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
    return guards_for(x).value(x) if type(x) is Dim else x


def upper_bound(x: Any, least: int = CLASS_RATIO) -> int:
    """The most that `x` can be. A Dim is guarded to its size class.

    The first class ends at `least`, and each later one at four times as much.
    """
    if type(x) is not Dim:
        return x  # type: ignore[no-any-return]
    guards, bound = guards_for(x), least
    while bound < guards.value(x):
        bound *= CLASS_RATIO
    guards.narrow(x, bound // CLASS_RATIO + 1 if bound > least else -math.inf, bound)
    return bound


def typical(x: Any, least: int = CLASS_RATIO) -> int:
    """The middle of the size class of `x`, for a choice of kernel that should follow its size."""
    return upper_bound(x, least) // 2 if type(x) is Dim else x
