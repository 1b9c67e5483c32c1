"""A graph: nodes in the order in which they were traced, and the values between them."""

from collections import defaultdict
from dataclasses import dataclass

from gcops.core.array import HostArray
from gcops.core.dtypes import DType
from gcops.core.operator import Operator
from gcops.core.shapes import Shape
from gcops.core.tensor_info import TensorInfo


@dataclass(eq=False, slots=True)
class Value:
    """One version of a tensor. A write in place makes a new one."""

    info: TensorInfo
    constant: HostArray | None = None

    @property
    def shape(self) -> Shape:
        return self.info.shape

    @property
    def dtype(self) -> DType:
        return self.info.dtype


@dataclass(eq=False, slots=True)
class Node:
    op: Operator
    inputs: list[Value]
    outputs: list[Value]


@dataclass
class Graph:
    nodes: list[Node]
    outputs: list[Value]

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

    def inputs(self) -> list[Value]:
        """The values that come from outside, constants apart."""
        made = self.producers()
        used = [*(value for node in self.nodes for value in node.inputs), *self.outputs]
        return [x for x in dict.fromkeys(used) if x not in made and x.constant is None]
