"""The graph: nodes in the order in which they were traced, and the values between them.

Aliasing has one model. A `Storage` is an allocation, as eager execution would make it. A `Value` is
a view of one version of a storage, and each write in place makes the next version.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from gcops.core.constant import Constant
from gcops.core.dtypes import DType
from gcops.core.operator import Operator
from gcops.core.shapes import Shape
from gcops.core.tensor_info import TensorInfo


class Storage:
    __slots__ = ()


@dataclass(eq=False, slots=True)
class Value:
    """A value that no node makes is a constant, or is found in its storage by `info` alone."""

    info: TensorInfo  # the layout that eager execution would give it
    constant: Constant | None = None
    storage: Storage = field(default_factory=Storage)
    version: int = 0

    @staticmethod
    def of(constant: Constant) -> "Value":
        return Value(constant.info, constant)

    def view(self, info: TensorInfo) -> "Value":
        return Value(info, None, self.storage, self.version)

    @property
    def shape(self) -> Shape:
        return self.info.shape

    @property
    def dtype(self) -> DType:
        return self.info.dtype


class Inference:
    """Remembers shape inference, which a model's layers repeat.

    An answer that is remembered leaves no guards, so it lasts only as long as those of the first.
    """

    def __init__(self) -> None:
        self._known: dict[object, tuple[Sequence[TensorInfo], TensorInfo | None]] = {}

    def of(
        self, op: Operator, inputs: Sequence[TensorInfo]
    ) -> tuple[Sequence[TensorInfo], TensorInfo | None]:
        """The outputs' infos, and the output as a view, if it is one."""
        key = op, *inputs
        if (known := self._known.get(key)) is None:
            known = self._known[key] = op.validate(*inputs), op.view(*inputs)
        return known


@dataclass(eq=False, slots=True)
class Node:
    op: Operator
    inputs: list[Value]
    outputs: list[Value]

    @staticmethod
    def of(op: Operator, inputs: Sequence[Value], inference: Inference | None = None) -> "Node":
        """A node with new outputs. `op` does not write in place."""
        results, view = (inference or Inference()).of(op, [value.info for value in inputs])
        if view is not None:
            return Node(op, list(inputs), [inputs[0].view(view)])
        return Node(op, list(inputs), [Value(info) for info in results])

    @property
    def allocates(self) -> bool:
        """Whether its outputs are new storages, and neither views nor writes in place."""
        is_view = self.inputs and self.outputs and self.inputs[0].storage is self.outputs[0].storage
        return not is_view and not self.op.writes


@dataclass
class Graph:
    nodes: list[Node]
    outputs: list[Value]
    # Storages that are viewed after the graph has run: by the caller, or by a later block.
    shared: set[Storage] = field(default_factory=set)
    # Storages that half precision must not narrow. The precision pass adds to them.
    needs_float32: set[Storage] = field(default_factory=set)

    def producers(self) -> dict[Value, Node]:
        return {value: node for node in self.nodes for value in node.outputs}

    def readers(self) -> defaultdict[Value, list[Node | None]]:
        """Each value's readers, once for each use. None stands for the graph's caller."""
        found: defaultdict[Value, list[Node | None]] = defaultdict(list)
        for node in self.nodes:
            for value in node.inputs:
                found[value].append(node)
        for value in self.outputs:
            found[value].append(None)
        return found

    def written(self) -> set[Storage]:
        return {node.inputs[n].storage for node in self.nodes for n in node.op.writes}

    def pinned(self) -> set[Storage]:
        """The storages that must exist just as in eager execution, with that dtype and layout."""
        return self.shared | self.written()

    def observable(self) -> set[Storage]:
        """The storages whose identity shows, so that no other may stand in for one."""
        return self.pinned() | {value.storage for value in self.outputs}

    def inputs(self) -> dict[Storage, Value]:
        """The storages that come from outside, each with one of its values."""
        made = self.producers()
        allocated = {x.storage for node in self.nodes if node.allocates for x in node.outputs}
        used = [*(value for node in self.nodes for value in node.inputs), *self.outputs]
        return {
            value.storage: value
            for value in used
            if value not in made and value.constant is None and value.storage not in allocated
        }
