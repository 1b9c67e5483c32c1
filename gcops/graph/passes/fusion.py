"""Fuses chains of element-wise operators, and then each chain into the product that feeds it."""

from collections.abc import Sequence
from typing import Any

from gcops.core.dtypes import BOOL, DType, value_type
from gcops.core.shapes import broadcast
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.rewriter import Rewriter, number
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.cast import Astype
from gcops.ops.elementwise.expression import (
    MAX_INPUTS,
    MAX_STEPS,
    Expression,
    Input,
    call,
    literal,
    steps_of,
    substitute,
)
from gcops.ops.linalg.epilogue import MAX_EPILOGUE_INPUTS, EpilogueOperator, WithEpilogue


class Fused(Elementwise):
    """Any expression on floats. Its inputs may be of any dtypes that convert as they load."""

    label: str
    body: Expression
    works_in: DType
    dtype: DType

    foldable = False

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.label

    def expression(self, *inputs: Any, **_: Any) -> Expression:
        return self.body

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        return self.works_in

    def infer(self, *inputs: TensorInfo, **_: Any) -> TensorInfo:
        return dense_info(broadcast(self.name, *(x.shape for x in inputs)), self.dtype)

    def attributes(self) -> dict[str, Any]:
        return {"functions": [step.function for step in steps_of(self.body)]}


def make_expressions(graph: Graph) -> None:
    """Turns element-wise operators on floats into Fused ones, with constant numbers as literals."""
    for node in graph.nodes:
        op = node.op
        if not isinstance(op, Elementwise):
            continue
        dtype, (output,) = op.operand_dtype([x.dtype for x in node.inputs]), node.outputs
        tensors = list(dict.fromkeys(x for x in node.inputs if number(x) is None))
        if dtype.kind != "f" or not tensors:
            continue
        if broadcast(op.name, *(x.shape for x in tensors)) != output.shape:
            tensors = list(dict.fromkeys(node.inputs))
        terms = [Input(tensors.index(x)) if x in tensors else _literal(x) for x in node.inputs]
        expression = op.expression(*terms)
        if isinstance(op, Astype) and output.dtype == BOOL:
            expression = call("not_equal", expression, 0.0)  # inside a chain, no store converts it
        node.op, node.inputs = Fused(op.name, expression, dtype, output.dtype), tensors


def _literal(value: Value) -> Expression:
    assert value.constant is not None
    return literal(float(value.constant.values.item()))


def fuse_chains(graph: Graph) -> None:
    rewriter = Rewriter(graph)
    for node in rewriter:
        while isinstance(node.op, Fused) and any(
            _absorb(rewriter, node, node.op, value) for value in node.inputs
        ):
            pass


def _absorb(rewriter: Rewriter, node: Node, op: Fused, value: Value) -> bool:
    """Has `node` compute one of its inputs itself."""
    source = rewriter.private_producer(value, node)
    if source is None or not isinstance(inner := source.op, Fused):
        return False
    if (
        value.shape != node.outputs[0].shape  # it would be computed once for each repeat
        or inner.dtype not in (inner.works_in, BOOL)  # a conversion must still happen
        or value_type(inner.works_in) != value_type(op.works_in)
    ):
        return False
    inputs = list(dict.fromkeys([*source.inputs, *(x for x in node.inputs if x is not value)]))
    terms = {x: Input(n) for n, x in enumerate(inputs)}
    expression = _rebound(op.body, node, {**terms, value: _rebound(inner.body, source, terms)})
    if len(inputs) > MAX_INPUTS or len(steps_of(expression)) > MAX_STEPS:
        return False
    fused = Fused(f"{inner.label}+{op.label}", expression, op.works_in, op.dtype)
    rewriter.replace(node, fused, inputs)
    return True


def _rebound(expression: Expression, node: Node, terms: dict[Value, Any]) -> Expression:
    return substitute(expression, lambda x: terms[node.inputs[x.index]])


def fuse_epilogues(graph: Graph) -> None:
    rewriter = Rewriter(graph)
    position = {node: n for n, node in enumerate(graph.nodes)}
    for node in rewriter:
        if not isinstance(op := node.op, Fused) or op.dtype.kind != "f":
            continue
        sources = [
            source
            for value in node.inputs
            if (source := rewriter.private_producer(value, node)) is not None
            and isinstance(source.op, EpilogueOperator | WithEpilogue)
            and value.shape == node.outputs[0].shape
            and value_type(value.dtype) == value_type(op.works_in)
        ]
        if not sources:
            continue
        # Of two products that are added, the earlier can then run beside the later one's inputs.
        source = max(sources, key=position.__getitem__)
        (product,) = source.outputs
        extras = [x for x in node.inputs if x is not product]
        bias = len(source.inputs) - 2
        producer = source.op.base if isinstance(source.op, WithEpilogue) else source.op
        bare = not isinstance(source.op, WithEpilogue) or (
            source.op.is_bare and product.dtype == source.inputs[0].dtype  # a conversion is work
        )
        if (
            bare
            and bias + len(extras) <= MAX_EPILOGUE_INPUTS
            and bias + len(steps_of(op.body)) <= MAX_STEPS
        ):
            assert isinstance(producer, EpilogueOperator)
            terms = {x: Input(n) for n, x in enumerate([product, *extras])}
            fused = WithEpilogue(
                producer, len(source.inputs), _rebound(op.body, node, terms), op.dtype
            )
            rewriter.replace(node, fused, [*source.inputs, *extras])
