"""`gcops check` on a source tree, with its settings in a file or in flags."""

import json
import subprocess
from pathlib import Path

import pytest

from gcops.spirv.glslang import GLSLANG

pytestmark = pytest.mark.needs_tools

SIZED = "#version 450\nlayout(local_size_x = X, local_size_y = Y) in;\nvoid main() {}"
SPECIALIZED = """#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint WORDS = 1;
layout(binding = 0) buffer B { uint b; };
shared uint tile[WORDS];
void main() {
    b = tile[b];
}
"""


def lay_out(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def workgroups(gcops, *words):
    outcome = gcops("check", *words, "--json")
    assert outcome.status == 0, outcome
    shaders = json.loads(outcome.out)["shaders"]
    return [(Path(x["file"]).stem, *x["demands"]["workgroup"][:2]) for x in shaders]


@pytest.mark.parametrize(("name", "table"), [("gcops.toml", ""), ("pyproject.toml", "tool.gcops.")])
def test_each_glob_has_its_settings(gcops, name, table):
    config = f"""
    {table}defines = {{ X = 1, Y = 1 }}
    {table}exclude = ["src/old", "build"]
    [[{table}shaders]]
    files = "src/**/p*.comp"
    exclude = "src/plain.comp"
    variants = {{ X = [2, 3], Y = [4, 5] }}
    [[{table}shaders]]
    files = ["src/sets.comp"]
    variants = [{{ X = 6 }}, {{ X = "7", Y = 8 }}]
    [[{table}shaders]]
    files = "src/s*"
    defines = {{ Y = 9 }}
    """
    files = "plain", "deep/product", "sets", "old/gone"
    lay_out({name: config, **{f"src/{x}.comp": SIZED for x in files}})
    assert workgroups(gcops, "src") == [
        *[("product", x, y) for x in (2, 3) for y in (4, 5)],
        ("plain", 1, 1),
        ("sets", 6, 9),
        ("sets", 7, 8),
    ]
    assert workgroups(gcops, "src/sets.comp", "-DY=2") == [("sets", 6, 2), ("sets", 7, 2)]
    assert gcops("check", "src").out.endswith("over 1 excluded file(s)\n7 of 7 shader(s) pass\n")


def test_the_nearest_config_counts_unless_one_is_named(gcops):
    lay_out(
        {
            "gcops.toml": "defines = { X = 2, Y = 2 }",
            "a/pyproject.toml": "not even TOML",
            "a/a.comp": SIZED,
            "b/gcops.toml": "defines = { X = 3, Y = 3 }",
            "b/b.comp": SIZED,
        }
    )
    assert workgroups(gcops, ".") == [("a", 2, 2), ("b", 3, 3)]
    assert workgroups(gcops, "--config", "gcops.toml") == [("a", 2, 2), ("b", 2, 2)]
    assert "has no [tool.gcops]" in gcops("check", "--config", "a/pyproject.toml").refusal()
    assert "c.toml: can't be read" in gcops("check", "--config", "c.toml").refusal()


def test_a_config_may_change_a_limit(gcops):
    lay_out({"gcops.toml": "limits.invocations = 2048", "a.comp": SIZED})
    assert workgroups(gcops, ".", "-DX=64", "-DY=32") == [("a", 64, 32)]
    assert "the limit is 2,048" in gcops("check", ".", "-DX=64", "-DY=64").out


def test_a_failure_names_its_variant(gcops):
    lay_out({"gcops.toml": "variants = { X = [1, 64], Y = 32 }", "a.comp": SIZED})
    status, out, _ = gcops("check", ".")
    assert (status, out.splitlines()[-1]) == (1, "1 of 2 shader(s) pass")
    assert "and the limit is 1,024 [X=64 Y=32]" in out


@pytest.mark.parametrize(
    ("config", "flags"),
    [
        ('preamble_file = "first.h"\ninclude_dirs = ["lib"]\ntarget = "vulkan1.2"', ""),
        (
            'preamble = "#version 450\\n#include <size.h>"\ninclude_dirs = "lib"',
            "--target vulkan1.2",
        ),
        ("", "--preamble first.h -I lib --target vulkan1.2"),
    ],
)
def test_preamble_includes_and_target(gcops, config, flags):
    lay_out(
        {
            "gcops.toml": config,
            "first.h": '#version 450\n#include "size.h"',
            "lib/size.h": "layout(local_size_x = 5) in;",
            "src/a.comp": "void main() {}",
        }
    )
    status, out, _ = gcops("check", "src", *flags.split())
    assert status == 0
    assert "workgroup 5x1x1" in out
    assert "needs vulkan1.2" in out


def test_a_workgroup_with_no_size_is_no_single_invocation(gcops):
    lay_out({"a.comp": SPECIALIZED})
    out = gcops("check", "a.comp").out
    assert "a.comp:2: warning: its workgroup is checked as 1x1x1" in out
    assert "a.comp:7: warning: reads shared memory with no barrier()" in out
    assert gcops("check", "a.comp", "--constant", "0=1", "--strict").status == 0


def test_constants_go_to_the_shaders_that_have_them(gcops):
    config = "defines = { X = 1, Y = 1 }\nconstants = { 0 = [32, 64], WORDS = 3 }"
    lay_out({"gcops.toml": config, "a.comp": SPECIALIZED, "b.comp": SIZED})
    assert workgroups(gcops, ".")[:3] == [("a", 32, 1), ("a", 64, 1), ("b", 1, 1)]
    assert "64x1x1, 20 bytes shared" in gcops("check", ".", "--constant", "WORDS=5").out
    assert (
        "has specialization constant 'WORD'" in gcops("check", ".", "--constant=WORD=5").refusal()
    )
    assert "NAME=NUMBER" in gcops("check", ".", "--constant", "WORDS").refusal()
    status, out, _ = gcops("check", "b.comp", "--strict")
    assert status == 1
    assert "gcops.toml: warning: no shader that was checked has specialization constant 0" in out


def test_other_stages_are_counted(gcops):
    vertex = "#version 450\nvoid main() { gl_Position = vec4(0); }"
    lay_out({"a.comp": SIZED, "b.vert": vertex, "c.FRAG.glsl": ""})
    subprocess.run([GLSLANG.path(), "-V", "b.vert", "-o", "any.spv"], check=True)
    status, out, _ = gcops("check", ".", "-DX", "-DY")
    assert status == 0
    assert out.endswith("passed over 3 file(s) of other stages\n1 of 1 shader(s) pass\n")
    assert "any.spv: not a compute shader" in gcops("check", "any.spv").refusal()


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("defines = {", "Invalid"),
        ("define = {}", "unknown key 'define'; the keys are constants, defines,"),
        ("defines = ['A']", "defines takes a table"),
        ("defines = { A = [1] }", "defines.A takes a string or a number"),
        ("defines = { 'A B' = 1 }", "a define is a name"),
        ("variants = []", "would check nothing"),
        ("variants = { A = [] }", "would check nothing"),
        ("variants = [1]", "variants takes a table"),
        ("\n".join(f"variants.A{n} = [0, 1]" for n in range(40)), "combinations"),
        ("constants = { 0 = 'many' }", "constants.0 takes a number"),
        ("constants = { 0 = -1 }", "takes one value of uint32"),
        ("target = 1.2", "target is one of vulkan1.1"),
        ("limits = { lanes = 4 }", "limits takes counts for bindings,"),
        ("include_dirs = ['gone']", "no such folder"),
        ("preamble_file = 'gone'", "no such file"),
        ("preamble = ''\npreamble_file = 'a.comp'", "exclude each other"),
        ("exclude = '/a'", "is no glob"),
        ("[shaders]", "shaders takes a list"),
        ("[[shaders]]", "table 1 of [[shaders]]: needs `files`"),
        ("[[shaders]]\nfiles = '*.cmop'", "matches nothing"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_config_is_one_message_with_its_name(gcops, config, cause):
    lay_out({"gcops.toml": config, "a.comp": SPECIALIZED})
    message = gcops("check", ".").refusal()
    assert "gcops.toml" in message
    assert cause in message
