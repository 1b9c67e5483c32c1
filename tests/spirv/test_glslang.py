"""Shader files as users have them, and the cache of compiled ones."""

import pickle
import struct

import numpy as np
import pytest

import gcops as gc
from gcops.spirv import glslang
from gcops.spirv.module import vulkan_version
from gcops.testing import assert_matches

pytestmark = pytest.mark.needs_tools

MAIN = """// Größe: #version 100
#version 450
#include "lib dir/gain é.glsl"
#if 0
#include "not there.glsl"
#endif
layout(binding = 0) buffer Data { float data[]; };
void main() { data[0] *= GAIN; }
"""
GAIN = '#ifndef GUARD\n#define GUARD\n#include "gain é.glsl"\n#include <far.glsl>\n#endif'
FAR = "#define GAIN \\\n    3\n"


@pytest.fixture
def project(tmp_path):
    """Writes a shader with nested includes, and returns a function that loads it."""
    main, far = tmp_path / "my shaders" / "-café 1.comp", tmp_path / "far" / "far.glsl"

    def write(encoding="utf-8", newline="\n"):
        for path, text in ((main, MAIN), (main.parent / "lib dir/gain é.glsl", GAIN), (far, FAR)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding, newline=newline)
        return lambda **options: gc.Kernel(main, include_dirs=[far.parent], **options)

    write.main, write.far = main, far
    return write


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """Counts runs of glslang, on an empty cache."""
    monkeypatch.setenv("GCOPS_CACHE_DIR", str(tmp_path / "cache"))
    real, runs = glslang._run, []

    def run(command, *arguments, **options):
        runs.extend(x for x in command if x == "-o")
        return real(command, *arguments, **options)

    monkeypatch.setattr(glslang, "_run", run)
    return runs


def assert_gain(kernel, gain):
    assert_matches(kernel, np.float32([2]), reference=lambda x: x * gain, groups=1)


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")],
)
def test_encodings_line_ends_and_odd_paths(project, encoding, newline):
    assert_gain(project(encoding, newline)(), 3)


def test_text_with_a_byte_order_mark():
    text = "\N{BYTE ORDER MARK}#version 450\r\nlayout(local_size_y = 3) in;\r\nvoid main() {}"
    assert gc.Kernel(text).workgroup == (1, 3, 1)


def test_spirv_as_a_file_or_as_bytes(project, tmp_path):
    code = project()().spirv
    (tmp_path / "é k.spv").write_bytes(code)
    for source in (code, tmp_path / "é k.spv", str(tmp_path / "é k.spv")):
        assert_gain(gc.Kernel(source), 3)
    with pytest.raises(gc.ArgumentError, match="no defines"):
        gc.Kernel(code, defines={"A": 1})


@pytest.mark.parametrize("name", ["A.COMP", "a.Comp.Glsl", "a.SPV", "caf\udce9.comp"])
def test_file_names_in_any_case_and_encoding(shaders, tmp_path, name):
    source = shaders / "scale.comp"
    data = gc.Kernel(source).spirv if name.endswith("SPV") else source.read_bytes()
    (tmp_path / name).write_bytes(data)
    kernel, x = gc.Kernel(str(tmp_path / name)), np.float32([2])
    assert_matches(kernel, x, reference=lambda x: x * 3, groups=1, count=1, factor=3)


@pytest.mark.parametrize(
    "options", [{"include_dirs": 3}, {"include_dirs": [None]}, {"name": 3}, {"source": "a\0.comp"}]
)
def test_bad_options_are_typed(shaders, options):
    with pytest.raises(gc.GcopsError, match=r"include_dirs|name"):
        gc.Kernel(**{"source": shaders / "scale.comp", **options})


def test_an_error_gives_file_line_and_source(project):
    load = project("utf-8-sig", "\r\n")
    project.far.write_text("#define GAIN 3\nfloat f() { return nothing; }\n")
    with pytest.raises(gc.ShaderError) as caught:
        load()
    assert str(caught.value).startswith(f"{project.far}:2: error: 'nothing'")
    assert "\n    float f() { return nothing; }" in str(caught.value)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)

    project.far.write_text("")
    with pytest.raises(gc.ShaderError, match=r"café 1\.comp:8: error: 'GAIN'.*\n    void main"):
        load()
    project.far.unlink()
    with pytest.raises(gc.ShaderError, match=r"é\.glsl:4: error: .* not in any.*\n.*far\.glsl"):
        load()


def test_an_include_cycle_is_an_error(project):
    load = project()
    project.far.write_text('#include "far.glsl"\n#include "far.glsl"\n')
    with pytest.raises(gc.ShaderError, match=r"far\.glsl:1: .*cycle"):
        load()


