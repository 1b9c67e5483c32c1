"""The devices that Vulkan offers, and the choice among them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from gcops_native import vulkan

from gcops.core import tuning
from gcops.core.capabilities import FEATURES, MAX_BINDING_BYTES, MAX_BINDINGS, Capabilities
from gcops.core.errors import ArgumentError, DeviceError
from gcops.runtime.stored_model import StoredModel

# Vulkan's device types, the preferred first.
KINDS = {
    "DiscreteGpu": "discrete GPU",
    "IntegratedGpu": "integrated GPU",
    "VirtualGpu": "virtual GPU",
    "Other": "other",
    "Cpu": "CPU",
}
VULKAN_1_1 = 1 << 22 | 1 << 12  # as VK_MAKE_API_VERSION packs them
VULKAN_1_2 = 1 << 22 | 2 << 12
VULKAN_1_3 = 1 << 22 | 3 << 12
VECTOR_LOAD_BYTES = 16

# For drivers that don't say how many compute units they have.
USUAL_COMPUTE_UNITS = {"discrete GPU": 48, "CPU": os.cpu_count() or 1}
FEW_COMPUTE_UNITS = 12


@dataclass(frozen=True)
class DeviceInfo:
    """A device that can be opened with `gcops.Device(info)`."""

    index: int
    name: str
    kind: str
    driver: str
    limits: Mapping[str, int] = field(repr=False, compare=False)
    features: frozenset[str] = field(repr=False)
    _adapter: vulkan.AdapterInfo = field(repr=False, compare=False)


@cache
def _discover() -> tuple[DeviceInfo, ...]:
    if "LP_NATIVE_VECTOR_WIDTH" in os.environ:
        # Mesa 22's lavapipe would take code from its cache that was compiled for another width.
        os.environ.setdefault("MESA_SHADER_CACHE_DISABLE", "true")
    return tuple(
        DeviceInfo(n, x.name, KINDS[x.kind], x.driver.strip(), x.limits, frozenset(x.features), x)
        for n, x in enumerate(vulkan.adapters())
    )


def devices() -> list[DeviceInfo]:
    """What Vulkan offers. With no driver, a DeviceError that says what to install."""
    return list(_discover())


def is_supported(info: DeviceInfo) -> bool:
    return bool(info._adapter.api_version >= VULKAN_1_1)


def choose(which: DeviceInfo | int | str | None) -> DeviceInfo:
    """By index or part of a name; with None, by GCOPS_DEVICE. The best of those that match."""
    if isinstance(which, DeviceInfo):
        return which
    wanted = os.environ.get("GCOPS_DEVICE", "") if which is None else str(which)
    matches = [
        info
        for info in devices()
        if is_supported(info)
        and (str(info.index) == wanted if wanted.isdigit() else _is_named(info, wanted))
    ]
    if not matches:
        offered = "; ".join(f"{info.index}: {info.name}" for info in devices())
        raise DeviceError(f"no Vulkan 1.1 device matches '{wanted}'. There is {offered}")
    return min(matches, key=_preference)


def _is_named(info: DeviceInfo, part: str) -> bool:
    # lavapipe calls its device llvmpipe.
    return part.lower().replace("lavapipe", "llvmpipe") in info.name.lower()


def _preference(info: DeviceInfo) -> tuple[int, int]:
    # Of two lavapipes the newer is several times as fast.
    newness = info._adapter.api_version if info.kind == "CPU" else 0
    return list(KINDS.values()).index(info.kind), -newness


def versions_of(info: DeviceInfo) -> dict[str, str]:
    """For a bug report. Each vendor packs its driver's version in its own way."""
    adapter = info._adapter
    api = adapter.api_version
    return {
        "vendor ID": f"{adapter.vendor:#06x}",
        "driver version": f"{adapter.driver_version:#x}",
        "Vulkan": f"{api >> 22 & 0x7F}.{api >> 12 & 0x3FF}.{api & 0xFFF}",
    }


