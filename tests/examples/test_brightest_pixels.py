import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from gcops.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples/brightest_pixels.py"
COMMANDS = [
    "depth_concat photograph.npy wide.npy narrow.npy -o stack.npy",
    "reshape stack.npy --shape 3,1,512,512 -o batch.npy",
    "arg_max_min batch.npy --top-k 5 --dtype int32 -o indices.npy",
]


def test_the_example_and_the_command_line_find_the_same_pixels(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(EXAMPLE)["main"](tmp_path)
    printed = capsys.readouterr().out
    assert "matches the reference" in printed
    rows, columns = np.array(re.findall(r"\((\d+), (\d+)\)", printed), int).T

    brightness = np.load("photograph.npy")[0, 0, rows, columns].reshape(3, 5)
    for name, found in zip(["photograph", "wide", "narrow"], brightness, strict=True):
        assert found.tolist() == np.sort(np.load(f"{name}.npy"), axis=None)[:-6:-1].tolist()

    for command in COMMANDS:
        with pytest.raises(SystemExit, match=r"^0$"):
            main(["run", *command.split(), "--check"])
    assert np.load("indices.npy").ravel().tolist() == (512 * rows + columns).tolist()
