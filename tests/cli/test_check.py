import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from faulty_driver import build_as_named

from gcops.testing import driver_checks
from gcops.testing.checks import OWN_SHADERS

pytestmark = pytest.mark.needs_tools
SHADERS = Path(__file__).parents[1] / "shaders"
SPIRV = min(OWN_SHADERS.rglob("*.spv")).read_bytes()


@pytest.mark.extended
def test_every_variant_of_our_own_shaders_passes(gcops):
    count = len(list(OWN_SHADERS.rglob("*.spv")))
    assert gcops("check", "--strict") == (0, f"{count} of {count} shader(s) pass\n", "")


def test_it_needs_no_device(tmp_path):
    environment = {**os.environ, "VK_DRIVER_FILES": str(tmp_path), "VK_ADD_DRIVER_FILES": ""}
    command = [sys.executable, "-m", "gcops", "check", SHADERS / "scale.comp"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0
    assert "workgroup 64x1x1, 0 bytes shared, 8 bytes pushed, 2 buffer(s); needs no" in done.stdout


def test_a_terminal_that_lacks_a_character_gets_its_escape(tmp_path):
    (tmp_path / "a.comp").write_text("#version 450\nvoid main() { x; } // café", "utf-8")
    command = [sys.executable, "-m", "gcops", "check", tmp_path]
    done = subprocess.run(
        command, env={**os.environ, "PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert (done.returncode, done.stderr) == (1, b"")
    assert rb"caf\xe9" in done.stdout


def test_text_json_and_annotations(gcops):
    Path("a, é").mkdir()
    for name in ("scale.comp", "broken/typo.comp"):
        Path("a, é", Path(name).name).write_bytes((SHADERS / name).read_bytes())
    status, out, _ = gcops("check", "a, é")
    assert status == 1
    assert "a, é/typo.comp:10: error: 'sorce'" in out
    assert out.endswith("1 of 2 shader(s) pass\n")

    status, out, _ = gcops("check", "a, é", "--json")
    good, bad = json.loads(out)["shaders"]
    assert (status, json.loads(out)["ok"], good["ok"], bad["ok"]) == (1, False, True, False)
    assert (good["demands"]["workgroup"], bad["diagnostics"][0]["line"]) == ([64, 1, 1], 10)

    assert "\n::error file=a%2C é/typo.comp,line=10::'sorce'" in gcops("check", ".", "--github").out


def test_defines_includes_and_limits(gcops):
    Path("lib").mkdir()
    Path("lib/size.glsl").write_text("layout(local_size_x = SIZE * ONE) in;")
    Path("a.comp").write_text('#version 450\n#include "size.glsl"\nvoid main() {}')
    words = "check", "a.comp", "-I", "lib", "-D", "SIZE=256", "-DONE"
    assert gcops(*words).status == gcops(*words, "--limits", "device").status == 0
    status, out, _ = gcops(*words, "--limits", "minimum")
    assert status == 1
    assert "lib/size.glsl:1: error: a workgroup of 256x1x1" in out


def test_a_warning_fails_only_when_strict(gcops):
    path = SHADERS / "broken/low_precision.comp"
    assert (gcops("check", path).status, gcops("check", path, "--strict").status) == (0, 1)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.comp", b"", "empty"),
        ("a.spv", b"", "empty"),
        ("a.comp", b"\x89PNG\r\n\x1a\n\0\0", "binary"),
        ("a.comp", b"[numthreads(1, 1, 1)] void main() {}", "no #version"),
        ("a.spv", b"#version 450\n", "not SPIR-V"),
        ("a.spv", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        *[("a.spv", SPIRV[:end], "cut short") for end in (4, 20, 1001, len(SPIRV) - 4)],
    ],
    ids=lambda x: len(x) if isinstance(x, bytes) else x,
)
def test_a_file_that_is_no_shader(gcops, name, data, cause):
    Path(name).write_bytes(data)
    message = gcops("check", name).refusal()
    assert message.startswith(f"gcops: {name}: ")
    assert cause in message


def test_a_path_with_no_shaders_is_bad_input(gcops):
    Path(".hidden").mkdir()
    Path(".hidden/a.comp").touch()
    os.mkfifo("pipe")
    assert "holds no shaders" in gcops("check", ".").refusal()
    assert "nowhere: no such file" in gcops("check", SHADERS, "nowhere").refusal()
    assert "pipe: not a file" in gcops("check", "pipe").refusal()
    assert "-I nowhere" in gcops("check", SHADERS, "-I", "nowhere").refusal()


def test_one_bad_file_does_not_hide_the_rest(gcops):
    Path("a.comp").touch()
    status, out, err = gcops("check", "a.comp", SHADERS / "scale.comp")
    assert (status, out.splitlines()[-1], err.count("\n")) == (2, "1 of 2 shader(s) pass", 1)


def test_a_missing_compiler_is_said_once(gcops, monkeypatch):
    for variable in ("PATH", "GCOPS_SHADER_TOOLS"):
        monkeypatch.setenv(variable, "nowhere")
    assert "apt-get install glslang-tools" in gcops("check", SHADERS).refusal()


GOOD, BAD = ((SHADERS / name).read_bytes() for name in ("scale.comp", "broken/typo.comp"))


def lay_out(files, links=None):
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)
    for name, target in (links or {}).items():
        Path(name).symlink_to(target)


def checked(gcops, *paths):
    return [
        (x["file"], x["ok"]) for x in json.loads(gcops("check", *paths, "--json").out)["shaders"]
    ]


def test_extensions_match_in_any_case(gcops):
    lay_out({"A.COMP": BAD, "b.Comp.Glsl": BAD, "c.SPV": SPIRV, "d.txt": BAD})
    assert checked(gcops, ".") == [("A.COMP", False), ("b.Comp.Glsl", False), ("c.SPV", True)]
    lay_out({"e.SPV": GOOD})
    assert "not SPIR-V" in gcops("check", "e.SPV").refusal()


def test_links_are_followed_and_each_file_is_checked_once(gcops):
    lay_out(
        {"top/real/good.comp": GOOD, "elsewhere/bad.comp": BAD},
        {
            "top/a.comp": "real/good.comp",
            "top/alias": "real",
            "top/linked": "../elsewhere",
            "top/real/cycle": "..",
            "elsewhere/back": "../top",
        },
    )
    both = [("top/linked/bad.comp", False), ("top/real/good.comp", True)]
    assert checked(gcops, "top") == checked(gcops, "top", "elsewhere", "top/a.comp") == both


@pytest.mark.parametrize(
    ("name", "target"), [("a.comp", "gone"), ("lib", "gone"), ("lib-1.2", "gone"), ("me", "me")]
)
def test_a_dangling_link_is_reported(gcops, name, target):
    lay_out({"good.comp": GOOD}, {name: target, "compile_commands.json": "unbuilt"})
    assert gcops("check", ".")[::2] == (2, f"gcops: {name}: a dangling link, to {target}\n")
    assert "dangling" in gcops("check", name).refusal()


def test_a_folder_that_cannot_be_listed_is_no_pass(gcops, monkeypatch):
    lay_out({"good.comp": GOOD, "locked/bad.comp": BAD})
    iterdir = Path.iterdir

    def refuse(folder):  # permissions would not stop root
        if folder.name == "locked":
            raise PermissionError(13, "Permission denied", "locked")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", refuse)
    assert "locked: can't be searched: Permission denied" in gcops("check", ".").refusal()


def test_a_driver_that_fails_on_one_file_does_not_hide_the_rest(gcops, monkeypatch):
    monkeypatch.setattr(driver_checks, "_build", build_as_named)
    too_large = (SHADERS / "broken/large_shared.comp").read_bytes()
    lay_out({"a/crash.comp": GOOD, "a/lost.comp": GOOD, "b.comp": GOOD, "c/crash.comp": too_large})
    status, out, _ = gcops("check", ".", "--limits", "device", "--json")
    crash, lost, good, large = json.loads(out)["shaders"]
    assert (status, good["ok"], good["diagnostics"]) == (1, True, [])
    assert set(good["pipeline"]) == {"subgroup_size", "registers", "spills", "raw"}
    for report, cause in ((crash, "Segmentation fault"), (lost, "lost"), (large, "the limit is")):
        (error,) = report["diagnostics"]
        assert (error["file"], error["severity"]) == (report["file"], "error")
        assert cause in error["message"]
        assert report["pipeline"] is None


def test_each_kind_of_binding_is_counted(gcops):
    block = "layout(binding = 0) uniform U { int u; }; layout(binding = 1) buffer B { int b; };"
    Path("a.comp").write_text(f"#version 450\n{block}\nvoid main() {{ b = u; }}")
    status, out, _ = gcops("check", "a.comp", "--limits", "device")
    assert status == 0
    assert "1 buffer(s), 1 uniform block(s)" in out
    assert "built by the driver" in out
