"""`gcops check`."""

import json
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from typing import Annotated, Any

import typer

from gcops.cli.terminal import complain, say, with_progress
from gcops.core.errors import ArgumentError, ShaderError, UnsupportedError, host_memory
from gcops.runtime.discovery import choose
from gcops.runtime.statistics import PipelineStatistics
from gcops.spirv.requirements import Requirements
from gcops.spirv.sources import Diagnostic
from gcops.testing.checks import OWN_SHADERS, ShaderReport, check_shader, parse_defines
from gcops.testing.shader_files import find_shaders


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
    if not paths and (defines or include_dirs):
        raise ArgumentError("check: -D and -I need a PATH; gcops's own shaders come compiled")
    for folder in include_dirs or ():
        if not folder.is_dir():
            raise ArgumentError(f"check: -I {folder}: no such folder")
    files = find_shaders(paths or [OWN_SHADERS])
    reports, refusals = _check_all(
        files,
        defines=parse_defines(defines or ()),
        include_dirs=include_dirs or (),
        limits=choose(None) if limits == "device" else limits,
    )

    failed = sum(bool(x.diagnostics) if strict else not x.ok for x in reports)
    if as_json:
        ok = not (failed or refusals)
        print(json.dumps({"ok": ok, "shaders": [*map(_plain, reports)], "refused": [*refusals]}))
    elif reports:
        for report in reports:
            for diagnostic in report.diagnostics:
                say(_annotation(diagnostic) if github else diagnostic)
            if paths and report.demands and report.ok:
                say(f"{report.file}: {_summary(report.demands)}")
                if report.pipeline:
                    say(f"{report.file}: {_pipeline_summary(report.pipeline)}")
        say(f"{len(files) - failed - sum(refusals.values())} of {len(files)} shader(s) pass")
    for refusal in refusals:
        complain(refusal)
    if refusals or failed:
        raise typer.Exit(2 if refusals else 1)


@host_memory("check")
def _check_all(files: list[Path], **options: Any) -> tuple[list[ShaderReport], dict[str, int]]:
    """The reports, and for each reason that a file could not be checked, a count of files."""
    reports: list[ShaderReport] = []
    refusals: dict[str, int] = {}
    pool = ThreadPoolExecutor(cpu_count())
    try:
        jobs = [pool.submit(check_shader, file, **options) for file in files]
        for job in with_progress(jobs, "Checking"):
            try:
                reports.append(job.result())
            except (ShaderError, UnsupportedError) as error:
                refusals[str(error)] = refusals.get(str(error), 0) + 1
    finally:
        pool.shutdown(cancel_futures=True)
    return reports, refusals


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


def _plain(report: ShaderReport) -> dict[str, Any]:
    needs = report.demands
    return {
        "file": report.file,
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
