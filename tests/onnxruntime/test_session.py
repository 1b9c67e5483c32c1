import json
import pickle
import queue
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import onnx
import pytest

import gcops as gc
import gcops.onnxruntime as face

X = np.float32([[1, 2]])
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def serialized(graph):
    header = '<ir_version: 10, opset_import: ["": 21]>'
    return onnx.parser.parse_model(header + graph).SerializeToString()


def test_what_a_session_says_of_itself(ort, model, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(model)
    session = ort.InferenceSession(path, None, [(CPU, {})])
    (x,) = session.get_inputs()
    assert (x.name, x.shape, x.type) == ("x", ["batch", 2], "tensor(float)")
    assert [y.name for y in session.get_outputs()] == ["y", "z"]
    assert (session.get_modelmeta().graph_name, session._model_path) == ("scale", str(path))
    assert (session.get_providers(), session.get_provider_options()) == ([CPU], {CPU: {}})


def test_kinds_of_feeds_and_names(ort, session):
    value = ort.OrtValue.ortvalue_from_numpy(X)
    for feed in (X, [[1, 2]], value):
        assert [y.tolist() for y in session.run([], {"x": feed})] == [[[2, 6]], [[-1, -2]]]
    assert session.run(output_names=("z",), input_feed={"x": X})[0].tolist() == [[-1, -2]]
    assert session.run_with_ort_values(["y"], {"x": value})[0].numpy().tolist() == [[2, 6]]


@pytest.mark.parametrize(
    ("names", "feeds"),
    [
        (None, {"x": X[0]}),
        (None, {"x": X.astype(np.float64)}),
        (None, {"x": X, "other": X}),
        (["other"], {"x": X}),
    ],
)
def test_invalid_arguments(session, errors, names, feeds):
    with pytest.raises(errors.InvalidArgument):
        session.run(names, feeds)


def test_other_faults_of_a_run(ort, session, errors):
    with pytest.raises(ValueError, match="'x'"):
        session.run(None, {})
    with pytest.raises(TypeError):
        session.run("y", {"x": X})
    options = ort.RunOptions()
    options.log_severity_level = 4
    graph = "m (float[n] x, int64[1] k) => (float[m] y) {{ y = {}(x, k) }}"
    for operator, error in ("Reshape", errors.Fail), ("Gather", errors.InvalidArgument):
        faulty = ort.InferenceSession(serialized(graph.format(operator)))
        with pytest.raises(error):
            faulty.run(None, {"x": X[0], "k": np.array([3])}, options)
    options.terminate = True
    with pytest.raises(errors.Fail, match="terminate"):
        session.run(None, {"x": X}, options)


def test_faults_of_opening(ort, errors, tmp_path):
    for source, error in (
        (tmp_path / "missing.onnx", errors.NoSuchFile),
        (b"no model", errors.InvalidProtobuf),
        (serialized("m (float[2] x) => (float[2] y) { y = Add(x) }"), errors.InvalidGraph),
        (3, TypeError),
    ):
        with pytest.raises(error):
            ort.InferenceSession(source)


def test_what_gcops_lacks_is_refused():
    lacking = face.capi.onnxruntime_pybind11_state.NotImplemented
    for attempt in (
        lambda: face.InferenceSession(serialized("m (float[2, 2] x) => (y) { y = Det(x) }")),
        lambda: face.SessionOptions().register_custom_ops_library("library.so"),
        lambda: face.SessionOptions().add_external_initializers_from_files_in_memory([], [], []),
        lambda: face.RunOptions().add_active_adapter(None),
        lambda: face.OrtValue.ortvalue_from_numpy(np.array(["text"])),
        face.LoraAdapter,
    ):
        with pytest.raises(lacking) as caught:
            attempt()
        assert isinstance(caught.value, gc.UnsupportedError)


def test_every_provider_is_gcops(model, steps):
    session = face.InferenceSession(model, providers=[CUDA], provider_options=[{"other": 1}])
    assert session.get_provider_options() == {CPU: {}, CUDA: {"device_id": "0", "other": "1"}}
    assert "submit" in steps(session.run, None, {"x": X})
    with pytest.warns(UserWarning, match="in place of 'TensorrtExecutionProvider'"):
        session.set_providers(["TensorrtExecutionProvider"])
    with pytest.raises(ValueError, match="device_id"):
        face.InferenceSession(model, providers=[(CUDA, {"device_id": 99})])


@pytest.mark.parametrize(
    ("providers", "options"), [([3], None), ([CPU], []), ([CPU], {}), ([CPU], [None])]
)
def test_malformed_providers_are_ignored(ort, model, providers, options):
    with pytest.warns(UserWarning, match="ignored") if ort is face else nullcontext():
        session = ort.InferenceSession(model, None, providers, options)
    assert session.get_providers() == [CPU]
    with pytest.raises(ValueError, match="provider"):
        session.set_providers(providers, options)
    with pytest.raises(ValueError, match="provider"):
        ort.InferenceSession(model, None, providers, options, enable_fallback=0)


def test_private_names_that_packages_read(ort, session, model):
    assert (session._model_bytes, session._model_meta.graph_name) == (model, "scale")
    assert isinstance(session.io_binding()._iobinding, ort.capi._pybind_state.SessionIOBinding)
    value = ort.OrtValue.ortvalue_from_numpy(X)
    assert value._ortvalue.shape() == value._get_c_value().shape() == [1, 2]


def test_a_subclass_may_have_private_names(ort, model):
    session = type("Subclass", (ort.InferenceSession,), {})(model)
    session._device = session._session = session._profile = session._run = "its own"
    session._input_names = session._output_names = session._providers = []
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    assert binding.copy_outputs_to_cpu()[0].tolist() == [[2, 6]]


@pytest.mark.parametrize("from_bytes", [False, True])
def test_a_folder_for_external_data(ort, model, tmp_path, from_bytes):
    proto = onnx.load_from_string(model)
    proto.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.float32([5, 7]), "w"))
    (folder := tmp_path / "data").mkdir()
    onnx.save(proto, folder / "m.onnx", save_as_external_data=True, size_threshold=0, location="w")
    path = (folder / "m.onnx").rename(tmp_path / "m.onnx")
    options = ort.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(folder))
    if ort is face:
        options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    sessions = [ort.InferenceSession(path.read_bytes() if from_bytes else path, options)]
    sessions += map(ort.InferenceSession, tmp_path.glob("saved.onnx"))
    assert len(sessions) == 1 + (ort is face)
    for session in sessions:
        assert session.run(["y"], {"x": X})[0].tolist() == [[5, 14]]


