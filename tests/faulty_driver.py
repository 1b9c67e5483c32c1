"""Stand-ins for a faulty driver. A worker process imports them by name."""

import faulthandler
import os
import time
from pathlib import Path

import gcops as gc
from gcops.runtime.statistics import pipeline_statistics
from gcops.spirv.shader import Shader
from gcops.testing.cases import Case


def misbehave(how):
    if how == "crash":
        os.write(1, b"driver: last words\n")
        faulthandler._sigsegv()
    if how == "hang":
        time.sleep(600)
    if how == "lost":
        raise gc.DeviceError("the device is lost")
    if how == "limit":
        raise gc.LimitError("it needs 9 buffers")
    if how == "bug":
        raise KeyError("a bug")


class FaultyCase(Case):
    """Runs its kernels, and then misbehaves."""

    def __init__(self, how, *arguments):
        super().__init__(*arguments)
        self.how = how

    def run(self, device):
        results = super().run(device)
        misbehave(self.how)
        return results


def build_as_named(device, name, spirv, constants):
    """Misbehaves as the shader's file name says."""
    misbehave(Path(name).stem)
    return pipeline_statistics(device, Shader(name, spirv), constants)


def hang_with_open(device, pipe):
    os.write(os.open(pipe, os.O_WRONLY), b"hanging")
    misbehave("hang")
