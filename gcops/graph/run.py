"""One call's way through a program's tree of blocks."""

from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gcops.core.array import Array, HostArray
from gcops.core.dim_evaluation import Condition
from gcops.core.dim_substitution import substituted
from gcops.core.dims import Symbols, hint
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError, UnsupportedError
from gcops.core.guards import Guard, Guards
from gcops.core.shapes import Shape
from gcops.graph.block import Block, Compiled
from gcops.graph.collector import collector_paused
from gcops.graph.passes.options import Options
from gcops.graph.scalars import SYMBOL_VALUES
from gcops.graph.shape_classes import MIN_SYMBOL, ShapeClass
from gcops.graph.specializations import Specializations
from gcops.graph.target import Target

NO_SYMBOLS = Symbols()


@dataclass(eq=False)
class Tree:
    """The blocks that have been traced for one shape of arguments, or for a class of shapes."""

    shapes: ShapeClass | None = None
    roots: Specializations[Block] = field(default_factory=Specializations)
    last_use: dict[int, int] = field(default_factory=dict)  # by register: the deepest reader
    reads_indices: bool = False  # whether `x[n]` reads a number `n` back, so as to be a view
    compilations: int = 0  # traces and plans, with those that have been evicted


class Visit(NamedTuple):
    block: Block
    values: Shape  # of the symbols, as it began
    read_back: NumpyArray
    branch: bytes  # chooses the next block