def test_a_session_pickles(model):
    session = pickle.loads(pickle.dumps(face.InferenceSession(model)))
    assert session.run(["y"], {"x": X})[0].tolist() == [[2, 6]]


def test_run_async(session):
    calls = queue.Queue()
    session.run_async(["y"], {"x": X}, lambda *arguments: calls.put(arguments), "mine")
    (y,), data, error = calls.get(timeout=60)
    assert (y.shape, data, error) == ((1, 2), "mine", "")
    assert y.tolist() == [[2, 6]]
    session.run_async(None, {"x": X[0]}, lambda *arguments: calls.put(arguments), None)
    results, _, error = calls.get(timeout=60)
    assert results == []
    assert error


def test_a_fixed_extent(ort, model, errors):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 3)
    session = ort.InferenceSession(model, options)
    assert session.get_inputs()[0].shape == [3, 2]
    with pytest.raises(errors.InvalidArgument):
        session.run(None, {"x": X})


@pytest.mark.parametrize("external", [False, True])
def test_given_initializers(ort, model, external):
    options, value = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(np.float32([5, 7]))
    if external:
        proto = onnx.load_from_string(model)
        (weights,) = proto.graph.initializer
        weights.ClearField("float_data")
        weights.data_location = weights.EXTERNAL
        weights.external_data.add(key="location", value="missing")
        model = proto.SerializeToString()
        options.add_external_initializers(["w"], [value])
    else:
        options.add_initializer("w", value)
    assert ort.InferenceSession(model, options).run(["y"], {"x": X})[0].tolist() == [[5, 14]]


def test_a_given_initializer_must_fit(model):
    options = face.SessionOptions()
    options.add_initializer("w", face.OrtValue.ortvalue_from_numpy(X))
    with pytest.raises(gc.ArgumentError, match=r"'w' is float32 of shape \(2,\), got"):
        face.InferenceSession(model, options)


def test_the_files_that_options_ask_for(ort, model, tmp_path):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    session = ort.InferenceSession(model, options)
    session.run(None, {"x": X})
    events = json.loads(Path(session.end_profiling()).read_text())
    assert [x["name"] for x in events].count("model_run") == 1
    saved = ort.InferenceSession(tmp_path / "saved.onnx")
    assert saved.run(["y"], {"x": X})[0].tolist() == [[2, 6]]


def test_config_entries(ort):
    options = ort.SessionOptions()
    options.add_session_config_entry("key", "value")
    assert options.get_session_config_entry("key") == "value"
    with pytest.raises(RuntimeError, match="other"):
        options.get_session_config_entry("other")


def test_set_seed(monkeypatch):
    monkeypatch.setattr(gc.ops.random, "_entropy", None)  # so that it is restored
    model = serialized("m () => (float[4] y) { y = RandomUniform<shape = [4]>() }")

    def draw(seed):
        face.set_seed(seed)
        return face.InferenceSession(model).run(None, {})[0].tolist()

    assert draw(1) == draw(1) != draw(2)
