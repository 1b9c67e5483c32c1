"""The pytest plugin. It loads only on request: `-p gcops.testing.plugin`."""

import argparse
import gc
from collections.abc import Generator, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from gcops.core.errors import GcopsError
from gcops.runtime.device import Device, as_default, sanitizes_by_default
from gcops.runtime.scheduler import sync_all_threads
from gcops.spirv.glslang import TARGETS
from gcops.testing.checks import LIMITS
from gcops.testing.inputs import SEED, seeded
from gcops.testing.logs import collected_warnings
from gcops.testing.shader_config import Configs, Settings
from gcops.testing.shader_trees import Tree, Variant, parse_constants, parse_defines, read_tree
from gcops.testing.subgroup_reruns import SIZES, Rerun, Runner

_TREE = pytest.StashKey[Tree]()
_RUNNERS = pytest.StashKey[list[Runner]]()
_FAILED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gcops")
    for name, metavar, meaning in (
        ("shaders", "PATH", "check each shader under PATH, as a test of its own"),
        ("include", "DIR", "an include folder for those shaders"),
        ("define", "NAME=VALUE", "a macro for those shaders"),
        ("constant", "NAME=VALUE", "a specialization constant for those shaders"),
    ):
        group.addoption(
            f"--gcops-{name}", action="append", default=[], metavar=metavar, help=meaning
        )
    group.addoption("--gcops-preamble", metavar="FILE", help="GLSL to put first in them")
    group.addoption("--gcops-target", choices=TARGETS, help="the version to compile them for")
    group.addoption("--gcops-config", metavar="FILE", help="in place of their nearest gcops.toml")
    group.addoption(
        "--gcops-limits", choices=[*LIMITS, "device"], default="default", help="their limits"
    )
    group.addoption("--gcops-seed", type=int, default=SEED, help="the seed of gcops_rng")
    group.addoption(
        "--gcops-sanitize", action="store_true", help="run gcops_device under the sanitizer"
    )
    group.addoption(
        "--gcops-subgroup-sizes",
        type=_subgroup_sizes,
        default=(),
        metavar="4,8,16",
        help="rerun each test that takes gcops_device on lavapipe, at each of these sizes",
    )


def _subgroup_sizes(text: str) -> list[int]:
    words = text.replace(",", " ").split()
    if not set(words) <= set(map(str, SIZES)):
        raise argparse.ArgumentTypeError(f"lavapipe has the sizes {SIZES}, got {text!r}")
    return sorted(set(map(int, words)))


def pytest_configure(config: pytest.Config) -> None:
    option, root = config.option, config.rootpath
    try:
        flags = Settings(
            defines=parse_defines(option.gcops_define),
            constants=parse_constants(option.gcops_constant),
            include_dirs=tuple(root / x for x in option.gcops_include),
            preamble=option.gcops_preamble and root / option.gcops_preamble,
            target=option.gcops_target,
        )
        configs = Configs(option.gcops_config and root / option.gcops_config)
        config.stash[_TREE] = read_tree([root / x for x in option.gcops_shaders], flags, configs)
    except GcopsError as error:
        raise pytest.UsageError(f"--gcops-shaders: {error}") from None
    config.stash[_RUNNERS] = [Runner(config, size) for size in option.gcops_subgroup_sizes]


@pytest.hookimpl(tryfirst=True)  # so that this pytest is the last to write to the cache
def pytest_sessionfinish(session: pytest.Session) -> None:
    for runner in session.config.stash[_RUNNERS]:
        runner.close()


def pytest_report_header(config: pytest.Config) -> str:
    facts = f"seed {config.option.gcops_seed}", config.stash[_TREE].passed_over
    return f"gcops: {'; '.join(filter(None, facts))}"


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem(collector: pytest.Collector) -> Generator[None, Any, Any]:
    made = yield
    if not isinstance(made, list):
        return made
    return [node for test in made for node in (test, *_reruns(collector, test))]


def _reruns(parent: pytest.Collector, test: pytest.Item) -> Iterator[Rerun]:
    if "gcops_device" in getattr(test, "fixturenames", ()):
        for runner in parent.config.stash[_RUNNERS]:
            name = f"{test.name}[subgroup{runner.size}]"
            yield Rerun.from_parent(parent, name=name, test=test, runner=runner)


@pytest.hookimpl(tryfirst=True)  # so that -k can select among them
def pytest_collection_modifyitems(session: pytest.Session, items: list[pytest.Item]) -> None:
    by_file = sorted(session.config.stash[_TREE].variants, key=lambda x: x.path)
    for path, variants in groupby(by_file, lambda x: x.path):
        items += session.genitems(ShaderFile.from_parent(session, path=path, variants=[*variants]))


class ShaderFile(pytest.File):
    def __init__(self, *, variants: list[Variant], **node: Any) -> None:
        super().__init__(**node)
        self._variants = variants

    def collect(self) -> Iterator[pytest.Item]:
        for variant in self._variants:
            name = f"check[{variant.label}]" if variant.label else "check"
            yield ShaderCheck.from_parent(self, name=name, variant=variant)


class ShaderCheck(pytest.Item):
    def __init__(self, *, variant: Variant, **node: Any) -> None:
        super().__init__(**node)
        self._variant = variant

    def runtest(self) -> None:
        report, _ = self._variant.check(self.config.option.gcops_limits)
        if not report.ok:
            raise GcopsError(report)
        for warning in report.diagnostics:
            self.warn(pytest.PytestWarning(str(warning)))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, GcopsError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name} {self._variant.label}".strip()


@pytest.fixture
def gcops_rng(request: pytest.FixtureRequest) -> np.random.Generator:
    """Random numbers from --gcops-seed, the same whichever other tests run."""
    return seeded(request.config.option.gcops_seed)


@pytest.fixture(scope="session")
def _gcops_validated(pytestconfig: pytest.Config) -> Device:
    sanitize = pytestconfig.option.gcops_sanitize or sanitizes_by_default()
    return Device(validate=True, sanitize=sanitize)


@pytest.fixture
def gcops_device(_gcops_validated: Device, request: pytest.FixtureRequest) -> Iterator[Device]:
    """A validating device, which is also the default one during the test.

    The test fails on any thread's validation error, and if it leaves device memory in use.
    What the sanitizer does not check is a warning.
    """
    device = _gcops_validated
    gc.collect()  # what a failed test left would otherwise be freed later, and cancel a leak out
    device.release_memory()
    before = device.memory()
    with as_default(device), collected_warnings() as warnings:
        yield device
    for warning in warnings:
        request.node.warn(pytest.PytestWarning(f"gcops: {warning}"))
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
