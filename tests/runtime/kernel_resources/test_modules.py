"""Entry points, device features, and what other compilers emit."""

import subprocess

import numpy as np
import pytest
from user_kernels import OUT, X, glsl, kernel

import gcops as gc
from gcops.spirv import glslang
from gcops.testing import assert_matches, check_shader

pytestmark = pytest.mark.needs_tools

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
