"""Files that are never seen half written, and the disposable cache."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

DIGEST_BYTES = hashlib.sha256().digest_size


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class CacheEntry:
    """One file in the cache. A missing, damaged or read-only cache only costs time."""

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
