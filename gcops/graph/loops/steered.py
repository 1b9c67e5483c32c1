"""Loops that the host steers: it replays a compiled program of one iteration, or of a chunk."""

from collections.abc import Sequence
from dataclasses import field
from functools import partial
from typing import Any

import numpy as np

from gcops.core.array import Array
from gcops.core.backend import apply_all
from gcops.core.cache import LruCache
from gcops.core.dims import upper_bound
from gcops.core.dtypes import NumpyArray
from gcops.core.operator import HostOperator, Operator
from gcops.core.tensor_info import TensorInfo
from gcops.graph.loops.body import Body, LoopOperator
from gcops.graph.loops.counted import Scan, reference_iteration
from gcops.graph.program import CompiledFunction
from gcops.lowering.copy import Assign
from gcops.ops.creation import asarray, copy, empty
from gcops.runtime.tensor import Tensor

# A repeated body is unrolled in the command buffer. This bounds the time that recording takes, and
# the memory of the commands. Iterations share their descriptor sets, except under validation, where
# lavapipe takes one of a process's 65,530 mappings for each dispatch.
MAX_OPERATORS_PER_SUBMIT = 2048
MAX_PROGRAMS = 16  # of one loop
UNBOUNDED = 2**63 - 1  # as a While's count
ITERATIONS = TensorInfo((), np.uint32)


def chunk_length(body: Body) -> int:
    """The most iterations for one submit, or 0 if the body itself needs the host."""
    if any(isinstance(x.op, HostOperator) for x in body.instructions):
        return 0
    return max(MAX_OPERATORS_PER_SUBMIT // _operators_run(body), 1)


def _operators_run(body: Body) -> int:
    """In one iteration, with its copies."""
    inner = (x.op for x in body.instructions if isinstance(x.op, Scan))
    own = len(body.instructions) + body.scanned + len(body.outputs)
    return max(own, 1) + sum(upper_bound(op.count) * _operators_run(op.body) for op in inner)


class SteeredLoop(LoopOperator, HostOperator):
    """It has at least one input, which tells it the device."""

    # A field, so that the copies in which a call's numbers replace Dims all share it.
    programs: LruCache[Scan, CompiledFunction] = field(
        default_factory=partial(LruCache, MAX_PROGRAMS), repr=False, compare=False
    )

    def _program(self, n: int) -> CompiledFunction:
        """Of `n` iterations. It takes the operator's inputs, with `n` rows of the scanned ones."""
        chunk, options = Scan(self.body, n), self.body.options
        if (program := self.programs.get(chunk)) is None:
            function = partial(_iterate, self.body, n)
            precision = "fp16" if options.half_precision else "fp32"
            program = CompiledFunction(function, None, precision, options.like_eager)
            self.programs.put(chunk, program)
        return program

    def _advance(
        self, inputs: list[Array], stacked: Sequence[Array], results: Sequence[Array], start: int
    ) -> None:
        """Takes the results of the iterations from `start` on: new carries, and stacked rows."""
        carries = self.body.carries
        inputs[:carries] = results[:carries]
        for stack, result in zip(stacked, results[carries:], strict=True):
            apply_all(Assign(), stack[start : start + len(result)], result)

    def _begin(self, inputs: Sequence[Tensor]) -> tuple[list[Array], list[Array]]:
        """The inputs, with carries of the loop's own, and memory for the stacked outputs."""
        carries, device = self.body.carries, inputs[0].device
        stacked = [empty((self.count, *x.shape), x.dtype, device) for x in self.body.rows]
        return [*map(copy, inputs[:carries]), *inputs[carries:]], stacked


def _iterate(body: Body, n: int, *inputs: Array) -> Sequence[Array]:
    if n > 1:
        return apply_all(Scan(body, n), *inputs)
    carried, rows, captured = body.split(inputs)
    results = _iterate_once(body, *carried, *(x[0] for x in rows), *captured)
    return [*results[: body.carries], *(x[None] for x in results[body.carries :])]


def _iterate_once(body: Body, *inputs: Array) -> list[Array]:
    """Each result is dense and has memory of its own, so that every call fits the same trace."""
    allocated: set[int] = set()

    def apply(op: Operator, operands: list[Array]) -> Sequence[Array]:
        outputs = apply_all(op, *operands)
        if op.view(*(x.info for x in operands)) is None:
            allocated.update(id(x) for x in outputs if not x.padding)
        return outputs

    results = []
    for result in body.evaluate([*inputs, *body.constants], apply):
        results.append(result if id(result) in allocated else copy(result))
        allocated.discard(id(result))
    return results


class ChunkedScan(SteeredLoop):
    """A scan that is too long for one submit, or has a steered loop in its body."""

    def reference(self, *inputs: NumpyArray, **_: Any) -> list[NumpyArray]:
        return Scan(self.body, self.count).reference(*inputs)

    def run(self, *inputs: Tensor, **_: Any) -> list[Array]:
        state, stacked = self._begin(inputs)
        chunk = max(chunk_length(self.body), 1)
        program = self._program(chunk)
        for start in range(0, self.count, chunk):
            if start:
                inputs[0].device.scheduler.sync()  # or the queue would hold all the commands
            n = min(chunk, self.count - start)
            carried, scanned, captured = self.body.split(state)
            # Copies, since a view at a new offset would be a new trace.
            operands = [*carried, *(copy(x[start : start + n]) for x in scanned), *captured]
            if n == chunk:
                results = program.run(operands, to_host=False)
            else:  # the remainder runs once, so a trace and a recording would not pay
                results = apply_all(Scan(self.body, n), *operands)
            self._advance(state, stacked, results, start)
        return [*state[: self.body.carries], *stacked]


class While(SteeredLoop):
    """Runs while its first carry, a bool, is true, and at most `count` times.

    With stacked outputs it also gives the number of iterations. Rows from there on are not set.
    """

    def infer(self, *inputs: TensorInfo, **_: Any) -> list[TensorInfo]:
        outputs = super().infer(*inputs)
        return [*outputs, ITERATIONS] if self.body.rows else outputs

    def reference(self, *inputs: NumpyArray, **_: Any) -> list[NumpyArray]:
        carried, _scanned, captured = self.body.split(inputs)
        stacked = [np.zeros((self.count, *row.shape), row.dtype) for row in self.body.rows]
        done = 0
        while done < self.count and carried[0]:
            results = reference_iteration(self.body, *carried, *captured)
            carried = results[: len(carried)]
            for stack, row in zip(stacked, results[len(carried) :], strict=True):
                stack[done] = row
            done += 1
        return [*carried, *stacked, np.array(done)] if stacked else [*carried]

    def run(self, *inputs: Tensor, **_: Any) -> list[Array]:
        state, stacked = self._begin(inputs)
        program, done = self._program(1), 0
        while done < self.count and state[0].item():
            self._advance(state, stacked, program.run(state, to_host=False), done)
            done += 1
        carried = state[: self.body.carries]
        if not stacked:
            return carried
        return [*carried, *stacked, asarray(np.array(done, ITERATIONS.dtype), inputs[0].device)]
