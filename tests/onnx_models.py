"""ONNX models of one node, for the tests of the converters."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from gcops.onnx import InferenceSession
from gcops.testing.compare import Tolerance, assert_same

# ONNX Runtime works out positions in float32.
AS_ONNX_RUNTIME = Tolerance(1e-4, 2e-5)


def model(operator, x, *constants, opset=22, outputs=1, **attributes):
    """One node, with `x` as its feed."""
    names = ["" if value is None else f"c{n}" for n, value in enumerate(constants)]
    results = [f"y{n}" for n in range(outputs)]
    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", *names], results, **attributes)],
        operator,
        [helper.make_tensor_value_info("x", element, x.shape)],
        [helper.make_tensor_value_info(name, element, None) for name in results],
        [
            onnx.numpy_helper.from_array(np.asarray(value), name)
            for name, value in zip(names, constants, strict=True)
            if name
        ],
    )
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def run(operator, x, *constants, **options):
    """The first output of such a model."""
    return InferenceSession(model(operator, x, *constants, **options)).run(None, {"x": x})[0]


def compare(operator, x, *constants, **options):
    """Such a model gives ONNX Runtime's outputs."""
    data = model(operator, x, *constants, **options)
    peer = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
    results = InferenceSession(data).run(None, {"x": x})
    for got, want in zip(results, peer.run(None, {"x": x}), strict=True):
        assert_same(got, want, AS_ONNX_RUNTIME)


def one_node(operator, opset, inputs, outputs=1, **attributes):
    """A model and its feeds."""
    feeds = {f"x{n}": np.asarray(x) for n, x in enumerate(inputs)}
    names = [f"y{n}" for n in range(outputs)]
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    node = helper.make_node(operator, list(feeds), names, **attributes)
    graph = helper.make_graph(
        [node], "test", declared, list(map(helper.make_empty_tensor_value_info, names))
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    return model.SerializeToString(), feeds


def assert_as_onnxruntime(model, feeds):
    sessions = InferenceSession(model), onnxruntime.InferenceSession(model)
    for got, want in zip(*(session.run(None, feeds) for session in sessions), strict=True):
        assert_same(got, want)
