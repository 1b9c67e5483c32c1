"""Each fault that `check_shader` is to find, with no device."""

import pytest

import gcops as gc
from gcops.testing import check_shader

pytestmark = pytest.mark.needs_tools


def shader(*lines, body=""):
    return "\n".join(["#version 450", *lines, f"void main() {{ {body} }}"])


@pytest.mark.parametrize(
    ("name", "severity", "words"),
    [
        ("typo", "error", "'sorce' : undeclared identifier"),
        ("large_workgroup", "error", "64x32x1 has 2,048 invocations, and the limit is 1,024"),
        ("large_shared", "error", "1,048,576 bytes of shared memory, and the limit is 32,768"),
        ("large_push", "error", "8,192 bytes of push constants, and the limit is 128"),
        ("fixed_subgroup", "warning", "assumes subgroups of at least 17"),
        ("shared_without_barrier", "warning", "no barrier()"),
        ("low_precision", "warning", "mediump"),
    ],
)
def test_a_broken_shader_is_caught_at_its_line(shaders, fault_line, name, severity, words):
    path = shaders / "broken" / f"{name}.comp"
    report = check_shader(path)
    assert report.ok == (severity == "warning")
    assert report.diagnostics[0][:3] == (str(path), fault_line(path), severity)
    assert words in report.diagnostics[0].message


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("large_workgroup", "= 32", "= 16"),
        ("large_shared", "65536]", "2048]"),
        ("large_push", "2048", "32"),
        ("fixed_subgroup", "16);", "gl_SubgroupSize / 2);"),
        ("shared_without_barrier", "= data[i];", "= data[i]; barrier();"),
        ("low_precision", "mediump", "highp"),
    ],
)
def test_the_mended_shader_is_clean(shaders, name, old, new):
    text = (shaders / "broken" / f"{name}.comp").read_text()
    assert check_shader(text.replace(old, new)).diagnostics == ()


def test_vulkans_minimum_and_a_devices_limits(shaders, device, pretend):
    text = shader(
        "layout(local_size_x = 256) in; shared float tile[4097];",
        *(f"layout(binding = {n}) buffer B{n} {{ double b{n}; }};" for n in range(5)),
    )
    assert check_shader(text).ok
    assert check_shader(text, limits=device.info).ok
    messages = [x.message for x in check_shader(text, limits="minimum").diagnostics]
    assert [x.rpartition(" ")[2] for x in messages] == ["128", "16,384", "4"]
    pretend(without="float64")
    assert "needs float64" in str(check_shader(text, limits=device))
    with pytest.raises(gc.ArgumentError, match="minimum"):
        check_shader(text, limits="least")


def test_one_axis_of_a_workgroup_has_a_limit_too():
    text = shader("layout(local_size_z_id = 7) in;")
    assert "on an axis" in str(check_shader(text, constants={7: 65}))
    assert "empty" in str(check_shader(text, constants={7: 0}))


def test_shared_memory_follows_constants_and_alignment():
    text = shader(
        "layout(local_size_x_id = 0) in; layout(constant_id = 1) const int N = -7;",
        "struct Item { bool flag; vec3 place; mat3 turn; };",
        "shared float one; shared Item items[2];",
        "shared uint a[(gl_WorkGroupSize.x << 1) + 3], b[N < 0 ? -(N / 2) : N % 5];",
    )
    fixed = 16 + 2 * 80
    assert check_shader(text).demands.shared_bytes == fixed + 4 * (5 + 3)
    assert check_shader(text, constants={0: 8, "N": 9}).demands.shared_bytes == fixed + 4 * (19 + 4)


def test_needed_features_are_listed():
    extensions = (
        "EXT_shader_explicit_arithmetic_types",
        "EXT_scalar_block_layout",
        "KHR_shader_subgroup_arithmetic",
    )
    text = shader(
        *(f"#extension GL_{name} : require" for name in extensions),
        "layout(binding = 0, scalar) buffer B { vec3 points[2]; int64_t big; float16_t small; };",
        body="points[0].x = subgroupAdd(float(small * small) + float(big));",
    )
    needs = {"float16", "int64", "scalar_layout", "storage16", "subgroups"}
    assert check_shader(text).demands.features == needs


def test_what_gcops_cannot_bind_is_still_checked():
    text = shader(
        "#extension GL_EXT_buffer_reference : require",
        "layout(buffer_reference) buffer Far { float x; };",
        "layout(push_constant) uniform P { Far far; };",
        "layout(set = 1, binding = 0, r32f) uniform image2D picture;",
        "layout(binding = 0) uniform U { ivec2 at; };",
        body="imageStore(picture, at, vec4(far.x));",
    )
    report = check_shader(text)
    assert report.ok
    assert (report.demands.push_bytes, report.demands.features) == (8, {"buffer_device_address"})
