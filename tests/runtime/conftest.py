"""`faulty` runs a script over a wrapper of the loader, which counts calls and makes them fail."""

import re
import subprocess
import textwrap
from pathlib import Path

import pytest

PRELUDE = """
import ctypes, dataclasses, os, signal, threading, time
from pytest import raises

NOT_READY, TIMEOUT, OUT_OF_MEMORY, INITIALIZATION_FAILED, DEVICE_LOST = 1, 2, -2, -3, -4

def fail(call, result, times=-1):
    (ctypes.c_int * 2).in_dll(ctypes.CDLL(None), f"fault_{call}")[:] = result, times

def calls(call):
    return (ctypes.c_int * 3).in_dll(ctypes.CDLL(None), f"fault_{call}")[2]

def open_as(kind, **limits):
    info = gc.runtime.discovery.choose(None)
    return gc.Device(dataclasses.replace(info, kind=kind, limits={**info.limits, **limits}))

def stall(times=-1):
    fail("vkGetFenceStatus", NOT_READY, times)
    fail("vkWaitForFences", TIMEOUT, times)

X = np.arange(1000, dtype=np.int32)
def works(tensor):
    return (gc.shift_left(tensor, 1).numpy() == X << 1).all()
"""


@pytest.fixture(scope="module")
def loader(tmp_path_factory):
    library = tmp_path_factory.mktemp("loader") / "libvulkan.so.1"
    source = Path(__file__).with_name("faulty_loader.c")
    flags = ["-shared", "-fPIC", "-Wl,-soname,libvulkan.so.1"]
    subprocess.run(["cc", *flags, source, "-o", library, "-ldl"], check=True)
    return library


@pytest.fixture
def faulty(python, loader):
    real = re.search(r"/.*/libvulkan\.so.*", Path("/proc/self/maps").read_text())[0]
    variables = {"LD_PRELOAD": str(loader), "REAL_VULKAN_LOADER": real}
    return lambda script: python(PRELUDE + textwrap.dedent(script), **variables)
