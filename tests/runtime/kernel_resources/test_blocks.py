"""Uniform blocks, descriptor sets and arrays, and structured dtypes in users' kernels."""

import re
from contextlib import nullcontext

import numpy as np
import pytest
from user_kernels import OUT, X, kernel, missing_barrier

import gcops as gc
from gcops.sanitizer.instrumentation import Checks, instrument
from gcops.sanitizer.sites import Kind
from gcops.spirv.module import instructions
from gcops.spirv.opcodes import Decoration, Op
from gcops.spirv.shader import Shader
from gcops.testing import assert_matches, assert_same

pytestmark = pytest.mark.needs_tools

# Uniform blocks

UNIFORMS = """
struct Light { vec3 at; int on; };
layout(binding = 0) uniform A { float gain; float list[2]; Light lights[2]; mat3 turn; } a;
layout(binding = 1, row_major) uniform B { float gain; mat2 swap; bool flag; };
"""
VALUES = {
    "a.gain": 1,
    "list": [2, 3],
    "lights.at": [[0, 0, 0], [0, 0, 4]],
    "a.lights.on": [0, 5],
    "turn": np.arange(9),
    "B.gain": 6,
    "swap": [[0, 8], [0, 0]],
    "flag": True,
}


def uniform_reader():
    seen = "a.gain, a.list[1], a.lights[1].at.z, a.lights[1].on, a.turn[2][1], gain, swap[0][1]"
    return kernel(UNIFORMS + OUT, f"float all[] = {{{seen}, float(flag)}}; y[i] = all[i];")


def test_uniforms_of_every_form(each_device):
    want = np.float32([1, 3, 4, 5, 7, 6, 8, 1])
    assert_matches(uniform_reader(), reference=lambda: want, groups=8, uniforms=VALUES)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"flag": ...}, "needs a value for uniform 'flag'"),
        ({"gain": 1}, "no uniform 'gain'; it has 'B.gain', 'a.gain'"),
        ({"list": 1}, "uniform 'list' takes 2 values of float32"),
        ({"A.list": [1, 2]}, "by two names"),
    ],
)
def test_a_bad_uniform_is_named(change, words):
    uniforms = {name: x for name, x in (VALUES | change).items() if x is not ...}
    with pytest.raises(gc.ArgumentError, match=words):
        uniform_reader()(gc.empty(8), groups=8, uniforms=uniforms)


def test_uniforms_in_scalar_layout_and_sized_by_a_constant(each_device):
    block = """layout(constant_id = 0) const int N = 1;
        layout(binding = 0, scalar) uniform U { vec3 first; float list[N]; };"""
    k = kernel(
        block + OUT, "y[i] = list[i] + first.z;", "EXT_scalar_block_layout", constants={0: 8}
    )
    assert_matches(k, reference=lambda: X + 3, groups=8, uniforms={"first": [1, 2, 3], "list": X})


def test_each_recorded_call_keeps_its_own_uniforms(each_device):
    declarations = "layout(binding = 0) uniform U { float by; }; layout(binding = 1) buffer Y"
    k, y = kernel(declarations + "{ float y[]; };", "y[i] = y[i] * 2 + by;"), gc.asarray(X)

    def twice(y):
        for by in (1, 5):
            k(y, groups=8, uniforms={"by": by})

    with each_device.scheduler.record() as recording:
        twice(y)
    recording.replay()
    assert_same(y, X * 4 + 7)
    recording.replay()
    gc.compile(twice)(y)
    assert_same(y, X * 64 + 7 * 21)


def test_a_push_constant_may_still_be_called_uniforms():
    k = kernel("layout(push_constant) uniform P { float uniforms; };" + OUT, "y[i] = uniforms;")
    assert_matches(k, reference=lambda: np.float32([3]), groups=1, push={"uniforms": 3})
    k(y := gc.empty(1), groups=1, uniforms=4)
    assert y.item() == 4


# Sets and arrays of descriptors

SETS = """
layout(set = 2, binding = 0) buffer Y { float y[]; };
layout(set = 0, binding = 3) readonly buffer A { float a[]; };
layout(set = 0, binding = 1) readonly buffer B { float b[]; };
"""


def test_tensors_go_by_set_then_by_binding(each_device):
    k = kernel(SETS, "y[i] = a[i] - 2 * b[i];")
    assert_matches(k, X, X * X, reference=lambda b, a: a - 2 * b, groups=8)


def test_validation_names_the_set(device):
    k, y = kernel(SETS, "y[i] = a[0] + b[0];"), gc.empty(4)
    work = k.bind(X, X, y, groups=4)
    assert "writes through set 2, binding 0 ('y')" in missing_barrier(device, work, work)
    k(X, X, y, groups=5)
    with pytest.raises(
        gc.ValidationError, match=re.escape("of set 2, binding 0 ('y'), which has 16")
    ):
        device.scheduler.sync()


