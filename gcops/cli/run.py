"""`gcops run`."""

from pathlib import Path
from typing import Annotated

import typer

from gcops.cli.arrays import check_destination, save_arrays
from gcops.cli.attributes import parse_call
from gcops.cli.differences import check_outputs
from gcops.cli.models import is_model, run_model
from gcops.runtime.device import default_device
from gcops.testing.cases import Case


def run(
    operator: Annotated[
        str, typer.Argument(metavar="OP|MODEL.onnx", help="A function of gcops, or a model.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .npy file, or for several outputs a .npz.")
    ],
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT... [--ATTRIBUTE VALUE]...",
            help="The .npy and .npz files, and the function's other arguments, as in --top-k 5.",
        ),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Compare with the NumPy reference.")
    ] = False,
    tolerance: Annotated[
        float | None,
        typer.Option(
            min=0, help="For --check: the error allowed, as a share of the largest value."
        ),
    ] = None,
) -> None:
    """Run an operator or an ONNX model on your files."""
    check_destination(output)
    if is_model(operator):
        run_model(operator, words or [], output, check, tolerance)
        return
    call = parse_call(operator, words or [])
    case = Case(operator, *call.args)
    case.options = call.kwargs  # some have names that Case takes for itself
    if operator == "fill_border":
        case.padding = call.arguments.get("border")

    results = {f"output_{n}": x for n, x in enumerate(case.run(default_device()))}
    save_arrays(output, results)
    if check:
        check_outputs(results, case.expected(), tolerance)
