"""Packages that were written for onnxruntime give its answers under the launcher, unmodified."""

from pathlib import Path

import numpy as np
import pytest

from gcops.testing.models import relative_error

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).with_name("package_programs.py")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("packages")


@pytest.fixture
def answers(python_with, folder):
    def of(program, group, *launcher):
        python_with(group, *launcher, PROGRAMS, program, cwd=folder)
        with np.load(folder / f"{program}.npz") as saved:
            return dict(saved)

    return of


@pytest.mark.parametrize(
    ("program", "group", "within"),
    [
        ("rapidocr", "light", 1e-3),
        ("piper", "light", 1e-3),
        ("faster_whisper", "light", 1e-4),
        ("magika", "light", 1e-4),
        ("fastembed", "light", 1e-5),
        ("sentence_transformers", "torch", 1e-5),
        ("optimum", "torch", 1e-5),
        ("silero_vad", "torch", 1e-4),
    ],
)
def test_package(answers, folder, program, group, within, record_property):
    if program in ("faster_whisper", "silero_vad") and not (folder / "piper.npz").exists():
        answers("piper", "light")  # the speech that they listen to
    want = answers(program, group)
    got = answers(program, group, "-m", "gcops.onnxruntime")
    assert (want.pop("dispatches"), got.pop("dispatches") > 0) == (0, True)
    for name in want:
        assert want[name].size
        if want[name].dtype.kind == "f":
            record_property(name, error := relative_error(got[name], want[name]))
            assert error <= within
        else:
            assert got[name].tolist() == want[name].tolist()
