"""How much memory a device's pools may keep without using it."""

from gcops_native import vulkan

from gcops.runtime.discovery import DeviceInfo

MAX_IDLE_DEVICE_BYTES = 1 << 30
MAX_IDLE_HOST_BYTES = 256 << 20


def memory_limits(info: DeviceInfo) -> vulkan.MemoryLimits:
    memory = info.limits["memory_bytes"]
    # Only a discrete GPU's idle memory is of no use to the rest of the machine.
    discrete = info.kind == "discrete GPU"
    most = MAX_IDLE_HOST_BYTES if info.kind == "CPU" else MAX_IDLE_DEVICE_BYTES
    return vulkan.MemoryLimits(
        allocations=info.limits["allocations"],
        idle_device_bytes=min(memory // (8 if discrete else 16), most),
        idle_host_bytes=min(memory // 32, MAX_IDLE_HOST_BYTES),
        largest_idle_slab=memory if discrete else memory // 8,
        retiring_bytes=memory // 8,
    )
