"""Every public name of onnxruntime is there, but for those listed here."""

import enum
import inspect
from pathlib import Path

import onnxruntime
import pytest

import gcops as gc
import gcops.onnxruntime as face
from gcops.onnxruntime.installation import STAND_IN

# What onnxruntime exposes by accident, then what serves only compiled models, plugins and streams.
LEFT_OUT = {
    "": """
        contextlib cuda_version import_capi_exception onnxruntime_validation package_name version
        ModelPackage ModelPackageComponentContext ModelPackageContext ModelPackageOptions
        ModelPackageWriteMode OrtCompileApiFlags OrtDeviceMemoryType OrtDeviceVendorId
        OrtEpAssignedNode OrtEpAssignedSubgraph OrtEpContextData OrtEpContextDataBuffer
        OrtExternalInitializerInfo OrtMemoryInfoDeviceType OrtSparseFormat OrtSyncStream""",
    "InferenceSession": """
        get_input_epdevices get_input_memory_infos get_output_memory_infos
        get_provider_graph_assignment_info run_with_ortvaluevector""",
    "IOBinding": "",
    "OrtValue": "as_sparse_tensor ort_value_from_sparse_tensor",
    "RunOptions": "",
    "SessionOptions": "clear_ep_context_data_read_func set_ep_context_data_read_func",
}

same_release = pytest.mark.skipif(
    onnxruntime.__version__.split(".")[:2] != face.__version__.split(".")[:2],
    reason="another release of onnxruntime has other names",
)


def public(holder):
    names = (name for name in dir(holder) if not name.startswith("_"))
    return {x for x in names if x in LEFT_OUT[""] or not inspect.ismodule(getattr(holder, x))}


@same_release
@pytest.mark.parametrize("name", LEFT_OUT)
def test_names(name):
    theirs, ours = (getattr(module, name, module) for module in (onnxruntime, face))
    assert public(theirs) - public(ours) == set(LEFT_OUT[name].split())
    assert public(ours) - public(theirs) <= {"install"}


@same_release
@pytest.mark.parametrize("name", ["InferenceSession", "IOBinding", "OrtValue"])
def test_methods_take_the_same_arguments(name):
    def parameters(function):
        listed = inspect.signature(function).parameters.values()
        return [(x.name, x.kind, x.default) for x in listed]

    theirs, ours = getattr(onnxruntime, name), getattr(face, name)
    for method in public(ours) | ({"__init__"} if name != "OrtValue" else set()):
        assert parameters(getattr(ours, method)) == parameters(getattr(theirs, method)), method


@same_release
def test_enumerations_and_exceptions():
    for name in face.__all__:
        if isinstance(ours := getattr(face, name), enum.EnumType):
            theirs = getattr(onnxruntime, name).__members__
            assert ours.__members__ == {key: int(value) for key, value in theirs.items()}
    for name, theirs in vars(onnxruntime.capi.onnxruntime_pybind11_state).items():
        if inspect.isclass(theirs) and issubclass(theirs, Exception):
            assert issubclass(getattr(face.capi.onnxruntime_pybind11_state, name), gc.GcopsError)


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_defaults_of_options(name):
    theirs, ours = getattr(onnxruntime, name)(), getattr(face, name)()
    for field in public(ours) & public(theirs):
        if not callable(default := getattr(ours, field)):
            assert default == getattr(getattr(theirs, field), "value", getattr(theirs, field))
    with pytest.raises(AttributeError):
        ours.misspelled = 1


def test_the_metadata_has_the_same_version():
    folder = Path(STAND_IN, "onnxruntime.egg-info")
    assert f"Version: {face.__version__}\n" in (folder / "PKG-INFO").read_text()
