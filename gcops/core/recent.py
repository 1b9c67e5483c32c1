"""A bounded cache for values that `functools.lru_cache` can't make from their key alone."""

import itertools
from typing import Any, Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(Generic[Key, Value]):
    """Keeps the most recently used entries. Threads may share it.

    An OrderedDict can't serve: threads corrupt one whose keys hash or compare in Python.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._clock = itertools.count()
        # [last use, key, value]. Lists order in C, so `sorted` lets no other thread in.
        self._entries: dict[Key, list[Any]] = {}

    def get(self, key: Key) -> Value | None:
        entry = self._entries.get(key)
        if entry is None:
            return None
        entry[0] = next(self._clock)
        value: Value = entry[2]
        return value

    def put(self, key: Key, value: Value) -> Value:
        self._entries[key] = [next(self._clock), key, value]
        if len(self._entries) > self._most:
            for _, old_key, _ in sorted(self._entries.values())[: -self._most]:
                self._entries.pop(old_key, None)
        return value

    def values(self) -> list[Value]:
        """The least recently used first."""
        return [value for _, _, value in sorted(self._entries.values())]

    def clear(self) -> None:
        self._entries.clear()
