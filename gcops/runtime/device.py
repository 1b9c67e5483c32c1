"""An open device, and the default one."""

import os
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

from gcops_native import vulkan

from gcops.core.cache import LruCache
from gcops.core.capabilities import MAX_TENSOR_BYTES
from gcops.core.errors import ArgumentError, DeviceError, OutOfMemoryError
from gcops.runtime.discovery import DeviceInfo, capabilities_of, choose
from gcops.runtime.memory_limits import memory_limits
from gcops.runtime.pipelines import Pipelines, disk_cache
from gcops.runtime.sanitizer import Sanitizer
from gcops.runtime.scheduler import Scheduler
from gcops.runtime.submit_budget import submit_budget
from gcops.runtime.validation.layer import layer_settings

MAX_EXECUTABLES = 2048
MAX_TABLE_BYTES = 256 << 20  # of the constants in those plans, such as a long FFT's
MAX_SCALARS = 256

_FIRST_PROCESS = os.getpid()
_opening = threading.RLock()


class MemoryUsage(NamedTuple):
    buffers: int
    used_bytes: int
    peak_bytes: int
    reserved_bytes: int  # the pool's, used or not


class _DummyBuffers(NamedTuple):
    """For the bindings that a dispatch leaves unused, since Vulkan needs a buffer in each."""

    read: vulkan.Buffer
    written: vulkan.Buffer


class _Executables(LruCache[object, Any]):
    """By operator and tensor infos. Eager calls look in `calls` first, which is faster."""

    def __init__(self) -> None:
        super().__init__(MAX_EXECUTABLES)
        self.calls = vulkan.CallCache(MAX_EXECUTABLES)
        self._table_bytes = 0

    def make_room(self, table_bytes: int) -> None:
        """For a plan with so many bytes of new constants. Where they don't fit, it starts anew."""
        if self._table_bytes + table_bytes > MAX_TABLE_BYTES:
            self.clear()
        self._table_bytes += table_bytes

    def clear(self) -> None:
        super().clear()
        self.calls.clear()
        self._table_bytes = 0


class Device:
    """A Vulkan device, chosen by a `DeviceInfo`, an index or part of its name.

    With `validate`, the Khronos layer and gcops's own checks run on all its work. With `sanitize`,
    its shaders are instrumented to find races and other faults inside a dispatch.
    """

    def __init__(
        self,
        which: DeviceInfo | int | str | None = None,
        *,
        validate: bool = False,
        sanitize: bool = False,
    ):
        self.info = choose(which)
        self.validate, self.sanitize = bool(validate), bool(sanitize)
        self._sanitizer = Sanitizer(self.info, self.sanitize)
        self.capabilities = capabilities_of(self.info)
        if self.sanitize:  # instrumented, the largest concat kernel takes minutes to build
            tuning = replace(self.capabilities.tuning, large_concat_batches=False)
            self.capabilities = replace(self.capabilities, tuning=tuning)

        # The layer rewrites shaders, so its pipelines stay out of the cache.
        entry = None if validate else disk_cache(self.info)
        cached = (entry and entry.read()) or b""
        with _opening, layer_settings(checks_bounds=not sanitize) if validate else nullcontext():
            self._queue = _open_queue(self.info, self.validate, cached)
        self._pipelines = Pipelines(self._queue, self.validate, self.sanitize, self.info)
        if entry:
            weakref.finalize(self, self._pipelines.save, entry, len(cached))

        self.scheduler = Scheduler(self._queue, self.validate, self._sanitizer)
        self._executables = _Executables()
        self._scalars: LruCache[bytes, vulkan.Buffer] = LruCache(MAX_SCALARS)
        self._dummy_buffers = _DummyBuffers(self._allocate(1), self._allocate(1))

    @property
    def name(self) -> str:
        return self.info.name

    def __repr__(self) -> str:
        options = [f", {name}=True" for name in ("validate", "sanitize") if getattr(self, name)]
        return f"Device({self.name!r}{''.join(options)})"

    def memory(self, reset_peak: bool = False) -> MemoryUsage:
        """The device memory that tensors and scratch hold."""
        usage = self._queue.usage()
        if reset_peak:
            self._queue.reset_peak()
        return MemoryUsage(usage.buffers, usage.used_bytes, usage.peak_bytes, usage.reserved_bytes)

    def release_memory(self) -> None:
        """Waits, drops cached plans, and gives all unused memory back to the driver."""
        self._executables.clear()
        self._scalars.clear()
        self._queue.release_memory()

    def _allocate(self, nbytes: int, on_host: bool = False) -> vulkan.Buffer:
        if nbytes > MAX_TENSOR_BYTES:
            raise OutOfMemoryError(f"can't allocate {nbytes} bytes on {self.name}")
        return self._queue.allocate(nbytes, on_host)


def _open_queue(info: DeviceInfo, validate: bool, cached_pipelines: bytes) -> vulkan.Queue:
    budget, limits = submit_budget(info), memory_limits(info)
    try:
        return vulkan.Queue(info.index, validate, cached_pipelines, budget, limits)
    except IndexError:
        raise DeviceError(f"there is no Vulkan device {info.index} ({info.name})") from None
    except DeviceError as error:
        if os.getpid() == _FIRST_PROCESS:
            raise
        raise DeviceError(
            f"{info.name} can't be opened after fork() ({error}): "
            "start processes with the 'spawn' method"
        ) from None


_default: Device | None = None


def validates_by_default() -> bool:
    return os.environ.get("GCOPS_VALIDATE", "") not in ("", "0")


def sanitizes_by_default() -> bool:
    return os.environ.get("GCOPS_SANITIZE", "") not in ("", "0")


def default_device() -> Device:
    """The device that GCOPS_DEVICE names, else the best one.

    GCOPS_VALIDATE=1 validates it, and GCOPS_SANITIZE=1 sanitizes it.
    """
    global _default
    if _default is None:
        with _opening:
            _default = _default or Device(
                validate=validates_by_default(), sanitize=sanitizes_by_default()
            )
    return _default


def opened_default() -> Device | None:
    return _default


@contextmanager
def as_default(device: Device) -> Iterator[None]:
    """Makes `device` the default one, for all threads."""
    global _default
    previous, _default = _default, device
    try:
        yield
    finally:
        _default = previous


def as_device(device: object) -> Device:
    return check_device(device) or default_device()


def check_device(device: object) -> Device | None:
    if device is not None and not isinstance(device, Device):
        raise ArgumentError(f"device must be a gcops.Device, got {device!r}")
    return device


def _forget_default() -> None:
    global _default, _opening
    _default, _opening = None, threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_default)
