"""Users' kernels with more than storage buffers in set 0."""

import re
import subprocess
from contextlib import nullcontext

import numpy as np
import pytest
from gcops_native import vulkan

import gcops as gc
from gcops.runtime.device import as_default
from gcops.runtime.scheduler import sync_all_threads
from gcops.runtime.validation.layer import FIRST_WITH_NAMED_SETTINGS
from gcops.sanitizer.instrumentation import Checks, instrument
from gcops.sanitizer.sites import Kind
from gcops.spirv import glslang
from gcops.spirv.module import instructions
from gcops.spirv.opcodes import Decoration, Op
from gcops.spirv.shader import Shader
from gcops.testing import assert_matches, assert_same, check_shader

pytestmark = pytest.mark.needs_tools
X = np.arange(8, dtype=np.float32)


@pytest.fixture(
    scope="module",
    params=[
        "sanitizing",
        *(pytest.param(x, marks=pytest.mark.extended) for x in ("plain", "validating")),
    ],
)
def opened(request):
    return gc.Device(validate=request.param != "plain", sanitize=request.param == "sanitizing")


@pytest.fixture
def each_device(opened):
    with as_default(opened):
        yield opened
    sync_all_threads(opened.scheduler)


@pytest.fixture(scope="module")
def sanitizing():
    return gc.Device(validate=True, sanitize=True)


def glsl(declarations, body, *extensions):
    required = "".join(f"#extension GL_{x} : require\n" for x in extensions)
    main = f"void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}"
    return f"#version 450\n{required}{declarations}\n{main}\n"


def kernel(declarations, body, *extensions, **options):
    return gc.Kernel(glsl(declarations, body, *extensions), **{"name": "k", **options})


def missing_barrier(device, first, second):
    """The report, when the two run with no barrier between them."""
    device.scheduler.auto_barriers = False
    try:
        device.scheduler.dispatch(first, flush=False)
        device.scheduler.dispatch(second)
        with pytest.raises(gc.ValidationError, match="missing barrier") as caught:
            device.scheduler.sync()
    finally:
        device.scheduler.auto_barriers = True
    return str(caught.value)


OUT = "layout(binding = 9) writeonly buffer Y { float y[]; };"


def doubled(x):
    """By a kernel, which is far quicker to sanitize than a built-in operator."""
    kind, y = "float" if x.dtype.kind == "f" else "uint", gc.empty(x.shape, x.dtype)
    declarations = f"""layout(binding = 0) readonly buffer X {{ {kind} x[]; }};
        layout(binding = 1) writeonly buffer Y {{ {kind} y[]; }};"""
    kernel(declarations, "y[i] = 2 * x[i];")(x, y, groups=x.size)
    return y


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


# Images


@pytest.mark.parametrize(
    ("layout", "prefix", "dtype", "channels"),
    [
        ("rgba32f", "", np.float32, 4),
        ("rgba32f", "", np.float32, 3),
        ("rg16f", "", np.float16, 2),
        ("rgba8", "", np.uint8, 4),
        ("r8ui", "u", np.uint8, 1),
        ("rgba16i", "i", np.int16, 4),
    ],
)
def test_storage_images(each_device, rng, layout, prefix, dtype, channels):
    declarations = f"""layout(binding = 0, {layout}) uniform readonly {prefix}image2D a;
        layout(binding = 1, {layout}) uniform writeonly {prefix}image2D b;"""
    body = "ivec2 at = ivec2(gl_GlobalInvocationID); imageStore(b, at.yx, imageLoad(a, at));"
    x = rng.integers(0, 200, (3, 5, channels)).astype(dtype)
    assert_matches(
        kernel(declarations, body), x, reference=lambda x: x.swapaxes(0, 1), groups=(5, 3)
    )


def test_the_shader_decides_whether_bytes_are_normalized(each_device):
    declarations = (
        "layout(binding = 0) uniform sampler2D a; layout(binding = 1) uniform usampler2D b;"
    )
    k = kernel(declarations + OUT, "y[0] = texture(a, vec2(0)).x; y[1] = texture(b, vec2(0)).x;")
    image = gc.Image(np.uint8([[51]]))
    assert_matches(k, image, image, reference=lambda a, b: np.float32([0.2, 51]), groups=1)


