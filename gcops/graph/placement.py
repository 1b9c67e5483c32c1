"""Lowers a graph's nodes. A concat's inputs are computed straight into its output."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from gcops.core.tensor_info import TensorInfo
from gcops.graph.destinations import find_destinations
from gcops.graph.ir import Graph, Node, Storage, Value
from gcops.graph.passes.operator_kinds import concat_axis
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.repeated_calls import RepeatedCalls
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.linalg.epilogue import EpilogueOperator, WithEpilogue
from gcops.ops.movement.concat import Concat
from gcops.ops.movement.depth_concat import DepthConcatenate
from gcops.ops.nn.pool import Pool

# These take any strides, and write each element once and nothing else.
WRITERS = (EpilogueOperator, WithEpilogue, Elementwise, Pool)


def lower_graph(plan: Plan, graph: Graph, storages: dict[Storage, View]) -> list[View]:
    """Returns the graph's outputs. `storages` holds its inputs, and gets those that it makes."""
    views: dict[Value, View] = {}

    def view_of(value: Value) -> View:
        if value.constant is not None:
            return plan.constant(value.constant)
        return views[value] if value in views else storages[value.storage].seen_as(value.info)

    placement = Placement(plan, graph, storages)
    for node in graph.nodes:
        operands = [view_of(value) for value in node.inputs]
        for view in operands:
            plan.capabilities.check_dtype(node.op.name, view.dtype)
        for value, view in zip(node.outputs, placement.lower(node, operands), strict=True):
            views[value] = view
            storages.setdefault(value.storage, view)
    return [view_of(value) for value in graph.outputs]


class SliceOf(NamedTuple):
    whole: Value
    axis: int
    start: int


def _starts(node: Node, axis: int) -> Iterator[tuple[Value, int]]:
    """A concat's inputs, each with where it starts."""
    starts = accumulate((x.shape[axis] for x in node.inputs), initial=0)
    return zip(node.inputs, starts, strict=False)


class Placement:
    """Lowers a graph's nodes, and decides where their outputs go and in what layout."""

    def __init__(self, plan: Plan, graph: Graph, storages: Mapping[Storage, View]) -> None:
        self._plan, self._producers = plan, graph.producers()
        self._storages, self._destinations = storages, find_destinations(graph)
        self._calls = RepeatedCalls(plan)
        self._written, self._observable = graph.written(), graph.observable()
        self._pinned, self._outputs = graph.pinned(), set(graph.outputs)
        self._slices: dict[Value, SliceOf] = {}
        self._parts: dict[Value, list[Value]] = defaultdict(list)
        self._wholes: dict[Value, View] = {}
        for node in reversed(graph.nodes):
            # A write in place to the whole would show in its parts.
            axis = concat_axis(node)
            if axis is not None and node.outputs[0].storage not in self._written:
                self._assign(node, axis)

    def _keeps_layout(self, value: Value) -> bool:
        return value in self._outputs or value.storage in self._pinned

    def _is_free(self, value: Value) -> bool:
        """Whether `value` can live inside a concat's output."""
        node = self._producers.get(value)
        if node is None or len(node.outputs) > 1 or value in self._slices:
            return False
        writes_anywhere = isinstance(node.op, WRITERS) or concat_axis(node) is not None
        return writes_anywhere and value.storage not in self._observable

    def _assign(self, node: Node, axis: int) -> None:
        (output,) = node.outputs
        first = self._slices.get(node.inputs[0])
        # Its inputs may already lie side by side in a later concat, as all through a DenseNet.
        if first and self._is_free(output) and self._lies_at(node, axis, first):
            self._slices[output] = first
            return
        for value, start in _starts(node, axis):
            if self._is_free(value):
                self._slices[value] = SliceOf(output, axis, start)
                self._parts[output].append(value)

    def _lies_at(self, node: Node, axis: int, first: SliceOf) -> bool:
        wanted = (
            (x, SliceOf(first.whole, axis, first.start + start)) for x, start in _starts(node, axis)
        )
        return all(self._slices.get(value) == place for value, place in wanted)

    def lower(self, node: Node, inputs: Sequence[View]) -> Sequence[View]:
        output = node.outputs[0]
        if output not in self._slices and output not in self._parts:
            return self._lower_alone(node, inputs)

        target = self._view(
            output, node.op.preferred_layout([x.info for x in inputs], output.info.dense())
        )
        axis = concat_axis(node)
        if axis is None:
            return self._calls.call(node.op, *inputs, outputs=[target])
        for view, (value, start) in zip(inputs, _starts(node, axis), strict=True):
            part = target.sliced(axis, start, value.shape[axis])
            if view.buffer is not part.buffer or view.info.offset != part.info.offset:
                self._calls.copy(view, part, node.op.name)
        return [target]

    def _lower_alone(self, node: Node, inputs: Sequence[View]) -> Sequence[View]:
        output = node.outputs[0]
        if not self._destinations.keys().isdisjoint(node.outputs):
            return self._calls.call(node.op, *inputs, outputs=[*map(self._home, node.outputs)])
        needs_memory = output.storage in self._pinned and node.allocates
        if needs_memory and node.op.view(*(x.info for x in inputs)) is not None:
            # A reshape that copies eagerly could be a view of the layout that its input has here.
            outputs = self._calls.call(node.op, *inputs, outputs=[self._plan.allocate(output.info)])
        else:
            free = not any(map(self._keeps_layout, node.outputs))
            outputs = self._calls.call(node.op, *inputs, choose_layout=free)
        if isinstance(node.op, Concat | DepthConcatenate) and output.storage not in self._written:
            self._plan.note_written_once(outputs[0])
        return outputs

    def _home(self, value: Value) -> View:
        if (destination := self._destinations.get(value)) is None:
            return self._plan.allocate(value.info)
        return self._storages[destination.storage].seen_as(destination.info)

    def _view(self, value: Value, preferred: TensorInfo) -> View:
        """Where `value` goes. `preferred` is the layout that its first writer would pick."""
        slices = []
        while value in self._slices:
            slices.append((self._slices[value], value.shape))
            value = self._slices[value].whole
        if value not in self._wholes:
            self._wholes[value] = self._plan.allocate(self._layout(value, preferred))
            self._plan.note_written_once(self._wholes[value])
        view = self._wholes[value]
        for (_, axis, start), shape in reversed(slices):
            view = view.sliced(axis, start, shape[axis])
        return view

    def _layout(self, whole: Value, preferred: TensorInfo) -> TensorInfo:
        dense = whole.info.dense()
        if self._keeps_layout(whole):
            return dense
        for node in (self._producers[member] for member in self._parts[whole]):
            if isinstance(node.op, EpilogueOperator | WithEpilogue):
                return node.op.preferred_layout([x.info for x in node.inputs], dense)
        return dense if preferred.is_dense else dense.stored_in_order(preferred.memory_order)
