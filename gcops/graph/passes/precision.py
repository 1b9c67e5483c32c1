"""precision="fp16": narrows to float16 what is known to be safe there, and nothing else.

That is the operands and results of matmuls, convolutions and attention, and the work after them
whose results stay in float16's range. What must stay float32 all the same is found from its sources
by `ranges.py`, and from its readers by `sensitivity.py`.
"""

import dataclasses
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gcops.core.dtypes import FLOAT16, FLOAT32, DType, is_complex, is_float
from gcops.core.operator import Layout, Operator
from gcops.core.tensor_info import TensorInfo
from gcops.core.wrapper import Wrapper
from gcops.graph.folding import fold_by_reference
from gcops.graph.ir import Graph, Inference, Node, Value
from gcops.graph.passes import ranges
from gcops.graph.passes.expressions import Fused, cast_to
from gcops.graph.passes.operator_kinds import GEMMS, MOVES, selects
from gcops.graph.passes.options import Options
from gcops.graph.passes.ranges import LARGEST_HALF, SMALLEST_HALF, UNKNOWN, Range
from gcops.graph.passes.sensitivity import find_sensitive
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.creation import Arange, Full
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.cast import Astype, Bitcast
from gcops.ops.elementwise.expression import IDENTITY
from gcops.ops.linalg.epilogue import EpilogueOperator, WithEpilogue
from gcops.ops.linalg.integer_products import IntegerProduct
from gcops.ops.movement.pad import Pad
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.norm_kernel import Normalization
from gcops.ops.nn.recurrent_base import Recurrent
from gcops.ops.nn.softmax import LogSoftmax, Softmax
from gcops.ops.reduction.scan import Cumulative
from gcops.ops.sorting.top_k import ArgMaxMin

COUNTERS = Arange, Cumulative, ArgMaxMin, Bitcast  # their floats may be positions


class MixedNormalization(Wrapper):
    """A norm or softmax whose input, parameters and result may each be float16 or float32."""

    base: Normalization
    dtype: DType

    layout = Layout.ANY
    foldable = False

    def infer(self, x: TensorInfo, *parameters: TensorInfo) -> TensorInfo:
        return x.dense(self.dtype)

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        return self.base.preferred_layout(inputs, output)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        self.base.lower_kernel(plan, inputs, outputs)


class MixedRecurrent(Wrapper):
    """A recurrent layer whose x, weights and bias are float16. Its states and results are not."""

    base: Recurrent

    foldable = False

    def infer(self, *inputs: TensorInfo, **_: Any) -> Sequence[TensorInfo]:
        return self.base.validate(*(x.dense(FLOAT32) if is_float(x.dtype) else x for x in inputs))

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        self.base.lower(plan, inputs, outputs)


def use_half_precision(graph: Graph, options: Options) -> None:
    _Narrower(graph, options).rewrite()


