"""Installs into new environments outside the checkout: `tools/test tests/installs`.

It compiles twice. The wheel is built from the unpacked sdist, which is all that installing an sdist
does, so one build stands for both.
"""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from gcops.spirv.shader import INSTALLED

ROOT = Path(__file__).parents[2]
TOOLCHAIN = ROOT / ".toolchain"
OPERATORS = ["depth_concat", "fill_border", "rank", "reshape", "shift_left", "arg_max_min"]

pytestmark = pytest.mark.needs_tools


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def install(requirement, folder, **variables):
    """Returns a function that runs the new environment's programs, with no others on PATH."""
    run(sys.executable, "-m", "venv", "--without-pip", folder / "env")
    pip = sys.executable, "-m", "pip", "--python", folder / "env/bin/python"
    run(*pip, "install", "--no-compile", requirement, cwd=folder, env={**os.environ, **variables})
    variables = {"PATH": str(folder / "env/bin"), "GCOPS_VALIDATE": "0", "GCOPS_SHADER_TOOLS": ""}
    if TOOLCHAIN.exists():  # then it has this machine's only Vulkan loader
        variables["LD_LIBRARY_PATH"] = str(TOOLCHAIN / "lib")
    return lambda *command, **options: run(
        *command, cwd=folder, env={**os.environ, **variables}, **options
    )


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "tools/wheel", folder)
    assert len(list(folder.glob("gcops-*.tar.gz"))) == 1
    (path,) = folder.glob("gcops-*-manylinux*.whl")
    return path


def test_the_wheel_holds_the_shaders_types_and_licences_and_no_other_library(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    shaders = {str(x.relative_to(INSTALLED.parent)) for x in INSTALLED.rglob("*.spv")}
    assert {name for name in names if name.endswith(".spv")} == shaders
    assert {"gcops/py.typed", "gcops_native/py.typed", "gcops_native/vulkan.pyi"} <= names
    assert {Path(name).name for name in names} >= {"LICENSE", "LICENSE.kompute"}
    assert len([name for name in names if ".so" in Path(name).suffixes]) == 1


def test_the_wheel_needs_no_compiler_glslang_or_extra(wheel, tmp_path):
    installed = install(wheel, tmp_path, PATH="")
    assert "cases match" in installed("gcops", "verify", *OPERATORS)
    assert str(tmp_path) in installed("python", "-c", "import gcops; print(gcops.__file__)")
    assert "gcops[onnx]" in installed("python", "-m", "gcops", "verify", "model.onnx", status=2)


def test_an_install_from_git(tmp_path):
    # A repository of the working tree as it stands, committed or not.
    repository = tmp_path / "gcops.git"
    run("git", "init", "--bare", repository)
    git = "git", "--git-dir", repository, "--work-tree", ROOT
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-m", "Snapshot")
    installed = install(f"git+{repository.as_uri()}", tmp_path, CMAKE_PREFIX_PATH=str(TOOLCHAIN))
    assert "cases match" in installed("gcops", "verify", *OPERATORS)


@pytest.mark.parametrize("missing", ["CMAKE_CXX_COMPILER", "VULKAN_HEADERS"])
def test_a_build_that_lacks_a_tool_says_what_to_install(missing, tmp_path):
    variables = {**os.environ, "CMAKE_PREFIX_PATH": str(TOOLCHAIN)}
    if missing == "CMAKE_CXX_COMPILER":
        variables["CXX"] = "no-such-compiler"
    no_headers = f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"
    log = run("cmake", "-GNinja", "-S", ROOT, "-B", tmp_path, *no_headers, status=1, env=variables)
    assert f"{missing} is missing" in log
    assert "apt-get install g++ glslang-tools" in log
