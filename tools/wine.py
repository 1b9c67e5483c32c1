"""Runs Windows's Python under wine, on a cross build of gcops.

    .venv/bin/python tools/wine.py -m gcops verify

It needs micromamba and the .toolchain/ that the other tools make with it, and sets up the rest in
build/windows/. Wine hands each Vulkan call to this machine's driver, so what is tried is gcops's
Windows code, and not a Windows driver.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

ROOT = Path(__file__).resolve().parents[1]
TOOLCHAIN = ROOT / ".toolchain"
FOLDER = ROOT / "build/windows"
PYTHON, PACKAGES, BUILD, WINE = (FOLDER / x for x in ("python", "packages", "cmake", "wine"))
# CMake holds the headers' version against that of the Python which runs it.
PYTHON_VERSION = sysconfig.get_python_version()
# micromamba lays these out as for Linux.
PURE_PACKAGES = PYTHON / f"lib/python{PYTHON_VERSION}/site-packages"

APT_PACKAGES = {
    "x86_64-w64-mingw32-g++-posix": "g++-mingw-w64-x86-64-posix",
    "wine": "wine",
    "xvfb-run": "xvfb",
    "xauth": "xauth",
}
OLDER_TYPER = "typer<0.28"  # the newest needs pydantic, and that a DLL which wine 8 lacks
NOT_ON_CONDA_FORGE = "ml_dtypes"  # for Windows


def run(*command: str | Path) -> None:
    """Standard output is left to the program under wine."""
    subprocess.run(command, stdout=sys.stderr, check=True)


def install_programs() -> None:
    if missing := [name for program, name in APT_PACKAGES.items() if not shutil.which(program)]:
        as_root = ["sudo"] if os.geteuid() else []
        run(*as_root, "apt-get", "update", "-qq")
        run(*as_root, "apt-get", "install", "-qq", *missing)


def install_python() -> None:
    stamp = FOLDER / "installed"
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    dependencies = project["dependencies"]
    if stamp.exists() and stamp.read_text() == str(dependencies):
        return
    for half_made in (PYTHON, PACKAGES):
        shutil.rmtree(half_made, ignore_errors=True)
    wheels = [x for x in dependencies if x.startswith(NOT_ON_CONDA_FORGE)]
    wanted = f"python={PYTHON_VERSION}", *(x for x in dependencies if x not in wheels), OLDER_TYPER
    channel = "--override-channels", "--channel=conda-forge", "--platform=win-64"
    run("micromamba", "create", "--quiet", "--yes", "--prefix", PYTHON, *channel, *wanted)
    for_windows = "--platform=win_amd64", "--no-deps", f"--target={PACKAGES}"
    run(sys.executable, "-m", "pip", "install", "--quiet", *for_windows, *wheels)

    metadata = PACKAGES / f"gcops-{project['version']}.dist-info/METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text(f"Metadata-Version: 2.1\nName: gcops\nVersion: {project['version']}\n")
    stamp.write_text(str(dependencies))


def cross_build() -> None:
    nanobind = subprocess.check_output([sys.executable, "-m", "nanobind", "--cmake_dir"], text=True)
    settings = {
        "CMAKE_TOOLCHAIN_FILE": ROOT / "cmake/mingw-w64.cmake",
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_PREFIX_PATH": TOOLCHAIN,
        "nanobind_DIR": nanobind.strip(),
        "Python_EXECUTABLE": sys.executable,
        "Python_INCLUDE_DIR": PYTHON / "include",
        "Python_LIBRARY": PYTHON / f"libs/python{PYTHON_VERSION.replace('.', '')}.lib",
    }
    if not (BUILD / "build.ninja").exists():
        run(
            "cmake",
            "-GNinja",
            "-S",
            ROOT,
            "-B",
            BUILD,
            *(f"-D{k}={v}" for k, v in settings.items()),
        )
    run("cmake", "--build", BUILD)
    subprocess.run(["cmake", "--install", BUILD, "--prefix", PACKAGES], stdout=DEVNULL, check=True)


def search_path(*folders: Path) -> str:
    return ";".join(f"Z:{folder}".replace("/", "\\") for folder in folders)


def main() -> int:
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # cmake and ninja
    install_programs()
    install_python()
    cross_build()
    variables = {
        **os.environ,
        "WINEPREFIX": str(WINE),
        "WINEDEBUG": "-all",
        # NumPy needs Microsoft's C runtime. Nothing needs .NET or a browser.
        "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml=",
        "WINEPATH": search_path(PYTHON / "Library/bin"),
        "PYTHONPATH": search_path(ROOT, PACKAGES, PURE_PACKAGES),
        "LD_LIBRARY_PATH": str(TOOLCHAIN / "lib"),  # it may hold the only Vulkan loader
        "GCOPS_VALIDATE": "0",  # wine's loader has no layers
    }
    # Wine's Vulkan is part of its display driver, and the display must outlast wine's services.
    script = 'wine "$@"; status=$?; wineserver --wait; exit $status'
    python = str(PYTHON / "python.exe")
    command = "xvfb-run", "--auto-servernum", "sh", "-c", script, "sh", python, *sys.argv[1:]
    # Under wine 8, Python can't start with its output sent to a file, so it always gets a pipe.
    with subprocess.Popen(
        command, env=variables, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
    ) as wine:
        sys.stdout.buffer.writelines(wine.stdout or ())
    return wine.returncode


if __name__ == "__main__":
    sys.exit(main())
