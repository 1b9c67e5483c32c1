"""precision="fp16": products run in float16, and what they feed stays so for as long as it can.

Anything else, such as masks, positions and durations, stays float32, as do the graph's outputs.
So does element-wise work that outgrows float16 as a rule: powers, and masked scores for a softmax.
"""

import dataclasses

from gcops.core.dtypes import FLOAT16, FLOAT32, DType
from gcops.graph.folding import fold_by_reference
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.fusion import Fused
from gcops.lowering.copy import Copy
from gcops.ops.elementwise.cast import Astype
from gcops.ops.elementwise.expression import Input, call
from gcops.ops.linalg.epilogue import EpilogueOperator, WithEpilogue
from gcops.ops.movement.concat import Concat
from gcops.ops.movement.depth_concat import DepthConcatenate
from gcops.ops.movement.reshape import Reshape
from gcops.ops.movement.views import Viewing
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.norm_kernel import Normalization
from gcops.ops.nn.pool import AveragePool, MaxPool
from gcops.ops.nn.softmax import LogSoftmax, Softmax
from gcops.ops.reduction.reduce import Max, Mean, Min

# These run in float16 when an input already is: their results can't outgrow it.
FOLLOWERS = (
    *(Viewing, Reshape, Copy, Concat, DepthConcatenate),
    *(AveragePool, MaxPool, Max, Mean, Min, Normalization),
)
_SQUARE = call("multiply", Input(0), Input(0))


def use_half_precision(graph: Graph) -> None:
    _Halver().rewrite(graph)


def _is_power(node: Node) -> bool:
    if node.op.name == "multiply":
        return isinstance(node.op, Fused) and node.op.body == _SQUARE
    return node.op.name in ("square", "pow", "exp")


class _Halver:
    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._written: set[Value] = set()
        self._scores: set[Value] = set()
        self._halved: dict[Value, Value] = {}  # the values that are now made in float16
        self._casts: dict[tuple[Value, DType], Value] = {}

    def rewrite(self, graph: Graph) -> None:
        # What is written in place stays as it is, and so does anything that it is a view of.
        for node in reversed(graph.nodes):
            self._written.update(node.inputs[n] for n in node.op.writes)
            if isinstance(node.op, Viewing | Reshape) and node.outputs[0] in self._written:
                self._written.add(node.inputs[0])
            if isinstance(node.op, Softmax | LogSoftmax) or (
                isinstance(node.op, Fused | Viewing | Reshape) and node.outputs[0] in self._scores
            ):
                self._scores.update(node.inputs)
        for node in graph.nodes:
            self._add(node)
            if node.op.writes:
                self._casts.clear()
        graph.outputs = [self._as(value, FLOAT32) for value in graph.outputs]
        graph.nodes = self._nodes

    def _add(self, node: Node) -> None:
        op, inputs = node.op, node.inputs
        is_single = node.outputs[0].dtype == FLOAT32
        follows = any(value in self._halved for value in inputs)
        if not self._written.isdisjoint(node.outputs):
            inputs = [self._as(x, FLOAT32) for x in inputs]
        elif isinstance(op, EpilogueOperator | Attention) and is_single:
            operands = 3 if isinstance(op, Attention) else 2
            inputs = [self._as(x, FLOAT16 if n < operands else None) for n, x in enumerate(inputs)]
            if isinstance(op, EpilogueOperator):
                op = WithEpilogue(op, len(inputs), Input(0), FLOAT16)
        elif isinstance(op, Fused) and op.works_in == FLOAT32:
            inputs = [self._as(x, None) for x in inputs]
            if (
                follows
                and is_single
                and not _is_power(node)
                and node.outputs[0] not in self._scores
            ):
                op = dataclasses.replace(op, works_in=FLOAT16, dtype=FLOAT16)
        else:
            if isinstance(op, Concat | DepthConcatenate):  # a float32 part might not fit float16
                follows &= all(x in self._halved or x.constant is not None for x in inputs)
            dtype = FLOAT16 if follows and isinstance(op, FOLLOWERS) else FLOAT32
            inputs = [self._as(x, dtype) for x in inputs]

        outputs = []
        for value, info in zip(node.outputs, op.validate(*(x.info for x in inputs)), strict=True):
            if info.dtype != value.dtype:
                self._halved[value] = Value(info)
            outputs.append(self._halved.get(value, value))
        self._nodes.append(Node(op, inputs, outputs))

    def _as(self, value: Value, dtype: DType | None) -> Value:
        """A float32 value of the original graph in `dtype`, or with None, as it now is."""
        present = self._halved.get(value, value)
        if value.dtype != FLOAT32 or dtype is None or dtype == present.dtype:
            return present
        if (value, dtype) not in self._casts:
            self._casts[value, dtype] = self._cast(present, dtype)
        return self._casts[value, dtype]

    def _cast(self, value: Value, dtype: DType) -> Value:
        if folded := fold_by_reference(Astype(dtype), [value]):
            return Value(folded[0].info, folded[0])
        cast = Value(value.info.dense(dtype))
        self._nodes.append(Node(Fused("astype", Input(0), FLOAT32, dtype), [value], [cast]))
        return cast
