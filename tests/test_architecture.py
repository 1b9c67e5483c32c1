"""The rules of docs/architecture.md that the source itself must keep."""

import importlib
import re
import types
from pathlib import Path

import pytest
from architecture import Tree, export_mismatches, function_mismatches

import gcops as gc

PACKAGE = Path(gc.__file__).parent
LAYERS = [
    "core",
    "spirv",
    "sanitizer",
    "lowering",
    "runtime",
    "ops",
    "fft",
    "array_api",
    "autotune",
    "graph",
    "reference",
    "onnx",
    "onnxruntime",
    "testing",
    "cli",
]
PUBLIC_PACKAGES = [
    "gcops",
    "gcops.ops",
    "gcops.fft",
    "gcops.array_api",
    "gcops.array_api.linalg",
    "gcops.graph",
    "gcops.onnx",
    "gcops.onnxruntime",
    "gcops.testing",
]
# What gcops exports besides the functions of gcops.ops.
OWN_NAMES = """
    array_api fft graph ops reference
    Array Border Device Image Kernel Layer Program Sampler Tensor TensorInfo
    compile default_device devices trace scan while_loop
    ArgumentError DTypeError DeviceError GcopsError LimitError ModelError OutOfMemoryError
    ShaderError ShapeError UnsupportedError ValidationError
    float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64
    complex64 complex128
    bfloat16 int4 uint4 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu
"""
UNLISTED = {"gcops": ["bool is exposed but not listed"]}  # a star import would hide Python's


@pytest.fixture(scope="module")
def tree():
    return Tree(PACKAGE, LAYERS)


def test_every_module_is_in_a_layer(tree):
    assert {x for x in tree.modules if not tree.layer(x)} == {"gcops", "gcops.__main__"}
    assert {tree.layer(x) for x in tree.modules} == {None, *LAYERS}


def test_a_layer_imports_only_those_before_it(tree):
    assert tree.upward_imports(top_follows="graph") == []


def test_no_imports_form_a_cycle(tree):
    assert tree.import_cycles() == []


def test_no_private_name_is_used_from_another_layer(tree):
    assert tree.private_uses() == []


def test_no_module_is_hidden_by_a_function_of_its_package(tree):
    assert tree.shadowed_modules() == []


@pytest.mark.parametrize("name", PUBLIC_PACKAGES)
def test_a_public_package_lists_what_it_exposes(tree, name):
    package = importlib.import_module(name)
    assert tree.literal_all(name) == package.__all__
    assert export_mismatches(package) == UNLISTED.get(name, [])


def test_gcops_and_its_reference_export_the_functions_of_ops():
    own = set(OWN_NAMES.split())
    assert function_mismatches(gc, gc.ops, own) == []
    assert set(gc.reference.__all__) == set(gc.__all__) - own | {"fft", "scan", "while_loop"}
    assert export_mismatches(gc.reference) == []


def test_the_core_calls_no_vulkan():
    assert not [x for x in PACKAGE.glob("core/*.py") if "import vulkan" in x.read_text()]


def test_importing_gcops_brings_no_optional_package(python):
    loaded = python("import sys; print(*sys.modules)").split()
    assert not {"onnx", "pytest", "ray", "rich", "typer"} & set(loaded)


def test_every_command_goes_through_kompute():
    native = {path.name: path.read_text() for path in PACKAGE.glob("runtime/native/*")}

    def files_with(pattern):
        return {name for name, source in native.items() if re.search(pattern, source)}

    # With no command buffer, pipeline or submit of its own, gcops has only Kompute's.
    assert not files_with(r"(?i)allocateCommandBuffers|createComputePipeline|SubmitInfo")
    assert not files_with(r"(?i)bindPipeline|CmdDispatch|\.dispatch(Base|Indirect)?\(")
    assert files_with(r"kp::Algorithm algorithm;") == {"pipeline.hpp"}
    assert files_with(r"algorithm\.recordDispatch\(") == {"operations.hpp"}
    assert files_with(r"sequence_->record\(std::shared_ptr<kp::OpBase>") == {"batch.hpp"}
    assert files_with(r"sequence_->evalAsync\(") == {"batch.cpp"}


def test_some_shader_includes_each_header():
    shaders = Path(__file__).parents[1] / "shaders"
    headers = [*shaders.rglob("*.glsl")]
    sources = "".join(path.read_text() for path in (*headers, *shaders.rglob("*.comp")))
    included = {Path(name).name for name in re.findall(r'#include "(.+)"', sources)}
    assert {path.name for path in headers} == included


