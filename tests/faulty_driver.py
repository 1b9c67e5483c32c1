"""Stand-ins for a faulty driver. A worker process imports them by name."""

import faulthandler
import logging
import os
import time
from pathlib import Path

import numpy as np

import gcops as gc
from gcops.core.tuning import GPU
from gcops.runtime.statistics import pipeline_statistics
from gcops.spirv.shader import Shader
from gcops.testing.cases import Case

RACE = """#version 450
layout(local_size_x = 2) in;
layout(binding = 0) buffer Y { uint y; };
void main() { y = gl_LocalInvocationIndex; }
"""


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


class RacyOnGpus(Case):
    """Races under a GPU's plans alone, and logs as the sanitizer does of what it can't check."""

    def run(self, device):
        logging.getLogger("gcops").warning("gcops: the sanitizer does not check this")
        if device.capabilities.tuning == GPU:
            gc.Kernel(RACE, name="racy")(gc.asarray(np.uint32([0])), groups=1)
        return [-gc.asarray(self.arguments[0]).numpy()]
