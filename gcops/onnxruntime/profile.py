"""What `enable_profiling` records: the opening and the runs of a session, for a trace viewer."""

import json
import os
import threading
import time
from datetime import datetime
from pathlib import Path

from gcops.core.files import replacing


class Profile:
    def __init__(self, prefix: str) -> None:
        self.start_time_ns, self._start = time.time_ns(), time.perf_counter()
        self._path = f"{prefix}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}.json"
        self._events: list[dict[str, object]] = []

    def add(self, name: str, start: float) -> None:
        """An event that began at that `time.perf_counter()`, and ends now."""
        self._events.append(
            {
                "cat": "Session",
                "name": name,
                "ph": "X",
                "pid": os.getpid(),
                "tid": threading.get_native_id(),
                "ts": round((start - self._start) * 1e6),
                "dur": round((time.perf_counter() - start) * 1e6),
                "args": {},
            }
        )

    def save(self) -> str:
        with replacing(Path(self._path)) as file:
            file.write(json.dumps(self._events).encode())
        return self._path
