"""ONNX's own node cases, at their own tolerances."""

import pickle
import re
import warnings
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx.backend.test.runner import Runner

import gcops as gc
from gcops.onnx import InferenceSession


class Case(NamedTuple):
    name: str
    model: bytes
    operators: set  # for an expanded case, those of its original
    feeds: dict
    expected: list
    rtol: float
    atol: float


def as_array(x):
    if isinstance(x, onnx.TensorProto):
        return onnx.numpy_helper.to_array(x)
    return np.asarray(x) if isinstance(x, np.generic) else x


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
            {value.name: as_array(x) for value, x in zip(graph.input, inputs, strict=False)},
            [as_array(x) for x in outputs],
            test.rtol,
            test.atol,
        )


def all_cases(config):
    """ONNX takes seconds to generate them, so they are kept in pytest's cache."""
    path = config.cache.mkdir("onnx") / f"cases-{onnx.__version__}"
    if not path.exists():
        path.write_bytes(pickle.dumps(list(generate())))
    return [Case(*fields) for fields in pickle.loads(path.read_bytes())]


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        cases = all_cases(metafunc.config)
        if chosen := metafunc.config.getoption("--operators", None):
            cases = [case for case in cases if case.operators & set(chosen.split(","))]
        metafunc.parametrize("case", cases, ids=lambda case: case.name)


def test_case(case):
    values = [*case.feeds.values(), *case.expected]
    if not all(isinstance(x, np.ndarray) and x.dtype in gc.core.dtypes.ALL for x in values):
        with pytest.raises(gc.UnsupportedError):
            InferenceSession(case.model)
        return
    got = InferenceSession(case.model).run(None, case.feeds)
    Runner.assert_similar_outputs(case.expected, got, case.rtol, case.atol)
