"""ONNX's node cases, small models, and ONNX Runtime to compare with."""

import functools
import pickle
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from gcops.core.files import replacing
from gcops.onnx import InferenceSession
from gcops.onnx.files import all_nodes
from gcops.testing.models import relative_error

TYPES = "BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FLOAT16 FLOAT DOUBLE"
TYPES += " BFLOAT16 INT4 UINT4 FLOAT8E4M3FN FLOAT8E4M3FNUZ FLOAT8E5M2 FLOAT8E5M2FNUZ FLOAT8E8M0"
LEFT_OUT = {"DeformConv", "DequantizePacked", "Det", "ImageDecoder", "MaxRoiPool"}
LEFT_OUT |= {"MelWeightMatrix", "Multinomial", "OptionalGetElement", "OptionalHasElement"}
LEFT_OUT |= {"TfIdfVectorizer"}


def pytest_addoption(parser):
    parser.addoption("--operators", help="only the conformance cases of these, as in Add,Mul")


class Case(NamedTuple):
    name: str
    model: bytes
    operators: set  # for an expanded case, those of its original
    left_out: bool
    feeds: dict
    expected: list
    rtol: float
    atol: float


def as_array(x):
    if isinstance(x, onnx.TensorProto):
        return numpy_helper.to_array(x)
    return np.asarray(x) if isinstance(x, np.generic) else x


def is_left_out(model):
    """Judged by ONNX's own type inference, which the loader does not use."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {x.type.tensor_type.elem_type for x in (*graph.input, *graph.output, *graph.value_info)}
    return not types <= {getattr(onnx.TensorProto, name) for name in TYPES.split()} or any(
        node.domain or node.op_type in LEFT_OUT for node in all_nodes(graph.node)
    )


def generate():
    with warnings.catch_warnings(action="ignore"):
        from onnx.backend.test.loader import load_model_tests

        tests = {test.name: test for test in load_model_tests(kind="node")}
    for name, test in tests.items():
        graph = test.model.graph
        original = tests.get(re.sub("_expanded.*", "", name), test).model.graph
        inputs, outputs = test.data_sets[0]
        yield (
            name,
            test.model.SerializeToString(),
            {node.op_type for node in original.node},
            is_left_out(test.model),
            {value.name: as_array(x) for value, x in zip(graph.input, inputs, strict=False)},
            [as_array(x) for x in outputs],
            test.rtol,
            test.atol,
        )


@functools.cache
def all_cases(config):
    """ONNX takes seconds to generate them, so they are kept in pytest's cache."""
    path = config.cache.mkdir("onnx") / f"cases-{onnx.__version__}"
    if not path.exists() or path.stat().st_mtime < Path(__file__).stat().st_mtime:
        with replacing(path) as file:
            pickle.dump(list(generate()), file)
    return [Case(*fields) for fields in pickle.loads(path.read_bytes())]


def pytest_generate_tests(metafunc):
    if "node_case" in metafunc.fixturenames:
        cases = all_cases(metafunc.config)
        if chosen := metafunc.config.getoption("--operators", None):
            cases = [case for case in cases if case.operators & set(chosen.split(","))]
        metafunc.parametrize("node_case", cases, ids=lambda case: case.name)


@pytest.fixture
def node_cases(pytestconfig):
    return all_cases(pytestconfig)


@pytest.fixture
def parse():
    """A model from a graph in ONNX's text format. Keywords become its weights."""

    def make(text, opset=22, **weights):
        header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1, "com.microsoft": 1]>'
        model = onnx.parser.parse_model(header + text)
        model.graph.initializer.extend(numpy_helper.from_array(x, n) for n, x in weights.items())
        return model

    return make


@pytest.fixture
def single():
    """A model of one node, and its feeds. An input that is None is left out.

    The operator's name may start with a domain, and `outputs` is a count or a list of names.
    """

    def make(operator, *inputs, opset=22, outputs=1, **attributes):
        names = ["" if x is None else f"x{n}" for n, x in enumerate(inputs)]
        feeds = {name: x for name, x in zip(names, inputs, strict=True) if name}
        results = [f"y{n}" for n in range(outputs)] if isinstance(outputs, int) else outputs
        domain, _, operator = operator.rpartition(".")
        graph = helper.make_graph(
            [helper.make_node(operator, names, results, domain=domain, **attributes)],
            operator,
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
                )
                for name, x in feeds.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in results if name],
        )
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds

    return make


@pytest.fixture
def peer():
    """Opens a model in ONNX Runtime."""

    def open_(model):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1  # its idle threads spin, and starve a software device
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])

    return open_


@pytest.fixture
def assert_agrees(peer, record_property):
    """On each set of feeds, outputs are ONNX Runtime's within a share of their largest value."""

    def check(model, *all_feeds, within=1e-5, **options):
        ours, theirs = InferenceSession(model, **options), peer(model)
        for feeds in all_feeds:
            pairs = zip(ours.run(None, feeds), theirs.run(None, feeds), strict=True)
            errors = [relative_error(*pair) for pair in pairs]
            record_property("error", max(errors))
            assert max(errors) <= within, errors

    return check
