"""Makes a graph of a model, and refuses what can't run."""

from functools import partial
from typing import Any, Literal, get_args, get_origin

import onnx
from onnx import AttributeProto, defs, helper

import gcops.onnx.converters  # noqa: F401 (fills CONVERTERS)
from gcops.core.dtypes import DType
from gcops.core.errors import UnsupportedError
from gcops.onnx.graph import Graph, Node
from gcops.onnx.registry import CONVERTERS
from gcops.onnx.tensors import DTYPES, decode


def load(model: onnx.ModelProto) -> Graph:
    opset = max((x.version for x in model.opset_import if x.domain in ("", "ai.onnx")), default=0)
    return _graph(model.graph, opset)


def _graph(graph: onnx.GraphProto, opset: int) -> Graph:
    for value in (*graph.input, *graph.output):
        if value.HasField("type") and value.type.tensor_type.elem_type not in DTYPES:
            raise UnsupportedError(f"{value.name} has an unsupported type")
    return Graph(
        [x.name for x in graph.input],
        {x.name: decode(x) for x in graph.initializer},
        [_node(node, opset) for node in graph.node],
        [x.name for x in graph.output],
    )


def _node(node: onnx.NodeProto, opset: int) -> Node:
    label = f"{node.op_type} node {node.name or node.output[0]!r}"
    converter = CONVERTERS.get(node.op_type)
    if converter is None or opset < converter.since:
        raise UnsupportedError(f"{label}: no converter at opset {opset}")
    inputs, outputs = list(node.input), list(node.output)
    for names in (inputs, outputs):
        while names and not names[-1]:
            names.pop()
    taken = converter.annotations
    defaults = {
        name: x.default_value
        for name, x in defs.get_schema(node.op_type, opset).attributes.items()
        if x.default_value.type and name in taken
    }
    context = {"opset": opset, "operator": node.op_type, "outputs": len(outputs)}
    options: dict[str, Any] = {name: x for name, x in context.items() if name in taken}
    graphs = {}
    for name, attribute in (defaults | {x.name: x for x in node.attribute}).items():
        if name in converter.ignores:
            continue
        if name not in taken:
            raise UnsupportedError(f"{label}: the attribute {name} is not supported")
        if attribute.type == AttributeProto.GRAPH:
            graphs[name] = _graph(attribute.g, opset)
            continue
        value = _plain(helper.get_attribute_value(attribute))
        allowed = [x for hint in taken[name] if get_origin(hint) is Literal for x in get_args(hint)]
        if (allowed and value not in allowed) or (
            DType in taken[name] and value not in (0, *DTYPES)
        ):
            raise UnsupportedError(f"{label}: {name}={value!r} is not supported")
        value = bool(value) if bool in taken[name] else value
        options[name] = DTYPES.get(value) if DType in taken[name] else value
    return Node(label, partial(converter.function, **options), inputs, outputs, graphs)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_plain, value))
    if isinstance(value, onnx.TensorProto):
        return decode(value)
    return value.decode() if isinstance(value, bytes) else value
