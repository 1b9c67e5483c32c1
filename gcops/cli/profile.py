"""`gcops profile`."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any

import typer

from gcops.cli.arrays import check_folder
from gcops.cli.models import load_feeds, open_model
from gcops.cli.terminal import say, show_table
from gcops.core.files import replacing
from gcops.graph import profiling
from gcops.graph.profiling import KernelTime
from gcops.testing.models import example_feeds


def profile(
    model: Annotated[str, typer.Argument(help="An ONNX file.")],
    inputs: Annotated[
        list[str] | None, typer.Argument(help=".npy or .npz feeds. Without any, random ones.")
    ] = None,
    precision: Annotated[str, typer.Option(help="fp32 or fp16.")] = "fp32",
    each: Annotated[bool, typer.Option("--each", help="A row for each dispatch.")] = False,
    trace: Annotated[Path | None, typer.Option(help="Write a trace for Perfetto here.")] = None,
    after: Annotated[
        list[str] | None,
        typer.Option(help="An .npz of feeds to run first, to see what a change of shape compiles."),
    ] = None,
) -> None:
    """Time each kernel of a model with the device's timestamps."""
    if trace:
        check_folder(trace)
    session = open_model(model, precision)
    feeds = load_feeds(session, inputs) if inputs else example_feeds(session, 0)
    from gcops.onnx.session import runner_of  # open_model has checked that onnx is installed

    for earlier in after or ():
        session.run_on_device(None, load_feeds(session, [earlier]))
    program, arrays = runner_of(session).prepare(None, feeds)
    times = profiling.profile(program, arrays)

    total = sum(time.seconds for time in times)
    groups = [[time] for time in times] if each else _by_kernel(times)
    show_table(
        ("kernel", "shader", "count", "us", "share", "GB/s", "TFLOP/s"),
        [_row(group, total) for group in groups],
    )
    say(
        f"{len(times)} dispatches, {total * 1e3:.3f} ms one after another, on {session.device.name}"
    )
    for compilation in program.describe()["compilations"]:
        say("{work} for {shapes}: {reason}".format(**compilation))
    if trace:
        with replacing(trace) as file:
            file.write(json.dumps({"traceEvents": list(_events(times))}).encode())


def _by_kernel(times: Sequence[KernelTime]) -> list[list[KernelTime]]:
    groups = defaultdict(list)
    for time in times:
        groups[time.name, time.shader].append(time)
    return sorted(groups.values(), key=lambda group: -sum(time.seconds for time in group))


def _row(group: Sequence[KernelTime], total: float) -> tuple[object, ...]:
    seconds = sum(time.seconds for time in group) or float("nan")
    flops = sum(time.flops for time in group)
    return (
        group[0].name,
        group[0].shader,
        len(group),
        f"{seconds * 1e6:,.1f}",
        f"{seconds / (total or 1):.1%}",
        f"{sum(time.nbytes for time in group) / seconds / 1e9:,.1f}",
        f"{flops / seconds / 1e12:.3f}" if flops else "",
    )


def _events(times: Sequence[KernelTime]) -> Iterator[dict[str, Any]]:
    """In the Trace Event format, where times are microseconds."""
    starts = accumulate((time.seconds for time in times), initial=0.0)
    for time, start in zip(times, starts, strict=False):
        span = {"ph": "X", "pid": 0, "tid": 0, "ts": start * 1e6, "dur": time.seconds * 1e6}
        yield {"name": time.name, **span, "args": time._asdict()}
