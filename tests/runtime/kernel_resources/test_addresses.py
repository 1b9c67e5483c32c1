"""Buffer device addresses and indirect dispatch in users' kernels."""

import numpy as np
import pytest
from gcops_native import vulkan
from user_kernels import X, doubled, kernel, missing_barrier

import gcops as gc
from gcops.runtime.validation.layer import FIRST_WITH_NAMED_SETTINGS
from gcops.testing import assert_matches, assert_same

pytestmark = pytest.mark.needs_tools

# Buffer device addresses

REFERENCES = """
layout(buffer_reference) readonly buffer Source { float x[]; };
layout(buffer_reference) buffer Target { float x[]; };
layout(push_constant) uniform P { uint count; Source source; };
layout(binding = 0) uniform U { float by; Target target; };
"""


def adder():
    body = "for (uint n = 0; n < count; ++n) target.x[n] = source.x[n] + by;"
    return kernel(REFERENCES, body, "EXT_buffer_reference")


def add(source, target, count=8):
    return {"groups": 1, "count": count, "source": source, "uniforms": {"by": 1, "target": target}}


def test_tensors_for_buffer_references(each_device):
    assert_matches(adder(), X, reference=lambda x: x + 1, groups=1, count=8, uniforms={"by": 1})

    def function(x):
        y, z = gc.empty(8), gc.empty(8)
        adder()(**add(doubled(x), y))
        adder()(**add(y, z))
        return z

    program = gc.compile(function)
    for x in (X, X + 1):
        assert_same(program(gc.asarray(x)), x * 2 + 2)


def test_a_recording_keeps_what_it_points_to(each_device):
    y = gc.zeros(12)
    with each_device.scheduler.record() as recording:
        adder()(**add(gc.asarray(X), y[4:]))
    others = [gc.ones(8) for _ in range(4)]
    recording.replay()
    assert_same(y[4:], X + others[0].numpy())


def test_an_address_as_an_integer(each_device):
    declarations = """layout(buffer_reference) buffer Target { float x[]; };
        layout(push_constant) uniform P { uint64_t address; };"""
    extensions = "EXT_buffer_reference", "EXT_shader_explicit_arithmetic_types_int64"
    y = gc.empty(8)
    kernel(declarations, "Target(address).x[i] = i;", *extensions)(groups=8, address=y)
    assert_same(y, X)


def test_validation_follows_addresses(device):
    x, y = gc.asarray(X), gc.empty(8)
    report = missing_barrier(device, adder().bind(**add(x, y)), adder().bind(**add(y, gc.empty(8))))
    assert "reads through a device address what kernel 'k' writes through a device" in report
    if vulkan.validation_layer_version() < FIRST_WITH_NAMED_SETTINGS:
        return  # on lavapipe it is kept from checking addresses
    adder()(**add(x, gc.empty(7)))
    with pytest.raises(gc.ValidationError, match=r"(?i)kernel 'k'.*out.of.bounds"):
        device.scheduler.sync()


@pytest.mark.parametrize(
    ("target", "error", "words"),
    [
        (lambda: 4096, gc.ArgumentError, "uniform 'target' needs a tensor, or None"),
        (lambda: X, gc.ArgumentError, "uniform 'target' is written"),
        (lambda: gc.empty(8, np.int32), gc.DTypeError, "holds float32"),
        (lambda: gc.empty(9)[1:], gc.ArgumentError, "at byte 4"),
    ],
)
def test_a_bad_reference_is_named(target, error, words):
    with pytest.raises(error, match=words):
        adder()(**add(X, target()))


# Indirect dispatch

COUNT = "layout(binding = 0) buffer T { uint total[]; }; shared uint one;"


def tally():
    return kernel(COUNT, "one = 1; barrier(); atomicAdd(total[0], one);")


def test_groups_that_the_device_works_out(each_device):
    def function(counts):
        total = gc.zeros(1, np.uint32)
        tally()(total, groups=doubled(counts)[1:])
        return total

    program = gc.compile(function)
    for counts, want in (([9, 3, 2, 1], 48), ([9, 0, 1, 1], 0)):
        on_device = gc.asarray(np.uint32(counts))
        assert function(on_device).item() == program(on_device).item() == want


def test_group_counts_are_a_hazard(device, steps):
    counts, total = gc.asarray(np.uint32([1, 1, 1])), gc.zeros(1, np.uint32)
    first, second = tally().bind(counts, groups=2), tally().bind(total, groups=counts)
    with device.scheduler.record() as recording:
        first.run()
        second.run()
    assert steps(recording.replay) == ["k", "barrier", "k", "submit"]
    recording.replay()
    assert total.item() == 3 + 5
    assert "reads through its group counts" in missing_barrier(device, first, second)


def test_the_sanitizer_checks_an_indirect_dispatch(sanitizing):
    k = kernel("layout(local_size_x = 2) in;" + COUNT, "if (i >= 1998) one = i; total[i] = 0;")
    k(gc.zeros(2000, np.uint32, sanitizing), groups=gc.asarray(np.uint32([1000, 1, 1]), sanitizing))
    with pytest.raises(gc.ValidationError, match=r"^race.*'one'"):
        sanitizing.scheduler.sync()


def test_bad_group_counts():
    for counts, error in ((np.int32([1, 1, 1]), gc.DTypeError), (np.uint32([1]), gc.ShapeError)):
        with pytest.raises(error, match="3 of uint32"):
            tally()(gc.zeros(1, np.uint32), groups=gc.asarray(counts))
