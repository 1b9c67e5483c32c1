"""Users' shaders on the vendors' compilers."""

import json
import shutil
import sys
from pathlib import Path

import pytest

SHADERS = Path(__file__).parents[1] / "shaders"
GCOPS = sys.executable, "-m", "gcops"


@pytest.fixture(autouse=True)
def two_shaders(tmp_path):
    for name in ("scale.comp", "broken/long_array.comp"):
        shutil.copy(SHADERS / name, tmp_path)


@pytest.mark.parametrize(
    ("target", "lanes"), [("navi31", 64), ("iris-xe", 16), ("adreno-740", 64), ("m1", 32)]
)
def test_each_vendor_says_what_spills(run_on, target, lanes):
    done = run_on(target, *GCOPS, "check", ".", "--limits", "device", "--json")
    assert done.returncode == 0, done.stderr
    long_array, scale = json.loads(done.stdout)["shaders"]
    assert (scale["pipeline"]["subgroup_size"], scale["pipeline"]["spills"]) == (lanes, 0)
    assert scale["pipeline"]["registers"] > 0
    assert scale["diagnostics"] == []
    assert long_array["pipeline"]["spills"] > 0
    assert [x["severity"] for x in long_array["diagnostics"]] == ["warning"]


def test_the_text_and_strictness(run_on):
    done = run_on("iris-xe", *GCOPS, "check", ".", "--limits", "device", "--strict")
    assert done.returncode == 1
    assert "long_array.comp: warning: spills registers to memory on Intel" in done.stdout
    assert "scale.comp: built by the driver; subgroups of 16, " in done.stdout


def test_a_driver_with_no_statistics(run_on):
    done = run_on("swiftshader", *GCOPS, "check", "scale.comp", "--limits", "device")
    assert "scale.comp: built by the driver; it gives no statistics" in done.stdout


def test_the_plugin(run_on):
    plugin = "-p", "gcops.testing.plugin", "--gcops-shaders=.", "--gcops-limits=device"
    done = run_on("m1", sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *plugin)
    assert "spills registers to memory on Apple M1" in done.stdout
    assert "2 passed, 1 warning" in done.stdout


def test_verify_fails_on_a_driver_that_computes_nothing(run_on, tmp_path):
    done = run_on("iris-xe", *GCOPS, "verify", "rms_norm", "--report", "report.txt")
    assert done.returncode == 1
    report = (tmp_path / "report.txt").read_text()
    assert "name: Intel(R) Iris(R) Xe" in report
    assert "normalize(" in report
