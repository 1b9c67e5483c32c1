"""Evaluates many Dims, or checks many guards, by Python code that is compiled once."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from gcops.core import polynomials
from gcops.core.dims import Dim
from gcops.core.guards import Guard


class _Source:
    """Straight-line code on `values`, the symbols' values, that computes each atom once."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names: dict[int, str] = {}

    def of(self, x: Any) -> str:
        if type(x) is not Dim:
            return f"({int(x)})"
        return f"({polynomials.text(x.terms, lambda atom: self._atom(x, atom))})"

    def _atom(self, dim: Dim, number: int) -> str:
        if number not in self._names:
            operation, arguments = dim.symbols.atoms[number]
            if operation == "symbol":
                text = f"values[{arguments[0]}]"
            else:
                a, b = map(self.of, arguments)
                text = f"max({a}, {b})" if operation == "max" else f"{a} // {b}"
            self._names[number] = f"a{number}"
            self.lines.append(f"a{number} = {text}")
        return self._names[number]

    def compiled(self, result: str) -> Any:
        body = "\n    ".join([*self.lines, f"return {result}"])
        namespace: dict[str, Any] = {}
        exec(f"def function(values):\n    {body}", namespace)
        return namespace["function"]


def evaluator(dims: Iterable[Any]) -> Callable[[Sequence[int]], list[int]]:
    source = _Source()
    function: Callable[[Sequence[int]], list[int]] = source.compiled(
        f"[{', '.join(map(source.of, dims))}]"
    )
    return function


class Condition:
    """A set of guards, as a test of the symbols' values."""

    def __init__(self, guards: Iterable[Guard]) -> None:
        self._guards = list(guards)
        self._first_failure: Callable[[Sequence[int]], int | None] | None = None

    def __bool__(self) -> bool:
        return bool(self._guards)

    def failure(self, values: Sequence[int]) -> Guard | None:
        """The first guard that `values` don't pass."""
        if not self._guards:
            return None
        if self._first_failure is None:
            self._first_failure = self._compile()
        index = self._first_failure(values)
        return None if index is None else self._guards[index]

    def _compile(self) -> Any:
        # In the order in which they were recorded, so that a divisor is checked before it is used.
        source = _Source()
        for index, (dim, low, high, excluded, _) in enumerate(self._guards):
            source.lines.append(f"x = {source.of(dim)}")
            tests = [f"x < {low}"] if math.isfinite(low) else []
            tests += [f"x > {high}"] if math.isfinite(high) else []
            tests += [f"x == {value}" for value in excluded]
            source.lines.append(f"if {' or '.join(tests)}: return {index}")
        return source.compiled("None")
