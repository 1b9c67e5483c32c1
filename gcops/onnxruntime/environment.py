"""The module's own functions. gcops has no telemetry, log, thread pool or arena to set up."""

from dataclasses import dataclass
from typing import Any

from gcops.onnxruntime import errors
from gcops.onnxruntime.enums import OrtAllocatorType, OrtMemType
from gcops.ops.random import seed_the_unseeded
from gcops.runtime.device import default_device

VERSION = "1.32.0"  # of the interface that this follows; stand_in/ has it in its metadata too


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"gcops, with the interface of onnxruntime {VERSION}"


def print_debug_info() -> None:
    print(f"{get_build_info()}, on {default_device().name}")


def has_collective_ops() -> bool:
    return False


def set_seed(seed: int, /) -> None:
    """Makes random nodes with no seed repeatable, in the sessions that first run after this."""
    seed_the_unseeded(seed)


def _no_effect(*arguments: object, **keywords: object) -> None:
    """It sets up a part of onnxruntime that gcops has no need of."""


create_and_register_allocator = _no_effect
create_and_register_allocator_v2 = _no_effect
disable_telemetry_events = _no_effect
enable_telemetry_events = _no_effect
preload_dlls = _no_effect
register_execution_provider_library = _no_effect
set_default_logger_callback = _no_effect
set_default_logger_severity = _no_effect
set_default_logger_verbosity = _no_effect
set_global_thread_pool_sizes = _no_effect
unregister_execution_provider_library = _no_effect


class OrtArenaCfg:
    __init__ = _no_effect


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


class _Lacking:
    """Programs name these classes in annotations and `isinstance`, so they must exist."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        raise errors.NotImplemented(f"gcops lacks onnxruntime's {type(self).__name__}")


class AdapterFormat(_Lacking): ...


class LoraAdapter(_Lacking): ...


class ModelCompiler(_Lacking): ...


class SparseTensor(_Lacking): ...
