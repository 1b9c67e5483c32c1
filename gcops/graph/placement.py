"""Concat in place: producers write straight into their slices of its output."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from gcops.core.tensor_info import TensorInfo
from gcops.graph.ir import Graph, Node, Value
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.linalg.epilogue import EpilogueOperator, WithEpilogue
from gcops.ops.movement.concat import Concat
from gcops.ops.movement.depth_concat import DepthConcatenate
from gcops.ops.nn.pool import Pool

# These take any strides, and write each element once and nothing else.
WRITERS = (EpilogueOperator, WithEpilogue, Elementwise, Pool)


class Home(NamedTuple):
    whole: Value
    axis: int
    start: int


def _concat_axis(node: Node) -> int | None:
    shape = node.outputs[0].shape
    if isinstance(node.op, Concat):
        return node.op.axis % len(shape)
    if isinstance(node.op, DepthConcatenate) and all(
        x.shape[-2:] == shape[-2:] for x in node.inputs
    ):
        return len(shape) - 3
    return None


def _parts(node: Node, axis: int) -> Iterator[tuple[Value, int]]:
    """A concat's inputs, each with where it starts."""
    starts = accumulate((x.shape[axis] for x in node.inputs), initial=0)
    return zip(node.inputs, starts, strict=False)


class Placement:
    """Lowers a graph's nodes. Those whose outputs are not `returned` may pick their layouts."""

    def __init__(self, plan: Plan, graph: Graph, returned: Collection[Value]) -> None:
        self._plan, self._returned = plan, returned
        self._producers = graph.producers()
        self._homes: dict[Value, Home] = {}
        self._members: dict[Value, list[Value]] = defaultdict(list)
        self._wholes: dict[Value, View] = {}
        self._fixed = set(graph.outputs)
        # A write in place to a part would show in the whole, and the other way round.
        self._unwritten = not any(node.op.writes for node in graph.nodes)
        if self._unwritten:
            for node in reversed(graph.nodes):
                if (axis := _concat_axis(node)) is not None:
                    self._assign(node, axis)

    def _is_free(self, value: Value) -> bool:
        node = self._producers.get(value)
        if node is None or len(node.outputs) > 1 or value in self._homes or value in self._fixed:
            return False
        return isinstance(node.op, WRITERS) or _concat_axis(node) is not None

    def _assign(self, node: Node, axis: int) -> None:
        (output,) = node.outputs
        first = self._homes.get(node.inputs[0])
        # Its inputs may already lie side by side in a later concat, as all through a DenseNet.
        if first and self._is_free(output) and self._lies_at(node, axis, first):
            self._homes[output] = first
            return
        for value, start in _parts(node, axis):
            if self._is_free(value):
                self._homes[value] = Home(output, axis, start)
                self._members[output].append(value)

    def _lies_at(self, node: Node, axis: int, home: Home) -> bool:
        wanted = (
            (x, Home(home.whole, axis, home.start + start)) for x, start in _parts(node, axis)
        )
        return all(self._homes.get(value) == place for value, place in wanted)

    def lower(self, node: Node, inputs: Sequence[View]) -> Sequence[View]:
        output = node.outputs[0]
        if output not in self._homes and output not in self._members:
            arrange = not any(value in self._returned for value in node.outputs)
            outputs = self._plan.call(node.op, *inputs, choose_layout=arrange)
            if self._unwritten and isinstance(node.op, Concat | DepthConcatenate):
                outputs[0].buffer.written_once = True
            return outputs

        target = self._view(
            output, node.op.preferred_layout([x.info for x in inputs], output.info.dense())
        )
        axis = _concat_axis(node)
        if axis is None:
            return self._plan.call(node.op, *inputs, outputs=[target])
        for view, (value, start) in zip(inputs, _parts(node, axis), strict=True):
            part = target.sliced(axis, start, value.shape[axis])
            if view.buffer is not part.buffer or view.info.offset != part.info.offset:
                self._plan.copy(view, part, node.op.name)
        return [target]

    def _view(self, value: Value, wish: TensorInfo) -> View:
        """Where `value` goes. `wish` is the layout that the first to write there would pick."""
        homes = []
        while value in self._homes:
            homes.append((self._homes[value], value.shape))
            value = self._homes[value].whole
        if value not in self._wholes:
            self._wholes[value] = self._plan.allocate(self._layout(value, wish))
            self._wholes[value].buffer.written_once = True
        view = self._wholes[value]
        for (_, axis, start), shape in reversed(homes):
            view = view.sliced(axis, start, shape[axis])
        return view

    def _layout(self, whole: Value, wish: TensorInfo) -> TensorInfo:
        dense = whole.info.dense()
        if whole in self._returned:
            return dense
        for node in (self._producers[member] for member in self._members[whole]):
            if isinstance(node.op, EpilogueOperator | WithEpilogue):
                return node.op.preferred_layout([x.info for x in node.inputs], dense)
        return dense if wish.is_dense else dense.stored_in_order(wish.memory_order)