def test_a_link_error_has_no_line():
    with pytest.raises(gc.ShaderError, match=r"^mine: error: .*No function definition.* f\("):
        gc.Kernel("#version 450\nvoid f();\nvoid main() { f(); }", name="mine")


@pytest.mark.parametrize(
    "defines", [{"A B": 1}, {"A": "1\n#error"}, {"": 1}, {"A": "\ud800"}, ["A"]]
)
def test_bad_defines(shaders, defines):
    with pytest.raises(gc.ArgumentError, match="define"):
        gc.Kernel(shaders / "scale.comp", defines=defines)


def test_the_cache_follows_includes_options_and_compiler(project, compilations, monkeypatch):
    load = project()
    assert load().spirv == load().spirv
    assert len(compilations) == 1
    project.far.write_text("#define GAIN 4")
    assert_gain(load(), 4)
    project.main.with_name("far.glsl").write_text("#define GAIN 5")  # now found first
    assert_gain(load(), 5)
    load(defines={"UNUSED": 1})
    monkeypatch.setattr(glslang, "_version", lambda program: "the next one")
    load()
    assert len(compilations) == 5


def test_a_damaged_cache_only_costs_time(project, compilations, tmp_path):
    load = project()
    code = load().spirv
    for entry in (tmp_path / "cache").glob("*/*"):
        entry.write_bytes(entry.read_bytes()[:-9] + b"0" * 9)
    assert load().spirv == code
    assert len(compilations) == 2


@pytest.mark.parametrize("name", ["aux", "NUL", "com1.x", "a:b?"])
def test_glslang_gets_file_names_that_windows_allows(shaders, name):
    entry = glslang.load((shaders / "scale.comp").read_text(), name=name).sources.entry
    assert entry.split(".")[0].lower() not in ("aux", "nul", "com1")
    assert not set(entry) & set('<>:"/|?*')


def test_missing_tools_say_how_to_install_them(shaders, monkeypatch, tmp_path):
    code = gc.Kernel(shaders / "scale.comp").spirv
    for variable in ("PATH", "GCOPS_SHADER_TOOLS"):
        monkeypatch.setenv(variable, str(tmp_path))
    with pytest.raises(gc.ShaderError, match="apt-get install glslang-tools"):
        gc.Kernel(shaders / "scale.comp")
    with pytest.raises(gc.ShaderError, match="apt-get install spirv-tools"):
        gc.Kernel(code)
    assert gc.Kernel(code, trusted=True).workgroup == (64, 1, 1)


def test_spirv_that_reads_well_but_is_invalid_is_refused(shaders):
    float_multiply, integer_multiply = (struct.pack("<HH", op, 5) for op in (133, 132))
    code = gc.Kernel(shaders / "scale.comp").spirv.replace(float_multiply, integer_multiply)
    with pytest.raises(gc.ShaderError, match="invalid SPIR-V"):
        gc.Kernel(code)


BARE = "layout(binding = 0) buffer Y { uint y; };\nvoid main() { y = SEVEN; }\n"


@pytest.mark.parametrize("version", ["", "// a licence\n#version 450\n"])
def test_a_preamble_comes_first_and_may_give_the_version(version):
    y = gc.zeros(1, np.uint32)
    gc.Kernel(version + BARE, preamble="#version 310 es\n#define SEVEN 7u")(y, groups=1)
    assert y.numpy().tolist() == [7]


def test_a_preamble_moves_no_line_and_has_lines_of_its_own(tmp_path):
    with pytest.raises(gc.ShaderError, match=r"bare:2: error: 'SEVEN'"):
        gc.Kernel(BARE, name="bare", preamble="#version 450\n#define SIX 6\n\n")
    (tmp_path / "first.h").write_text("#version 450\n\nconst uint SEVEN = EIGHT;\n")
    with pytest.raises(gc.ShaderError, match=r"first\.h:3: error: 'EIGHT'"):
        gc.Kernel(BARE, preamble=tmp_path / "first.h")


@pytest.mark.parametrize("target", glslang.TARGETS)
def test_the_target_is_the_callers_choice(shaders, target):
    assert vulkan_version(gc.Kernel(shaders / "scale.comp", target=target).spirv) == target


@pytest.mark.parametrize("option", [{"target": "1.2"}, {"preamble": ["#version 450"]}])
def test_a_bad_target_or_preamble(option):
    with pytest.raises(gc.ArgumentError, match=f"a {next(iter(option))} is"):
        gc.Kernel(BARE, **option)
