"""How `gcops verify` runs its cases: with the sanitizer or without, and under whose plans."""

from dataclasses import replace
from typing import NamedTuple

from gcops.core import tuning
from gcops.core.capabilities import Capabilities
from gcops.core.errors import ArgumentError
from gcops.runtime.discovery import DeviceInfo

PLANS = {"own": ["own"], "gpu": ["gpu"], "both": ["own", "gpu"]}


class Mode(NamedTuple):
    sanitize: bool
    plans: str  # "own" or "gpu"

    @property
    def flags(self) -> list[str]:
        """Those that choose this mode alone."""
        if self.sanitize:
            return ["--sanitize", "--plans", self.plans]
        return [] if self.plans == "own" else ["--plans", self.plans]

    @property
    def remark(self) -> str:
        """To follow the name of what ran."""
        return ", under a GPU's plans" if self.plans == "gpu" else ""

    def capabilities(self, own: Capabilities) -> Capabilities:
        return replace(own, tuning=tuning.GPU) if self.plans == "gpu" else own


def modes_for(info: DeviceInfo, sanitize: bool, plans: str | None) -> list[Mode]:
    """A CPU's own plans avoid shared memory, so they leave the sanitizer little to find."""
    if plans is None:
        plans = "both" if sanitize and info.kind == "CPU" else "own"
    if plans not in PLANS:
        raise ArgumentError(f"verify: --plans takes {', '.join(PLANS)}; got {plans!r}")
    return [Mode(sanitize, x) for x in PLANS[plans]]
