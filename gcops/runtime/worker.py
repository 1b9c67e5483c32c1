"""A device in a process of its own, so that its driver can't crash or hang the caller."""

import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, Concatenate, ParamSpec, TypeVar

from gcops.core.errors import DeviceError, GcopsError
from gcops.runtime.device import Device, as_default
from gcops.runtime.discovery import DeviceInfo, choose
from gcops.runtime.pipelines import describe
from gcops.spirv.shader import Shader, Specialization

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

TIMEOUT = 300  # seconds for a call; a small board may take a minute to compile one kernel
OPEN_SECONDS = 120
EXIT_SECONDS = 10
LAST_LINES = 20  # of what a process printed before it died

# Not multiprocessing, whose processes would run the caller's main script again.
_MAIN = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"

_log = logging.getLogger("gcops")


class CrashError(DeviceError):
    """The driver crashed, hung, lost the device or failed a Vulkan call."""


class Worker:
    """Runs functions on a device in another process. After a crash, the next call starts a new one.

    `kernels` describes the pipelines that the last call asked for, in order. What gcops logs there
    is logged here.
    """

    def __init__(
        self,
        info: DeviceInfo,
        validate: bool = False,
        timeout: float = TIMEOUT,
        sanitize: bool = False,
    ) -> None:
        self.info, self._timeout = info, timeout
        self._opening = info.index, info.name, validate, sanitize
        self._process: _Process | None = None
        self.kernels: list[str] = []

    def call(
        self,
        function: Callable[Concatenate[Device, Parameters], Result],
        /,
        *arguments: Parameters.args,
        **options: Parameters.kwargs,
    ) -> Result:
        """`function(device, ...)`, all of which must pickle. It raises that function's errors.

        A DeviceError that is no CrashError means that the device could not be opened.
        """
        self.kernels = []
        process = self._process = self._process or self._open()
        try:
            result: Result = process.ask(
                (function, arguments, options), self._timeout, self.kernels
            )
        except DeviceError as error:
            self._kill()
            raise CrashError(str(error)) from None
        except KeyboardInterrupt:
            self._kill()
            raise
        return result

    def close(self) -> None:
        if self._process:
            self._process.finish()
        self._kill()

    def _open(self) -> "_Process":
        process = _Process()
        try:
            process.ask(self._opening, OPEN_SECONDS, [])
        except BaseException as error:
            process.kill()
            if isinstance(error, DeviceError):
                raise DeviceError(f"{self.info.name} can't be opened: {error}") from None
            raise
        return process

    def _kill(self) -> None:
        if self._process:
            self._process.kill()
        self._process = None


class _Process:
    """The caller's end. Requests and replies are pickles, on the standard input and output."""

    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (`kill` closes it)
        self._child = subprocess.Popen(
            [sys.executable, "-c", _MAIN, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        assert self._child.stdin
        self._requests = self._child.stdin
        # A thread reads, since Windows can't wait for a pipe with a timeout.
        self._replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=[self._child.stdout], daemon=True).start()

    def _listen(self, pipe: IO[bytes]) -> None:
        try:
            with pipe, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    self._replies.put(pickle.load(pipe))
        finally:
            self._replies.put(("ended", None))

    def ask(self, request: object, seconds: float, kernels: list[str]) -> Any:
        """The reply. The pipelines that are asked for on the way are added to `kernels`."""
        self._log.seek(0)  # the process shares the position
        self._log.truncate()
        with suppress(OSError):  # the listener will say that it has ended
            _send(self._requests, request)
        deadline = time.monotonic() + seconds
        while True:
            try:
                kind, value = self._replies.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                raise DeviceError(f"it hung: no answer in {seconds:g} s") from None
            if kind == "result":
                return value
            if kind == "error":
                raise value
            if kind == "ended":
                raise DeviceError(self._cause_of_death())
            if kind == "log":
                _log.log(*value)
            elif value not in kernels:
                kernels.append(value)

    def _cause_of_death(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(EXIT_SECONDS)
        status = self._child.returncode or 0
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status:#x}"
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return "\n  ".join([f"the process died ({cause})", *lines[-LAST_LINES:]])

    def finish(self) -> None:
        """Lets the process end by itself, and so save its pipeline cache."""
        with suppress(OSError, subprocess.TimeoutExpired):
            _send(self._requests, None)
            self._child.wait(EXIT_SECONDS)

    def kill(self) -> None:
        self._child.kill()
        with suppress(subprocess.TimeoutExpired):  # it may be stuck in the kernel's driver
            self._child.wait(EXIT_SECONDS)
        with suppress(OSError):
            self._requests.close()
        self._log.close()


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def serve() -> None:
    """The worker's end. The first request names the device, and None is the last."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # drivers print
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=[incoming, requests], daemon=True).start()
    sending = threading.Lock()  # a model's pipelines are built on several threads

    def reply(kind: str, value: object) -> None:
        with sending:
            _send(outgoing, (kind, value))

    class Forwarder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            reply("log", (record.levelno, record.getMessage()))

    _log.addHandler(Forwarder())
    try:
        device = _open_device(*requests.get())
    except GcopsError as error:
        reply("error", error)
        return
    _announce_pipelines(device, lambda kernel: reply("kernel", kernel))
    reply("result", None)

    with as_default(device):
        for function, arguments, options in iter(requests.get, None):
            device._executables.clear()  # a cached plan would ask for no pipeline
            try:
                reply("result", function(device, *arguments, **options))
            except GcopsError as error:
                reply("error", error)
            except Exception:
                reply("error", GcopsError(traceback.format_exc().rstrip()))


def _receive(pipe: IO[bytes], requests: "queue.SimpleQueue[Any]") -> None:
    """On its own thread, so that a process that hangs still ends when its caller is gone."""
    try:
        while (request := pickle.load(pipe)) is not None:
            requests.put(request)
    except Exception:
        traceback.print_exc()
        os._exit(1)
    requests.put(None)


def _open_device(index: int, name: str, validate: bool, sanitize: bool) -> Device:
    info = choose(index)
    if info.name != name:  # a GPU that is lost may leave the list
        raise DeviceError(f"device {index} is now {info.name}")
    return Device(info, validate=validate, sanitize=sanitize)


def _announce_pipelines(device: Device, announce: Callable[[str], None]) -> None:
    """Before each is built, since that is where a driver most often dies."""
    get = device._pipelines.get

    def announced(shader: Shader, constants: Specialization, subgroup_size: int) -> Any:
        announce(describe(shader, constants, subgroup_size))
        return get(shader, constants, subgroup_size)

    device._pipelines.get = announced  # type: ignore[assignment]
