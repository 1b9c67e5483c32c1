"""Runs this folder's scripts, so that each measurement has a fresh process."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

TIMEOUT = 600


def script(
    name: str, *arguments: object, environment: Mapping[str, str] = {}, timeout: float = TIMEOUT
) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, Path(__file__).with_name(name), *map(str, arguments)]
    variables = {**os.environ, **environment}
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=timeout)


def measured(name: str, *arguments: object, **options: Any) -> dict[str, float] | None:
    """The JSON that a script prints, or None if it fails."""
    done = script(name, *arguments, **options)
    # Some peers crash as they exit, after their work is done.
    lines = [line for line in done.stdout.splitlines() if line.startswith("{")]
    if not lines:
        print(name, *arguments, f"failed: {done.stderr[-500:]}", file=sys.stderr)
        return None
    return json.loads(lines[-1])
