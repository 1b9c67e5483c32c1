"""Traces or plans of one piece of code, each for the values of the symbols that pass its guards."""

from typing import Generic, TypeVar

from gcops.core.dim_evaluation import Condition

T = TypeVar("T")

MAX_SPECIALIZATIONS = 32
MAX_REMEMBERED = 256


class Specializations(Generic[T]):
    """Keeps the newest. Threads may share it."""

    def __init__(self) -> None:
        self._entries: list[tuple[Condition, T]] = []  # the newest first
        self._found: dict[tuple[int, ...], T] = {}
        self.latest: T | None = None  # found or added

    def find(self, values: tuple[int, ...]) -> T | None:
        found = self._found.get(values)
        if found is None:
            found = next((x for guards, x in self._entries if not guards.failure(values)), None)
            if found is None:
                return None
            if len(self._found) >= MAX_REMEMBERED:
                self._found = {}
            self._found[values] = found
        self.latest = found
        return found

    def add(self, guards: Condition, item: T) -> None:
        # One with no guards leaves nothing for the others.
        kept = self._entries[: MAX_SPECIALIZATIONS - 1] if guards else []
        self._entries, self._found, self.latest = [(guards, item), *kept], {}, item

    def failure(self, values: tuple[int, ...]) -> str | None:
        """Why the one that was last used doesn't serve `values`."""
        failures = (guards.failure(values) for guards, x in self._entries if x is self.latest)
        return next((f"needed {failure}" for failure in failures if failure), None)
