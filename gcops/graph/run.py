"""One call's way through a program's tree of blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gcops.core.array import Array, HostArray
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError
from gcops.graph.block import Block, Compiled
from gcops.graph.passes.options import Options
from gcops.graph.target import Target


@dataclass(eq=False)
class Tree:
    """The blocks that have been traced for one kind of arguments."""

    root: Block | None = None
    last_use: dict[int, float] = field(default_factory=dict)  # by register: the deepest reader


class Visit(NamedTuple):
    block: Block
    read_back: NumpyArray  # chooses the next block


class Run:
    """A dry run traces on example arguments, and so leaves the caller's Tensors as they are."""

    def __init__(
        self, tree: Tree, target: Target, options: Options, arguments: Sequence[Any], dry: bool
    ) -> None:
        self.tree, self.target, self.options = tree, target, options
        self.arguments = arguments
        self.registers: dict[int, Any] = dict(enumerate(arguments))
        self.path: list[Visit] = []
        self._dry = dry
        self._private: set[int] = set()

    def follow(self) -> Block | None:
        """Runs the known blocks that end in a read-back. Returns the last one, if it is known."""
        block = self.tree.root
        while block is not None and not block.is_last:
            block = block.branches.get(self.advance(block).tobytes())
        return block

    def advance(self, block: Block) -> NumpyArray:
        """Runs a block that ends in a read-back, and returns the values read."""
        self._enter(block)
        for register in block.overwrites:
            # A host array needs memory on the device that outlasts the block.
            array = self.registers[register]
            is_callers = register not in block.imports and register not in self._private
            if isinstance(array, HostArray) or (self._dry and is_callers):
                self.registers[register] = self.target.private_copy(array)
                self._private.add(register)
        outputs = self._execute(block)
        values: NumpyArray
        if block.host_op is not None:
            results = block.host_op.run(*outputs)
            self.registers.update(zip(block.host_op_results, results, strict=True))
            values = np.empty(0)
        elif block.host_read is not None:
            values = self.registers[block.host_read].numpy()
        else:
            (values,) = outputs
        if self.path:
            self._release(self.path[-1].block)
        self.path.append(Visit(block, values))
        return values

    def finish(self, last: Block) -> list[Any]:
        compiled, inputs = self.prepare(last)
        return compiled.segment.run(inputs)

    def prepare(self, block: Block) -> tuple[Compiled, list[Array]]:
        """The block that is to run next, compiled, and its inputs."""
        if block.captured or block.host_calls or block.imports:
            self._enter(block)
        return self._bind(block)

    def attach(self, block: Block) -> None:
        """Makes a newly traced block the one that follows the present path."""
        depth = len(self.path)
        wanted: dict[Block, list[int]] = {}
        for register, source in block.imports.items():
            wanted.setdefault(source, []).append(register)
        for source, registers in wanted.items():
            source.export(registers)
        # After a write to older memory, no block so far can be run again for a value.
        forever = bool(block.overwrites) and not block.is_last
        for register in (*block.imports, *block.exports):
            known = self.tree.last_use.get(register, 0)
            self.tree.last_use[register] = math.inf if forever else max(known, depth)
        if self.path:
            parent, values = self.path[-1]
            parent.branches.put(values.tobytes(), block)
        else:
            self.tree.root = block

    def backtrack(self, depth: int) -> None:
        """Forgets the path from `depth` on, where a new trace does not do what the old one did."""
        if any(block.overwrites for block, _ in self.path[depth:]):
            raise ArgumentError(
                "compile: when the function was traced again for a new branch, it did not repeat "
                "its earlier steps, which have already written in place. It must do the same "
                "whenever it reads back the same values"
            )
        for block, _ in self.path[depth:]:
            for register in block.allocations:
                self.registers.pop(register, None)
        del self.path[depth:]

    def _enter(self, block: Block) -> None:
        self.registers.update(block.captured)
        for call in block.host_calls:
            call.run(self.registers)
        if block.imports:
            self._recompute({n: x for n, x in block.imports.items() if n not in self.registers})

    def _recompute(self, missing: dict[int, Block]) -> None:
        """Runs earlier blocks again, for values that they did not know would be needed."""
        stale: list[Block] = []
        sources = set(missing.values())
        for block, _ in reversed(self.path):
            if not sources:
                break
            if block in sources:
                sources.remove(block)
                stale.append(block)
                sources.update(x for n, x in block.imports.items() if n not in self.registers)
        for block in reversed(stale):
            self._execute(block)

    def _bind(self, block: Block) -> tuple[Compiled, list[Array]]:
        compiled = block.compile(self.target, self.options)
        return compiled, [self.registers[register] for register in compiled.inputs]

    def _execute(self, block: Block) -> list[Any]:
        if not (block.nodes or block.outputs):
            return []
        compiled, inputs = self._bind(block)
        results = compiled.segment.run(inputs)
        count = len(block.outputs)
        for register, tensor in zip(compiled.exports, results[count:], strict=True):
            self.registers.setdefault(register, tensor)
        return results[:count]

    def _release(self, parent: Block) -> None:
        """Frees what only the block before the present one needed."""
        for register in (*parent.imports, *parent.exports):
            if self.tree.last_use.get(register, 0) < len(self.path):
                self.registers.pop(register, None)
