"""What the table of operators promises, beyond the dtypes and opsets of the node cases."""

import runpy
from contextlib import suppress

import numpy as np
import onnx
import pytest

import gcops as gc
from gcops.core.backend import Reference
from gcops.onnx import InferenceSession
from gcops.onnx.registry import NEWEST_OPSET
from gcops.onnx.schemas import find_schema

X = np.linspace(0.5, 3, 32, dtype=np.float32).reshape(1, 2, 4, 4)


@pytest.fixture
def table(pytestconfig):
    return runpy.run_path(pytestconfig.rootpath / "tools/onnx_operators.py")


def test_the_table_is_current(table):
    assert table["PAGE"].read_text() == table["page"](), "run tools/onnx_operators.py"


def test_each_operator_takes_the_dtypes_in_the_table(table, node_cases):
    """The smallest node case of each, with its data in every dtype, through the reference."""
    seen, faults = {"BitCast"}, []  # whose attribute must suit the dtype
    for case in sorted(node_cases, key=lambda case: len(case.model)):
        model = onnx.load_from_string(case.model)
        node, *others = model.graph.node
        if case.left_out or others or not node.input or node.op_type in seen:
            continue
        if node.op_type == "Resize" and "nearest" not in case.name:  # see the docs' deviations
            continue
        seen.add(node.op_type)
        parameters = find_schema(node.op_type, NEWEST_OPSET).inputs
        if node.op_type == "Attention":  # its values have a type of their own, on paper only
            parameters = parameters[:1]
        parameters = parameters + parameters[-1:] * len(node.input)
        main = {x for x, p in zip(node.input, parameters, strict=False) if p == parameters[0]}
        for value in (*model.graph.input, *model.graph.output):
            value.ClearField("type")
        session = InferenceSession(model)
        for dtype in table["dtypes"](node.op_type) if parameters[0] else ():
            with np.errstate(all="ignore"):
                feeds = {n: x.astype(dtype) if n in main else x for n, x in case.feeds.items()}
            try:
                # The cast may leave values that are no longer valid.
                with Reference().active(), suppress(gc.ArgumentError, gc.ShapeError):
                    session.run_on_device(None, feeds)
            except gc.GcopsError as error:
                faults.append(f"{case.name} in {dtype}: {error}")
    assert len(seen) > 150
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("operator", "opset", "attributes"),
    [
        ("ReduceL1", 7, {"axes": [1, 3], "keepdims": 0}),
        ("ReduceL2", 11, {"axes": [-1]}),
        ("ReduceLogSum", 13, {}),
        ("ReduceLogSumExp", 13, {"axes": [2]}),
        ("ReduceSumSquare", 17, {"axes": [0, 1]}),
        ("LogSoftmax", 9, {"axis": 2}),
        ("SpaceToDepth", 7, {"blocksize": 2}),
        ("SpaceToDepth", 13, {"blocksize": 2}),
        ("HardSigmoid", 7, {"alpha": 0.3}),
        ("Selu", 7, {}),
        ("MeanVarianceNormalization", 9, {}),
        ("Squeeze", 7, {}),
        ("Unsqueeze", 11, {"axes": [-1, 0]}),
    ],
)
def test_old_opsets(single, assert_agrees, operator, opset, attributes):
    assert_agrees(*single(operator, X, opset=opset, **attributes))
