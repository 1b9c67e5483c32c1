"""Each fault that a validating device is to catch, and the correct code beside it."""

import os
import subprocess
import sys

import numpy as np
import pytest
from gcops_native import vulkan

import gcops as gc
from gcops.lowering.plan import Plan
from gcops.testing import assert_matches, assert_same
from gcops.testing.compare import poison

pytestmark = pytest.mark.needs_tools
X = np.arange(1, 102, dtype=np.float32)


@pytest.fixture
def by_hand(device):
    """Runs kernels in one submit, with no barriers but those that None stands for."""

    def run(*kernels):
        device.scheduler.sync()
        for kernel in kernels:
            if kernel is None:
                device.scheduler.memory_barrier()
            else:
                device.scheduler.dispatch(kernel, flush=False)
        device.scheduler.sync()

    device.scheduler.sync()
    device.scheduler.auto_barriers = False
    yield run
    device.scheduler.auto_barriers = True


@pytest.fixture
def scale(shaders):
    def bind(name, source, target):
        kernel = gc.Kernel(shaders / "scale.comp", name=name)
        return kernel.bind(source, target, groups=2, count=target.size, factor=2)

    return bind


@pytest.mark.parametrize(
    ("hazard", "second", "words", "layer_sees_it"),
    [
        ("read after write", "bc", r"reads through binding 0 \('source'\)", True),
        ("write after read", "ca", r"writes through binding 1 \('target'\)", True),
        ("write after write", "cb", r"writes through binding 1 \('target'\)", False),
    ],
)
def test_missing_barrier(by_hand, scale, hazard, second, words, layer_sees_it):
    t = {name: gc.asarray(X) for name in "abc"}
    kernels = scale("first", t["a"], t["b"]), scale("second", *map(t.get, second))
    by_hand(kernels[0], None, kernels[1])
    with pytest.raises(gc.ValidationError, match=rf"{hazard}\): kernel 'second' {words}") as caught:
        by_hand(*kernels)
    assert "what kernel 'first'" in str(caught.value)
    if layer_sees_it:
        caught.match(r"kernel 'second', binding \d \('\w+'\): the validation layer .*SYNC-HAZARD")


def test_missing_barrier_between_atomics(by_hand, shaders):
    counter = gc.asarray(np.zeros(1, np.uint32))
    count = gc.Kernel(shaders / "count.comp").bind(counter, groups=1)
    by_hand(count, None, count)
    assert counter.item() == 128
    with pytest.raises(gc.ValidationError, match=r"kernel 'count' writes .* \('counter'\)"):
        by_hand(count, count)


def test_parts_of_one_tensor_conflict_only_where_they_overlap(by_hand, scale):
    source, whole = gc.asarray(X), gc.asarray(np.zeros(192, np.float32))
    by_hand(scale("left", source, whole[:64]), scale("right", source, whole[64:128]))
    with pytest.raises(gc.ValidationError, match="write after write"):
        by_hand(scale("left", source, whole[:65]), scale("right", source, whole[64:128]))


def test_the_scheduler_adds_the_barrier_by_default(device, scale):
    a, b, c = (gc.asarray(X) for _ in range(3))
    with gc.trace() as events:
        device.scheduler.dispatch(scale("first", a, b), flush=False)
        device.scheduler.dispatch(scale("second", b, c))
    assert [x.kind for x in events] == ["dispatch", "barrier", "dispatch", "submit"]
    assert_same(c, X * 4)


@pytest.mark.parametrize(
    ("name", "binding", "last_byte"),
    [
        ("write_past_end", r"binding 2 \('target'\)", "407"),
        ("atomic_past_end", r"binding 2 \('target'\)", "407"),
        ("read_past_end", r"binding 0 \('source'\)", "407"),
        ("vector_load_past_end", r"binding 0 \('source'\)", "415"),
    ],
)
def test_out_of_bounds(device, shaders, fault_line, name, binding, last_byte):
    path = shaders / "broken" / f"{name}.comp"
    kernel, source, target = gc.Kernel(path), gc.asarray(X), gc.asarray(X)
    kernel(source, target, groups=2, count=100)
    device.scheduler.sync()

    gc.shift_left(gc.asarray(np.int32([1])), 1)  # not to be blamed
    kernel(source, target, groups=2, count=101)
    words = f"kernel '{name}' reaches byte {last_byte} of {binding}, which has 404 bytes"
    with pytest.raises(gc.ValidationError, match=words) as caught:
        device.scheduler.sync()
    assert f"invocation (100, 0, 0), at {name}.comp:{fault_line(path)}" in str(caught.value)
    assert_same(source, X)


