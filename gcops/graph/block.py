"""A block: what a function does between two read-backs. A program is a tree of them.

Blocks pass storages to each other in numbered registers. A block exports those that a later block
is known to use, so that all the others can be fused away or share its arena.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gcops.core.array import Array
from gcops.core.cache import LruCache
from gcops.core.guards import Guard, Guards
from gcops.core.operator import HostOperator
from gcops.core.tensor_info import TensorInfo
from gcops.graph import passes
from gcops.graph.ir import Graph, Node, Storage, Value
from gcops.graph.passes.options import Options
from gcops.graph.scalars import HostCall
from gcops.graph.segment import Delivery, Segment
from gcops.graph.specializations import Specializations
from gcops.graph.target import Target

MAX_BRANCHES = 8


class Compiled(NamedTuple):
    segment: Segment
    inputs: list[int]  # registers
    exports: frozenset[int]  # they follow the block's own outputs, in this set's order
    needs_float32: set[int]  # among the exports


class _Optimized(NamedTuple):
    graph: Graph
    assumed: object  # all that the passes saw but the nodes
    guards: list[Guard]


@dataclass(eq=False)
class Block:
    """The last block's outputs are the function's results. Any other's is the value read back."""

    # What happens before the nodes run.
    host_calls: list[HostCall] = field(default_factory=list)
    captured: dict[int, Array] = field(default_factory=dict)  # closed-over Tensors, by register

    nodes: list[Node] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    shared: set[Storage] = field(default_factory=set)

    registers: dict[Storage, int] = field(default_factory=dict)  # of the storages that it uses
    on_host: dict[Storage, TensorInfo] = field(default_factory=dict)
    allocations: dict[int, Value] = field(default_factory=dict)  # each whole, as it ends up
    imports: dict[int, Block] = field(default_factory=dict)  # registers, with who allocates each
    exports: frozenset[int] = frozenset()

    # Registers of older storages that it writes in place. If there are any, it can't run twice.
    overwrites: list[int] = field(default_factory=list)
    keeps: frozenset[int] = frozenset()  # in that case: the registers that any later block may use
    host_read: int | None = None  # the register that is read back, if that is on the host anyway
    reads_extents: bool = False  # in a shape class, what it reads back becomes symbols
    host_op: HostOperator | None = None  # takes the outputs, in the place of a read-back
    host_op_results: list[int] = field(default_factory=list)  # registers

    is_last: bool = False
    result: Any = None  # in the last block: the structure of the function's result
    # By the values read back. Each block there has the guards under which it was traced.
    branches: LruCache[bytes, Specializations[Block]] = field(
        default_factory=lambda: LruCache(MAX_BRANCHES)
    )
    compiled: Specializations[Compiled] = field(default_factory=Specializations)
    _latest_graph: _Optimized | None = None

    def export(self, registers: Iterable[int]) -> None:
        if not self.exports.issuperset(registers := list(registers)):
            self.exports, self.compiled = self.exports.union(registers), Specializations()

    def compile(self, target: Target, options: Options, guards: Guards) -> Compiled:
        """Leaves in `guards`, which are active, what the result holds for."""
        exports = self.exports
        graph = self._optimized(exports, target, options, guards)
        deliveries = [*self.deliveries, *(Delivery.VIEW for _ in exports)]
        segment = target.segment(graph, self.on_host, deliveries)
        return Compiled(
            segment,
            [self.registers[storage] for storage in segment.inputs],
            exports,
            {n for n in exports if self.allocations[n].storage in graph.needs_float32},
        )

    def _optimized(
        self, exports: frozenset[int], target: Target, options: Options, guards: Guards
    ) -> Graph:
        """A new size class mostly needs only other kernels, and so takes the last plan's graph."""
        needs_float32 = frozenset(self._imports_that_need_float32())
        assumed, known = (tuple(exports), needs_float32, target.capabilities), self._latest_graph
        if known and known.assumed == assumed and guards.adopt(known.guards):
            return known.graph
        exported = [self.allocations[register] for register in exports]
        graph = Graph(
            [Node(node.op, list(node.inputs), list(node.outputs)) for node in self.nodes],
            [*self.outputs, *exported],
            shared=self.shared | {value.storage for value in exported},
            needs_float32=set(needs_float32),
        )
        # What is read back must not change when the block is compiled again with more exports.
        passes.optimize(graph, target.capabilities, options._replace(repeatable=not self.is_last))
        self._latest_graph = _Optimized(graph, assumed, list(guards.recorded.values()))
        return graph

    def _imports_that_need_float32(self) -> Iterator[Storage]:
        for storage, register in self.registers.items():
            source = self.imports.get(register)
            if (
                source
                and (compiled := source.compiled.latest)
                and register in compiled.needs_float32
            ):
                yield storage

    def signature(self, target: Target) -> list[Any]:
        """Equal for two traces of the block that do the same."""

        # A view of a constant has no register, and is known by the node that makes it.
        makers = {x.storage: f"node {n}" for n, node in enumerate(self.nodes) for x in node.outputs}

        def key(value: Value) -> Any:
            if value.constant is not None:
                return id(value.constant)
            storage = value.storage
            return self.registers.get(storage, makers.get(storage)), value.version, value.info

        return [
            [(call.register, call.function, repr(call.arguments)) for call in self.host_calls],
            {register: target.memory_id(tensor) for register, tensor in self.captured.items()},
            [(node.op, *map(key, node.inputs)) for node in self.nodes],
            [*map(key, self.outputs), self.host_read, self.host_op, self.reads_extents],
        ]
