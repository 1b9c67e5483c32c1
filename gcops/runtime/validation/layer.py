"""The Khronos validation layer: its settings, and its messages."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from weakref import WeakValueDictionary

from gcops_native import vulkan

from gcops.core.errors import ValidationError
from gcops.runtime.validation.instrumentation import (
    with_checked_atomics,
    with_unchecked_addresses,
    without_lines,
)
from gcops.runtime.validation.loop_guards import with_loop_guards
from gcops.runtime.validation.messages import Message, explain
from gcops.spirv.opcodes import Capability
from gcops.spirv.shader import Shader

# The layer's notices about its own settings and speed. Any other message is an error.
NOTICES = frozenset(
    {
        "VALIDATION-SETTINGS",
        "WARNING-Setting-Limit-Adjusted",
        "GPUAV-Compile-time-general-buffer",
        "WARNING-vkGetDeviceProcAddr-device",  # about a call that an older loader makes itself
    }
)
# Older layers advise another layout for copying images, under the ID of a real error.
LAYOUT_ADVICE = b"For optimal performance VkImage"

FIRST_WITH_NAMED_SETTINGS = 1 << 22 | 4 << 12  # version 1.4
SETTINGS = {
    "VK_LAYER_VALIDATE_SYNC": "1",
    "VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "1",  # else no hazard between dispatches is seen
    "VK_LAYER_GPUAV_ENABLE": "1",
    "VK_LAYER_GPUAV_POST_PROCESS_DESCRIPTOR_INDEXING": "0",  # slow; gcops checks the types
    "VK_LAYER_DUPLICATE_MESSAGE_LIMIT": "0",
}
OLDER_SYNCHRONIZATION = (
    "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
    "VALIDATION_CHECK_ENABLE_SYNCHRONIZATION_VALIDATION_QUEUE_SUBMIT",
)
OLDER_BOUNDS_CHECKS = ("VK_VALIDATION_FEATURE_ENABLE_GPU_ASSISTED_EXT",)

_shaders: WeakValueDictionary[int, Shader] = WeakValueDictionary()


def _settings(checks_bounds: bool) -> dict[str, str]:
    if not _layer_is_old():
        return SETTINGS | {"VK_LAYER_GPUAV_DESCRIPTOR_CHECKS": str(int(checks_bounds))}
    enabled = OLDER_SYNCHRONIZATION + (OLDER_BOUNDS_CHECKS if checks_bounds else ())
    return {
        "VK_LAYER_ENABLES": os.pathsep.join(enabled),
        "VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "1",
    }


@contextmanager
def layer_settings(checks_bounds: bool) -> Iterator[None]:
    """Sets the variables that the layer reads while an instance is made.

    The sanitizer checks bounds itself. The layer would check its shadow too, which is very slow.
    """
    if not vulkan.validation_layer_version():
        raise ValidationError(
            "validation needs the Khronos validation layer, which is not installed: "
            "`apt-get install vulkan-validationlayers`, or `vulkan-validation-layers` "
            "from conda-forge"
        )
    settings = _settings(checks_bounds)
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


@cache
def _layer_is_old() -> bool:
    return vulkan.validation_layer_version() < FIRST_WITH_NAMED_SETTINGS


def instrumented(shader: Shader, on_cpu: bool, checks_bounds: bool) -> bytes:
    """Remembers `shader`, so that messages can name its bindings, and returns the code to run."""
    _shaders[id(shader)] = shader
    if not (
        checks_bounds
        or Capability.PHYSICAL_STORAGE_BUFFER_ADDRESSES in shader.interface.capabilities
    ):
        return shader.spirv
    return _instrumented_code(shader.spirv, on_cpu)


@lru_cache(maxsize=256)
def _instrumented_code(spirv: bytes, on_cpu: bool) -> bytes:
    code = with_checked_atomics(spirv)
    # An old layer locates an access only by its instruction's index, which OpLine would shift.
    if _layer_is_old():
        return without_lines(with_unchecked_addresses(code) if on_cpu else code)
    return with_loop_guards(code) if on_cpu else code


def take_messages(queue: vulkan.Queue) -> list[Message]:
    messages = queue.take_validation_messages()
    faults = (x for x in messages if x.id not in NOTICES and LAYOUT_ADVICE not in x.text)
    return [explain(x, _shaders) for x in faults]
