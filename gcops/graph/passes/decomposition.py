"""Replaces each composite that has no kernel on the device by its parts, which can then fuse."""

from collections.abc import Sequence
from typing import Any

from gcops.core.array import Array, DimArray, HostArray
from gcops.core.backend import Backend
from gcops.core.capabilities import Capabilities
from gcops.core.constant import interned
from gcops.core.operator import Operator
from gcops.graph.folding import fold_by_kernel, fold_by_reference
from gcops.graph.ir import Graph, Inference, Node, Value
from gcops.graph.passes.dead_nodes import remove_dead_nodes
from gcops.lowering.composite import Composite
from gcops.lowering.copy import Copy


def decompose_composites(graph: Graph, device: Capabilities) -> None:
    decomposer = _Decomposer(device)
    for node in graph.nodes:
        decomposer.add(node)
    graph.nodes = decomposer.nodes
    remove_dead_nodes(graph)


class _Operand(Array):
    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        self.value, self.info = value, value.info


class _Decomposer(Backend):
    """The backend under which a composite's `compose` runs."""

    def __init__(self, device: Capabilities) -> None:
        self._device = device
        self.nodes: list[Node] = []
        self._inference = Inference()

    def add(self, node: Node) -> None:
        op = node.op
        if not isinstance(op, Composite) or op.has_kernel(
            self._device, *(x.info for x in node.inputs)
        ):
            self.nodes.append(node)
            return
        start = len(self.nodes)
        with self.active():
            results = [_value_of(x) for x in op.composed(*map(_Operand, node.inputs))]
        parts = self.nodes[start:]
        allocated = {value for part in parts if part.allocates for value in part.outputs}
        renamed: dict[Value, Value] = {}
        for result, output in zip(results, node.outputs, strict=True):
            if result in allocated and result not in renamed and result.info == output.info:
                renamed[result] = output
            else:  # a view, an input or a constant, where the composite gives memory of its own
                parts.append(Node(Copy(), [result], [output]))
        for part in parts:
            part.inputs = [renamed.get(value, value) for value in part.inputs]
            part.outputs = [renamed.get(value, value) for value in part.outputs]
        self.nodes[start:] = parts

    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> Sequence[Array]:
        op, values = op.form_for(x.info for x in inputs), [_value_of(x) for x in inputs]
        if folded := fold_by_kernel(op, values) or fold_by_reference(op, values):
            return folded
        node = Node.of(op, values, self._inference)
        self.add(node)
        return [_Operand(value) for value in node.outputs]


def _value_of(array: Array) -> Value:
    if isinstance(array, _Operand):
        return array.value
    if isinstance(array, DimArray):  # only a trace can compute one in each call, so it is pinned
        array = HostArray(array.numpy())
    assert isinstance(array, HostArray)
    return Value.of(interned(array))
