"""Chooses the variant of a built-in shader that a device can run."""

from collections.abc import Mapping
from typing import Any

from gcops.core.capabilities import Capabilities
from gcops.spirv.shader import Shader, builtin, variant_macros


def choose_variant(
    name: str, wanted: Mapping[str, object], constants: Mapping[str, Any], device: Capabilities
) -> tuple[Shader, int]:
    """The module, and the subgroup size that its pipeline must require, or 0."""
    macros = variant_macros(name) or ()
    uses_subgroups = "SUBGROUPS" in macros and device.has_full_subgroups(constants["THREADS"])
    choices = {**wanted, "SUBGROUPS": int(uses_subgroups)}
    shader = builtin(name, tuple(choices[macro] for macro in macros))
    return shader, device.subgroup_size if uses_subgroups else 0
