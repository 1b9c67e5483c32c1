"""Calling users' kernels."""

import re

import numpy as np
import pytest

import gcops as gc
from gcops.core.tensor_info import TensorInfo
from gcops.testing import assert_matches, assert_same, edge_sizes, values

pytestmark = pytest.mark.needs_tools
X = np.arange(100, dtype=np.float32)
CALL = {"groups": 2, "count": 100, "factor": 3}

PUSHED = """#version 450
struct Pair { int first; float second; };
layout(binding = 5) writeonly buffer Out { float seen[]; };
layout(push_constant) uniform Arguments {
    bool on; vec3 point; int groups; float list[3]; mat2 turn; Pair pair; uint self;
};
void main() {
    float all[] = {float(on), point.x, point.z, groups, list[2], turn[0][1], turn[1][0], pair.first,
                   pair.second, self};
    for (int n = 0; n < all.length(); ++n) seen[n] = all[n];
}
"""
SPECIALIZED = """#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const float GAIN = 2;
layout(constant_id = 2) const bool NEGATE = false;
layout(constant_id = 3) const int ROWS = 1;
layout(binding = 0) buffer Data { float data[]; };
shared float tile[gl_WorkGroupSize.x * 4 / ROWS];
void main() {
    uint i = gl_LocalInvocationIndex;
    tile[i] = data[i] * GAIN + OFFSET;
    barrier();
    data[i] = NEGATE ? -tile[i] : tile[i];
}
"""


@pytest.fixture
def scale(shaders):
    return gc.Kernel(shaders / "scale.comp")


def test_every_edge_size(scale, rng):
    for size in edge_sizes(scale.workgroup[0]):
        x = values(rng, size, np.float32)
        options = {"groups": -(-size // 64), "count": size, "factor": 3}
        assert_matches(scale, x, reference=lambda x: x * 3, **options)


def test_the_interface_is_read_from_the_code(scale):
    assert [x[:3] for x in scale.bindings] == [(0, "source", True), (1, "target", False)]
    assert (scale.name, scale.workgroup) == ("scale", (64, 1, 1))


def test_a_readonly_binding_takes_a_numpy_array(scale):
    target = gc.empty(100)
    scale(X[::-1].astype(">f4"), target, **CALL)
    assert_same(target, X[::-1] * 3)


def test_gles(shaders):
    text = (shaders / "scale.comp").read_text().replace("450", "310 es")
    assert_matches(gc.Kernel(text), X, reference=lambda x: x * 3, **CALL)


def test_push_constants_of_every_form():
    seen = gc.empty(10)
    push = {"groups": -4, "pair.first": np.int64(8), "pair.second": 0.5}
    arrays = {"point": np.float64([1, 2, 3]), "list": range(3, 6), "turn": [[0, 6], [7, 0]]}
    gc.Kernel(PUSHED)(seen, groups=1, push=push, on=np.True_, self=2**24, **arrays)
    assert seen.numpy().tolist() == [1, 1, 3, -4, 5, 6, 7, 8, 0.5, 2**24]


def test_defines_and_constants():
    constants = {0: 100, "GAIN": 0.5, 2: True}
    kernel = gc.Kernel(SPECIALIZED, defines={"OFFSET": "(1 + 2)"}, constants=constants)
    assert kernel.workgroup == (100, 1, 1)
    assert_matches(kernel, X, reference=lambda x: -(x * 0.5 + 3), groups=1)


@pytest.mark.parametrize(
    ("constants", "error", "words"),
    [
        ({"GIAN": 1}, gc.ArgumentError, "'GIAN'; it has .*'GAIN'"),
        ({"ROWS": 0.5}, gc.ArgumentError, "'ROWS' takes one value of int32"),
        ({"ROWS": 0}, gc.ShaderError, "divides by 0"),
        ({"ROWS": 5}, gc.ShaderError, "an array is 0 long"),
        ({0: 4096, "ROWS": 4}, gc.LimitError, "4,096 invocations"),
    ],
)
def test_bad_constants_never_reach_the_driver(constants, error, words):
    with pytest.raises(error, match=words):
        gc.Kernel(SPECIALIZED, defines={"OFFSET": 0}, constants=constants)(gc.asarray(X), groups=1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"factor": ...}, "needs a value for push constant 'factor'"),
        ({"fator": 1}, "no push constant 'fator'; it has 'count', 'factor'"),
        ({"count": -1}, "'count' takes one value of uint32, got -1"),
        ({"count": 1.5}, "'count' takes"),
        ({"count": 2**32}, "'count' takes"),
        ({"factor": 1e39}, "'factor' takes"),
        ({"factor": (1, 2)}, "'factor' takes"),
        ({"factor": "1"}, "'factor' takes"),
        ({"push": {"count": 1}}, "'count' twice"),
        ({"push": [1]}, "push must map"),
        ({"groups": ...}, "needs groups"),
        ({"groups": (1, 1, 1, 1)}, "needs groups"),
        ({"groups": -1}, "at least 0"),
        ({"groups": 1.5}, "integer"),
    ],
)
def test_a_bad_argument_is_named(scale, change, words):
    options = {name: x for name, x in (CALL | change).items() if x is not ...}
    with pytest.raises(gc.ArgumentError, match=f"^scale: .*{words}"):
        scale(X, gc.asarray(X), **options)


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (list, gc.ArgumentError, "there is none for"),
        (lambda: [None], gc.ArgumentError, "needs a tensor"),
        (lambda: [X], gc.ArgumentError, "needs a Tensor to write to"),
        (lambda: [gc.asarray(X.reshape(10, 10), padding=1)], gc.ArgumentError, "dense"),
        (lambda: [gc.asarray(X)[::2]], gc.ArgumentError, "dense"),
        (lambda: [gc.asarray(X)[1:]], gc.ArgumentError, "at byte 4"),
        (lambda: [gc.asarray(np.arange(100.0))], gc.DTypeError, "float32, got a tensor of float64"),
        (lambda: [gc.asarray(X.astype(np.int32))], gc.DTypeError, "int32"),
    ],
)
def test_a_bad_tensor_is_named(scale, make, error, words):
    with pytest.raises(error, match=words) as caught:
        scale(X, *make(), **CALL)
    caught.match(re.escape("binding 1 ('target')"))


