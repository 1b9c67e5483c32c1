"""Errors that show only once the device has run the work: faults, findings and validation messages.

Each belongs to the thread that submitted the work, and is raised by that thread's next wait.
"""

import logging
import threading
from collections import deque
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from gcops_native import vulkan

from gcops.core.errors import FaultError, GcopsError, ValidationError
from gcops.lowering.faults import fault_message
from gcops.runtime.sanitizer import Sanitizer
from gcops.runtime.validation.layer import take_messages

MAX_KEPT = 256  # messages for one thread, and errors of threads that have ended

# What no thread can raise is logged. A warning could become an exception in the wrong thread.
_log = logging.getLogger("gcops")


class ThreadToken:
    """Lives in a thread's local storage, so that it dies when the thread ends."""


@dataclass
class _Inbox:
    thread_name: str
    messages: dict[object, str] = field(default_factory=dict)  # by `Message.key`


class DeferredErrors:
    """One device's deferred errors, by `vulkan.current_thread()`."""

    def __init__(self, queue: vulkan.Queue, validating: bool, sanitizer: Sanitizer) -> None:
        self._queue, self._validating, self._sanitizer = queue, validating, sanitizer
        self._tokens: WeakValueDictionary[int, ThreadToken] = WeakValueDictionary()
        self._inboxes: dict[int, _Inbox] = {}
        self._orphaned: deque[GcopsError] = deque(maxlen=MAX_KEPT)
        self._lock = threading.RLock()

    def register_thread(self) -> ThreadToken:
        thread = vulkan.current_thread()
        token = self._tokens.setdefault(thread, ThreadToken())
        self._inboxes.setdefault(thread, _Inbox(threading.current_thread().name))
        return token

    def wait(self) -> None:
        """Waits for all work, and hands each error to its thread."""
        # Listed before the wait, so that all their work has finished after it.
        ended = (
            [x for x in list(self._inboxes) if x not in self._tokens]
            if len(self._inboxes) > 1
            else ()
        )
        self._queue.sync()
        if self._validating:
            self._deliver_messages()
        for thread in ended:
            self._close_inbox(thread)

    def raise_own(self) -> None:
        """After a wait, raises the calling thread's error."""
        if error := self._take(vulkan.current_thread()):
            try:
                raise error
            finally:
                del error  # else a cycle through this frame would keep the caller's tensors alive

    def take_all(self) -> list[GcopsError]:
        """Every thread's errors, ended threads' too. No work may be in flight."""
        with self._lock:
            errors = [*self._orphaned]
            self._orphaned.clear()
            for thread in list(self._inboxes):
                while error := self._take(thread):
                    errors.append(error)
        return errors

    def note_read(self, buffer: vulkan.Buffer) -> None:
        """After a wait, warns if the thread that allocated `buffer` has a fault not yet raised."""
        code = self._queue.fault(buffer.thread)
        if code and (inbox := self._inboxes.get(buffer.thread)):
            _log.warning(
                "gcops: a tensor from thread '%s' was read and may be wrong, since that thread "
                "has not yet waited for work that failed: %s",
                inbox.thread_name,
                fault_message(code),
            )

    def _deliver_messages(self) -> None:
        # Under the lock, or a thread could miss a message that another has taken but not delivered.
        with self._lock:
            for message in take_messages(self._queue):
                # Where the layer names no dispatch and reports from a thread of its own, the
                # message goes to the thread that waits.
                inbox = self._inboxes.get(message.thread) or self._inboxes[vulkan.current_thread()]
                if len(inbox.messages) < MAX_KEPT:
                    inbox.messages.setdefault(message.key, message.text)

    def _take(self, thread: int) -> GcopsError | None:
        inbox = self._inboxes[thread]
        reports = self._queue.take_reports(thread)
        findings = self._sanitizer.findings_in(reports) if reports else []
        if findings or inbox.messages:
            with self._lock:
                messages, inbox.messages = inbox.messages, {}
            return ValidationError("\n\n".join([*findings, *messages.values()]))
        code = self._queue.take_fault(thread)
        return FaultError(fault_message(code)) if code else None

    def _close_inbox(self, thread: int) -> None:
        with self._lock:
            if thread in self._tokens or thread not in self._inboxes:
                return
            name = self._inboxes[thread].thread_name
            while error := self._take(thread):
                self._orphaned.append(error)
                _log.error("gcops: thread '%s' ended before it saw this error: %s", name, error)
            del self._inboxes[thread]
