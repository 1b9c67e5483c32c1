"""Guards: what code has learnt of the values of Dims, and so what its result holds for."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from gcops.core.callers import caller_outside
from gcops.core.polynomials import Polynomial, SymbolTable

_OWN_MODULES = __name__, "gcops.core.dims"  # a guard's source is whoever called into these


class Guard(NamedTuple):
    """`low <= dim <= high`, and `dim` is none of `excluded`."""

    dim: Polynomial
    low: float = -math.inf
    high: float = math.inf
    excluded: frozenset[int] = frozenset()
    source: str = ""  # where its range was last narrowed

    def admits(self, value: int) -> bool:
        return self.low <= value <= self.high and value not in self.excluded

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.dim!r} == {self.low} ({self.source})"
        low = f"{self.low} <= " if math.isfinite(self.low) else ""
        high = f" <= {self.high}" if math.isfinite(self.high) else ""
        excluded = f", not {sorted(self.excluded)}" if self.excluded else ""
        return f"{low}{self.dim!r}{high}{excluded} ({self.source})"


class Guards:
    """The symbols' values in one call, and what has been learnt of them while this is active."""

    def __init__(self, symbols: SymbolTable, values: Mapping[int, int] | Sequence[int]) -> None:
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

    def adopt(self, guards: Sequence[Guard]) -> bool:
        """Starts from what earlier work has learnt, if all of that holds in this call."""
        assert not self.recorded
        if holds := all(guard.admits(self.value(guard.dim)) for guard in guards):
            self.recorded = {guard.dim.key: guard for guard in guards}
        return holds

    def value(self, x: Any) -> int:
        if not isinstance(x, Polynomial):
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

    def pin(self, dim: Polynomial) -> int:
        value = self.value(dim)
        self.narrow(dim, value, value)
        return value

    def compare(self, dim: Polynomial, compare: Callable[[int, int], bool], other: int) -> bool:
        value = self.value(dim)
        result = compare(value, other)
        if compare is operator.eq or compare is operator.ne:
            if value == other:
                self.narrow(dim, value, value)
            else:
                self._exclude(dim, other)
        else:
            # The comparison's answer changes between `edge` and the next number.
            edge = other if compare is operator.le or compare is operator.gt else other - 1
            if value <= edge:
                self.narrow(dim, -math.inf, edge)
            else:
                self.narrow(dim, edge + 1, math.inf)
        return result

    def narrow(self, dim: Polynomial, low: float, high: float) -> None:
        guard = self.recorded.get(dim.key) or Guard(dim)
        if low > guard.low or high < guard.high:
            low, high = max(low, guard.low), min(high, guard.high)
            excluded = frozenset(x for x in guard.excluded if low <= x <= high)
            self.recorded[dim.key] = Guard(dim, low, high, excluded, caller_outside(_OWN_MODULES))

    def _exclude(self, dim: Polynomial, value: int) -> None:
        guard = self.recorded.get(dim.key) or Guard(dim)
        if guard.admits(value):
            excluded, source = (
                guard.excluded | {value},
                guard.source or caller_outside(_OWN_MODULES),
            )
            self.recorded[dim.key] = guard._replace(excluded=excluded, source=source)


_active: ContextVar[Guards | None] = ContextVar("guards", default=None)
active_guards = _active.get


def guards_for(dim: Polynomial) -> Guards:
    """The active ones, or for a Dim that has outlived its trace, the values that it had there."""
    guards = _active.get()
    if guards is not None:
        if guards.symbols is dim.symbols:
            return guards
        guards.met_stale_dim = True
    return Guards(dim.symbols, dim.symbols.first_values)
