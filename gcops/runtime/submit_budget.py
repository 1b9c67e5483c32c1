"""How long one submit may take, and how fast a device is taken to be.

A driver resets a GPU whose submit runs too long: after 500 ms on Mali and Adreno under Linux, and
after 2 s on Windows. Each speed here is a low guess for the slowest device of its kind, and none is
measured. A guess that is too low costs only some more submits.
"""

import math
import os
import sys

from gcops_native import vulkan

from gcops.core.errors import ArgumentError
from gcops.lowering.ir import Dispatch
from gcops.runtime.discovery import DeviceInfo
from gcops.spirv.opcodes import Capability

INTEGRATED_SECONDS = 0.1
DISCRETE_SECONDS = 0.5

# GFLOP/s and GB/s of a device that works in the host's memory, by vendor ID.
SLOWEST = 2, 1  # a Raspberry Pi, and any vendor not listed
INTEGRATED = {
    0x1010: (10, 2),  # Imagination
    0x13B5: (10, 2),  # Arm
    0x5143: (20, 4),  # Qualcomm
    0x1002: (100, 10),  # AMD
    0x10DE: (100, 10),  # NVIDIA
    0x8086: (100, 10),  # Intel
    0x106B: (400, 30),  # Apple
    0x10005: (400, 30),  # Apple, under Mesa
}
CPU = 10, 2
COMPUTE_UNIT = 50, 4
FEW_COMPUTE_UNITS = 16  # for a driver that doesn't say
BUS_BYTES = 2e9

INTEGRATED_DISPATCHES = 20_000  # in a second, each behind a barrier
DISCRETE_DISPATCHES = 100_000

# Most GPUs emulate 64-bit arithmetic, or have few units for it.
COST_OF_64_BITS = 16
FLOPS_PER_LOAD = 16  # with its index arithmetic


def submit_budget(info: DeviceInfo) -> vulkan.SubmitBudget:
    return vulkan.SubmitBudget(_seconds(info), _speed(info))


def flops_of(step: Dispatch) -> int:
    """May be a Dim."""
    return step.flops + FLOPS_PER_LOAD * step.loads


def work_of(step: Dispatch, flops: int) -> vulkan.Work:
    """`flops` are `flops_of(step)`, or 0 where they are symbolic and will be patched in."""
    interface, values = step.shader.interface, dict(step.specialization)
    threads = 1
    for name, default in interface.local_size:
        packed = values.get(interface.constants[name].id) if name else None
        threads *= int.from_bytes(packed, sys.byteorder) if packed else default
    wide = interface.capabilities & {Capability.FLOAT64, Capability.INT64}
    return vulkan.Work(flops, COST_OF_64_BITS if wide else 1, threads, step.divisible)


def _seconds(info: DeviceInfo) -> float:
    text = os.environ.get("GCOPS_SUBMIT_MS")
    if not text:
        by_kind = {"CPU": math.inf, "discrete GPU": DISCRETE_SECONDS}
        return by_kind.get(info.kind, INTEGRATED_SECONDS)
    try:
        milliseconds = float(text)
    except ValueError:
        milliseconds = math.nan
    if not milliseconds > 0:
        raise ArgumentError(f"GCOPS_SUBMIT_MS takes a positive number or inf, got {text!r}")
    return milliseconds / 1000


def _speed(info: DeviceInfo) -> vulkan.Speed:
    if info.kind == "discrete GPU":
        units = info.limits["compute_units"] or FEW_COMPUTE_UNITS
        flops, nbytes = (x * 1e9 * units for x in COMPUTE_UNIT)
        return vulkan.Speed(DISCRETE_DISPATCHES, flops, nbytes, BUS_BYTES)
    rates = CPU if info.kind == "CPU" else INTEGRATED.get(info._adapter.vendor, SLOWEST)
    if units := info.limits["compute_units"]:  # NVIDIA's and AMD's, which range from tiny to large
        rates = COMPUTE_UNIT[0] * units, COMPUTE_UNIT[1] * units
    flops, nbytes = (x * 1e9 for x in rates)
    return vulkan.Speed(INTEGRATED_DISPATCHES, flops, nbytes, nbytes / 2)  # a copy reads and writes