class Run:
    """A dry run traces on example arguments, and so leaves the caller's Tensors as they are."""

    def __init__(
        self,
        tree: Tree,
        target: Target,
        options: Options,
        arguments: Sequence[Any],
        values: Shape,
        dry: bool,
        events: MutableSequence[dict[str, Any]],
    ) -> None:
        self.tree, self.target, self.options, self.arguments = tree, target, options, arguments
        self.values = values  # of the symbols: those of the arguments, then those read back
        self.registers: dict[int, Any] = dict(enumerate(arguments))
        self.path: list[Visit] = []
        self._dry, self._events = dry, events
        self._private: set[int] = set()
        self._kept: frozenset[int] = frozenset()  # can't be computed again, since the last write
        self._last_compiled: Compiled | None = None

    def follow(self) -> Block | None:
        """Runs the known blocks that end in a read-back. Returns the last one, if it is known."""
        block = self.tree.roots.find(self.values)
        while block is not None and not block.is_last:
            self.advance(block)
            known = self._next_blocks()
            block = known.find(self.values) if known else None
        return block

    def _next_blocks(self) -> Specializations[Block] | None:
        return (
            self.path[-1].block.branches.get(self.path[-1].branch) if self.path else self.tree.roots
        )

    def miss(self) -> str | None:
        """Why no known block follows the present path, if any has been traced."""
        known = self._next_blocks()
        return known.failure(self.values) if known else "a new value was read back"

    @property
    def can_generalize(self) -> bool:
        """Whether it stopped at a new extent that was read back, and could start again."""
        return bool(self.path) and self.path[-1].block.reads_extents and not self._has_overwritten()

    def _has_overwritten(self, depth: int = 0) -> bool:
        """Whether a block from `depth` on has written to older memory, which can't be undone."""
        return any(visit.block.overwrites for visit in self.path[depth:])

    def note(self, work: str, reason: str) -> None:
        self.tree.compilations += 1
        shapes = [list(x.shape) for x in self.arguments if isinstance(x, Array)]
        symbolic = self.tree.shapes is not None
        self._events.append(
            {"work": work, "shapes": shapes, "symbolic": symbolic, "reason": reason}
        )

    def guards(self, values: Shape) -> Guards:
        return Guards(self.tree.shapes.symbols if self.tree.shapes else NO_SYMBOLS, values)

    def advance(self, block: Block) -> None:
        """Runs a block that ends in a read-back, and adds it to the path."""
        self._enter(block)
        for register in block.overwrites:
            # A host array needs memory on the device that outlasts the block.
            array = self.registers[register]
            is_callers = register not in block.imports and register not in self._private
            if isinstance(array, HostArray) or (self._dry and is_callers):
                self.registers[register] = self.target.private_copy(array)
                self._private.add(register)
        outputs = self._execute(block, self.values)
        values: NumpyArray
        if block.host_op is not None:
            with self.guards(self.values).active():
                results = substituted(block.host_op, hint).run(*outputs)
            self.registers.update(zip(block.host_op_results, results, strict=True))
            values = np.empty(0)
        elif block.host_read is not None:
            values = self.registers[block.host_read].numpy()
        else:
            (values,) = outputs
        if block.overwrites:
            for register in self._kept - block.keeps:
                self.registers.pop(register, None)
            self._kept = block.keeps
        if self.path:
            self._release(self.path[-1].block)
        branch, symbols = values, []
        if block.reads_extents and self.tree.shapes:
            branch = np.minimum(values, MIN_SYMBOL)
            symbols = [int(x) for x in values.flat if x >= MIN_SYMBOL]
        self.path.append(Visit(block, self.values, values, branch.tobytes()))
        self.values += tuple(symbols)

    def finish(self, last: Block) -> list[Any]:
        self._enter(last)
        compiled = self._last_compiled or self._compiled(last, self.values)
        return compiled.segment.run(self._inputs(compiled), self.values)

    def prepare(self, block: Block) -> tuple[Compiled, list[Array]]:
        """The block that is to run next, compiled, and its inputs."""
        self._enter(block)
        return self._bind(block, self.values)

    def revisit(self, block: Block, values: Shape) -> tuple[Compiled, list[Array]]:
        """Like `prepare`, for a block on the path."""
        self._recompute({n: x for n, x in block.imports.items() if n not in self.registers})
        return self._bind(block, values)

    def compile(self, last: Block) -> None:
        """Compiles the last block now, so that whatever is wrong with it shows."""
        self._last_compiled = last.compiled.find(self.values) or self.prepare(last)[0]

    def attach(self, block: Block, guards: Sequence[Guard]) -> None:
        """Makes a newly traced block the one that follows the present path."""
        if self.tree.shapes and block.overwrites and not block.is_last:
            # The call could no longer start again with ints, if that turned out to be needed.
            raise UnsupportedError("it writes in place before a read-back")
        depth = len(self.path)
        wanted: dict[Block, list[int]] = {}
        for register, source in block.imports.items():
            wanted.setdefault(source, []).append(register)
        for source, registers in wanted.items():
            source.export(registers)
        for register in (*block.imports, *block.exports):
            self.tree.last_use[register] = max(self.tree.last_use.get(register, 0), depth)
        known = self._next_blocks()
        if known is None:
            known = self.path[-1].block.branches.put(self.path[-1].branch, Specializations())
        known.add(Condition(guards), block)

    def backtrack(self, depth: int) -> None:
        """Forgets the path from `depth` on, where a new trace does not do what the old one did."""
        if self._has_overwritten(depth):
            raise _not_repeated()
        for visit in reversed(self.path[depth:]):
            self.values = visit.values
            for register in visit.block.allocations:
                self.registers.pop(register, None)
        del self.path[depth:]

    def read_indices(self) -> None:
        """Starts again, for a trace in which `x[n]` is a view."""
        if self._has_overwritten():
            raise ArgumentError(
                "compile: x[n] is a copy where n is a number among the arguments. That would show "
                "here, and the call has already written in place, so it can't start again. "
                "Write x[int(n)], which is a view, and is traced for each n"
            )
        self.backtrack(0)
        self.registers = dict(enumerate(self.arguments))
        self.tree.reads_indices = True

    def _enter(self, block: Block) -> None:
        if not (block.captured or block.host_calls or block.imports):
            return
        self.registers.update(block.captured)
        self.registers[SYMBOL_VALUES.number] = self.values
        for call in block.host_calls:
            call.run(self.registers)
        if block.imports:
            missing = {n: x for n, x in block.imports.items() if n not in self.registers}
            self._check_repeatable(set(missing.values()))
            self._recompute(missing)

    def _check_repeatable(self, sources: set[Block]) -> None:
        """A block can't run again once it, or a later one, has written to older memory."""
        for visit in reversed(self.path):
            if not sources:
                break
            if visit.block.overwrites:
                raise _not_repeated()
            sources.discard(visit.block)

    def _recompute(self, missing: dict[int, Block]) -> None:
        """Runs earlier blocks again, for values that they did not know would be needed."""
        stale: list[Visit] = []
        sources = set(missing.values())
        for visit in reversed(self.path):
            if not sources:
                break
            if (block := visit.block) in sources:
                sources.remove(block)
                stale.append(visit)
                sources.update(x for n, x in block.imports.items() if n not in self.registers)
        for visit in reversed(stale):
            self._execute(visit.block, visit.values)

    def _bind(self, block: Block, values: Shape) -> tuple[Compiled, list[Array]]:
        compiled = self._compiled(block, values)
        return compiled, self._inputs(compiled)

    def _inputs(self, compiled: Compiled) -> list[Array]:
        return [self.registers[register] for register in compiled.inputs]

    def _compiled(self, block: Block, values: Shape) -> Compiled:
        known = block.compiled
        if (compiled := known.find(values)) is None:
            if reason := known.failure(values):
                self.note("plan", reason)
            with collector_paused(), (guards := self.guards(values)).active():
                compiled = block.compile(self.target, self.options, guards)
            known.add(Condition(guards.recorded.values()), compiled)
        return compiled

    def _execute(self, block: Block, values: Shape) -> list[Any]:
        if not (block.nodes or block.outputs):
            return []
        compiled, inputs = self._bind(block, values)
        results = compiled.segment.run(inputs, values)
        count = len(block.outputs)
        for register, tensor in zip(compiled.exports, results[count:], strict=True):
            self.registers.setdefault(register, tensor)
        return results[:count]

    def _release(self, parent: Block) -> None:
        """Frees what only the block before the present one needed."""
        for register in (*parent.imports, *parent.exports):
            if self.tree.last_use.get(register, 0) < len(self.path) and register not in self._kept:
                self.registers.pop(register, None)


def _not_repeated() -> ArgumentError:
    return ArgumentError(
        "compile: when the function was traced again for a new branch, it did not repeat "
        "its earlier steps, which have already written in place. It must do the same "
        "whenever it reads back the same values"
    )
