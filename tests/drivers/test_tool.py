"""tools/drivers itself."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

DRIVERS = Path(__file__).parents[2] / "tools" / "drivers"
DEVICES = {
    "swiftshader": "SwiftShader",
    "polaris10": "POLARIS10",
    "navi31": "NAVI31",
    "gfx1201": "GFX1201",
    "uhd-630": "UHD Graphics 630",
    "iris-xe": "Iris(R) Xe",
    "arc-a770": "A770",
    "arc-b580": "B580",
    "adreno-660": "Adreno (TM) 660",
    "adreno-740": "Adreno (TM) 740",
    "m1": "Apple M1",
}


def test_it_lists_its_targets():
    listing = subprocess.run([DRIVERS, "--list"], capture_output=True, text=True, check=True)
    assert [line.split()[0] for line in listing.stdout.splitlines()] == list(DEVICES)


@pytest.mark.parametrize("target", DEVICES)
def test_a_target_is_the_only_device_and_takes_work(python_on, target):
    script = """
        assert len(gc.devices()) == 1
        gc.shift_left(np.int32([1, 2]), 1).numpy()
        print(gc.default_device().name)
    """
    assert DEVICES[target] in python_on(target, script, GCOPS_DEVICE="llvmpipe")


def test_subprocesses_keep_the_driver_and_the_environment(run_on):
    child = "import sys, gcops; print(sys.executable, gcops.default_device().name)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    done = run_on("iris-xe", "sh", "-c", '"$0" -c "$1"; exit 7', sys.executable, parent)
    assert done.returncode == 7
    assert done.stdout.startswith(f"{sys.executable} Intel(R) Iris(R) Xe")


def test_bad_arguments(run_on):
    for words, cause in ((["voodoo", "true"], "no target 'voodoo'"), (["m1"], "usage")):
        done = run_on(*words)
        assert (done.returncode, done.stdout) == (2, "")
        assert cause in done.stderr


def test_a_set_up_that_fails_leaves_nothing_that_passes_for_done(run_on, tmp_path):
    cache = tmp_path / "cache"
    variables = {"GCOPS_DRIVERS_DIR": str(cache), "GCOPS_DEBIAN_MIRROR": f"file:{tmp_path}/none"}
    done = run_on("m1", "echo", "ran", **variables)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert {x.name for x in cache.iterdir()} == {"lock", "partial"}


def test_concurrent_first_uses_after_an_interrupted_one(run_on, tmp_path):
    # The packages are borrowed, to save a download. The shims are set up in the same way.
    libraries = Path(run_on("m1", "printenv", "RELAUNCH_LIBRARIES").stdout.strip())
    packages, cache = libraries.parents[2], tmp_path / "cache"
    (cache / "partial/result").mkdir(parents=True)
    (cache / "partial/result/relaunch.so").write_text("cut short")
    (cache / packages.name).symlink_to(packages)

    environment = {**os.environ, "GCOPS_DRIVERS_DIR": str(cache)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    users = [
        subprocess.Popen([DRIVERS, "iris-xe", "echo", "ran"], env=environment, **pipes)
        for _ in range(3)
    ]
    assert [user.communicate(timeout=120) for user in users] == [("ran\n", "")] * 3
    assert not (cache / "partial").exists()
