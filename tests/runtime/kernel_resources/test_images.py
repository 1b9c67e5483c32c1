"""Images and texel buffers in users' kernels."""

import numpy as np
import pytest
from user_kernels import OUT, X, doubled, kernel, missing_barrier

import gcops as gc
from gcops.testing import assert_matches, assert_same

pytestmark = pytest.mark.needs_tools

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
