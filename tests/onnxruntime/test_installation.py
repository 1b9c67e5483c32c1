import os
import subprocess
import sys
import zipfile

import pytest

PROGRAM = """
import importlib.metadata, importlib.util, multiprocessing, sys

def runtime():
    from onnxruntime.capi.onnxruntime_pybind11_state import Fail
    import onnxruntime
    assert importlib.util.find_spec("onnxruntime")
    assert importlib.metadata.distribution("onnxruntime").metadata["Summary"].startswith("gcops")
    assert Fail is onnxruntime.capi._pybind_state.Fail
    return onnxruntime.__name__

if __name__ == "__main__":
    import neighbour
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(runtime(), pool.apply(runtime), *sys.argv[1:])
    sys.exit(3)
"""


def launch(*arguments, cwd):
    return subprocess.run(
        [sys.executable, "-m", "gcops.onnxruntime", *arguments],
        cwd=cwd,
        env={**os.environ, "GCOPS_VALIDATE": "0"},
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.parametrize(
    ("arguments", "cwd"),
    [
        (["folder/program.py"], "."),
        pytest.param(["-m", "program"], "folder", marks=pytest.mark.extended),
    ],
)
def test_the_launcher_serves_a_program_and_its_children(tmp_path, arguments, cwd):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/program.py").write_text(PROGRAM)
    (tmp_path / "folder/neighbour.py").touch()
    done = launch(*arguments, "-h", cwd=tmp_path / cwd)
    assert (done.stdout, done.stderr) == ("gcops.onnxruntime gcops.onnxruntime -h\n", "")
    assert done.returncode == 3


@pytest.mark.extended
def test_code_runs_as_the_main_module(tmp_path):
    code = "import pickle\nclass A: ...\nprint(type(pickle.loads(pickle.dumps(A()))) is A)"
    assert launch("-c", code, cwd=tmp_path).stdout == "True\n"


@pytest.mark.extended
@pytest.mark.parametrize(("arguments", "said"), [([], "usage"), (["gone.py"], "no script gone.py")])
def test_the_launcher_needs_a_program(tmp_path, arguments, said):
    done = launch(*arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert said in done.stderr


@pytest.mark.extended
def test_the_tools_of_a_real_onnxruntime_run_on_gcops(python):
    printed = python("""
        import onnxruntime as real
        import gcops.onnxruntime
        gcops.onnxruntime.install()
        gcops.onnxruntime.install()
        import onnxruntime
        from onnxruntime.quantization import quant_utils
        print(onnxruntime is gcops.onnxruntime, quant_utils.InferenceSession.__module__)
    """)
    assert printed == "True gcops.onnxruntime.session"


@pytest.mark.extended
def test_a_wheel_has_the_stand_in(pytestconfig, tmp_path):
    build = "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check"
    python_only = "-Cwheel.cmake=false", "--outdir", tmp_path, pytestconfig.rootpath
    subprocess.run([sys.executable, *build, *python_only], check=True, cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = set(wheel.namelist())
    root = pytestconfig.rootpath
    files = (root / "gcops/onnxruntime").rglob("*")
    needed = {x.relative_to(root).as_posix() for x in files if x.is_file() and x.suffix != ".pyc"}
    assert any(name.endswith("PKG-INFO") for name in needed)
    assert needed <= shipped


@pytest.mark.extended
def test_it_needs_no_onnxruntime(python):
    printed = python("""
        import pathlib, sys, importlib.util
        packages = pathlib.Path(importlib.util.find_spec("onnxruntime").origin).parents[1]
        for path in packages.iterdir():
            if not path.name.startswith("onnxruntime"):
                pathlib.Path(path.name).symlink_to(path)
        sys.path[:] = [x for x in sys.path if pathlib.Path(x) != packages]
        importlib.invalidate_caches()
        assert not importlib.util.find_spec("onnxruntime")

        import gcops.onnxruntime
        gcops.onnxruntime.install()
        from importlib.metadata import packages_distributions, version
        from onnxruntime.transformers.io_binding_helper import TypeHelper
        assert version("onnxruntime") == gcops.onnxruntime.__version__
        assert packages_distributions()["onnxruntime"] == ["onnxruntime"]
        print(TypeHelper.ort_type_to_numpy_type("tensor(float)").__name__)
    """)
    assert printed == "float32"
