"""One device's sanitizer: which dispatches are instrumented, and what becomes of their reports."""

import itertools
import logging
import os
import re
from typing import NamedTuple

from gcops_native import vulkan

from gcops.core.cache import LruCache
from gcops.core.capabilities import Capabilities
from gcops.core.errors import ArgumentError, LimitError
from gcops.lowering.ir import Dispatch
from gcops.runtime.discovery import DeviceInfo
from gcops.sanitizer.instrumentation import Checks, instrument
from gcops.sanitizer.printf import prints
from gcops.sanitizer.reports import Sanitized, read_report
from gcops.sanitizer.sites import Kind
from gcops.spirv.requirements import requirements_of
from gcops.spirv.shader import Shader

LOOP_BUDGET = 1 << 19  # iterations of all loops, for each invocation
# Before Mesa 26, lavapipe may end an invocation's loops in silence after 65,535 iterations.
FIRST_MESA_WITH_ENDLESS_LOOPS = 26
MAX_REWRITTEN = 2048

_log = logging.getLogger("gcops")


class Rewritten(NamedTuple):
    shader: Shader  # with two more bindings: the reports, then the shadow
    needs: vulkan.ShadowNeeds


class Sanitizer:
    """One that is not `enabled` still instruments a shader that prints."""

    def __init__(self, info: DeviceInfo, enabled: bool) -> None:
        self.enabled = enabled
        self._checks = _checks_for(info) if enabled else Checks()
        self._tags = itertools.count(1)
        self._sources: dict[int, Sanitized] = {}  # by tag; a recording may report at any later time
        self._rewritten: LruCache[object, Rewritten] = LruCache(MAX_REWRITTEN)
        self._said: set[tuple[str, str]] = set()

    def rewrite(self, step: Dispatch, device: Capabilities) -> Rewritten | None:
        if not self.enabled and not prints(step.shader.module):
            return None
        checks = self._checks._replace(
            kinds=self._checks.kinds - step.ignored, inputs_may_be_written=_may_alias(step)
        )
        code = instrument(step.shader, step.specialization, checks)
        key = step.name, code.shader
        if (rewritten := self._rewritten.get(key)) is None:
            for _, excess in requirements_of(code.shader, step.specialization).excesses(device):
                raise LimitError(f"{step.name}: with the sanitizer's two buffers, {excess}")
            tag = next(self._tags)
            needs = vulkan.ShadowNeeds(tag, code.workgroup_words, code.cell_bytes, code.cell_words)
            rewritten = self._rewritten.put(key, Rewritten(code.shader, needs))
            self._sources[tag] = Sanitized(step.name, code.sites, code.workgroup)
            for what in code.sites.unchecked:
                self._say_unchecked(step.name, what)
        return rewritten

    def findings_in(self, memory: bytes) -> list[str]:
        """Also prints what the shaders printed, and logs what they could not check."""
        report = read_report(memory, self._sources)
        for line in report.printed:
            print(line.removesuffix("\n"))
        for kernel, what in report.unchecked:
            self._say_unchecked(kernel, what)
        return report.findings

    def _say_unchecked(self, kernel: str, what: str) -> None:
        if (kernel, what) not in self._said:
            self._said.add((kernel, what))
            _log.warning("gcops: in kernel '%s', the sanitizer does not check %s", kernel, what)


def _may_alias(step: Dispatch) -> bool:
    """Whether a binding that it only reads may be the same memory as one that it writes."""
    ranges = [x for x in step.ranges if x]
    return any(
        a.buffer is b.buffer or (a.buffer.resolve()[0].external and b.buffer.resolve()[0].external)
        for a in ranges
        for b in ranges
        if a.written and not b.written
    )


def _checks_for(info: DeviceInfo) -> Checks:
    text = os.environ.get("GCOPS_LOOP_BUDGET") or str(LOOP_BUDGET)
    if not (text.isdecimal() and 0 < int(text) < 2**31):
        raise ArgumentError(f"GCOPS_LOOP_BUDGET is a count from 1 to 2^31 - 1, got {text!r}")
    lavapipe = re.match(r"llvmpipe Mesa (\d+)", info.driver)
    ends_loops = lavapipe is not None and int(lavapipe[1]) < FIRST_MESA_WITH_ENDLESS_LOOPS
    return Checks(frozenset(Kind), int(text), ends_loops, needs_fences=not lavapipe)
