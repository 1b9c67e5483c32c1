"""The two caches: a bounded one in memory, and a disposable one on disk."""

import hashlib
import itertools
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

from gcops.core.files import replacing

DIGEST_BYTES = hashlib.sha256().digest_size

Key = TypeVar("Key")
Value = TypeVar("Value")


class LruCache(Generic[Key, Value]):
    """A thread-safe LRU cache, for values that `functools.lru_cache` can't compute from the key.

    An OrderedDict is not thread-safe when its keys hash or compare in Python.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._clock = itertools.count()
        # [last use, key, value]. Lists compare in C, so `min` never releases the GIL.
        self._entries: dict[Key, list[Any]] = {}

    def get(self, key: Key) -> Value | None:
        entry = self._entries.get(key)
        if entry is None:
            return None
        entry[0] = next(self._clock)
        value: Value = entry[2]
        return value

    def put(self, key: Key, value: Value) -> Value:
        entry = self._entries[key] = [next(self._clock), key, value]
        while len(self._entries) > self._capacity:
            self._entries.pop(min(self._entries.values(), default=entry)[1], None)
        return value

    def values(self) -> list[Value]:
        """The least recently used first."""
        return [value for _, _, value in sorted(self._entries.values())]

    def discard(self, key: Key) -> None:
        self._entries.pop(key, None)

    def clear(self) -> None:
        self._entries.clear()


class CacheEntry:
    """One file in the disk cache. A missing, damaged or read-only cache only costs time."""

    def __init__(self, kind: str, *key: object) -> None:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
        folder = Path(os.environ.get("GCOPS_CACHE_DIR") or Path(home, "gcops"))
        self._name = hashlib.sha256(repr(key).encode()).hexdigest()
        self.path = folder / kind / self._name

    def _digest(self, data: bytes) -> bytes:
        return hashlib.sha256(self._name.encode() + data).digest()

    def read(self) -> bytes | None:
        with suppress(OSError):
            stored = self.path.read_bytes()
            digest, data = stored[:DIGEST_BYTES], stored[DIGEST_BYTES:]
            if digest == self._digest(data):
                return data
        return None

    def write(self, data: bytes) -> None:
        with suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self.path) as file:
                file.write(self._digest(data) + data)