def test_it_runs_on_its_tensors_device(scale, device):
    other = gc.Device()
    target = gc.empty(100, device=other)
    scale(X, target, **CALL)
    assert_same(target, X * 3)
    with pytest.raises(gc.ArgumentError, match="one device"):
        scale(gc.asarray(X), target, **CALL)
    with pytest.raises(gc.ArgumentError, match="another device"):
        device.scheduler.dispatch(scale.bind(X, target, **CALL))


@pytest.mark.parametrize(
    ("name", "push", "words"),
    [
        ("large_workgroup", {}, "2,048 invocations"),
        ("large_shared", {}, "1,048,576 bytes of shared memory"),
        ("large_push", {"weights": [0] * 2048}, "8,192 bytes of push constants"),
    ],
)
def test_a_shader_past_the_devices_limits(shaders, name, push, words):
    with pytest.raises(gc.LimitError, match=f"{name}: .*{words}"):
        gc.Kernel(shaders / "broken" / f"{name}.comp")(gc.asarray(X), groups=1, push=push)


def test_a_call_past_the_devices_limits(scale, pretend):
    with pytest.raises(gc.LimitError, match="workgroups"):
        scale(X, gc.asarray(X), **CALL | {"groups": (1, 2**40)})
    pretend(binding_bytes=256)
    with pytest.raises(gc.LimitError, match="400 bytes"):
        scale(X, gc.asarray(X), **CALL)


def test_a_feature_that_the_device_lacks(shaders, pretend):
    pretend(without="subgroups")
    with pytest.raises(gc.UnsupportedError, match="needs subgroups"):
        gc.Kernel(shaders / "broken/fixed_subgroup.comp")(gc.asarray(X), groups=1)


def test_writes_in_a_program_keep_their_order(scale):
    def function(x):
        y = gc.zeros(100)
        view, before = gc.reshape(y, (10, 10)), gc.copy(y)
        scale(x, y, **CALL)
        between = gc.copy(view)
        scale(y, y, **CALL)
        return before, between, view

    program = gc.compile(function, X)
    for x in (X, X + 1):
        for got, factor in zip(program(x), (0, 3, 9), strict=True):
            assert_same(got.numpy().ravel(), x * factor)


def test_a_program_writes_to_the_callers_tensor(scale):
    target = gc.asarray(X)
    program = gc.compile(lambda y: scale(X, y, **CALL), target)
    assert_same(target, X)
    program(target)
    assert_same(target, X * 3)


def test_a_kernel_sees_row_major_data_whatever_its_producer_chose(scale):
    class ColumnMajor(gc.ops.Copy):
        def preferred_layout(self, inputs, output: TensorInfo):
            return output.stored_in_order((1, 0))

    def function(x):
        (y,) = gc.core.backend.apply_all(ColumnMajor(), x)
        scale(y, y, **CALL | {"count": 20})
        return gc.copy(y)

    x = X.reshape(5, 20)
    assert_same(gc.compile(function, x)(x), np.concatenate([x[:1] * 3, x[1:]]))


def test_a_function_is_its_own_reference(monkeypatch):
    x = np.arange(5, dtype=np.int32)

    def function(x, by):
        return gc.shift_left(x, by), gc.rank(x)

    assert_matches(function, x, by=2)
    assert_matches(gc.shift_left, x, 2, reference=np.left_shift)
    monkeypatch.setattr(gc.ops.Rank, "reference", lambda self, x: 7)
    with pytest.raises(AssertionError, match=r"(?s)result 1: .*got 1, want 7"):
        assert_matches(function, x, by=2)


def test_matching_a_kernel_can_fail(scale):
    with pytest.raises(AssertionError, match="99 of 100"):
        assert_matches(scale, X, reference=lambda x: x * 2, **CALL)
    with pytest.raises(AssertionError, match="0 from the reference"):
        assert_matches(scale, X, X, reference=lambda x, y: (), **CALL)
    with pytest.raises(gc.ArgumentError, match="reference"):
        assert_matches(scale, X, **CALL)
    with pytest.raises(gc.ArgumentError, match="2 result"):
        assert_matches(scale, X, reference=lambda x: (x, x), **CALL)
