"""Merges the products of one value with several constant matrices, as for q, k and v, into one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from gcops.core.constant import Constant, interned
from gcops.core.dtypes import FLOAT16, FLOAT32, DType, NumpyArray, is_float
from gcops.core.operator import Layout
from gcops.core.tensor_info import dense_info
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.operator_kinds import MOVES
from gcops.graph.passes.options import Options
from gcops.graph.passes.rewriter import Rewriter
from gcops.ops.elementwise.expression import IDENTITY, Expression, Input
from gcops.ops.linalg.epilogue import WithEpilogue
from gcops.ops.linalg.matmul import MatMul
from gcops.ops.movement.views import Slice

ALIGNMENT = 8  # of each product's columns, so that its readers keep their vector loads
# Larger weights take long to join, and their products fill a device by themselves.
MAX_MERGED_BYTES = 32 << 20


class _Projection(NamedTuple):
    node: Node
    weights: Constant
    bias: Constant | None


def merge_projections(graph: Graph, options: Options) -> None:
    if options.repeatable:  # a wider product may split its sums in another way
        return
    groups = _find_groups(graph)
    rewriter = Rewriter(graph)
    slices: dict[Node, tuple[Value, slice]] = {}
    for node in rewriter:
        if group := groups.get(node):
            merged = _merged(rewriter, group)
            edges = pairwise(accumulate((x.weights.shape[1] for x in group), initial=0))
            slices |= {x.node: (merged, slice(*ends)) for x, ends in zip(group, edges, strict=True)}
        if node in slices:
            merged, columns = slices[node]
            rewriter.replace(node, Slice((..., columns)), [merged])


def _find_groups(graph: Graph) -> dict[Node, list[_Projection]]:
    """The projections that are worth merging, by the first of each group."""
    siblings: dict[tuple[Value, DType], list[_Projection]] = defaultdict(list)
    for node in graph.nodes:
        if projection := _as_projection(node):
            siblings[node.inputs[0], node.outputs[0].dtype].append(projection)
    candidates = [group for group in siblings.values() if len(group) > 1]
    if not candidates:
        return {}
    readers, observable, written = graph.readers(), graph.observable(), graph.written()
    groups = {}
    for candidate in candidates:
        group = [
            x
            for x in candidate
            if x.node.outputs[0].storage not in observable
            and x.node.inputs[0].storage not in written
            and _may_be_strided(x.node.outputs[0], readers)
        ]
        if len(group) > 1 and sum(x.weights.nbytes for x in group) <= MAX_MERGED_BYTES:
            groups[group[0].node] = group
    return groups


def _as_projection(node: Node) -> _Projection | None:
    """None unless `node` is a product with a constant matrix, perhaps plus a constant vector."""
    op = node.op
    if type(op.base if isinstance(op, WithEpilogue) else op) is not MatMul:
        return None
    _, matrix, *terms = node.inputs
    weights = matrix.constant
    if weights is None or weights.ndim != 2 or weights.shape[1] % ALIGNMENT or len(terms) > 1:
        return None
    if isinstance(op, WithEpilogue):
        takes_bias = op.base_inputs < len(node.inputs)
        if not (_is_sum(op.expression) if takes_bias else op.expression == IDENTITY):
            return None
    bias = terms[0].constant if terms else None
    bias_dtypes = (FLOAT16, FLOAT32) if weights.dtype == FLOAT16 else (weights.dtype,)
    if terms and (bias is None or bias.shape != weights.shape[1:] or bias.dtype not in bias_dtypes):
        return None
    is_dense = weights.stored_bytes == weights.nbytes > 0
    return _Projection(node, weights, bias) if is_dense and is_float(weights.dtype) else None


def _is_sum(expression: Expression) -> bool:
    match expression.instructions:
        case [("add", operands, _, None)]:
            return set(operands) == {Input(0), Input(1)}
    return False


def _may_be_strided(value: Value, readers: Mapping[Value, list[Node | None]]) -> bool:
    """Whether no operator that reads it, or a view of it, would need a dense copy."""
    pending = list(readers[value])
    while pending:
        reader = pending.pop()
        if reader is None or reader.op.layout is Layout.DENSE:
            return False
        if isinstance(reader.op, MOVES):
            pending += readers[reader.outputs[0]]
    return True


def _merged(rewriter: Rewriter, group: Sequence[_Projection]) -> Value:
    first, matrices = group[0].node, [x.weights for x in group]
    largest = max(matrices, key=lambda x: x.nbytes)  # it decides where the result is kept
    shape = largest.shape[0], sum(x.shape[1] for x in matrices)

    def joined() -> NumpyArray:
        return np.concatenate([x.values for x in matrices], axis=1)

    constants = [largest.derive("joined", dense_info(shape, largest.dtype), joined, matrices)]
    if biases := [x.bias for x in group if x.bias is not None]:
        # Adding -0.0 changes no number.
        parts = [
            np.full(x.weights.shape[1], -0.0, biases[0].dtype) if x.bias is None else x.bias.values
            for x in group
        ]
        constants.append(interned(np.concatenate(parts)))
    op = WithEpilogue(MatMul(), 1 + len(constants), IDENTITY, first.outputs[0].dtype)
    return rewriter.apply(op, first.inputs[0], *map(Value.of, constants))
