"""Execution providers and devices. Whichever a program names, a Vulkan device does the work."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias

from gcops.onnxruntime.enums import OrtHardwareDeviceType
from gcops.onnxruntime.errors import InvalidArgument
from gcops.runtime.device import Device, default_device
from gcops.runtime.discovery import devices

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
DEVICE_TYPES = ("cpu", "vulkan", "cuda", "gpu", "webgpu", "dml")  # all but the first are Vulkan

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[Any, Any]]]
ProviderOptions: TypeAlias = Sequence[Mapping[Any, Any]]


def get_available_providers() -> list[str]:
    """The CPU's comes first: a package that finds CUDA's there hands over CUDA pointers."""
    return [CPU, CUDA]


def get_all_providers() -> list[str]:
    return get_available_providers()


def get_device() -> str:
    return "GPU"


def chosen_providers(
    providers: Providers | None, provider_options: ProviderOptions | None
) -> dict[str, dict[str, str]]:
    """What a session reports: the CPU provider, then CUDA's if it was named, with their options."""
    chosen: dict[str, dict[str, str]] = {CPU: {}}
    for name, options in _with_options(providers, provider_options):
        if name in (CPU, CUDA):
            chosen[name] = {"device_id": "0"} if name == CUDA else {}  # packages look this up
            chosen[name] |= {str(key): str(value) for key, value in options.items()}
        else:
            warnings.warn(f"gcops runs this session in place of {name!r}", stacklevel=3)
    return chosen


def _with_options(
    providers: Providers | None, provider_options: ProviderOptions | None
) -> list[tuple[str, Mapping[Any, Any]]]:
    if providers is None:
        return []
    listed: list[Any] = [providers] if isinstance(providers, str) else list(providers)
    if provider_options is not None:
        if len(provider_options) != len(listed):
            raise InvalidArgument("needs one dict of provider_options for each of the providers")
        listed = list(zip(listed, provider_options, strict=True))
    pairs: list[tuple[str, Mapping[Any, Any]]] = []
    for provider in listed:
        match provider:
            case str():
                pairs.append((provider, {}))
            case [str(name), Mapping() as options]:
                pairs.append((name, options))
            case _:
                raise InvalidArgument(f"a provider is a name, or one with a dict, got {provider!r}")
    return pairs


def device_at(device_type: str, device_id: int) -> Device | None:
    """None stands for the host."""
    if device_type not in DEVICE_TYPES:
        raise InvalidArgument(f"the device type must be among {DEVICE_TYPES}, got {device_type!r}")
    return None if device_type == "cpu" else numbered_device(device_id)


def numbered_device(device_id: int | str) -> Device:
    """The default device is number 0, and the others of its kind follow."""
    default = default_device()
    if str(device_id) == "0":
        return default
    others = [x for x in devices() if x.kind == default.info.kind and x != default.info]
    indices = {str(n): x.index for n, x in enumerate(others, 1)}
    if str(device_id) not in indices:
        raise InvalidArgument(f"device_id must be from 0 to {len(others)}, got {device_id!r}")
    return _opened(indices[str(device_id)])


@cache
def _opened(index: int) -> Device:
    default = default_device()
    return Device(index, validate=default.validate, sanitize=default.sanitize)


class OrtDevice:
    def __init__(self, on_host: bool, device_id: int) -> None:
        self._on_host, self._device_id = on_host, device_id

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        return OrtDevice(device_at(ort_device_name, device_id) is None, device_id)

    def device_id(self) -> int:
        return self._device_id

    def device_type(self) -> int:
        return OrtHardwareDeviceType.CPU if self._on_host else OrtHardwareDeviceType.GPU


@dataclass(frozen=True)
class OrtHardwareDevice:
    type: OrtHardwareDeviceType
    vendor: str
    device_id: int
    metadata: dict[str, str]


@dataclass(frozen=True)
class OrtEpDevice:
    ep_name: str
    device: OrtHardwareDevice
    ep_vendor: str = "gcops"
    ep_metadata: dict[str, str] = field(default_factory=dict)
    ep_options: dict[str, str] = field(default_factory=dict)


def get_ep_devices() -> list[OrtEpDevice]:
    """The default device, once under each provider's name."""
    info = default_device().info
    kind = OrtHardwareDeviceType.CPU if info.kind == "CPU" else OrtHardwareDeviceType.GPU
    hardware = OrtHardwareDevice(kind, info.driver, 0, {"Description": info.name})
    return [OrtEpDevice(name, hardware) for name in get_available_providers()]
