"""The benchmarks' sweep, which needs no peer."""

import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[1] / "tools" / "bench"


@pytest.fixture
def draws(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    return __import__("draws")


def drawn(draws, seed):
    return [f(draws.Draw(f"{seed} {n}", 1 << 25)) for f in draws.FAMILIES for n in range(5)]


def test_a_seed_decides_the_trials(draws):
    first, again, other = ([*map(str, drawn(draws, seed))] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.extended
def test_the_sweep_runs_every_family_against_the_roofline(tmp_path, draws):
    options = ["--draws", "2", "--elements", "4096", "--docs", tmp_path]
    done = subprocess.run(
        [sys.executable, BENCH, "sweep", *options], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    report = (tmp_path / "sweep.md").read_text()
    assert report.endswith(done.stdout)
    assert f"| all | {2 * len(draws.FAMILIES)} |" in report