def disabled_features() -> frozenset[str]:
    names = frozenset(os.environ.get("GCOPS_DISABLE", "").replace(",", " ").split())
    if unknown := names - FEATURES:
        raise ArgumentError(
            f"GCOPS_DISABLE takes {', '.join(sorted(FEATURES))}; got {', '.join(sorted(unknown))}"
        )
    return names


def stored_model(info: DeviceInfo) -> StoredModel:
    """Where `gcops tune` keeps its result. With other features on, there are other tiles."""
    features = sorted(info.features - disabled_features())
    return StoredModel(info.name, info.driver, info._adapter.driver_version, features)


def _tuning_of(info: DeviceInfo) -> tuning.Tuning:
    if info.kind == "CPU":
        return tuning.CPU
    if info.driver.startswith("Honeykrisp"):  # it gives Mesa's vendor ID, and not Apple's
        return tuning.APPLE
    unknown = tuning.GPU if info.kind == "discrete GPU" else tuning.MOBILE
    return tuning.BY_VENDOR.get(info._adapter.vendor, unknown)


def capabilities_of(info: DeviceInfo) -> Capabilities:
    features = set(info.features & (FEATURES - disabled_features()))
    matrices_usable = (
        {"cooperative_matrix", "float16", "narrow_storage", "subgroups"} <= features
        and "subgroup_size_control" in features
        and "memory_model" in info.features
        and info._adapter.api_version >= VULKAN_1_3
    )
    if not matrices_usable:
        features -= {"cooperative_matrix", "cooperative_matrix2"}
    bfloat16_usable = matrices_usable and "bfloat16_cooperative_matrix" in info.features
    limits, policy = info.limits, _tuning_of(info)
    if measured := stored_model(info).read():
        policy = replace(policy, gemm_model=measured)
    has_preferred_size = (
        limits["min_subgroup_size"] <= policy.subgroup_size <= limits["max_subgroup_size"]
    )
    newer_versions = {"vulkan1.2": VULKAN_1_2, "vulkan1.3": VULKAN_1_3}
    versions = {name for name, n in newer_versions.items() if info._adapter.api_version >= n}
    return Capabilities(
        features=frozenset(features),
        tuning=policy,
        binding_bytes=min(limits["binding_bytes"], MAX_BINDING_BYTES),
        alignment=max(limits["binding_alignment"], VECTOR_LOAD_BYTES),
        shared_bytes=limits["shared_bytes"],
        invocations=limits["invocations"],
        workgroup=tuple(limits[f"size_{axis}"] for axis in "xyz"),
        groups=tuple(limits[f"groups_{axis}"] for axis in "xyz"),
        push_bytes=limits["push_bytes"],
        bindings=min(limits["bindings"], MAX_BINDINGS),
        descriptor_sets=limits["descriptor_sets"],
        uniform_blocks=limits["uniform_blocks"],
        uniform_bytes=limits["uniform_bytes"],
        sampled_images=limits["sampled_images"],
        storage_images=limits["storage_images"],
        samplers=limits["samplers"],
        texels=limits["texels"],
        texel_alignment=max(
            limits["texel_alignment"], limits["binding_alignment"], VECTOR_LOAD_BYTES
        ),
        shader_features=(info.features - FEATURES) | versions,
        subgroup_size=policy.subgroup_size if has_preferred_size else limits["subgroup_size"],
        min_subgroup_size=limits["min_subgroup_size"],
        workgroup_subgroups=limits["workgroup_subgroups"],
        nan_widths=tuple(n for n in (16, 32, 64) if f"preserve_nan{n}" in info.features),
        compute_units=limits["compute_units"]
        or USUAL_COMPUTE_UNITS.get(info.kind, FEW_COMPUTE_UNITS),
        matrix_shapes=frozenset(map(tuple, info._adapter.matrix_shapes if matrices_usable else ())),
        bfloat16_matrix_shapes=frozenset(
            map(tuple, info._adapter.bfloat16_matrix_shapes if bfloat16_usable else ())
        ),
    )
