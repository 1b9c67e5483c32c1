"""Checks that run no shader: glslang, spirv-val, limits, portability and a driver's compiler."""

import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from gcops.core.capabilities import Capabilities
from gcops.core.errors import ArgumentError
from gcops.runtime.device import Device
from gcops.runtime.discovery import DeviceInfo, capabilities_of, choose
from gcops.runtime.kernel import chosen_shader, specialization, with_specialized_arrays
from gcops.runtime.statistics import PipelineStatistics
from gcops.spirv import glslang
from gcops.spirv.entry_points import entry_points
from gcops.spirv.glslang import Compiled, PathLike, RejectedError
from gcops.spirv.module import Module, Place, reading
from gcops.spirv.requirements import Requirements, requirements_of
from gcops.spirv.shader import INSTALLED, Shader, Specialization
from gcops.spirv.sources import Diagnostic
from gcops.testing.driver_checks import build_on_driver
from gcops.testing.portability import Problem, portability_problems

Limits: TypeAlias = str | Device | DeviceInfo | Capabilities

OWN_SHADERS = INSTALLED / "spirv"
LIMITS = {
    "default": Capabilities(),
    "minimum": Capabilities(
        invocations=128,
        workgroup=(128, 128, 64),
        shared_bytes=16384,
        push_bytes=128,
        bindings=4,
        descriptor_sets=4,
        uniform_blocks=12,
        uniform_bytes=16384,
        sampled_images=16,
        storage_images=4,
        samplers=16,
    ),
}


class _Findings(NamedTuple):
    file: str
    diagnostics: tuple[Diagnostic, ...]
    demands: Requirements | None = None


class ShaderReport(_Findings):
    """`demands` holds the shader's requirements, or None if it does not compile.

    `pipeline` is what a device's driver made of it, or None if none built it.
    """

    pipeline: PipelineStatistics | None = None  # no field, so that a report unpacks into three

    @property
    def ok(self) -> bool:
        """Warnings do not count."""
        return all(x.severity != "error" for x in self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics)) or f"{self.file}: ok"


def check_shader(
    source: glslang.ShaderSource,
    *,
    defines: Mapping[str, object] | None = None,
    constants: Mapping[Any, float] | None = None,
    include_dirs: Iterable[PathLike] = (),
    preamble: PathLike | None = None,
    target: str | None = None,
    limits: Limits = "default",
) -> ShaderReport:
    """What `gcops check` finds. `limits` is "default", "minimum" (Vulkan's own), or a device.

    "device" is the default one. A device's driver also builds the pipeline, in another process.
    Each entry point is checked, and `demands` are those of the first.
    A file that is no shader at all is a ShaderError.
    """
    if limits == "device":
        limits = choose(None)
    capabilities = _capabilities(limits)
    try:
        compiled = glslang.load(source, defines, include_dirs, None, preamble, target)
        features = glslang.validate(compiled)
    except RejectedError as error:
        return ShaderReport(error.file, error.diagnostics)
    with reading(compiled.file):
        names = entry_points(Module(compiled.spirv))
    first, *others = (
        _check_entry_point(compiled, name, features, constants or {}, limits, capabilities)
        for name in (names if len(names) > 1 else [None])
    )
    diagnostics = dict.fromkeys(x for each in (first, *others) for x in each.diagnostics)
    report = ShaderReport(first.file, tuple(diagnostics), first.demands)
    report.pipeline = first.pipeline
    return report


def _check_entry_point(
    compiled: Compiled,
    name: str | None,
    features: frozenset[str],
    constants: Mapping[Any, float],
    limits: Limits,
    capabilities: Capabilities,
) -> ShaderReport:
    shader = chosen_shader(compiled, name)
    specialized = specialization(compiled.file, shader, constants)
    requirements = requirements_of(shader, specialized, features)

    errors = [
        Problem(x.message, rf"\b{x.keyword}(\b|_[xyz])")
        for x in requirements.excesses(capabilities)
    ]
    if refusal := shader.interface.refusal:
        errors.append(Problem(refusal, None))
    if isinstance(limits, Device | DeviceInfo) and (lacking := requirements.lacking(capabilities)):
        errors.append(Problem(lacking, None))
    with reading(compiled.file):
        warnings = list(_portability(shader, specialized, requirements.workgroup))
    pipeline = None
    if isinstance(limits, Device | DeviceInfo) and not errors:
        info = limits.info if isinstance(limits, Device) else limits
        pipeline, errors, remarks = build_on_driver(
            info, with_specialized_arrays(shader, specialized), specialized
        )
        warnings += remarks
    found = [
        *(_diagnostic(compiled, "error", error) for error in errors),
        *compiled.warnings,
        *(_diagnostic(compiled, "warning", warning) for warning in warnings),
    ]
    report = ShaderReport(compiled.file, tuple(dict.fromkeys(found)), requirements)
    report.pipeline = pipeline
    return report


def _portability(
    shader: Shader, specialized: Specialization, workgroup: tuple[int, ...]
) -> Iterator[Problem]:
    interface, invocations = shader.interface, math.prod(workgroup)
    sizing = {interface.constants[name].id for name, _ in interface.local_size if name}
    unset = sorted(sizing - dict(specialized).keys())
    # The plans of gcops's own shaders give the size, within the device's limits.
    if unset and invocations == 1 and not Path(shader.name).is_relative_to(OWN_SHADERS):
        message = (
            f"its workgroup is checked as 1x1x1, since specialization constant {unset[0]} has no "
            f"value: give one, as in --constant {unset[0]}=64"
        )
        yield Problem(message, r"\blocal_size_[xyz]_id\b")
    yield from portability_problems(shader.spirv, math.inf if unset else invocations)


def _capabilities(limits: Limits) -> Capabilities:
    if isinstance(limits, Capabilities):
        return limits
    if isinstance(limits, Device):
        return limits.capabilities
    if isinstance(limits, DeviceInfo):
        return capabilities_of(limits)
    if not isinstance(limits, str) or limits not in LIMITS:
        raise ArgumentError(f"limits are {', '.join(LIMITS)} or device; got {limits!r}")
    return LIMITS[limits]


def _diagnostic(compiled: Compiled, severity: str, problem: Problem) -> Diagnostic:
    message, where = problem
    sources = compiled.sources
    if sources is None or where is None:
        return Diagnostic(compiled.file, None, severity, message)
    if isinstance(where, Place):
        file, line = sources.originals.get(Path(where.file).name, sources.main), where.line
    else:
        file, line = next(sources.find(where), (sources.main, 0))
    return file.diagnostic(line, severity, message)
