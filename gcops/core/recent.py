"""A bounded cache for values that `functools.lru_cache` can't make from their key alone."""

from collections import OrderedDict
from contextlib import suppress
from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(Generic[Key, Value]):
    """Keeps the most recently used entries. Threads may share it; at worst one misses."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._entries: OrderedDict[Key, Value] = OrderedDict()

    def get(self, key: Key) -> Value | None:
        try:
            self._entries.move_to_end(key)
            return self._entries[key]
        except KeyError:
            return None

    def put(self, key: Key, value: Value) -> Value:
        self._entries[key] = value
        if len(self._entries) > self._most:
            with suppress(KeyError):
                self._entries.popitem(last=False)
        return value

    def values(self) -> list[Value]:
        """The least recently used first."""
        return list(self._entries.values())

    def clear(self) -> None:
        self._entries.clear()
