"""The pytest plugin and the example project, each in a pytest of its own."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.needs_tools
ROOT = Path(__file__).parents[2]
PLUGIN = "-p", "gcops.testing.plugin"

SUITE = """
import threading, numpy as np, pytest, gcops as gc

KEPT = []

@pytest.fixture
def tensor(gcops_device):
    return gc.asarray(np.zeros(100, np.float32))

def test_clean(tensor, gcops_device, gcops_rng):
    assert tensor.device is gcops_device and gcops_device.validate
    assert gcops_rng.random() == np.random.default_rng(5).random()
    cycle = [gc.full(3, 1.0)]
    cycle.append(cycle)

def test_stray_write_never_read(tensor):
    gc.Kernel("shaders/write_past_end.comp")(tensor, gc.empty(100), groups=2, count=100)

def test_stray_write_in_a_thread(tensor):
    thread = threading.Thread(target=test_stray_write_never_read, args=[tensor])
    thread.start()
    thread.join()

def test_leak(gcops_device):
    KEPT.append(gc.empty(100))

def test_after_those(tensor):
    assert not tensor.numpy().any()
"""


def run_pytest(folder, *words):
    environment = {k: v for k, v in os.environ.items() if k != "GCOPS_VALIDATE"}
    command = [sys.executable, "-m", "pytest", "-rA", "-p", "no:cacheprovider", *words]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    outcomes = re.findall(r"^(PASSED|FAILED|ERROR) (\S+)", done.stdout, re.MULTILINE)
    return done.returncode, set(outcomes), done.stdout + done.stderr


def test_fixtures_and_collected_shaders(tmp_path):
    (tmp_path / "test_it.py").write_text(SUITE)
    (tmp_path / "shaders").mkdir()
    for name in ("write_past_end.comp", "typo.comp"):
        shutil.copy(ROOT / "tests/shaders/broken" / name, tmp_path / "shaders")
    _, outcomes, out = run_pytest(tmp_path, *PLUGIN, "--gcops-shaders=shaders", "--gcops-seed=5")
    assert outcomes == {
        ("PASSED", "test_it.py::test_clean"),
        ("FAILED", "test_it.py::test_stray_write_never_read"),
        ("FAILED", "test_it.py::test_stray_write_in_a_thread"),
        ("PASSED", "test_it.py::test_leak"),
        ("ERROR", "test_it.py::test_leak"),
        ("PASSED", "test_it.py::test_after_those"),
        ("PASSED", "shaders/write_past_end.comp::check"),
        ("FAILED", "shaders/typo.comp::check"),
    }, out
    for words in ("seed 5", "leaks 1 buffer(s)", "typo.comp:10: error", "out of bounds"):
        assert words in out


def test_shaders_are_found_in_any_case_and_through_links(tmp_path):
    for folder in ("shaders", "elsewhere"):
        (tmp_path / folder).mkdir()
    shutil.copy(ROOT / "tests/shaders/broken/typo.comp", tmp_path / "elsewhere/BAD.COMP")
    for name, target in (("linked", "../elsewhere"), ("lost.comp", "gone")):
        (tmp_path / "shaders" / name).symlink_to(target)
    _, outcomes, out = run_pytest(tmp_path, *PLUGIN, "--gcops-shaders=shaders")
    assert outcomes == {
        ("FAILED", "shaders/linked/BAD.COMP::check"),
        ("FAILED", "shaders/lost.comp::check"),
    }, out


def test_a_folder_with_no_shaders_is_refused(tmp_path):
    status, _, out = run_pytest(tmp_path, *PLUGIN, "--gcops-shaders=.")
    assert status == pytest.ExitCode.USAGE_ERROR
    assert "holds no shaders" in out


def test_a_suite_that_does_not_ask_gets_nothing(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import sys\ndef test(): assert 'gcops' not in sys.modules"
    )
    shutil.copy(ROOT / "tests/shaders/broken/typo.comp", tmp_path)
    assert run_pytest(tmp_path)[:2] == (0, {("PASSED", "test_it.py::test")})


def test_the_example_passes_and_would_catch_a_slip(tmp_path):
    project = shutil.copytree(ROOT / "examples/shader-ci", tmp_path / "project")
    status, outcomes, out = run_pytest(project, "-k", "not subgroup")
    assert status == 0, out
    assert ("PASSED", "shaders/blur.comp::check") in outcomes
    assert ("PASSED", "test_blur.py::test_a_race_is_caught") in outcomes

    shader = project / "shaders/blur.comp"
    shader.write_text(shader.read_text().replace("i < count", "i <= count"))
    status, _, out = run_pytest(project, "-x", "-k", "not subgroup")
    assert status == 1
    assert "out of bounds: kernel 'blur'" in out


@pytest.mark.extended
def test_the_example_passes_at_each_subgroup_size(tmp_path):
    project = shutil.copytree(ROOT / "examples/shader-ci", tmp_path / "project")
    status, outcomes, out = run_pytest(project)
    assert status == 0, out
    for size in (4, 8, 16):
        assert ("PASSED", f"test_blur.py::test_a_race_is_caught[subgroup{size}]") in outcomes


def test_each_variant_is_a_test(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.gcops]\nvariants = { N = [64, 2048] }")
    (tmp_path / "a.comp").write_text("layout(local_size_x = N) in; void main() {}")
    (tmp_path / "a.vert").touch()
    (tmp_path / "first.h").write_text("#version 450")
    _, outcomes, out = run_pytest(
        tmp_path, *PLUGIN, "--gcops-shaders=.", "--gcops-preamble=first.h"
    )
    assert outcomes == {("PASSED", "a.comp::check[N=64]"), ("FAILED", "a.comp::check[N=2048]")}, out
    assert "passed over 1 file(s) of other stages" in out


SIZED_SUITE = """
import faulthandler, logging, numpy as np, pytest, gcops as gc

