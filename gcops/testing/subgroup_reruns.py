"""Reruns tests on lavapipe at other subgroup sizes. It has one size for each process, so each size
gets a second pytest, which runs the tests that the first one names.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import pytest

from gcops.core.errors import GcopsError, UnsupportedError
from gcops.runtime.discovery import choose, disabled_features
from gcops.runtime.worker import EXIT_SECONDS, LAST_LINES

SIZES = 4, 8, 16
LANE_BITS = 32
# With 16 lanes, lavapipe's own compiler crashes on these.
CRASH_AT_16 = "cooperative_matrix", "float64", "int64"

_MAIN = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Outcome(NamedTuple):
    kind: str  # "passed", "failed", "skipped" or "xfailed"
    text: str = ""
    sections: tuple[tuple[str, str], ...] = ()
    warnings: tuple[str, ...] = ()


class Rerun(pytest.Item):
    """Stands for `test` at one size, and has its outcome."""

    def __init__(self, *, test: pytest.Item, runner: "Runner", **node: Any) -> None:
        super().__init__(**node)
        self._test, self._runner = test, runner
        # For -m. Whether it is skipped or expected to fail, the second pytest says.
        self.own_markers += (x for x in test.own_markers if x.name not in ("skipif", "xfail"))
        runner.files.add(str(test.path))

    def runtest(self) -> None:
        outcome = self._runner.run(self._test.nodeid)
        for title, text in outcome.sections:
            self.add_report_section("call", title, text)
        for warning in outcome.warnings:
            self.warn(pytest.PytestWarning(warning))
        if outcome.kind == "skipped":
            pytest.skip(outcome.text)
        if outcome.kind == "xfailed":
            pytest.xfail(outcome.text)
        if outcome.kind == "failed":
            pytest.fail(outcome.text, pytrace=False)

    def reportinfo(self) -> tuple[Any, int | None, str]:
        return *self._test.reportinfo()[:2], self.name


class Runner:
    """The first pytest's end. After a crash, the next test starts a new process."""

    def __init__(self, config: pytest.Config, size: int) -> None:
        self.size = size
        self.files: set[str] = set()
        self._config = config
        self._child: subprocess.Popen[str] | None = None
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def run(self, test: str) -> Outcome:
        try:
            child = self._child = self._child or self._start()
            assert child.stdout
            _send(child.stdin, test)
            reply = child.stdout.readline()
        except GcopsError as error:
            return Outcome("failed", str(error))
        except BaseException:
            self.close(patience=0)
            raise
        if reply:
            return Outcome(*json.loads(reply))
        status = child.wait()
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        lines = self._log.read_text("utf-8", "replace").strip().splitlines()[-LAST_LINES:]
        self.close()
        title = f"the process for subgroups of {self.size} died ({cause})"
        return Outcome("failed", "\n  ".join([title, *lines]))

    def close(self, patience: float = EXIT_SECONDS) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(OSError), child:  # closing a dead process's input may fail
                _send(child.stdin, None)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(patience)
                child.kill()
        if self._folder:
            self._folder.cleanup()

    def _start(self) -> "subprocess.Popen[str]":
        info = choose(None)
        variables = {
            "GCOPS_DEVICE": str((info if "llvmpipe" in info.name else choose("lavapipe")).index),
            "GCOPS_DISABLE": " ".join([*disabled_features(), *_left_off(self.size)]),
            "LP_NATIVE_VECTOR_WIDTH": str(self.size * LANE_BITS),
        }
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._log = Path(self._folder.name, "log")
        invocation = self._config.invocation_params
        with self._log.open("wb") as log:
            child = subprocess.Popen(
                [sys.executable, "-c", _MAIN, *sys.path],
                cwd=invocation.dir,
                env=os.environ | variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                encoding="utf-8",
            )
        words = [*map(str, invocation.args)]
        _send(child.stdin, [words, self.size, sorted(self.files), self._folder.name])
        return child


def _left_off(size: int) -> tuple[str, ...]:
    return CRASH_AT_16 if size == 16 else ()


def _send(pipe: IO[str] | None, message: object) -> None:
    assert pipe
    with suppress(OSError):  # reading will show that the other end is gone
        print(json.dumps(message), file=pipe, flush=True)


def serve() -> None:
    """The second pytest's end. Requests and replies are lines of JSON, and null is the last."""
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    words, size, files, folder = json.loads(requests.readline())
    server = _Server(requests, replies, size, files, Path(folder))
    sys.exit(pytest.main(words, plugins=[server]))


class _Server:
    def __init__(
        self, requests: IO[str], replies: IO[str], size: int, files: list[str], folder: Path
    ) -> None:
        self._requests, self._replies = requests, replies
        self._size, self._files, self._folder = size, files, folder
        self._reports: list[pytest.TestReport] = []
        self._warnings: list[str] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        """It has the first one's options, less those that select tests or write files."""
        config.args = self._files
        vars(config.option).update(
            basetemp=self._folder / "tmp",
            deselect=None,
            dist="no",
            gcops_shaders=[],
            gcops_subgroup_sizes=(),
            keyword="",
            lf=False,
            markexpr="",
            maxfail=0,
            numprocesses=0,
            stepwise=False,
            trace=False,
            usepdb=False,
            xmlpath=None,
        )
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        tests = {item.nodeid: item for item in session.items}
        for line in self._requests:
            if (name := json.loads(line)) is None:
                break
            _send(self._replies, self._run(session, tests.get(name)))
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo and call.excinfo.value
        if isinstance(error, UnsupportedError) and (
            needed := [x for x in _left_off(self._size) if x in str(error)]
        ):
            reason = f"with subgroups of 16, lavapipe itself crashes on {', '.join(needed)}"
            report.outcome, report.longrepr = "skipped", (report.fspath, 0, reason)
        self._reports.append(report)
        return report

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        self._warnings.append(str(warning_message.message))

    def _run(self, session: pytest.Session, test: pytest.Item | None) -> Outcome:
        if test is None:
            return Outcome("failed", "a second process collects no such test; does its name vary?")
        if (size := choose(None).limits["subgroup_size"]) != self._size:
            return Outcome("failed", f"this lavapipe keeps to subgroups of {size}")
        self._reports, self._warnings = [], []
        # With the session as what comes next, its fixtures stay, and the device with them.
        test.ihook.pytest_runtest_protocol(item=test, nextitem=session)
        sections = tuple(
            (title.removeprefix("Captured ").rpartition(" ")[0], text)
            for title, text in self._reports[-1].sections
        )
        return Outcome(*_verdict(self._reports), sections, tuple(self._warnings))


def _verdict(reports: list[pytest.TestReport]) -> tuple[str, str]:
    if failures := [x.longreprtext for x in reports if x.failed]:
        return "failed", "\n".join(failures)
    for report in reports:
        if report.skipped and hasattr(report, "wasxfail"):
            return "xfailed", report.wasxfail
        if report.skipped and isinstance(report.longrepr, tuple):
            return "skipped", report.longrepr[2].removeprefix("Skipped: ")
    return "passed", ""
