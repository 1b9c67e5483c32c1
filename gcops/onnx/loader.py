"""Makes a graph of a model, and refuses what can't run."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

import onnx
from onnx import helper

import gcops.onnx.converters  # noqa: F401 (fills CONVERTERS)
from gcops.core.array import Array
from gcops.core.capabilities import Capabilities
from gcops.core.constant import Constant
from gcops.core.dims import has_dims, is_dim
from gcops.core.dtypes import DType
from gcops.core.errors import GcopsError, LimitError, ModelError, ShapeError, UnsupportedError
from gcops.core.tensor_info import TensorInfo
from gcops.onnx import functions
from gcops.onnx.attributes import arguments
from gcops.onnx.interpreter import Graph, Node
from gcops.onnx.metadata import NodeArg
from gcops.onnx.ordering import in_order
from gcops.onnx.refusals import Refusal, summary
from gcops.onnx.registry import CONVERTERS, OLDEST_OPSET, Converter
from gcops.onnx.schemas import Schema, SignatureSchema, schema_of
from gcops.onnx.tensor_data import decode
from gcops.onnx.tensors import DTYPES, declared_type, tensor_type, type_name

MAX_NESTING = 24  # of subgraphs and function calls; protobuf itself stops at about 32
MAX_NODES = 500_000  # with every call of a function counted in full
MAX_SHARED_BYTES = 4096  # of a node whose attributes are compared with those of others

Types: TypeAlias = ChainMap[str, str | None]  # of the values in scope; None where not known


def load(
    model: onnx.ModelProto, weights: Mapping[str, Constant], capabilities: Capabilities
) -> Graph:
    loader = _Loader(model.functions, capabilities)
    scope = _Scope(functions.standard_opset(model.opset_import), ChainMap())
    return loader.accepted(loader.graph(model.graph, scope, weights=weights))


class _Scope(NamedTuple):
    opset: int
    types: Types
    depth: int = 0
    within: str = ""  # the nodes around this graph, for messages


class _Loader:
    def __init__(self, local: Sequence[onnx.FunctionProto], capabilities: Capabilities) -> None:
        self._local = {(x.domain, x.name, x.overload): x for x in local}
        self._capabilities = capabilities
        self._refusals: list[Refusal] = []
        self._nodes = 0
        self._functions: dict[object, Callable[..., Any]] = {}

    def accepted(self, graph: Graph) -> Graph:
        if self._refusals:
            raise UnsupportedError(summary(self._refusals))
        return graph

    def graph(
        self,
        proto: onnx.GraphProto,
        outer: _Scope,
        input_types: Sequence[str | None] = (),
        weights: Mapping[str, Constant] | None = None,
    ) -> Graph:
        self._nodes += len(proto.node)
        if self._nodes > MAX_NODES:
            raise LimitError(f"a model has at most {MAX_NODES:,} nodes")
        if outer.depth > MAX_NESTING:
            raise LimitError(f"subgraphs and functions nest at most {MAX_NESTING} deep")
        if proto.sparse_initializer:
            raise UnsupportedError("gcops lacks sparse initializers")

        inputs, outputs = [x.name for x in proto.input], [x.name for x in proto.output]
        types = {x.name: declared_type(x.type) for x in proto.input}
        types.update(zip(inputs, input_types, strict=False))
        types.update({x.name: tensor_type(x.data_type) for x in proto.initializer})
        constants = {
            x.name: Constant(decode(x)) if weights is None else weights[x.name]
            for x in proto.initializer
            if types[x.name] in DTYPES
        }
        scope = outer._replace(types=outer.types.new_child(types))
        declared = {x.name: declared_type(x.type) for x in (*proto.value_info, *proto.output)}
        refused = len(self._refusals)
        nodes = [self._node(node, scope, declared) for node in in_order(proto.node)]
        for name in outputs:
            if name not in scope.types:
                raise ModelError(f"nothing makes the output {name!r}")
        if refused == len(self._refusals):  # else a node's refusal already names these types
            for name in (*inputs, *outputs):
                if (type_ := scope.types[name]) and type_ not in DTYPES:
                    reason = f"gcops lacks the type {type_name(type_)}"
                    self._refusals.append(Refusal("inputs and outputs", repr(name), "", reason))
        return Graph(inputs, constants, nodes, [NodeArg.of(x) for x in proto.output])

    def _node(
        self, proto: onnx.NodeProto, scope: _Scope, declared: Mapping[str, str | None]
    ) -> Node:
        inputs, outputs = _trimmed(proto.input), _trimmed(proto.output)
        operator = repr(_full_name(proto))[1:-1]
        label = f"{operator} node {proto.name or next(filter(None, outputs), '')!r}"
        node = Node(label, _refused, inputs, outputs)
        input_types = [scope.types.get(name) for name in inputs]
        output_types = [declared.get(name) for name in outputs]
        inner = scope._replace(depth=scope.depth + 1, within=f"{scope.within}{label}: ")
        try:
            for name in inputs:
                if name and name not in scope.types:
                    raise ModelError(f"nothing makes its input {name!r}")
            if local := self._local.get((proto.domain, proto.op_type, proto.overload)):
                body = self._body(functions.instantiate(local, proto, scope.opset), inner, inputs)
                node.graphs = {"body": body}
                _call(node, lambda *inputs, body: body(*inputs))
            else:
                schema = schema_of(_full_name(proto), scope.opset)
                attributes = {x.name: x for x in proto.attribute}
                # A Loop needs two inputs, even if it leaves the second one out.
                listed = proto.input[: max(len(inputs), schema.fewest_inputs)]
                schema.check(listed, len(proto.output), attributes)
                inferred = schema.output_types(input_types, len(outputs), attributes)
                output_types = [x or y for x, y in zip(inferred, output_types, strict=True)]
                self._operator(node, proto, schema, inner, [*input_types, *output_types])
        except UnsupportedError as error:
            names = dict.fromkeys(type_name(x) for x in (*input_types, *output_types) if x)
            facts = ", ".join([f"opset {scope.opset}", *names])
            self._refusals.append(Refusal(operator, scope.within + label, facts, str(error)))
        except ModelError as error:
            raise ModelError(f"{label}: {error}") from None
        for name, type_ in zip(outputs, output_types, strict=True):
            if name in scope.types.maps[0]:
                raise ModelError(f"{label}: makes {name!r}, which exists already")
            if name:
                scope.types[name] = type_
        return node

    def _operator(
        self,
        node: Node,
        proto: onnx.NodeProto,
        schema: Schema | SignatureSchema,
        scope: _Scope,
        types: Sequence[str | None],
    ) -> None:
        operator, opset = proto.op_type, max(scope.opset, OLDEST_OPSET)
        converter = CONVERTERS.get(_full_name(proto))
        if converter and opset < converter.since:
            converter = None
        if converter is None and functions.opset_with_body(operator, opset) is None:
            raise UnsupportedError("gcops lacks this operator")
        for type_ in set(filter(None, types)):
            if type_ not in DTYPES:
                raise UnsupportedError(f"gcops lacks the type {type_name(type_)}")
            self._capabilities.check_dtype(operator, DTYPES[type_])
        if converter is None:
            assert isinstance(schema, Schema)
            self._expand(node, proto, schema, scope._replace(opset=opset))
            return
        if node.inputs and types[0] and DTYPES[types[0]] not in converter.dtypes:
            raise UnsupportedError(f"gcops lacks this operator for {type_name(types[0])}")
        context = {
            "opset": opset,
            "operator": operator,
            "outputs": len(node.outputs),
            "named_outputs": frozenset(n for n, name in enumerate(node.outputs) if name),
        }
        node.function = self._function(converter, proto, schema, context, len(node.inputs))
        node.takes_call_path = "call_path" in converter.annotations
        node.graphs = {x.name: self.graph(x.g, scope) for x in proto.attribute if x.HasField("g")}

    def _function(
        self,
        converter: Converter,
        proto: onnx.NodeProto,
        schema: Schema | SignatureSchema,
        context: dict[str, Any],
        count: int,
    ) -> Callable[..., Any]:
        """Nodes that do the same to their inputs share one, unless they are large."""
        if proto.ByteSize() > MAX_SHARED_BYTES:
            return _bound(converter, proto, schema, context, count)
        attributes = [x.SerializeToString() for x in proto.attribute]
        key = proto.domain, *context.values(), count, *attributes
        if key not in self._functions:
            self._functions[key] = _bound(converter, proto, schema, context, count)
        return self._functions[key]

    def _body(self, body: functions.Body, scope: _Scope, inputs: Sequence[str]) -> Graph:
        inner = scope._replace(opset=body.opset, types=ChainMap())
        return self.graph(body.graph, inner, [scope.types[name] for name in inputs if name])

    def _expand(self, node: Node, proto: onnx.NodeProto, schema: Schema, scope: _Scope) -> None:
        """Runs `node` as its function body. That is checked now, and built for each shape."""
        names, capabilities, opset = list(proto.input), self._capabilities, scope.opset
        if schema.has_body:
            dtypes = (DTYPES.get(scope.types.get(name) or "") for name in names)
            types = [_type_proto(None if x is None else _TensorType(x, None)) for x in dtypes]
            if body := functions.standard_body(schema, proto, opset, types):
                self._body(body, scope, names)

        @lru_cache(maxsize=8)
        def expanded(*inputs: _TensorType) -> Graph | None:
            given = iter(inputs)
            types = [_type_proto(next(given) if name else None) for name in names]
            if schema.has_body:
                body = functions.standard_body(schema, proto, opset, types)
            else:
                body = functions.upgraded(proto, opset, types)
            if body is None:
                return None
            loader = _Loader((), capabilities)
            known = [declared_type(x) for x in types if x.HasField("tensor_type")]
            return loader.accepted(loader.graph(body.graph, _Scope(body.opset, ChainMap()), known))

        def run(*inputs: Array) -> list[Array]:
            infos, graph = [x.info for x in inputs], None
            if schema.has_body and any(has_dims(x.shape) for x in infos):
                # Most bodies read extents as they run. One that needs them now is refused.
                with suppress(GcopsError):
                    graph = expanded(*map(_TensorType.with_named_dims, infos))
            graph = graph or expanded(*map(_TensorType.pinned, infos))
            if graph is None:
                raise ShapeError(f"its attributes don't suit its inputs, {infos}")
            return graph.run(dict(zip(graph.inputs, inputs, strict=True)))

        _call(node, run)


def _full_name(proto: onnx.NodeProto) -> str:
    return proto.op_type if proto.domain in ("", "ai.onnx") else f"{proto.domain}.{proto.op_type}"


def _bound(
    converter: Converter,
    proto: onnx.NodeProto,
    schema: Schema | SignatureSchema,
    context: dict[str, Any],
    count: int,
) -> Callable[..., Any]:
    if count > converter.most_inputs:
        raise UnsupportedError(f"gcops takes at most {converter.most_inputs} of its inputs")
    options = arguments(converter, {x.name: x for x in proto.attribute}, schema.defaults)
    options.update({name: x for name, x in context.items() if name in converter.annotations})
    return partial(converter.function, **options)


def _call(node: Node, body: Callable[..., list[Array]]) -> None:
    """Makes `node` call a function body, which has no inputs or outputs that are left out."""
    node.function = body
    node.inputs, node.outputs = [*filter(None, node.inputs)], [*filter(None, node.outputs)]


class _TensorType(NamedTuple):
    """What a function body is built for. A free extent is a name."""

    dtype: DType
    shape: tuple[int | str, ...] | None

    @staticmethod
    def with_named_dims(info: TensorInfo) -> _TensorType:
        return _TensorType(info.dtype, tuple(repr(n) if is_dim(n) else n for n in info.shape))

    @staticmethod
    def pinned(info: TensorInfo) -> _TensorType:
        return _TensorType(info.dtype, tuple(map(int, info.shape)))


def _type_proto(given: _TensorType | None) -> onnx.TypeProto:
    if given is None:
        return onnx.TypeProto()
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(given.dtype), given.shape)


def _trimmed(names: Sequence[str]) -> list[str]:
    kept = list(names)
    while kept and not kept[-1]:
        kept.pop()
    return kept


def _refused(*_: Any) -> None:
    raise GcopsError("was refused at load")
