"""The benchmarks' sweep and their checks, with no peer."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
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


@pytest.fixture
def failures(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    monkeypatch.setattr("tables.failures", [])
    return __import__("tables").failures


def test_a_trial_that_raises_or_is_wrong_once_repeated_is_a_failure(failures, monkeypatch):
    cliffs, trials = __import__("cliffs"), __import__("trials")
    numpy_as_peer = SimpleNamespace(
        on_gpu=np.asarray,
        permute=np.transpose,
        sync=lambda: None,
        bound=lambda _operator, arrays, _keywords: lambda: -arrays[0],
        agrees=lambda _operator, rival, results: np.array_equal(results[0].numpy(), rival()),
    )
    signs = iter([-1])
    monkeypatch.setitem(trials._CALLS, "fickle", lambda x: x * next(signs, 1))
    monkeypatch.setattr(cliffs, "rivals", lambda: numpy_as_peer)
    monkeypatch.setattr(cliffs, "Roofline", lambda _: SimpleNamespace(seconds=lambda *_: 1.0))
    names = "negative", "fickle", "matrix_transpose"
    results = cliffs.measure([trials.Trial(x, trials.Operand((4,))) for x in names], 0, jobs=2)
    assert [x.is_right for x in results] == [True, False]
    assert failures[0] == "`fickle(float32[4])` is **WRONG**"
    assert failures[1].startswith("`matrix_transpose(float32[4])` **FAILED**: ShapeError")


def test_a_model_that_is_wrong_or_missing_is_a_failure_and_has_no_ratio(failures):
    models, rival = __import__("models"), {"torch-fp32": {"ms": 2, "error": 1e-6}}
    errors = {"right": 2e-6, "off": 4e-6, "nan": np.nan}
    results = {name: {"gcops-fp32": {"ms": 1, "error": x}, **rival} for name, x in errors.items()}
    models.report_failures(results | {"missing": rival}, ["gcops-fp32", "torch-fp32"])
    assert [text.split()[0] for text in failures] == ["off", "nan", "missing"]
    assert models.ratios(results, "fp32") == {"right": 2}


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
