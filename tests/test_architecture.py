"""The rules of docs/architecture.md that the source itself must keep."""

import ast
import re
from pathlib import Path

import pytest

import gcops as gc

PACKAGE = Path(gc.__file__).parent
LAYERS = [
    "core",
    "spirv",
    "lowering",
    "runtime",
    "ops",
    "reference",
    "graph",
    "onnx",
    "testing",
    "cli",
]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text())):
        names = [alias.name for alias in getattr(node, "names", ()) if isinstance(alias, ast.alias)]
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{name}" for name in names]
        for top, *rest in (name.split(".") for name in names):
            if top == "gcops":
                # The package itself stands just above the graph, which is the last it imports.
                yield rest[0] if rest and rest[0] in LAYERS else "graph"


def test_every_package_is_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} <= set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_package_imports_only_those_before_it(layer):
    paths = [*PACKAGE.glob(f"{layer}/**/*.py"), *PACKAGE.glob(f"{layer}.py")]
    assert paths
    later = LAYERS[LAYERS.index(layer) + 1 :]
    assert [(path, x) for path in paths for x in imported_layers(path) if x in later] == []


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
