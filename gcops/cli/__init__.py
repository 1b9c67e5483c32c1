"""The command line. Exit status: 0 fine, 1 a check failed, 2 bad input."""

import io
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from gcops.cli import bench, check, devices, profile, run, tune, verify
from gcops.cli.terminal import complain
from gcops.core.errors import GcopsError, ValidationError

app = typer.Typer(
    help="Tensor operators as GLSL compute shaders, on any Vulkan device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(devices.devices)
app.command()(verify.verify)
app.command()(check.check)
app.command(context_settings={"ignore_unknown_options": True})(run.run)
app.command()(bench.bench)
app.command()(profile.profile)
app.command()(tune.tune)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Messages quote users' files, whose characters the terminal's encoding may lack.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="gcops")
    except (GcopsError, OSError, MemoryError) as error:
        complain(str(error) or "out of memory")
        sys.exit(1 if isinstance(error, ValidationError) else 2)
    sys.exit(0)
