"""`gcops check`."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from gcops.cli.terminal import complain, say, with_progress
from gcops.core.errors import ArgumentError, ShaderError, UnsupportedError, host_memory
from gcops.runtime.discovery import DeviceInfo, choose
from gcops.runtime.statistics import PipelineStatistics
from gcops.spirv.glslang import TARGETS
from gcops.spirv.requirements import Requirements
from gcops.spirv.sources import Diagnostic
from gcops.testing.checks import OWN_SHADERS, ShaderReport
from gcops.testing.shader_config import Configs, Settings
from gcops.testing.shader_trees import Variant, parse_constants, parse_defines, read_tree


class Checked(NamedTuple):
    variant: Variant
    report: ShaderReport
    lacking: set[str | int]  # of the constants that it was given


def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Shaders or folders. By default, gcops's own."),
    ] = None,
    defines: Annotated[
        list[str] | None, typer.Option("-D", metavar="NAME=VALUE", help="Define a macro.")
    ] = None,
    include_dirs: Annotated[
        list[Path] | None, typer.Option("-I", metavar="DIR", help="Look for includes here too.")
    ] = None,
    constants: Annotated[
        list[str] | None,
        typer.Option("--constant", metavar="NAME|ID=VALUE", help="Set a specialization constant."),
    ] = None,
    preamble: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="GLSL to put first, perhaps #version."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="|".join(TARGETS), help="The version to compile for.")
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="In place of the gcops.toml or pyproject.toml that is nearest to each shader. "
            "With no PATH, its folder is checked.",
        ),
    ] = None,
    limits: Annotated[
        str,
        typer.Option(
            metavar="default|minimum|device",
            help="1,024 invocations, 32 KiB shared and 128 bytes of push constants; "
            "all that Vulkan guarantees; or the limits and features of the default device, "
            "whose driver then builds each pipeline and reports its registers and spills.",
        ),
    ] = "default",
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    github: Annotated[bool, typer.Option("--github", help="Print GitHub annotations.")] = False,
) -> None:
    """Compile and validate shaders, and compare their requirements with limits. Runs none."""
    if as_json and github:
        raise ArgumentError("check: --json and --github exclude each other")
    flags = Settings(
        defines=parse_defines(defines or ()),
        constants=parse_constants(constants or ()),
        include_dirs=tuple(include_dirs or ()),
        preamble=preamble,
        target=target,
    )
    if config and not paths:
        paths = [config.parent]
    if not paths and flags:
        raise ArgumentError(
            "check: -D, -I and the like need a PATH; gcops's own shaders come compiled"
        )
    for folder in flags.include_dirs:
        if not folder.is_dir():
            raise ArgumentError(f"check: -I {folder}: no such folder")
    tree = read_tree(paths or [OWN_SHADERS], flags, Configs(config) if paths else None)
    checked, refusals = _check_all(tree.variants, choose(None) if limits == "device" else limits)
    unused = [] if refusals else list(_unused_constants(checked, flags))

    failed = sum(bool(x.report.diagnostics) if strict else not x.report.ok for x in checked)
    ok = not (failed or refusals or (strict and unused))
    if as_json:
        result = {
            "ok": ok,
            "shaders": [*map(_plain, checked)],
            "refused": [*refusals],
            "warnings": [x._asdict() for x in unused],
            "passed_over": {"other_stages": tree.other_stages, "excluded": tree.excluded},
        }
        print(json.dumps(result))
    elif checked or not refusals:
        _show(checked, github, summaries=bool(paths))
        for warning in unused:
            say(_annotation(warning) if github else warning)
        if tree.passed_over:
            say(tree.passed_over)
        say(f"{len(checked) - failed} of {len(tree.variants)} shader(s) pass")
    for refusal in refusals:
        complain(refusal)
    if not ok:
        raise typer.Exit(2 if refusals else 1)


@host_memory("check")
def _check_all(
    variants: list[Variant], limits: str | DeviceInfo
) -> tuple[list[Checked], list[str]]:
    """Also gives each reason that a file could not be checked."""
    checked: list[Checked] = []
    refusals: dict[str, None] = {}
    pool = ThreadPoolExecutor(cpu_count())
    try:
        jobs = [(variant, pool.submit(variant.check, limits)) for variant in variants]
        for variant, job in with_progress(jobs, "Checking"):
            try:
                checked.append(Checked(variant, *job.result()))
            except (ShaderError, UnsupportedError) as error:
                refusals[str(error)] = None
    finally:
        pool.shutdown(cancel_futures=True)
    return checked, list(refusals)


def _unused_constants(checked: list[Checked], flags: Settings) -> Iterator[Diagnostic]:
    """Those that no shader has. A config's may be meant for shaders that were not named."""
    used = {key for x in checked for key in x.variant.constants.keys() - x.lacking}
    unused = {key: x.variant.config for x in checked for key in x.lacking - used}
    for key, config in unused.items():
        message = f"no shader that was checked has specialization constant {key!r}"
        if key in flags.constants:
            raise ArgumentError(f"check: {message}")
        yield Diagnostic(str(config), None, "warning", message)


def _show(checked: list[Checked], github: bool, summaries: bool) -> None:
    """What several variants of a shader share is said once, of the first."""
    said = set()
    for variant, report, _ in checked:
        label = variant.label and f" [{variant.label}]"
        for diagnostic in report.diagnostics:
            if (variant.path, diagnostic) not in said:
                said.add((variant.path, diagnostic))
                labelled = diagnostic._replace(message=diagnostic.message + label)
                say(_annotation(labelled) if github else labelled)
        if summaries and report.demands and report.ok:
            say(f"{report.file}{label}: {_summary(report.demands)}")
            if report.pipeline:
                say(f"{report.file}{label}: {_pipeline_summary(report.pipeline)}")


def _summary(needs: Requirements) -> str:
    counts = {
        "buffer": needs.bindings,
        "uniform block": needs.uniform_blocks,
        "sampled image": needs.sampled_images,
        "storage image": needs.storage_images,
        "sampler": needs.samplers,
    }
    bound = ", ".join(f"{count} {what}(s)" for what, count in counts.items() if count)
    return (
        f"workgroup {'x'.join(map(str, needs.workgroup))}, "
        f"{needs.shared_bytes:,} bytes shared, {needs.push_bytes} bytes pushed, "
        f"{bound or 'no bindings'}; "
        f"needs {', '.join(sorted(needs.features)) or 'no optional feature'}"
    )


def _pipeline_summary(pipeline: PipelineStatistics) -> str:
    facts = {
        "subgroups of {}": pipeline.subgroup_size,
        "{:,} register(s)": pipeline.registers,
        "{:,} spill(s)": pipeline.spills,
    }
    known = ", ".join(words.format(value) for words, value in facts.items() if value is not None)
    return f"built by the driver; {known or 'it gives no statistics'}"


def _plain(checked: Checked) -> dict[str, Any]:
    variant, report, _ = checked
    needs = report.demands
    return {
        "file": report.file,
        "variant": variant.label,
        "ok": report.ok,
        "diagnostics": [x._asdict() for x in report.diagnostics],
        "demands": needs and needs._asdict() | {"features": sorted(needs.features)},
        "pipeline": report.pipeline and report.pipeline._asdict(),
    }


def _annotation(diagnostic: Diagnostic) -> str:
    def escaped(text: str, special: str) -> str:
        return "".join(f"%{ord(c):02X}" if c in special else c for c in text)

    file, line, severity, message, _ = diagnostic
    place = "file=" + escaped(file, "%\r\n:,") + (f",line={line}" if line else "")
    return f"::{severity} {place}::" + escaped(message, "%\r\n")
