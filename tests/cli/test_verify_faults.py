"""`gcops verify` on a driver that crashes, hangs or loses its device."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from faulty_driver import FaultyCase, RacyOnGpus

import gcops as gc
from gcops.cli import verify
from gcops.runtime.worker import Worker


@pytest.fixture
def faults(monkeypatch):
    """Replaces the cases by one of `negative` for each way to misbehave."""

    def use(*ways):
        cases = [FaultyCase(how, "negative", np.float32([1, 2])) for how in ways]
        monkeypatch.setattr(verify, "all_cases", lambda seed: cases)

    return use


@pytest.mark.extended
def test_the_rest_go_on_and_the_report_says_how_to_repeat(gcops, faults, device, monkeypatch):
    monkeypatch.setenv("GCOPS_DISABLE", "float64 int64")
    faults("well", "crash", "lost", "limit", "bug", "well")
    status, out, _ = gcops("verify", "negative", "--seed", 5, "--report", "r.txt", "--junit", "j")
    assert status == 1
    assert "1 FAILED; 2 CRASHED; 1 not run: past a limit of this device" in out
    summary = f"2 of 5 cases match on {device.name}, with seed 5; 1 failed; 2 crashed; 1 not run"
    assert out.splitlines()[-1] == summary

    report = Path("r.txt").read_text()
    for fact in (
        summary,
        f"NumPy: {np.__version__}",
        f"driver: {device.info.driver}",
        f"shared_bytes: {device.capabilities.shared_bytes}",
        "GCOPS_DISABLE: float64 int64",
        "CRASHED: the process died (Segmentation fault)",
        "driver: last words",
        "CRASHED: the device is lost",
        "KeyError: 'a bug'",
        "1 case(s): it needs 9 buffers",
    ):
        assert fact in report
    assert report.count("elementwise(") == 3
    (command,) = (line for line in report.splitlines() if "--case 2" in line)
    assert "GCOPS_DISABLE='float64 int64' " in command
    assert command.endswith(" gcops verify negative --case 2 --seed 5")

    suite = ElementTree.parse("j").find("testsuite")
    assert (suite.get("errors"), len(list(suite.iter("error")))) == ("2", 2)


@pytest.mark.extended
def test_one_case_can_be_repeated(gcops, faults):
    faults("crash", "well")
    status, out, _ = gcops("verify", "negative", "--case", 2)
    assert (status, out.splitlines()[-1][:6]) == (0, "1 of 1")
    assert "has 2 case(s)" in gcops("verify", "negative", "--case", 3).refusal()


@pytest.mark.extended
def test_the_sanitizer_runs_under_both_plans_on_a_cpu(gcops, monkeypatch):
    monkeypatch.setenv("GCOPS_DEVICE", "lavapipe")
    monkeypatch.setattr(verify, "all_cases", lambda seed: [RacyOnGpus("negative", np.float32([1]))])
    status, out, _ = gcops("verify", "negative", "--sanitize", "--report", "r.txt")
    assert (status, out.splitlines()[-1][:6]) == (1, "1 of 2")
    for text in (out, Path("r.txt").read_text()):
        assert "under a GPU's plans: " in text
        assert "race" in text
        assert "--sanitize --plans gpu\n" in text
        assert text.count("the sanitizer does not check this") == 1

    monkeypatch.setenv("GCOPS_SANITIZE", "1")
    assert gcops("verify", "negative", "--plans", "gpu").status == 1


@pytest.mark.extended
def test_a_hang_is_a_crash(gcops, faults):
    faults("hang", "well")
    status, out, _ = gcops("verify", "negative", "--timeout", 10)
    assert status == 1
    assert "CRASHED: it hung: no answer in 10 s" in out
    assert "1 of 2 cases match" in out


@pytest.mark.extended
def test_a_device_that_stays_lost_still_gets_its_report(gcops, faults, monkeypatch):
    opened = Worker._open

    def open_once(worker):
        process = opened(worker)
        for variable in ("VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES"):
            monkeypatch.setenv(variable, "nowhere.json")
        return process

    monkeypatch.setattr(Worker, "_open", open_once)
    faults("lost", "well", "well")
    status, out, _ = gcops("verify", "negative", "--report", "r.txt")
    assert status == 1
    assert "1 CRASHED; 2 not run: the device did not open again" in out
    assert f"2 case(s): {gc.default_device().name} can't be opened" in Path("r.txt").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["rank", "--report", "missing/r.txt"], "missing/r.txt"),
        (["rank", "--plans", "tpu"], "--plans takes own, gpu, both"),
        (["--case", 1], "exactly one operator"),
        (["model.onnx", "--report", "r.txt"], "--report is for operators"),
    ],
)
def test_bad_flags(gcops, words, cause):
    assert cause in gcops("verify", *words).refusal()
