"""Packages that were written for onnxruntime give its answers under the launcher, unmodified.

The first run installs them into ~/.cache/gcops-test-packages, since their requirements clash with
those of the other tests.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gcops.testing.models import relative_error

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).with_name("package_programs.py")
INSTALLS = Path.home() / ".cache/gcops-test-packages"
REQUIREMENTS = {
    "light": "fastembed==0.10.0 faster-whisper==1.2.1 magika==1.0.3 piper-tts==1.8.0 "
    "rapidocr==3.10.0",
    "torch": "optimum-onnx==0.1.0 sentence-transformers==5.7.0 silero-vad==6.3 torch==2.13.0 "
    "transformers==4.57.6",
}


def installed(group):
    folder = INSTALLS / group
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", partial]
        subprocess.run([*pip, *REQUIREMENTS[group].split()], check=True)
        partial.rename(folder)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("packages")


def answers(program, group, folder, *launcher):
    path = os.pathsep.join(filter(None, [str(installed(group)), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "GCOPS_VALIDATE": "0", "PYTHONPATH": path}
    command = [sys.executable, *launcher, PROGRAMS, program]
    subprocess.run(command, cwd=folder, env=environment, check=True)
    with np.load(folder / f"{program}.npz") as saved:
        return dict(saved)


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
def test_package(folder, program, group, within, record_property):
    if program in ("faster_whisper", "silero_vad") and not (folder / "piper.npz").exists():
        answers("piper", "light", folder)  # the speech that they listen to
    want = answers(program, group, folder)
    got = answers(program, group, folder, "-m", "gcops.onnxruntime")
    assert (want.pop("dispatches"), got.pop("dispatches") > 0) == (0, True)
    for name in want:
        assert want[name].size
        if want[name].dtype.kind == "f":
            record_property(name, error := relative_error(got[name], want[name]))
            assert error <= within
        else:
            assert got[name].tolist() == want[name].tolist()