def run(dtype, value):
    y = gc.asarray(np.zeros(1, dtype))
    gc.Kernel(f'''#version 450
    #extension GL_KHR_shader_subgroup_arithmetic : require
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Y {{ {"double" if dtype == "f8" else "uint"} y; }};
    void main() {{ uint lanes = subgroupAdd(1u); if (gl_LocalInvocationIndex == 0) y = {value}; }}
    ''')(y, groups=1)
    return y.numpy()[0]

def test_crash(gcops_device):
    if gcops_device.capabilities.subgroup_size == 4:
        faulthandler._sigsegv()

def test_eight(gcops_device):
    assert run("u4", "lanes") == 8

def test_double(gcops_device):
    logging.getLogger("gcops").warning(f"unchecked at {gcops_device.capabilities.subgroup_size}")
    assert run("f8", "y + 0.5") == 0.5

@pytest.mark.xfail(strict=True)
def test_expected(gcops_device):
    assert not gcops_device.sanitize

def test_with_no_device():
    pass
"""


@pytest.mark.extended
def test_each_subgroup_size_has_its_own_result(tmp_path, monkeypatch):
    monkeypatch.setenv("GCOPS_DEVICE", "lavapipe")
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", "256")
    (tmp_path / "test_it.py").write_text(SIZED_SUITE)
    _, outcomes, out = run_pytest(
        tmp_path, *PLUGIN, "--gcops-sanitize", "--gcops-subgroup-sizes=4,16"
    )
    passed = "crash crash[subgroup16] eight double double[subgroup4] with_no_device"
    failed = "crash[subgroup4] eight[subgroup4] eight[subgroup16]"
    assert outcomes == {
        (outcome, f"test_it.py::test_{name}")
        for outcome, names in (("PASSED", passed), ("FAILED", failed))
        for name in names.split()
    }, out
    for words in (
        "subgroups of 4 died (Segmentation fault)",
        "np.uint32(16) == 8",
        "lavapipe itself crashes on float64",
        "PytestWarning: gcops: unchecked at 4",
        "PytestWarning: gcops: unchecked at 8",
        "1 skipped, 3 xfailed",
    ):
        assert words in out


def test_a_size_that_lavapipe_lacks_is_refused(tmp_path):
    status, _, out = run_pytest(tmp_path, *PLUGIN, "--gcops-subgroup-sizes=32")
    assert status == pytest.ExitCode.USAGE_ERROR
    assert "(4, 8, 16), got '32'" in out
