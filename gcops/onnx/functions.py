"""Function bodies, the specification's and a model's own, as graphs for one call."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import onnx
from onnx import helper, version_converter

from gcops.core.errors import ModelError
from gcops.onnx.files import all_nodes
from gcops.onnx.registry import NEWEST_OPSET
from gcops.onnx.schemas import Schema, find_schema


class Body(NamedTuple):
    """Its graph takes the inputs that the call gives, and returns the outputs that it names."""

    graph: onnx.GraphProto
    opset: int


def standard_opset(imports: Sequence[onnx.OperatorSetIdProto], default: int = 0) -> int:
    return max((x.version for x in imports if x.domain in ("", "ai.onnx")), default=default)


def instantiate(
    function: onnx.FunctionProto,
    call: onnx.NodeProto,
    opset: int,
    defaults: Mapping[str, onnx.AttributeProto] = {},
) -> Body:
    if len(call.input) > len(function.input) or len(call.output) > len(function.output):
        raise ModelError("has more inputs or outputs than its function")
    inputs = [name for name, given in zip(function.input, call.input, strict=False) if given]
    outputs = [name for name, given in zip(function.output, call.output, strict=False) if given]
    left_out = set(function.input) - set(inputs)
    bound = {**defaults, **{x.name: x for x in (*function.attribute_proto, *call.attribute)}}
    graph = _graph(function.node, inputs, outputs)
    for node in list(all_nodes(graph.node)):
        node.input[:] = ["" if name in left_out else name for name in node.input]
        for n, attribute in reversed(list(enumerate(node.attribute))):
            if attribute.ref_attr_name in bound:
                name = attribute.name
                attribute.CopyFrom(bound[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                del node.attribute[n]
    return Body(graph, standard_opset(function.opset_import, opset))


def opset_with_body(operator: str, opset: int) -> int | None:
    """The first opset, from `opset` on, in which the specification gives `operator` a body."""
    schemas = ((n, find_schema(operator, n)) for n in range(opset, NEWEST_OPSET + 1))
    return next((n for n, schema in schemas if schema and schema.has_body), None)


def standard_body(
    schema: Schema, call: onnx.NodeProto, opset: int, types: Sequence[onnx.TypeProto]
) -> Body | None:
    """None if `types`, one for each of the call's inputs, don't suit it or say too little."""
    native = schema.native
    dependent = native.context_dependent_function_opset_versions
    versions = [*native.function_opset_versions, *dependent]
    version = max((n for n in versions if n <= opset), default=min(versions))
    if version in dependent:
        try:
            data = native.get_context_dependent_function_with_opset_version(
                version, call.SerializeToString(), [x.SerializeToString() for x in types]
            )
        except (IndexError, RuntimeError, ValueError, onnx.shape_inference.InferenceError):
            return None
    else:
        data = native.get_function_with_opset_version(version)
    function = onnx.FunctionProto.FromString(data)
    return instantiate(function, call, version, schema.defaults) if function.node else None


def upgraded(call: onnx.NodeProto, opset: int, types: Sequence[onnx.TypeProto]) -> Body:
    """A node of an old opset, rewritten for the first one in which it has a body."""
    inputs = [f"input{n}" for n in range(len(call.input))]
    outputs = [f"output{n}" for n in range(len(call.output))]
    node = helper.make_node(call.op_type, inputs, outputs, call.name)
    node.attribute.extend(call.attribute)
    graph = _graph([node], inputs, outputs)
    for value, type_ in zip(graph.input, types, strict=True):
        value.type.CopyFrom(type_)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    target = opset_with_body(call.op_type, opset) or opset
    return Body(version_converter.convert_version(model, target).graph, target)


def _graph(
    nodes: Sequence[onnx.NodeProto], inputs: Sequence[str], outputs: Sequence[str]
) -> onnx.GraphProto:
    untyped = [[onnx.ValueInfoProto(name=name) for name in names] for names in (inputs, outputs)]
    return helper.make_graph(nodes, "body", *untyped)  # type: ignore[arg-type]
