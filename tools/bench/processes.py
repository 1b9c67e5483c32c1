"""Runs this folder's scripts, so that each measurement has a fresh process."""

import json
import math
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

TIMEOUT = 600
EXIT_SECONDS = 20


def command_for(name: str, arguments: Sequence[object]) -> list[str]:
    return [sys.executable, str(Path(__file__).with_name(name)), *map(str, arguments)]


def script(
    name: str, *arguments: object, environment: Mapping[str, str] = {}, timeout: float = TIMEOUT
) -> subprocess.CompletedProcess[str]:
    command, variables = command_for(name, arguments), {**os.environ, **environment}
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


class Job(NamedTuple):
    """A script that prepares, calls `wait_for_turn`, measures, and then calls `answer`."""

    name: str
    arguments: Sequence[object]
    environment: Mapping[str, str]


def in_turns(jobs: Sequence[Job], at_once: int) -> Iterator[dict[str, Any]]:
    """Each job's answer, empty if it fails. Several prepare together, but each measures alone."""
    rounds = math.ceil(len(jobs) / at_once)
    for n in range(rounds):
        with ExitStack() as stack:
            together = jobs[n * len(jobs) // rounds : (n + 1) * len(jobs) // rounds]
            workers = [_Worker(job, stack) for job in together]
            for worker in workers:
                worker.receive()
            answers = [worker.take_turn() for worker in workers]
            for worker in workers:
                worker.dismiss()
        yield from answers


def wait_for_turn() -> None:
    print("{}", flush=True)
    sys.stdin.readline()


def answer(figures: Mapping[str, Any]) -> None:
    """Then waits for the others, since a process that exits keeps the GPU busy."""
    print(json.dumps(figures), flush=True)
    sys.stdin.read()


class _Worker:
    def __init__(self, job: Job, stack: ExitStack) -> None:
        self._job = job
        self._errors = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        self._process = subprocess.Popen(
            command_for(job.name, job.arguments),
            env={**os.environ, **job.environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
        )
        stack.callback(self._end)

    def receive(self) -> dict[str, Any] | None:
        """The next line of JSON, or None if the process ends first."""
        watchdog = threading.Timer(TIMEOUT, self._process.kill)
        watchdog.start()
        try:
            line = next((x for x in self._process.stdout if x.startswith("{")), None)
        finally:
            watchdog.cancel()
        if line is None:
            self._process.wait()
        return line and json.loads(line)

    def take_turn(self) -> dict[str, Any]:
        if self._process.poll() is None:
            print(file=self._process.stdin, flush=True)
        if (figures := self.receive()) is None:
            self._errors.seek(0)
            errors = self._errors.read()[-500:]
            print(self._job.name, *self._job.arguments, f"failed: {errors}", file=sys.stderr)
        return figures or {}

    def dismiss(self) -> None:
        self._process.stdin.close()

    def _end(self) -> None:
        """A process that exits by itself saves its pipeline cache."""
        with self._process, suppress(subprocess.TimeoutExpired):
            try:
                self._process.wait(EXIT_SECONDS)
            finally:
                self._process.kill()