def test_out_of_bounds_in_a_program_blames_the_right_kernel_on_each_run(shaders):
    scale, stray = (gc.Kernel(shaders / x) for x in ("scale.comp", "broken/read_past_end.comp"))

    def function(x):
        y, z = gc.empty(x.shape), gc.empty(x.shape)
        scale(x, y, groups=2, count=x.size, factor=1)
        stray(y, z, groups=2, count=x.size)
        return z

    program = gc.compile(function, X)
    for _ in range(3):
        with pytest.raises(gc.ValidationError, match=r"^out of bounds: kernel 'read_past_end'"):
            program(X).numpy()


def test_out_of_bounds_of_a_slice(device, shaders):
    source, whole = gc.asarray(X), gc.asarray(np.zeros(512, np.float32))
    kernel = gc.Kernel(shaders / "broken/write_past_end.comp")
    kernel(source, whole[64:164], groups=2, count=100)
    with pytest.raises(gc.ValidationError, match="which has 400 bytes"):
        device.scheduler.sync()


def test_any_other_message_of_the_layer(device, shaders, pretend):
    pretend(push_bytes=1 << 20)  # so that gcops lets through what the layer objects to
    kernel = gc.Kernel(shaders / "broken/large_push.comp")
    kernel.bind(gc.asarray(X), groups=1, weights=[0] * 2048)
    with pytest.raises(gc.ValidationError, match="VUID-VkPushConstantRange-size"):
        device.scheduler.sync()


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.int32, np.float64])
def test_new_memory_is_poison_even_when_recycled(dtype):
    gc.zeros(101, dtype).numpy()
    assert gc.empty(101, dtype).numpy().tobytes() == poison((101,), dtype).tobytes()


@pytest.mark.parametrize("x", [X, np.zeros_like(X), np.full_like(X, np.nan)])
def test_output_never_written(shaders, x):
    kernel = gc.Kernel(shaders / "broken/never_written.comp")
    with pytest.raises(AssertionError, match=r"(?s)1 of 101 .* at \(100,\).* 1 are poison"):
        assert_matches(kernel, x, reference=np.copy, groups=2, count=x.size)


def test_a_missing_layer_is_an_error(monkeypatch):
    monkeypatch.setattr(vulkan, "validation_layer_version", lambda: 0)
    with pytest.raises(gc.ValidationError, match="apt-get install vulkan-validationlayers"):
        gc.Device(validate=True)


def test_a_layer_that_the_loader_cannot_find_is_an_error(tmp_path):
    environment = {**os.environ, "VK_LAYER_PATH": str(tmp_path), "VK_ADD_LAYER_PATH": str(tmp_path)}
    command = [sys.executable, "-c", "import gcops; gcops.Device(validate=True)"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "ValidationError: validation needs the Khronos validation layer" in done.stderr


def test_opening_a_device_prints_nothing_and_leaves_no_variable(capfd):
    before = dict(os.environ)
    gc.Device(validate=True).scheduler.sync()
    assert capfd.readouterr() == ("", "")
    assert dict(os.environ) == before


class TestDepthConcat:
    @pytest.fixture(autouse=True)
    def forget_plans(self, device):
        device.release_memory()
        yield
        device.release_memory()

    def concat(self, padding):
        planes = [np.ones((2, 7, 9), np.float32), np.ones((3, 3, 5), np.float32)]
        tensors = [gc.asarray(x, padding=padding) for x in planes]
        gc.fill_border(tensors[1], value=9)
        assert_same(gc.depth_concat(tensors), gc.reference.depth_concat(planes))

    @pytest.mark.parametrize("padding", [None, 1, 2, 3])
    def test_its_own_barriers_are_enough(self, by_hand, padding):
        self.concat(padding)

    def test_without_its_barrier(self, by_hand, monkeypatch):
        monkeypatch.setattr(Plan, "barrier", lambda self: None)
        with pytest.raises(
            gc.ValidationError, match=r"'depth_concat' reads .* 'fill_border' writes"
        ):
            self.concat(padding=2)

    @pytest.mark.parametrize(("padding", "words"), [(2, "got 9.0"), (None, "144 are poison")])
    def test_without_its_border_fill(self, monkeypatch, padding, words):
        monkeypatch.setattr("gcops.ops.movement.depth_concat.fill_plane_borders", lambda *_: None)
        with pytest.raises(AssertionError, match=words):
            self.concat(padding)
