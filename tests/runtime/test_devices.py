import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.runtime import discovery


@pytest.fixture
def machine(device, monkeypatch):
    """A machine with lavapipe and two GPUs."""
    kinds = {"llvmpipe (LLVM 15)": "CPU", "Intel Xe": "integrated GPU", "RTX 4090": "discrete GPU"}
    infos = tuple(
        dataclasses.replace(device.info, index=n, name=name, kind=kind)
        for n, (name, kind) in enumerate(kinds.items())
    )
    monkeypatch.setattr(discovery, "_discover", lambda: infos)
    monkeypatch.delenv("GCOPS_DEVICE", raising=False)


@pytest.mark.parametrize(("which", "index"), [("", 2), ("1", 1), ("intel", 1), ("lavapipe", 0)])
def test_the_choice_of_a_device(machine, monkeypatch, which, index):
    assert discovery.choose(which or None).index == index
    monkeypatch.setenv("GCOPS_DEVICE", which)
    assert discovery.choose(None).index == index
    assert discovery.choose(0).index == 0


@pytest.mark.parametrize("which", [3, -1, "Radeon"])
def test_a_device_that_is_not_there(machine, which):
    with pytest.raises(gc.DeviceError, match="1: Intel Xe"):
        gc.Device(which)


def test_without_a_driver_all_but_the_device_works(python):
    script = """
        x = np.arange(3)
        assert gc.reference.shift_left(x, 1).tolist() == [0, 2, 4]
        info = gc.TensorInfo((3,), np.int8)
        assert gc.ops.ShiftLeft().validate(info, info) == (info,)
        assert gc.ops.ShiftLeft().workspace(info, info) == 0
        from gcops.cli import main
        import contextlib, sys
        for call in (gc.devices, lambda: gc.shift_left(x, 1), lambda: gc.reshape(x, 2)):
            try:
                call()
            except gc.GcopsError as error:
                print(type(error).__name__, error)
        with contextlib.redirect_stderr(sys.stdout):
            try:
                main(["devices"])
            except SystemExit as stop:
                assert stop.code == 2
    """
    lines = python(script, VK_DRIVER_FILES="none.json", VK_ICD_FILENAMES="none.json").splitlines()
    assert [line.split()[0] for line in lines] == ["DeviceError"] * 2 + ["ShapeError", "gcops:"]
    assert "apt-get install libvulkan1 mesa-vulkan-drivers" in lines[0]


def test_a_disabled_feature_is_refused_and_never_narrowed(monkeypatch):
    monkeypatch.setenv("GCOPS_DISABLE", "float64, subgroups")
    limited = gc.Device()
    assert not {"float64", "subgroups"} & limited.capabilities.features
    with pytest.raises(gc.UnsupportedError, match="float64"):
        gc.asarray(np.ones(2), limited)
    with pytest.raises(gc.UnsupportedError, match="float64"):
        gc.zeros(2, np.float64, limited)
    monkeypatch.setenv("GCOPS_DISABLE", "warp_drive")
    with pytest.raises(gc.ArgumentError, match="warp_drive"):
        gc.Device()


def test_tensors_of_two_devices_in_one_call(device):
    other, x = gc.Device(), np.arange(4, dtype=np.int32)
    here, there = gc.asarray(x), gc.asarray(x, other)
    for call in (
        lambda: gc.shift_left(here, there),
        lambda: gc.ops.Copy().configure(here, outputs=[there]),
        lambda: gc.compile(gc.shift_left, here, there),
        lambda: gc.compile(gc.shift_left, here, here)(here, there),
        lambda: gc.compile(lambda a: gc.shift_left(a, there), here),
        lambda: other.scheduler.dispatch(gc.ops.Copy().configure(here)),
    ):
        with pytest.raises(gc.ArgumentError, match=r"one device|another device"):
            call()
    result = gc.shift_left(gc.asarray(here, other), x)
    assert result.device is other
    assert_array_equal(result, x << x)
    assert gc.compile(gc.shift_left, here, here)(there, there).device is other


@pytest.mark.needs_tools
def test_lavapipe_runs_no_code_that_it_cached_at_another_width(python, tmp_path):
    script = '''
        y = gc.zeros(1, np.uint32)
        gc.Kernel("""#version 450
        #extension GL_KHR_shader_subgroup_arithmetic : require
        layout(local_size_x = 16) in;
        layout(binding = 0) buffer Y { uint y; };
        void main() { atomicMax(y, subgroupAdd(1)); }""")(y, groups=1)
        print(y.item())
    '''
    variables = {"GCOPS_DEVICE": "lavapipe", "MESA_SHADER_CACHE_DIR": str(tmp_path)}
    for lanes in 8, 4:
        assert python(script, LP_NATIVE_VECTOR_WIDTH=str(32 * lanes), **variables) == str(lanes)
