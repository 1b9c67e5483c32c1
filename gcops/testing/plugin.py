"""The pytest plugin. It loads only on request: `-p gcops.testing.plugin`."""

import gc
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from gcops.core.errors import GcopsError
from gcops.runtime.device import Device, as_default
from gcops.runtime.scheduler import sync_all_threads
from gcops.testing.checks import LIMITS, check_shader, parse_defines
from gcops.testing.inputs import SEED, seeded
from gcops.testing.shader_files import find_shaders

_SHADERS = pytest.StashKey[list[Path]]()
_FAILED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gcops")
    for name, metavar, meaning in (
        ("shaders", "PATH", "check each shader under PATH, as a test of its own"),
        ("include", "DIR", "an include folder for those shaders"),
        ("define", "NAME=VALUE", "a macro for those shaders"),
    ):
        group.addoption(
            f"--gcops-{name}", action="append", default=[], metavar=metavar, help=meaning
        )
    group.addoption(
        "--gcops-limits", choices=[*LIMITS, "device"], default="default", help="their limits"
    )
    group.addoption("--gcops-seed", type=int, default=SEED, help="the seed of gcops_rng")


def pytest_configure(config: pytest.Config) -> None:
    try:
        found = find_shaders(config.rootpath / x for x in config.option.gcops_shaders)
    except GcopsError as error:
        raise pytest.UsageError(f"--gcops-shaders: {error}") from None
    config.stash[_SHADERS] = sorted(found)


def pytest_report_header(config: pytest.Config) -> str:
    return f"gcops: seed {config.option.gcops_seed}"


@pytest.hookimpl(tryfirst=True)  # so that -k can select among them
def pytest_collection_modifyitems(session: pytest.Session, items: list[pytest.Item]) -> None:
    for path in session.config.stash[_SHADERS]:
        items += session.genitems(ShaderFile.from_parent(session, path=path))


class ShaderFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield ShaderCheck.from_parent(self, name="check")


class ShaderCheck(pytest.Item):
    def runtest(self) -> None:
        option = self.config.option
        report = check_shader(
            self.path,
            defines=parse_defines(option.gcops_define),
            include_dirs=[self.config.rootpath / x for x in option.gcops_include],
            limits=option.gcops_limits,
        )
        if not report.ok:
            raise GcopsError(report)
        for warning in report.diagnostics:
            self.warn(pytest.PytestWarning(str(warning)))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, GcopsError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name


@pytest.fixture
def gcops_rng(request: pytest.FixtureRequest) -> np.random.Generator:
    """Random numbers from --gcops-seed, the same whichever other tests run."""
    return seeded(request.config.option.gcops_seed)


@pytest.fixture(scope="session")
def _gcops_validated() -> Device:
    return Device(validate=True)


@pytest.fixture
def gcops_device(_gcops_validated: Device, request: pytest.FixtureRequest) -> Iterator[Device]:
    """A validating device, which is also the default one during the test.

    The test fails on any thread's validation error, and if it leaves device memory in use.
    """
    device = _gcops_validated
    gc.collect()  # what a failed test left would otherwise be freed later, and cancel a leak out
    device.release_memory()
    before = device.memory()
    with as_default(device):
        yield device
    device.scheduler.auto_barriers = True
    sync_all_threads(device.scheduler)
    if request.node.stash.get(_FAILED, True):
        return  # the traceback holds the test's tensors

    request.node.funcargs.clear()  # and this, those that came from fixtures
    device.release_memory()
    if device.memory().buffers > before.buffers:
        gc.collect()
    after = device.memory()
    if after.buffers > before.buffers:
        pytest.fail(
            f"the test leaks {after.buffers - before.buffers} buffer(s) of device memory, "
            f"{after.used_bytes - before.used_bytes:,} bytes",
            pytrace=False,
        )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Waits as part of the test, so that a validation error fails it, and not its teardown."""
    yield
    if device := getattr(item, "funcargs", {}).get("gcops_device"):
        sync_all_threads(device.scheduler)
    item.stash[_FAILED] = False
