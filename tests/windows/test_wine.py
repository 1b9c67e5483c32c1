"""gcops as cross-built for Windows, under wine. tools/wine.py sets that up on first use."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import onnx
import pytest

WINE = Path(__file__).parents[2] / "tools/wine.py"

pytestmark = pytest.mark.slow


@pytest.fixture
def windows(tmp_path):
    """Runs Windows's Python in the test's folder, and returns what it printed."""

    def run(*arguments, status=0, **variables):
        done = subprocess.run(
            [sys.executable, WINE, *map(textwrap.dedent, arguments)],
            cwd=tmp_path,
            env={**os.environ, **variables},
            capture_output=True,
            encoding="cp1252",
            errors="replace",
            timeout=3600,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout.strip()

    return run


def test_verify(windows):
    report = windows("-m", "gcops", "verify")
    matched, cases = re.search(r"([\d,]+) of ([\d,]+) cases match", report).groups()
    assert matched == cases


def test_a_model_with_external_data_and_names_outside_the_code_page(windows, tmp_path, rng):
    wheels = "--platform=win_amd64", "--only-binary=:all:", f"onnx=={onnx.__version__}"
    pip = sys.executable, "-m", "pip", "install", "--no-compile", "--target", tmp_path
    subprocess.run([*pip, *wheels], check=True)

    x, weights = (rng.standard_normal((16, 16), np.float32) for _ in range(2))
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        dense (float[16, 16] x) => (float[16, 16] y) { y = MatMul(x, w) }
    """)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    folder = tmp_path / "мои модели"
    folder.mkdir()
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, size_threshold=0)
    np.save(tmp_path / "x.npy", x)
    (folder / "y.npy").write_text("to be replaced")
    model_path, output = (f"{folder.name}\\{name}" for name in ("m.onnx", "y.npy"))
    windows("-m", "gcops", "run", model_path, "x.npy", "-o", output, LC_ALL="C.UTF-8")
    np.testing.assert_allclose(np.load(folder / "y.npy"), x @ weights, atol=1e-5)


def test_threads_and_one_that_outlives_the_interpreter(windows):
    script = """
        import concurrent.futures, sys, threading
        import gcops as gc

        def shifted(n):
            with gc.trace():
                return gc.shift_left([n], 1).item()

        def for_ever():
            while True:
                shifted(1)

        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            print(sys.platform, sum(pool.map(shifted, range(100))))
        threading.Thread(target=for_ever, daemon=True).start()
        shifted(1)
    """
    assert windows("-c", script) == "win32 9900"


def test_a_cache_entry_that_is_open_elsewhere_stays_whole(windows, tmp_path):
    script = """
        from gcops.core.cache import CacheEntry
        entry = CacheEntry("kind", "key")
        entry.write(b"old")
        with entry.path.open("rb"):  # on Windows, it now can't be replaced
            entry.write(b"lost")
        print(entry.read())
        entry.write(b"new")
        print(entry.read())
    """
    assert windows("-c", script, GCOPS_CACHE_DIR="cache").split() == ["b'old'", "b'new'"]
    assert len(list(tmp_path.glob("cache/kind/*"))) == 1


def test_a_program_in_the_current_folder_is_not_taken_for_glslang(windows, shaders, tmp_path):
    (tmp_path / "glslang.exe").touch()
    (tmp_path / "scale.comp").write_bytes((shaders / "scale.comp").read_bytes())
    assert "glslang is not installed" in windows("-m", "gcops", "check", "scale.comp", status=2)


def test_the_advice_for_no_driver_suits_windows(windows):
    report = windows("-m", "gcops", "devices", status=2, VK_DRIVER_FILES="none.json")
    assert "your GPU's maker" in report
    assert "apt-get" not in report
