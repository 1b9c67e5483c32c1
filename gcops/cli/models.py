"""`gcops run` and `gcops verify` for ONNX models."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from gcops.cli.arrays import load_arrays, restored, save_arrays
from gcops.cli.differences import check_outputs
from gcops.cli.terminal import say, with_progress
from gcops.cli.verify_modes import Mode
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError, UnsupportedError
from gcops.ops.registry import FUNCTIONS
from gcops.runtime.device import Device, as_default, default_device, validates_by_default
from gcops.testing import models
from gcops.testing.logs import collected_warnings
from gcops.testing.upcast import UpcastReference

if TYPE_CHECKING:
    from gcops.onnx import InferenceSession


def is_model(word: str) -> bool:
    """Whether a word that may also name an operator names a model.

    Any file but an array counts, so that the loader can say what is wrong with it.
    """
    if word.lower().endswith((".onnx", ".ort")):
        return True
    is_array = word.lower().endswith((".npy", ".npz"))
    return word not in FUNCTIONS and not is_array and Path(word).is_file()


def open_model(path: str, precision: Any = "fp32") -> InferenceSession:
    if find_spec("onnx") is None:
        raise UnsupportedError("ONNX models need the onnx package: pip install 'gcops[onnx]'")
    from gcops.onnx import InferenceSession

    return InferenceSession(path, precision=precision)


def load_feeds(session: InferenceSession, files: Sequence[str]) -> dict[str, NumpyArray]:
    """By name where any array has an input's name, and otherwise in the model's order."""
    if flags := [word for word in files if word.startswith("-")]:
        raise ArgumentError(f"a model takes only .npy and .npz files, got {flags[0]}")
    arrays = [item for file in files for item in load_arrays(Path(file)).items()]
    dtypes = {x.name: x.dtype for x in session.get_inputs()}
    names = list(dtypes)
    if len(arrays) == len(names) and not any(name in names for name, _ in arrays):
        arrays = [*zip(names, (array for _, array in arrays), strict=True)]
    if len(dict(arrays)) < len(arrays):
        raise ArgumentError(f"two inputs have one name: {[name for name, _ in arrays]}")
    return {name: restored(array, dtypes.get(name)) for name, array in arrays}


def run_model(
    path: str, files: Sequence[str], output: Path, check: bool, tolerance: float | None
) -> None:
    session = open_model(path)
    feeds = load_feeds(session, files)
    names = list(dict.fromkeys(x.name for x in session.get_outputs()))
    results = dict(zip(names, session.run(names, feeds), strict=True))
    save_arrays(output, results)
    if check:
        with UpcastReference().active():
            wanted = [x.numpy() for x in session.run_on_device(names, feeds)]
        share = max(models.SHARES.get(x.dtype.name, 0) for x in wanted)
        check_outputs(results, wanted, share if tolerance is None else tolerance)


def verify_model(path: str, files: Sequence[str], seed: int, precision: str, mode: Mode) -> None:
    with collected_warnings() as warnings, as_default(_device_for(mode)):
        try:
            session = open_model(path, precision)
            feeds = load_feeds(session, files) if files else models.example_feeds(session, seed)
            _compare(session, feeds, mode)
        finally:
            for warning in warnings:
                say(f"warning: {warning}")


def _device_for(mode: Mode) -> Device:
    if not mode.flags:
        return default_device()
    device = Device(validate=validates_by_default(), sanitize=mode.sanitize)
    device.capabilities = mode.capabilities(device.capabilities)
    return device


def _compare(session: InferenceSession, feeds: dict[str, NumpyArray], mode: Mode) -> None:
    report = models.verify_model(session, feeds, lambda nodes: with_progress(nodes, "Verifying"))
    if report.first_difference is None:
        say(
            f"{report.compared} nodes match on {session.device.name}{mode.remark}; the largest "
            f"difference is {report.largest_error:.2g} of a tensor's largest value\n"
            f"The whole model matches at {session.precision}, "
            f"with a difference of {report.model_error:.2g}"
        )
        return
    if mode.remark:
        say(f"On {session.device.name}{mode.remark}:")
    say(report.first_difference)
    if report.model_error is None:
        say(f"The {report.compared - 1} nodes before it match.")
    else:
        say(f"Each node matches alone, but the whole model differs by {report.model_error:.2g}.")
    raise typer.Exit(1)
