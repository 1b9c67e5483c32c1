"""A device's pipelines: the recent ones in memory, and the driver's cache of them on disk."""

import struct
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version

from gcops_native import vulkan

from gcops.core.cache import CacheEntry
from gcops.core.errors import GcopsError
from gcops.runtime.discovery import DeviceInfo
from gcops.runtime.validation.layer import instrumented
from gcops.spirv.loop_hints import without_unroll_hints
from gcops.spirv.shader import Shader, Specialization

MAX_PIPELINES = 2048
MAX_DISK_BYTES = 128 << 20


def disk_cache(info: DeviceInfo) -> CacheEntry:
    adapter = info._adapter
    key = info.name, info.driver, adapter.driver_version, adapter.cache_uuid, version("gcops")
    return CacheEntry("pipelines", *key)


def describe(shader: Shader, constants: Specialization, subgroup_size: int) -> str:
    """For people. It leaves out the constants that are 0."""
    given = dict(constants)
    words = [
        f"{name}={struct.unpack(constant.format, given[constant.id])[0]}"
        for name, constant in shader.interface.constants.items()
        if any(given.get(constant.id, b""))
    ]
    required = f", in subgroups of {subgroup_size}" if subgroup_size else ""
    return f"{shader.name}({', '.join(words)}){required}"


def build(
    queue: vulkan.Queue,
    shader: Shader,
    spirv: bytes,
    constants: Specialization,
    subgroup_size: int,
    capture_statistics: bool = False,
) -> vulkan.Pipeline:
    """`spirv` is the shader's code, or a rewriting of it."""
    interface = shader.interface
    descriptors = [
        vulkan.Descriptor(binding.set, binding.number, element, binding.type)
        for binding in interface.bindings
        for element in range(binding.descriptors)
    ]
    return queue.pipeline(
        spirv,
        interface.entry_point,
        descriptors,
        dict(constants),
        interface.push_bytes,
        subgroup_size,
        id(shader),
        capture_statistics,
    )


class Pipelines:
    def __init__(
        self, queue: vulkan.Queue, validating: bool, sanitizing: bool, info: DeviceInfo
    ) -> None:
        self._queue = queue

        @lru_cache(maxsize=MAX_PIPELINES)
        def get(shader: Shader, constants: Specialization, subgroup_size: int) -> vulkan.Pipeline:
            on_cpu = info.kind == "CPU"
            spirv = instrumented(shader, on_cpu, not sanitizing) if validating else shader.spirv
            if "SwiftShader" in info.name:  # it runs out of memory as it unrolls nested loops
                spirv = without_unroll_hints(spirv)
            return build(queue, shader, spirv, constants, subgroup_size)

        self.get = get

    def save(self, entry: CacheEntry, loaded_bytes: int) -> None:
        """Stores the driver's cache if it has grown. One that is too large starts again."""
        # The device may be lost or belong to the parent process, and the host may have no room.
        with suppress(GcopsError, MemoryError):
            data = self._queue.cached_pipelines()
            if len(data) > loaded_bytes:
                entry.write(data if len(data) <= MAX_DISK_BYTES else b"")
