"""Chooses the variant of a built-in shader for a device, and holds it to that device's limits."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from gcops.core.capabilities import FEATURES, Capabilities
from gcops.core.dtypes import DType
from gcops.core.errors import LimitError, UnsupportedError
from gcops.spirv.requirements import Requirements, requirements_of
from gcops.spirv.shader import Shader, Specialization, built_variants, builtin

WORD_PAIRS: Mapping[object, str] = {"I64": "I32X2", "U64": "U32X2"}


def choose_variant(
    name: str,
    wanted: Mapping[str, object],
    dtypes: Collection[DType],
    constants: Mapping[str, Any],
    device: Capabilities,
) -> tuple[Shader, int]:
    """The module for tensors of `dtypes`, and the subgroup size that it must require, or 0."""
    built = built_variants(name) or {}
    narrow = "NATIVE" if "narrow_storage" in device.features else "PACKED"
    uses_subgroups = "SUBGROUPS" in built and device.has_full_subgroups(constants["THREADS"])
    choices = {
        "NARROW": narrow if any(dtype.itemsize < 4 for dtype in dtypes) else "NONE",
        "SUBGROUPS": int(uses_subgroups),
        **wanted,
    }
    if "int64" not in device.features:
        pair = WORD_PAIRS.get(choices.get("VALUE"))
        if pair in built.get("VALUE", ()):
            choices["VALUE"] = pair
    shader = builtin(name, tuple(choices[macro] for macro in built), device.nan_widths)
    return shader, device.subgroup_size if uses_subgroups else 0


def workgroup_within_limits(shader: Shader, device: Capabilities) -> dict[str, int]:
    """The constant that shrinks a WORKGROUP_UP_TO, if it is larger than the device allows."""
    constant, threads = shader.interface.local_size[0]
    return {constant: device.max_threads} if constant and threads > device.max_threads else {}


def check_runnable(
    operator: str, shader: Shader, specialization: Specialization, device: Capabilities
) -> None:
    """A driver may crash on a pipeline that passes its limits, or run it wrongly."""
    needs = _requirements(shader, specialization)
    if not needs.features <= device.features:
        missing = " and ".join(f"'{x}'" for x in sorted(needs.features - device.features))
        raise UnsupportedError(
            f"{operator}: its kernel {shader.name} needs the device feature {missing} for these "
            "dtypes, which this device lacks or GCOPS_DISABLE leaves off"
        )
    for _, excess in needs.excesses(device):
        raise LimitError(f"{operator}: this device can't run its kernel {shader.name}: {excess}")


@lru_cache(maxsize=4096)
def _requirements(shader: Shader, specialization: Specialization) -> Requirements:
    """With features by the names in FEATURES. Discovery offers none without all that it implies."""
    needs = requirements_of(shader, specialization)
    features = {"narrow_storage" if x in ("storage8", "storage16") else x for x in needs.features}
    return needs._replace(features=FEATURES.intersection(features))
