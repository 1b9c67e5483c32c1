"""What a driver's compiler makes of a shader: its real subgroup size, registers and spills."""

from collections.abc import Mapping
from typing import NamedTuple

from gcops.runtime.device import Device
from gcops.runtime.pipelines import build
from gcops.spirv.shader import Shader, Specialization

# Each driver's name for a statistic, in lower case. Of several, the first that is reported counts.
REGISTERS = (
    "vgprs",  # RADV
    "max live registers",  # ANV, whose "GRF registers" is the whole file before Xe3
    "registers used",  # Turnip, in vectors of four; PanVK
    "gprs",  # Honeykrisp, in 16-bit halves
    "register count",  # NVIDIA
    "number of gprs",  # NVK
)
SPILLS = (
    "spilled vgprs",  # RADV, whose spilled SGPRs go to VGPRs and not to memory
    "spill count",  # ANV before Mesa 26
    "stp count",  # Turnip: stores to private memory
    "spills",  # ANV, Honeykrisp, PanVK
    "tmu spills",  # V3DV
    "spills to memory",  # NVK
)
# Private memory. An array that is moved out of registers whole shows here, and as no spill.
SCRATCH_BYTES = (
    "scratch size",  # RADV
    "scratch memory size",  # ANV
    "scratch",  # Honeykrisp
    "spill size",  # V3DV
    "local memory size",  # NVIDIA
    "stack size",  # NVIDIA
    "slm size",  # NVK
)
WORD_BYTES = 4
LOW_WORD = 2**32 - 1  # NVIDIA sets bits above it in "Local Memory Size"


class PipelineStatistics(NamedTuple):
    """Each is None where the driver doesn't say. Counts compare only within one driver."""

    subgroup_size: int | None
    registers: int | None
    spills: int | None  # as the driver counts them, or else the words of scratch memory
    raw: Mapping[str, float]  # by the driver's own names


def pipeline_statistics(
    device: Device, shader: Shader, specialization: Specialization = (), subgroup_size: int = 0
) -> PipelineStatistics:
    """Builds the pipeline afresh. The caller has held it against the device's limits and features.

    A `subgroup_size` of 0 leaves that to the driver. One that refuses raises a DeviceError.
    """
    offered = "pipeline_statistics" in device.info.features
    pipeline = build(device._queue, shader, shader.spirv, specialization, subgroup_size, offered)
    executables = pipeline.statistics() if offered else []
    # A compute pipeline has one executable, where the driver reports any.
    return normalized(*executables[0]) if executables else PipelineStatistics(None, None, None, {})


def normalized(subgroup_size: int, raw: Mapping[str, float]) -> PipelineStatistics:
    values = {name.lower(): value for name, value in raw.items()}
    registers, spills, scratch = (
        [int(values[name]) & LOW_WORD for name in names if name in values]
        for names in (REGISTERS, SPILLS, SCRATCH_BYTES)
    )
    scratch_words = -(-sum(scratch) // WORD_BYTES)
    return PipelineStatistics(
        subgroup_size or None,
        registers[0] if registers else None,
        (sum(spills) or scratch_words) if spills or scratch else None,
        raw,
    )
