"""A test that takes `ort` runs on the real onnxruntime too, which shows that it is right."""

import importlib

import onnx.parser
import pytest

SCALE = """<ir_version: 10, opset_import: ["": 21]>
scale (float[batch, 2] x) => (float[batch, 2] y, float[batch, 2] z) <float[2] w = {2, 3}> {
    y = Mul(x, w)
    z = Neg(x)
}"""


@pytest.fixture(params=["onnxruntime", "gcops.onnxruntime"])
def ort(request):
    return importlib.import_module(request.param)


@pytest.fixture
def errors(ort):
    return ort.capi.onnxruntime_pybind11_state


@pytest.fixture
def model():
    return onnx.parser.parse_model(SCALE).SerializeToString()


@pytest.fixture
def session(ort, model):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 2, 4  # run_async needs two
    return ort.InferenceSession(model, options)