@pytest.mark.parametrize(
    ("kind", "shape", "at", "index"),
    [
        ("1D", (4,), "0.6", (2,)),
        ("1DArray", (3, 4), "vec2(0.6, 1)", (1, 2)),
        ("2DArray", (3, 2, 4), "vec3(0.6, 0.1, 2)", (2, 0, 2)),
        ("3D", (3, 2, 4), "vec3(0.6, 0.9, 0.5)", (1, 1, 2)),
        ("Cube", (6, 1, 1), "vec3(0, -1, 0)", (3, 0, 0)),
    ],
)
def test_other_kinds_of_image(kind, shape, at, index):
    k = kernel(f"layout(binding = 0) uniform sampler{kind} a;" + OUT, f"y[0] = texture(a, {at}).x;")
    x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    assert_matches(k, x, reference=lambda x: x[index].reshape(1), groups=1)
    assert_same(gc.Image(x, kind=kind).numpy(), x)


def test_separate_samplers(each_device):
    declarations = (
        "layout(binding = 0) uniform texture2D a; layout(binding = 1) uniform sampler s[5];"
    )
    places = enumerate([1.4, 1.4, 1.4, 1.4, 0.25])
    reads = (f"y[{n}] = texture(sampler2D(a, s[{n}]), vec2({x}, 0.5)).x;" for n, x in places)
    k = kernel(declarations + OUT, "".join(reads))
    samplers = [gc.Sampler(address=x) for x in ("clamp", "repeat", "mirror", "border")]
    y = gc.empty(5)
    k(gc.Image(np.float16([[1, 2, 3, 4]])), [*samplers, gc.Sampler("linear")], y, groups=1)
    assert y.numpy().tolist() == [4, 2, 3, 0, 1.5]


def counter():
    declaration = "layout(binding = 0, r32ui) uniform uimage2D a;"
    return kernel(declaration, "imageAtomicAdd(a, ivec2(0), 1);")


def test_an_image_is_ordered_recorded_and_kept_alive(each_device, steps):
    image, scheduler = gc.Image(np.uint32([[0]])), each_device.scheduler
    work = counter().bind(image, groups=3)
    with scheduler.record() as recording:
        scheduler.dispatch(work, flush=False)
        scheduler.dispatch(work)
        counter()(gc.Image(np.uint32([[0]])), groups=1)
    assert steps(recording.replay)[-5:] == ["k", "barrier", "k", "k", "submit"]
    recording.replay()
    assert image.numpy().tolist() == [[12]]


def test_a_missing_barrier_on_an_image(device):
    work = counter().bind(gc.Image(np.uint32([[0]])), groups=1)
    assert "writes through binding 0 ('a')" in missing_barrier(device, work, work)


def test_an_image_gives_its_memory_back(device):
    before = device.memory()
    image = gc.Image(np.zeros((16, 16), np.float32))
    assert device.memory().used_bytes == before.used_bytes + 1024
    device.scheduler.sync()
    del image
    after = device.memory()
    assert (after.used_bytes, after.reserved_bytes) == (before.used_bytes, before.reserved_bytes)


def test_images_are_refused_in_a_program():
    image = gc.Image(np.uint32([[0]]))
    work = counter().bind(image, groups=1)
    calls = lambda: counter()(image, groups=1), work.run, image.numpy, lambda: gc.Image([[0.0]])
    for call in calls:
        with pytest.raises(gc.UnsupportedError, match=r"images don't work inside gcops\.compile"):
            gc.compile(lambda x, call=call: call())(X)


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: gc.asarray(X), gc.ArgumentError, "needs a gcops.Image, got Tensor"),
        (lambda: gc.Image(X[None]), gc.DTypeError, "declared r32ui, got 1 channel.s. of float32"),
        (lambda: gc.Image(np.uint32([0]), kind="1D"), gc.ShapeError, "with kind='2D'"),
        (lambda: gc.Image(X), gc.ShapeError, "has the axes .height, width."),
        (lambda: gc.Image(X[None, None]), gc.ShapeError, "up to 4 channels"),
        (lambda: gc.Image(X[None, :0]), gc.ShapeError, "none of them empty"),
        (lambda: gc.Image(X.reshape(2, 2, 2), kind="Cube"), gc.ShapeError, "6 square faces"),
        (lambda: gc.Image(np.zeros((1, 1))), gc.DTypeError, "got float64"),
        (lambda: gc.Image(np.zeros((1, 1 << 20), np.uint8)), gc.LimitError, "1048576x1x1 texels"),
        (lambda: gc.Image(X[None], kind="4D"), gc.ArgumentError, "kind is one of"),
        (lambda: gc.Image(X[None], sampler="linear"), gc.ArgumentError, "gcops.Sampler"),
        (lambda: gc.Sampler("cubic"), gc.ArgumentError, "filter is one of 'nearest', 'linear'"),
    ],
)
def test_a_bad_image_is_named(make, error, words):
    with pytest.raises(error, match=words):
        counter()(make(), groups=1)