class _Narrower:
    """Rebuilds the graph node by node.

    Its tables are keyed by the original graph's values. `_present` and `_as` give the new graph's.
    """

    def __init__(self, graph: Graph, options: Options) -> None:
        self._graph, self._options = graph, options
        self._readers, self._written = graph.readers(), graph.written()
        self._pinned, self._sensitive = graph.pinned(), find_sensitive(graph)
        self._nodes: list[Node] = []
        self._inference = Inference()
        self._ranges: dict[Value, Range] = {}
        self._halves: dict[Value, Value] = {}  # those that are now computed in float16
        self._casts: dict[tuple[Value, DType], Value] = {}

    def rewrite(self) -> None:
        graph = self._graph
        for node in graph.nodes:
            self._add(node)
        graph.outputs = [
            x if x.storage in self._pinned else self._as(x, FLOAT32) for x in graph.outputs
        ]
        graph.nodes = self._nodes

    def _add(self, node: Node) -> None:
        op = node.op
        in_float32 = bool(node.outputs) and node.outputs[0].dtype == FLOAT32 and not op.writes
        if isinstance(op, Fused) and op.works_in == FLOAT32:
            self._add_elementwise(node, op)
        elif in_float32 and isinstance(op, GEMMS) and not isinstance(op, IntegerProduct):
            self._add_gemm(node)
        elif in_float32 and isinstance(op, Normalization):
            self._add_normalization(node, op)
        elif in_float32 and isinstance(op, Recurrent):
            self._add_recurrent(node, op)
        elif in_float32 and (selects(op) or type(op) is Pad) and not node.outputs[0].info.padding:
            self._add_selection(node)
        else:
            self._add_in_float32(node)

    def _add_in_float32(self, node: Node) -> None:
        op = node.op
        # Only an element-wise operator computes on integers. To the others they are indices.
        sources = [
            self._range(x) for x in node.inputs if is_float(x.dtype) or isinstance(op, Elementwise)
        ]
        if isinstance(op, Full | Pad) and not is_complex(node.outputs[0].dtype):
            sources.append(ranges.of_number(float(op.value)))
        if isinstance(op, Fused):
            sources = [ranges.of_expression(op.body, sources)]
        needs_float32 = isinstance(op, COUNTERS) or any(x.needs_float32 for x in sources)
        inputs = [self._as(x, FLOAT32) for x in node.inputs]
        self._emit(node, op, inputs, Range(needs_float32=needs_float32))

    def _add_gemm(self, node: Node) -> None:
        op = node.op
        count = 3 if isinstance(op, Attention) else 2
        operands, addends = node.inputs[:count], node.inputs[count:]
        (output,) = node.outputs
        narrowable = output not in self._sensitive.angles and all(map(self._can_narrow, operands))
        if isinstance(op, Attention):  # its softmax bounds the queries, the keys and the mask
            needs_float32 = self._range(operands[2]).needs_float32
        else:
            needs_float32 = any(self._range(x).needs_float32 for x in node.inputs)
        result = Range(needs_float32=needs_float32)
        if not narrowable:
            self._emit(node, op, [self._as(x, FLOAT32) for x in node.inputs], result)
            return
        inputs = [*(self._as(x, FLOAT16) for x in operands), *map(self._present, addends)]
        if isinstance(op, EpilogueOperator):
            # A bias of unknown size may be a mask, which needs float32's range.
            fits = all(self._fits(self._range(x)) or self._is_weight(x) for x in addends)
            dtype = FLOAT16 if fits and self._may_round(output) else FLOAT32
            op = WithEpilogue(op, len(inputs), IDENTITY, dtype)
        self._emit(node, op, inputs, result)

    def _add_recurrent(self, node: Node, op: Recurrent) -> None:
        floats = [x for x in node.inputs if is_float(x.dtype)]
        if self._sensitive.angles.isdisjoint(node.outputs) and all(map(self._can_narrow, floats)):
            operands, rest = node.inputs[:4], node.inputs[4:]
            inputs = [*(self._as(x, FLOAT16) for x in operands), *map(self._present, rest)]
            self._emit(node, MixedRecurrent(op), inputs, UNKNOWN)
        else:
            self._add_in_float32(node)

    def _add_normalization(self, node: Node, op: Normalization) -> None:
        (x, *parameters), (output,) = node.inputs, node.outputs
        needs_float32 = any(self._range(p).needs_float32 for p in parameters)
        fits = not needs_float32 and not isinstance(op, LogSoftmax) and self._may_round(output)
        # Small probabilities underflow, which matters to a logarithm but not to a GEMM.
        follows = x in self._halves and not isinstance(op, Softmax)
        is_operand = self._is_read_by_gemm(output) and not self._is_returned(output)
        half = fits and (follows or is_operand)
        result = (
            ranges.PROBABILITY if isinstance(op, Softmax) else Range(needs_float32=needs_float32)
        )
        mixed = MixedNormalization(op, FLOAT16 if half else FLOAT32)
        self._emit(node, mixed, [self._present(x) for x in node.inputs], result)

    def _add_elementwise(self, node: Node, op: Fused) -> None:
        result = ranges.of_expression(op.body, [self._range(x) for x in node.inputs])
        follows = any(x in self._halves for x in node.inputs)
        if (
            follows
            and op.dtype == FLOAT32
            and self._fits(result)
            and self._may_round(*node.outputs)
        ):
            rounds = self._options.repeatable
            op = dataclasses.replace(
                op, body=op.body.in_half(FLOAT16), dtype=FLOAT16, rounds=rounds
            )
        self._emit(node, op, [self._present(x) for x in node.inputs], result)

    def _add_selection(self, node: Node) -> None:
        parts = [self._range(x) for x in node.inputs]
        border = ranges.of_number(float(node.op.value)) if isinstance(node.op, Pad) else ranges.ZERO
        result = ranges.union(*parts, border)
        follows = any(x in self._halves for x in node.inputs)
        fits = not result.needs_float32 and result.magnitude <= LARGEST_HALF
        dtype = FLOAT16 if follows and fits and self._may_round(*node.outputs) else FLOAT32
        self._emit(node, node.op, [self._as(x, dtype) for x in node.inputs], result)

    def _emit(self, node: Node, op: Operator, inputs: list[Value], result: Range) -> None:
        """Adds `node` as `op` on new inputs."""
        outputs = node.outputs
        self._ranges.update(dict.fromkeys(outputs, result))
        if result.needs_float32:
            self._graph.needs_float32.update(x.storage for x in outputs)
        is_unchanged = op is node.op and all(map(operator.is_, inputs, node.inputs))
        rebuilt = None if op.writes or is_unchanged else Node.of(op, inputs, self._inference)
        if rebuilt is None or rebuilt.outputs[0].dtype == outputs[0].dtype:
            self._nodes.append(Node(op, inputs, outputs))
            return
        (output,), (half,) = outputs, rebuilt.outputs
        self._nodes.append(rebuilt)
        if node.allocates and output.storage in self._pinned:
            self._nodes.append(Node(cast_to(FLOAT32), [half], [output]))
        if output.storage not in self._written:
            self._halves[output] = half
            self._ranges[output] = ranges.stored_in_half(result)

    def _range(self, value: Value) -> Range:
        if is_complex(value.dtype):
            return UNKNOWN
        if not is_float(value.dtype):
            return ranges.of_integers(value.dtype)
        if value.constant is not None:
            return ranges.of_constant(value.constant)
        needs_float32 = value.storage in self._graph.needs_float32
        if value in self._ranges and value.storage not in self._written:
            return self._ranges[value]
        # A lone number from outside is no activation. It may be any factor, or a position.
        is_number = value.shape == () and value not in self._ranges
        return UNKNOWN._replace(needs_float32=needs_float32 or is_number)

    def _may_round(self, value: Value) -> bool:
        return value not in self._sensitive.stored_in_float32

    def _fits(self, result: Range) -> bool:
        """A sum of two float16 values counts as fitting. One that is scaled far down does not."""
        return not result.needs_float32 and 1 <= result.magnitude <= 2 * LARGEST_HALF

    def _is_weight(self, value: Value) -> bool:
        return value.constant is not None and not self._range(value).needs_float32

    def _can_narrow(self, operand: Value) -> bool:
        known = self._range(operand)
        return not known.needs_float32 and not 0 < known.magnitude < SMALLEST_HALF

    def _is_read_by_gemm(self, value: Value) -> bool:
        """Whether a GEMM reads `value`, or a view of it."""
        return any(
            reader and isinstance(reader.op, GEMMS) for _, reader in self._uses(value, _moves)
        )

    def _is_returned(self, value: Value) -> bool:
        """Whether `value`, or an element-wise function of it alone, is returned or written out."""
        uses = self._uses(value, _depends_only_on)
        return any(
            not reader or reader.op.writes or x.storage in self._pinned for x, reader in uses
        )

    def _uses(
        self, value: Value, passes_on: Callable[[Node, Value], bool]
    ) -> Iterator[tuple[Value, Node | None]]:
        """`value` with each of its readers, and likewise the results of those that pass it on."""
        pending = [value]
        while pending:
            value = pending.pop()
            for reader in self._readers[value]:
                yield value, reader
                if reader and passes_on(reader, value):
                    pending += reader.outputs

    def _present(self, value: Value) -> Value:
        return self._halves.get(value, value)

    def _as(self, value: Value, dtype: DType) -> Value:
        """A float32 value in `dtype`. Any other stays as it is."""
        present = self._present(value)
        if value.dtype != FLOAT32 or present.dtype == dtype:
            return present
        if (value, dtype) not in self._casts:
            if folded := fold_by_reference(Astype(dtype), [present]):
                cast = Value.of(folded[0])
            else:
                self._nodes.append(Node.of(cast_to(dtype), [present], self._inference))
                (cast,) = self._nodes[-1].outputs
            self._casts[value, dtype] = cast
        return self._casts[value, dtype]


def _moves(node: Node, value: Value) -> bool:
    return isinstance(node.op, MOVES)


def _depends_only_on(node: Node, value: Value) -> bool:
    """Whether each element of its result is a function of one of `value`, and of constants."""
    is_unary = all(x is value or x.constant is not None for x in node.inputs)
    return _moves(node, value) or (is_unary and isinstance(node.op, Fused))