# Each check, shown to fail on a made-up tree.

CLEAN = {
    "__init__": "from app.high.run import start",
    "low/__init__": "",
    "low/a": "_TABLE = 0\nclass A:\n    def _grow(self): self._size = 1",
    "low/b": "from app.low.a import A, _TABLE\nA()._grow()",
    "high/__init__": "from app.high import run",
    "high/run": "import os\nfrom app.low import b\ndef start(x): x._replace(), os._exit(0)",
}
CHECKS = {
    "upward": lambda tree: tree.upward_imports(top_follows="high"),
    "cycle": Tree.import_cycles,
    "private": Tree.private_uses,
    "shadowed": Tree.shadowed_modules,
}


@pytest.fixture
def made_up(tmp_path):
    def write(additions):
        for name in CLEAN | additions:
            path = tmp_path / "app" / f"{name}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{CLEAN.get(name, '')}\n{additions.get(name, '')}")
        return Tree(tmp_path / "app", ["low", "high"])

    return write


@pytest.mark.parametrize(
    ("check", "additions", "words"),
    [
        ("upward", {"low/c": "from app.high.run import start"}, "app.low.c imports app.high.run"),
        ("upward", {"low/c": "import app"}, "app.low.c imports app"),
        ("cycle", {"low/a": "from app.low import b"}, "app.low.a -> app.low.b"),
        ("cycle", {"low/a": "def f():\n    import app.low.b"}, "app.low.a -> app.low.b"),
        ("cycle", {"low/a": "if TYPE_CHECKING:\n    from app.low.b import B"}, "a -> app.low.b"),
        ("cycle", {"low/a": "importlib.import_module('app.low.b')"}, "app.low.a -> app.low.b"),
        ("cycle", {"high/run": "from app.high import NAME"}, "app.high.run -> app.high"),
        (
            "cycle",
            {"low/a": "import app.low.c.d", "low/c/__init__": "import app.low.a", "low/c/d": ""},
            "app.low.a -> app.low.c",
        ),
        ("private", {"high/run": "from app.low.a import _TABLE"}, "imports app.low.a._TABLE"),
        ("private", {"high/run": "import app.low._c", "low/_c": ""}, "imports app.low._c"),
        ("private", {"high/run": "b.A()._size = 2"}, "app.high.run uses _size"),
        ("private", {"high/run": "getattr(b.A(), '_size')"}, "app.high.run uses _size"),
        ("private", {"high/run": "class B(b.A):\n    def f(self): self._grow()"}, "uses _grow"),
        ("private", {"high/run": "b.A()._size", "high/c": "class C: _size = 0"}, "uses _size"),
        ("private", {"high/run": "from app.low import a as z\nz._TABLE"}, "uses _TABLE"),
        ("shadowed", {"high/__init__": "from app.high.run import start as run"}, "app.high.run"),
        (
            "shadowed",
            {"low/__init__": "from app.low.c import *", "low/c": "def c(): ..."},
            "app.low.c",
        ),
    ],
)
def test_a_check_of_the_source_can_fail(made_up, check, additions, words):
    assert CHECKS[check](made_up({})) == []
    assert words in "\n".join(CHECKS[check](made_up(additions)))


def test_the_checks_of_exports_can_fail(made_up):
    assert made_up({"__init__": "__all__ = ['start']"}).literal_all("app") == ["start"]
    assert made_up({"__init__": "__all__ = [*dir()]"}).literal_all("app") is None
    assert made_up({}).literal_all("app") is None

    def package(listed, **names):
        module = types.ModuleType("app")
        vars(module).update(names, __all__=listed.split())
        return module

    def add(): ...

    assert export_mismatches(package("add", add=add, sub=types.ModuleType("app.sub"))) == []
    assert export_mismatches(package("add add gone", add=add, re=re)) == [
        "re is exposed but not listed",
        "gone is listed but missing",
        "add is listed twice",
    ]

    ops = package("Add add", Add=type, add=add)
    assert function_mismatches(package("add own", add=add), ops, {"own"}) == []
    assert function_mismatches(package("Add own", add=add), ops, {"own"}) == ["Add", "add"]
    assert function_mismatches(package("add", add=len), ops, set()) == ["add"]
