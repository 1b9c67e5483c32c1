"""Turns each element-wise operator on floats into a `Fused` one, which later passes can join."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from gcops.core.dtypes import BOOL, FLOAT32, HALVES, DType, compute_dtype, kind_of
from gcops.core.shapes import broadcast
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.graph.ir import Graph
from gcops.graph.passes.options import Options
from gcops.graph.passes.rewriter import number
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.cast import Astype
from gcops.ops.elementwise.expression import IDENTITY, Expression, call, literal, nth_input


class Fused(Elementwise):
    """Any expression on real or complex floats. Its inputs convert as they load."""

    label: str
    body: Expression
    works_in: DType  # float32, float64 or complex
    dtype: DType
    rounds: bool  # its 16-bit result is rounded even if it is fused away and never stored

    foldable = False
    takes_storage_dtypes = True  # its body decodes them
    takes_complex = True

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
        return {"functions": self.body.functions}


@cache
def cast_to(dtype: DType, rounds: bool = False) -> Fused:
    """A conversion between a 16-bit float and float32."""
    return Fused("astype", IDENTITY, FLOAT32, dtype, rounds)


def make_expressions(graph: Graph, options: Options) -> None:
    """Constants of one element become literals."""
    made: dict[object, Fused] = {}  # a model's layers repeat
    for node in graph.nodes:
        op = node.op
        if not isinstance(op, Elementwise):
            continue
        dtype, (output,) = op.operand_dtype([x.dtype for x in node.inputs]), node.outputs
        tensors = list(dict.fromkeys([x for x in node.inputs if number(x) is None]))
        if kind_of(dtype) not in "fc" or not tensors:
            continue
        has_literals = len(tensors) < len(node.inputs)
        if has_literals and broadcast(op.name, *(x.shape for x in tensors)) != output.shape:
            tensors = list(dict.fromkeys(node.inputs))
        terms = [
            nth_input(tensors.index(x)) if x in tensors else literal(number(x))  # type: ignore[arg-type]
            for x in node.inputs
        ]
        dtypes = [x.dtype if x in tensors else dtype for x in node.inputs]
        key = op, dtype, output.dtype, *terms, *dtypes
        if (fused := made.get(key)) is None:
            fused = made[key] = _as_fused(
                op, op.expression_on(terms, dtypes), dtype, output.dtype, options
            )
        node.op, node.inputs = fused, tensors


def _as_fused(
    op: Elementwise, body: Expression, dtype: DType, result: DType, options: Options
) -> Fused:
    is_cast = isinstance(op, Astype)
    if is_cast and result == BOOL:
        body = call("not_equal", body, 0.0)  # inside a chain, no store converts it
    if dtype in HALVES:
        body = body.in_half(dtype)
    rounds = result in HALVES and (is_cast or options.rounds_halves)
    return Fused(op.name, body, compute_dtype(dtype), result, rounds)