@pytest.mark.parametrize("length", ["3", "N", ""])
def test_arrays_of_descriptors(each_device, length):
    declarations = f"""layout(constant_id = 0) const int N = 1;
        layout(binding = 0) readonly buffer A {{ float x[]; }} a[{length}];
        layout(binding = 1) uniform U {{ float gain; }} u[2];
        layout(binding = 2) writeonly buffer Y {{ float x[]; }} y[2];"""
    body = "y[i % 2].x[i / 2] = a[i % 3].x[0] * u[i / 2].gain;"
    k = kernel(declarations, body, "EXT_nonuniform_qualifier", constants={"N": 3})

    def reference(a):
        return ([np.float32([a[0][0], a[2][0] * 10]), np.float32([a[1][0], a[0][0] * 10])],)

    parts = [X + 1, X[:4] + 2, X[:2] + 3]
    expectation = nullcontext()
    if not length and "unsized_descriptor_arrays" not in each_device.info.features:
        expectation = pytest.raises(gc.UnsupportedError, match="unsized_descriptor_arrays")
    with expectation:
        assert_matches(k, parts, reference=reference, groups=4, uniforms={"gain": [1, 10]})


def test_an_array_needs_a_list_of_its_length():
    k = kernel("layout(binding = 0) buffer A { float x; } a[2];", "a[1].x = 0;")
    for bad in (gc.empty(2), [gc.empty(1)], []):
        with pytest.raises(gc.ArgumentError, match="needs a list of 2"):
            k(bad, groups=1)


def test_the_sanitizer_tells_the_buffers_of_an_array_apart(sanitizing):
    declarations = """layout(binding = 0) uniform U { uint far; };
        layout(binding = 1) buffer A { uint x[]; } a[2];
        layout(set = 1, binding = 0) buffer B { uint b[]; };"""
    k = kernel(declarations, "a[i].x[far * i] = i; b[i] = 1;")
    first, second, b = (gc.zeros(n, np.uint32, sanitizing) for n in (9, 2, 5))
    k([first, second], b, groups=2, uniforms={"far": 0})
    assert second.numpy().tolist() == [1, 0]
    for arrays, far, words in (([first, first], 0, "^race"), ([first, second], 2, "index 2, of 2")):
        k(arrays, b, groups=2, uniforms={"far": far})
        with pytest.raises(gc.ValidationError, match=words):
            sanitizing.scheduler.sync()


def test_the_sanitizer_keeps_an_index_nonuniform():
    """A GPU would otherwise read one descriptor for a whole subgroup. lavapipe does not show it."""
    declaration = "layout(binding = 0) buffer A { uint x[]; } a[2];"
    k = kernel(declaration, "a[nonuniformEXT(i)].x[0] = 7;", "EXT_nonuniform_qualifier")
    shader = instrument(Shader("k", k.spirv), (), Checks(frozenset(Kind), 1)).shader
    seven = next(
        x
        for x, found in shader.module.definitions.items()
        if found.words == (7,) and found.op == Op.CONSTANT
    )
    stores = [x[0] for op, x in instructions(shader.spirv) if op == Op.STORE and x[1] == seven]
    assert any(Decoration.NON_UNIFORM in shader.module.decorations[x] for x in stores)


# Structured dtypes

PARTICLE = np.dtype([("at", "f4", 3), ("hits", "i4"), ("mass", "f4"), ("unused", "V12")])


def mover():
    declarations = """struct Particle { vec3 at; int hits; float mass; };
        layout(binding = 0) buffer P { Particle particles[]; };"""
    return kernel(declarations, "particles[i].at += particles[i].mass; ++particles[i].hits;")


def moved(particles):
    particles["at"] += particles["mass"][:, None]
    particles["hits"] += 1
    return particles


def test_structured_dtypes(each_device):
    x = np.zeros(8, PARTICLE)
    x["mass"] = X
    assert_matches(mover(), x, reference=moved, groups=8)
    with pytest.raises(AssertionError, match="field 'at'"):
        assert_matches(mover(), x, reference=lambda x: x, groups=8)

    def function(particles):
        chosen = gc.copy(particles[::2])
        mover()(chosen, groups=4)
        return chosen

    assert_same(gc.compile(function)(x), moved(x[::2].copy()))
    mover()(zeros := gc.zeros(2, PARTICLE), groups=2)
    assert zeros.numpy()["hits"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (PARTICLE.descr[:3], "elements 32 bytes apart, and the dtype's are 20"),
        ([("at", "f4", 4), *PARTICLE.descr[1:]], "int32 of 'particles.hits' at byte 12"),
    ],
)
def test_a_dtype_must_have_the_blocks_layout(fields, words):
    with pytest.raises(gc.DTypeError, match=words):
        mover()(gc.empty(1, fields), groups=1)


def test_operators_refuse_structured_dtypes():
    x = gc.zeros(4, PARTICLE)
    calls = gc.sum, gc.exp, gc.sort, lambda x: x + x, lambda x: x * 2, lambda x: gc.concat([x, x])
    for call in calls:
        with pytest.raises(gc.DTypeError):
            call(x)
    with pytest.raises(gc.DTypeError):
        gc.asarray(np.zeros(1, [("name", "U4")]))
