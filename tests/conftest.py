"""Every test runs under the validation layer, and fails on what the layer reports."""

import dataclasses
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import hypothesis
import numpy as np
import pytest

import gcops as gc
from gcops.runtime.scheduler import sync_all_threads

hypothesis.settings.register_profile(
    "gcops",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("gcops")

MAX_PIPELINES = 800  # each takes lavapipe some 4 MB, and a worker would keep 2,048
TIERS = ("slow", "extended")  # a test with neither marker is in the quick tier
MARKERS = {
    "needs_tools": "needs the validation layer or glslang; --no-tools leaves it out",
    "extended": "too long for the quick tier; only --extended runs it, as .ci/run does",
    "slow": "downloads or takes minutes; only --slow runs it",
}


def pytest_addoption(parser):
    parser.addoption(
        "--no-tools",
        action="store_true",
        help="for a machine with no validation layer or glslang: run the rest, unvalidated",
    )
    parser.addoption("--extended", action="store_true", help="run only the extended tier")
    parser.addoption("--slow", action="store_true", help="run only the slow tier")


def pytest_configure(config):
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    os.environ["GCOPS_VALIDATE"] = "0" if config.getoption("--no-tools") else "1"
    # Most of the quick tier's time is lavapipe compiling shaders, which this halves.
    if not config.getoption("--slow"):
        os.environ.setdefault("GALLIVM_PERF", "nopt")


def pytest_collection_modifyitems(config, items):
    wanted = next((tier for tier in TIERS if config.getoption(f"--{tier}")), None)

    def tier_of(item):
        return next((tier for tier in TIERS if item.get_closest_marker(tier)), None)

    config.hook.pytest_deselected(items=[item for item in items if tier_of(item) != wanted])
    items[:] = [item for item in items if tier_of(item) == wanted]
    if config.getoption("--no-tools"):
        for item in items:
            if item.get_closest_marker("needs_tools"):
                item.add_marker(pytest.mark.skip(reason="left out by --no-tools"))


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("--no-tools"):
        terminalreporter.section("--no-tools: nothing was validated, and these were left out")
        left_out = (x.nodeid.split("[")[0] for x in terminalreporter.stats.get("skipped", []))
        for name in sorted(set(left_out)):
            terminalreporter.line(name)


@pytest.fixture(autouse=True)
def device():
    """The default device. Without one, every test fails."""
    device = gc.default_device()
    yield device
    sync_all_threads(device.scheduler)
    if device._pipelines.get.cache_info().currsize > MAX_PIPELINES:
        device._executables.clear()
        device._pipelines.get.cache_clear()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def shaders():
    """The folder of sample shaders."""
    return Path(__file__).parent / "shaders"


@pytest.fixture
def fault_line():
    """The line of a broken shader that is marked as its fault."""

    def find(path):
        lines = path.read_text().splitlines()
        return next(n for n, line in enumerate(lines, 1) if line.endswith("// fault"))

    return find


@pytest.fixture
def pretend(device):
    """Changes the default device's capabilities for one test, to reach other kernels and limits.

    pretend(tuning=GPU, compute_units=64) plans as for a GPU; pretend(binding_bytes=4096) makes
    small tensors oversized; pretend(without="subgroups") takes the portable path.
    """
    real = device.capabilities

    def change(without="", **fields):
        features = device.capabilities.features - set(without.split())
        device.capabilities = dataclasses.replace(device.capabilities, features=features, **fields)
        device._executables.clear()

    yield change
    device.capabilities = real
    device._executables.clear()


@pytest.fixture
def python(tmp_path):
    """Runs a script in a new interpreter, which must exit cleanly, and returns what it printed.

    It has `np` and `gc`, runs unvalidated in an empty folder, and takes keywords as variables.
    """

    def run(script, *, timeout=120, **variables):
        done = subprocess.run(
            [sys.executable, "-c", "import numpy as np, gcops as gc\n" + textwrap.dedent(script)],
            cwd=tmp_path,
            env={**os.environ, "GCOPS_VALIDATE": "0", **variables},
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def steps(device):
    """What a call hands to the device: the names of its dispatches, 'barrier' and 'submit'."""

    def of(call, *arguments):
        device.scheduler.sync()
        with gc.trace() as events:
            call(*arguments)
        return [event.name if event.kind == "dispatch" else event.kind for event in events]

    return of


@pytest.fixture
def eager_switching():
    """Makes threads take turns as often as Python can."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)
