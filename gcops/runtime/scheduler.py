"""A device's scheduler: the order in which its work is recorded, synchronized and submitted."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Protocol, TypeAlias

from gcops_native import vulkan

from gcops.core.errors import ArgumentError, GcopsError
from gcops.runtime.deferred_errors import DeferredErrors
from gcops.runtime.events import deliver_events
from gcops.runtime.sanitizer import Sanitizer

Command: TypeAlias = (
    vulkan.Dispatch
    | vulkan.Transfer
    | vulkan.ImageCopy
    | vulkan.Fill
    | vulkan.Barrier
    | vulkan.Flush
)

# Submit batching: the longest that a deferred submit waits for later work to join it.
BATCHING_SECONDS = 0.002

_BARRIER = vulkan.Commands([vulkan.Barrier()])


class Bound(Protocol):
    """Work with its tensors: a layer, or what `Kernel.bind` returns."""

    def _enqueue(self, scheduler: "Scheduler", flush: bool) -> None: ...


class Recording:
    """Work that was recorded once, on fixed tensors, which it keeps alive."""

    def __init__(self, scheduler: "Scheduler") -> None:
        self._scheduler = scheduler
        self._work: tuple[vulkan.Commands, vulkan.Recording] | None = None

    def replay(self) -> None:
        """Runs it all, and does not wait. It is one submit, unless too long for the device."""
        if self._work is None:
            raise ArgumentError("a recording replays only after its `with` block has finished")
        self._scheduler._replay(*self._work, [])


class _ThreadState(threading.local):
    def __init__(self, errors: DeferredErrors) -> None:
        self.recorded: list[Command] | None = None  # a list while inside scheduler.record()
        self.token = errors.register_thread()


class Scheduler:
    """Records dispatches, adds barriers where their bytes overlap, and submits them."""

    def __init__(self, queue: vulkan.Queue, validating: bool, sanitizer: Sanitizer) -> None:
        self._queue = queue
        self._errors = DeferredErrors(queue, validating, sanitizer)
        self._thread = _ThreadState(self._errors)
        # One lasting thread: the device would go idle while a new one starts.
        self._timer = ThreadPoolExecutor(1, "gcops-submits")
        self._timer_running = False

    @property
    def auto_barriers(self) -> bool:
        """Whether a barrier is added where two dispatches of one submit need one and have none."""
        return self._queue.auto_barriers

    @auto_barriers.setter
    def auto_barriers(self, on: bool) -> None:
        self._queue.auto_barriers = bool(on)

    def dispatch(self, kernel: Bound, flush: bool = True) -> None:
        """Records a bound kernel or a layer. `flush` submits what is recorded, without waiting."""
        if isinstance(kernel, type) or not hasattr(kernel, "_enqueue"):
            raise ArgumentError(
                f"dispatch: needs a layer or kernel.bind(...), got {type(kernel).__name__}"
            )
        kernel._enqueue(self, bool(flush))

    def memory_barrier(self) -> None:
        """Makes the dispatches after it wait for, and see the writes of, those before it."""
        self._run(_BARRIER, [], flush=False)

    def sync(self) -> None:
        """Submits what is recorded, waits for all work, and raises this thread's errors."""
        if self._thread.recorded is not None:
            raise ArgumentError("nothing runs inside scheduler.record(), so nothing can be read")
        self._errors.wait()
        deliver_events()
        self._errors.raise_own()

    @contextmanager
    def record(self) -> Iterator[Recording]:
        """Records this thread's work instead of running it, for `Recording.replay`."""
        recording, outer = Recording(self), self._thread.recorded
        self._thread.recorded = []
        try:
            yield recording
            commands = vulkan.Commands(self._thread.recorded)
            recording._work = commands, vulkan.Recording(commands)
        finally:
            self._thread.recorded = outer

    def _run(
        self, commands: vulkan.Commands, buffers: Sequence[vulkan.Buffer], flush: bool
    ) -> None:
        if self._thread.recorded is None:
            if not flush:
                self._queue.submit_deferred()  # so that the timer never submits unflushed work
            if self._queue.run(commands, buffers, flush):
                self._submit_deferred_soon()
            deliver_events()
        else:
            self._thread.recorded += commands.bound(buffers)

    def _run_now(self, commands: vulkan.Commands, buffers: Sequence[vulkan.Buffer]) -> None:
        """For a caller that is about to wait, and so gains nothing from a deferred submit."""
        if self._thread.recorded is None and self._queue.run(commands, buffers, True):
            self._queue.submit_deferred()

    def _replay(
        self,
        commands: vulkan.Commands,
        recording: vulkan.Recording,
        buffers: Sequence[vulkan.Buffer],
    ) -> None:
        if self._thread.recorded is None:
            if self._queue.replay(recording, buffers):
                self._submit_deferred_soon()
            deliver_events()
        else:
            self._thread.recorded += commands.bound(buffers)

    def _submit_deferred_soon(self) -> None:
        if self._timer_running:
            return
        self._timer_running = True
        try:
            self._timer.submit(self._submit_deferred, BATCHING_SECONDS)
        except RuntimeError:  # the thread is gone once the interpreter exits
            self._submit_deferred(0)

    def _submit_deferred(self, delay: float) -> None:
        time.sleep(delay)
        self._timer_running = False
        with suppress(GcopsError):  # a lost device says so again at the next call
            self._queue.submit_deferred()


def sync_all_threads(scheduler: Scheduler) -> None:
    """`sync` for the end of a test, once other threads are idle: it raises their errors too."""
    try:
        scheduler.sync()
    finally:
        others = scheduler._errors.take_all()  # so that none is left for the next test
    if others:
        raise others[0]