def test_integers_are_not_filtered():
    k = kernel("layout(binding = 0) uniform usampler2D a;" + OUT, "y[0] = texture(a, vec2(0)).x;")
    with pytest.raises(gc.UnsupportedError, match="no linear filtering in r32ui"):
        k(gc.Image(np.uint32([[0]]), sampler=gc.Sampler("linear")), gc.empty(1), groups=1)


# Texel buffers


def texel_copier():
    declarations = """layout(binding = 0) uniform samplerBuffer a;
        layout(binding = 1, rgba32f) uniform writeonly imageBuffer b;"""
    return kernel(declarations, "imageStore(b, int(i), texelFetch(a, int(i)).wzyx);")


def test_texel_buffers(each_device):
    x = np.arange(12, dtype=np.uint8).reshape(3, 4) * 17
    assert_matches(texel_copier(), x, reference=lambda x: x[:, ::-1] / np.float32(255), groups=3)

    def function(x):
        y = gc.empty((2, 4))
        texel_copier()(doubled(x), y, groups=2)
        return doubled(y)

    assert_same(gc.compile(function)(X.reshape(2, 4)), X.reshape(2, 4)[:, ::-1] * 4)


def test_a_bad_texel_buffer_is_named(pretend):
    with pytest.raises(gc.ShapeError, match="whole texels of rgba32f"):
        texel_copier()(X, gc.empty(6), groups=1)
    with pytest.raises(gc.DTypeError, match="reads floats, got 1 channel"):
        texel_copier()(np.int32([0]), gc.empty(4), groups=1)
    pretend(texels=4)
    with pytest.raises(gc.LimitError, match="8 texels"):
        texel_copier()(X, gc.empty(4), groups=1)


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
        (lambda: X, gc.ArgumentError, "uniform 'target' is not `readonly`"),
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


# Entry points, and what other compilers emit


def run_tool(name, *arguments):
    program = glslang.Tool((name,), "spirv-tools", "spirv-tools").path()
    subprocess.run([program, *arguments], check=True)


@pytest.fixture(scope="module")
def two_entry_points(tmp_path_factory):
    folder = tmp_path_factory.mktemp("entry_points")
    sources = {
        "fill": glsl("layout(push_constant) uniform P { float value; };" + OUT, "y[i] = value;"),
        "negate": glsl(
            "layout(local_size_x = 4) in; layout(binding = 0) buffer Z { float z[]; };",
            "z[i] = -z[i];",
        ),
    }
    for name, text in sources.items():
        (source := folder / f"{name}.comp").write_text(text)
        naming = "-e", name, "--source-entrypoint", "main"
        command = glslang.GLSLANG.path(), "-V", "-g", *naming, "-o", folder / f"{name}.spv", source
        subprocess.run(command, check=True, capture_output=True)
    run_tool(
        "spirv-link", "--target-env", "vulkan1.1", *folder.glob("*.spv"), "-o", folder / "both"
    )
    return (folder / "both").read_bytes()


def test_a_chosen_entry_point_takes_only_its_own_resources(each_device, two_entry_points):
    fill, negate = (gc.Kernel(two_entry_points, entry_point=x) for x in ("fill", "negate"))
    assert_matches(fill, reference=lambda: X * 0 + 3, groups=8, value=3)
    assert_matches(negate, X, reference=np.negative, groups=2)
    assert (fill.workgroup, negate.workgroup) == ((1, 1, 1), (4, 1, 1))
    assert check_shader(fill.spirv).ok
    assert check_shader(two_entry_points).ok


