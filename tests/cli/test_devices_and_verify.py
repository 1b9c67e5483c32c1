import os
import pty
import subprocess
import sys

import numpy as np
import pytest

import gcops as gc
from gcops.cli.differences import largest_difference
from gcops.cli.terminal import show_table


def test_devices_marks_the_default_and_what_is_off(gcops, device, monkeypatch):
    monkeypatch.setenv("GCOPS_DISABLE", "subgroups")
    status, out, _ = gcops("devices")
    assert status == 0
    assert f"{device.info.index}: {device.name} (default)" in out
    assert all("subgroups" in line for line in out.splitlines() if "features off" in line)


def test_a_bad_variable_is_one_message(gcops, monkeypatch):
    monkeypatch.setenv("GCOPS_DEVICE", "abacus")
    assert "'abacus'" in gcops("devices").refusal()


def test_verify_prints_a_row_for_each_operator(gcops):
    status, out, err = gcops("verify", "rank", "zeros")
    assert (status, err) == (0, "")
    rows = [line.split() for line in out.splitlines()[2:4]]
    assert [(row[0], *row[2:]) for row in rows] == [("rank", "0", "ok"), ("zeros", "0", "ok")]


def test_verify_exits_1_on_a_difference(gcops, monkeypatch):
    monkeypatch.setattr(gc.ops.Rank, "reference", lambda self, x: x.ndim + 1)
    status, out, _ = gcops("verify", "rank")
    assert status == 1
    assert "FAILED" in out
    assert "rank(float32[2,3,4]): differs by 0.25" in out


@pytest.mark.extended
def test_verify_says_what_the_device_could_not_run(gcops, monkeypatch):
    monkeypatch.setenv("GCOPS_DISABLE", "float64")
    status, out, _ = gcops("verify", "linear")
    assert status == 0
    assert "ok; 1 not run: unsupported on this device" in out
    assert "float64" in next(x for x in out.splitlines() if x.startswith("1 not run: "))


def test_verify_refuses_what_it_cannot_compare(gcops):
    assert "shift_left" in gcops("verify", "shift_lfet").refusal()
    assert "nothing to compare" in gcops("verify", "empty").refusal()


@pytest.mark.parametrize(
    ("got", "want", "difference"),
    [
        ([np.nan, np.inf, 0.5], [np.nan, np.inf, 0.25], 0.25),
        ([np.nan], [1.0], np.inf),
        ([1.0], [np.inf], np.inf),
        ([2**62 + 1], [2**62], 2.0**-62),
        (True, False, 1),
        ([], [], 0),
    ],
)
def test_largest_difference(got, want, difference):
    assert largest_difference(np.array(got), np.array(want)) == difference


def test_text_in_a_table_is_never_markup(capsys):
    show_table(["name"], [["[bold]x[/nothing] :smile: \x1b[2J"]])
    assert r"[bold]x[/nothing] :smile: \x1b[2J" in capsys.readouterr().out


@pytest.mark.extended
def test_a_terminal_gets_progress():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "gcops", "verify", "rank"]
    environment = {**os.environ, "TERM": "xterm"}
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, env=environment, check=True)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        assert b"Verifying" in terminal.read(4096)
