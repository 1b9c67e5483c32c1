"""`gcops devices`."""

from gcops.cli.terminal import say
from gcops.core.capabilities import FEATURES, Capabilities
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
            "tuned": _tuned(info, usable),
        }
        mark = " (default)" if info == default else ""
        say(f"{info.index}: {info.name}{mark}")
        for name, fact in facts.items():
            say(f"   {name:16}{fact}")


def _tuned(info: discovery.DeviceInfo, usable: Capabilities) -> str:
    model = discovery.stored_model(info).read()
    if model is None:
        return "no; see `gcops tune`" if usable.tuning.tiled_gemm else "nothing to tune"
    return f"yes; never runs {', '.join(model.wrong)}" if model.wrong else "yes"
