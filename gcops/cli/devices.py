"""`gcops devices`."""

from gcops.cli.terminal import say
from gcops.core.capabilities import FEATURES
from gcops.runtime import discovery


def devices() -> None:
    """List the devices, their limits, and which optional features are on."""
    default = discovery.choose(None)
    for info in discovery.devices():
        usable = discovery.capabilities_of(info)
        facts = {
            "kind": info.kind,
            "driver": info.driver,
            "one binding": f"{usable.binding_bytes:,} bytes",
            "one allocation": f"{info.limits['allocation_bytes']:,} bytes",
            "shared memory": f"{usable.shared_bytes:,} bytes",
            "workgroup": f"{usable.invocations} threads, in subgroups of {usable.subgroup_size}",
            "features on": ", ".join(sorted(usable.features)) or "none",
            "features off": ", ".join(sorted(FEATURES - usable.features)) or "none",
        }
        mark = " (default)" if info == default else ""
        say(f"{info.index}: {info.name}{mark}")
        for name, fact in facts.items():
            say(f"   {name:16}{fact}")
