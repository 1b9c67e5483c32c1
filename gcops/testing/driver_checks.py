"""Has a driver build a shader's pipeline, in a process that the driver is free to crash."""

import atexit
import os
import threading
from typing import NamedTuple

from gcops.runtime.device import Device
from gcops.runtime.discovery import DeviceInfo
from gcops.runtime.statistics import PipelineStatistics, pipeline_statistics
from gcops.runtime.worker import CrashError, Worker
from gcops.spirv.shader import Shader, Specialization
from gcops.testing.portability import Problem

# A worker takes longer to start than a pipeline to build, so each is kept. A forked child has its
# own, which is why the key has the process ID.
_workers: dict[tuple[int, DeviceInfo], Worker] = {}
_using_workers = threading.Lock()


class Built(NamedTuple):
    pipeline: PipelineStatistics | None
    errors: list[Problem]
    warnings: list[Problem]


def build_on_driver(info: DeviceInfo, shader: Shader, constants: Specialization) -> Built:
    """For a shader that gcops can bind, within the device's limits and features."""
    try:
        with _using_workers:
            worker = _workers.setdefault((os.getpid(), info), Worker(info))
            pipeline = worker.call(_build, shader.name, shader.spirv, constants)
    except (CrashError, MemoryError) as error:
        message = f"the driver of {info.name} failed to build its pipeline: {error}"
        return Built(None, [Problem(message, None)], [])
    if not pipeline.spills:
        return Built(pipeline, [], [])
    message = f"spills registers to memory on {info.name}: {pipeline.spills:,} spill(s)"
    return Built(pipeline, [], [Problem(message, None)])


def _build(
    device: Device, name: str, spirv: bytes, constants: Specialization
) -> PipelineStatistics:
    return pipeline_statistics(device, Shader(name, spirv), constants)


@atexit.register
def _close_workers() -> None:
    for (process, _), worker in _workers.items():
        if process == os.getpid():
            worker.close()