@pytest.mark.parametrize("choice", [None, "main"])
def test_two_entry_points_need_a_choice(two_entry_points, choice):
    with pytest.raises(gc.ArgumentError, match="'fill', 'negate', so it needs one of them"):
        gc.Kernel(two_entry_points, entry_point=choice)


def test_a_counter_buffer_is_not_the_output():
    text = glsl(
        "layout(binding = 0) buffer Y { float y[]; };"
        "layout(binding = 1) buffer type_ACSBuffer_counter { int count; };",
        "y[i] *= 2; atomicAdd(count, 1);",
    )
    spirv = gc.Kernel(text).spirv.replace(b"type_ACSBuffer_counter", b"type.ACSBuffer.counter")
    assert_matches(gc.Kernel(spirv), X, reference=lambda x: x * 2, groups=8)
    assert_matches(gc.Kernel(spirv), X, reference=lambda x: (x * 2, np.int32([8])), groups=8)


def test_a_texture_and_a_sampler_at_one_binding_are_combined():
    declarations = "layout(binding = 0) uniform texture2D a; layout(binding = 0) uniform sampler s;"
    k = kernel(declarations + OUT, "y[0] = texture(sampler2D(a, s), vec2(0.5)).x;")
    image = gc.Image(np.float16([[1, 2]]), sampler=gc.Sampler("linear"))
    assert_matches(k, image, reference=lambda x: np.float32([x.mean()]), groups=1)


def test_a_kernel_that_writes_nothing_still_runs(device, capsys):
    declaration = "layout(binding = 0) uniform U { int n; };"
    k = kernel(declaration, 'debugPrintfEXT("n is %d", n);', "EXT_debug_printf")
    k(groups=1, uniforms={"n": 3})
    device.scheduler.sync()
    assert "n is 3" in capsys.readouterr().out


# Features


def test_shared_memory_that_starts_as_zeros(each_device):
    k = kernel("shared float s[4] = {};" + OUT, "y[i] = s[i] + 1;", "EXT_null_initializer")
    assert_matches(k, reference=lambda: np.ones(4, np.float32), groups=4)


def test_a_rounding_mode_is_a_feature_for_its_width():
    needs = 'extensions = ["SPV_KHR_float_controls"], capabilities = [4467]'
    mode = f"spirv_execution_mode({needs}, 4462, 16);"  # RoundingModeRTE
    report = check_shader(glsl(mode + OUT, "y[0] = 1;", "EXT_spirv_intrinsics"))
    assert report.demands.features == {"round_to_even16"}


@pytest.mark.parametrize(
    ("declaration", "body", "extension", "name"),
    [
        ("shared float s = {};", "y[0] = s;", "EXT_null_initializer", "zero_initialized_shared"),
        ("", "y[0] = clock2x32ARB().x;", "ARB_shader_clock", "shader_clock"),
    ],
)
def test_a_missing_feature_is_named(pretend, declaration, body, extension, name):
    pretend(shader_features=frozenset())
    with pytest.raises(gc.UnsupportedError, match=f"it needs {name}, which"):
        kernel(declaration + OUT, body, extension)(gc.empty(1), groups=1)


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ("uniform sampler2DMS thing;", "a multisampled image"),
        ("uniform sampler2DShadow thing;", "a depth image"),
        ("uniform samplerCubeArray thing;", "an array of cubes"),
        (
            "buffer B { float y; }; layout(binding = 1) uniform U { float x; } thing;",
            "another kind",
        ),
    ],
)
def test_what_no_kernel_can_bind_fails_its_check_too(declaration, words):
    text = glsl(f"layout(binding = 1) {declaration}", "")
    with pytest.raises(gc.UnsupportedError, match=rf"binding 1 \('thing'\), .*{words}") as caught:
        gc.Kernel(text, name="k")
    report = check_shader(text)
    assert not report.ok
    assert str(caught.value).removeprefix("k: ") in str(report)


def test_each_kind_of_descriptor_has_its_own_limit():
    declarations = """layout(binding = 0, r32f) uniform image2D a[5];
        layout(set = 4, binding = 0) uniform U { vec4 table[1025]; };"""
    text = glsl(declarations, "imageStore(a[4], ivec2(0), table[i]);")
    assert check_shader(text, limits="device").ok
    report = str(check_shader(text, limits="minimum"))
    for words in ("5 storage images", "16,400 bytes in a uniform block", "5 descriptor sets"):
        assert words in report
