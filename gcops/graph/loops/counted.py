"""A loop with a known trip count: its body is lowered once, and its commands are repeated."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from gcops.core.array import HostArray
from gcops.core.backend import Reference
from gcops.core.dtypes import NumpyArray, is_complex
from gcops.core.operator import Layout
from gcops.graph import passes
from gcops.graph.ir import Value
from gcops.graph.loops.body import Body, LoopOperator
from gcops.graph.placement import lower_graph
from gcops.lowering.copy import vector_width
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import Part, split, stand_in
from gcops.spirv.shader import ITERATION


class Scan(LoopOperator):
    layout = Layout.ANY

    def reference(self, *inputs: NumpyArray, **_: Any) -> list[NumpyArray]:
        carried, scanned, captured = self.body.split(inputs)
        stacked = [np.empty((self.count, *row.shape), row.dtype) for row in self.body.rows]
        for n in range(self.count):
            results = reference_iteration(self.body, *carried, *(x[n] for x in scanned), *captured)
            carried = results[: len(carried)]
            for stack, row in zip(stacked, results[len(carried) :], strict=True):
                stack[n] = row
        return [*carried, *stacked]

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        initial, scanned, captured = self.body.split(inputs)
        carried, stacked = outputs[: len(initial)], outputs[len(initial) :]
        for source, target in zip(initial, carried, strict=True):
            plan.copy(source, target)
        if self.count == 0:
            return
        scanned = [x if _first_row(x).info.is_dense else plan.contiguous(x) for x in scanned]

        def bound(part: Part) -> list[View]:
            if part.shape[0] == 1:  # one row is left to the strided copy, which splits it further
                return [stand_in((1,) * x.ndim, x.dtype) for x in (*scanned, *stacked)]
            return [part.of(x) for x in (*scanned, *stacked)]

        for part in split(plan, (self.count,), bound):
            sources, targets = [*map(part.of, scanned)], [*map(part.of, stacked)]
            iteration = partial(self._lower_iteration, plan, carried, sources, captured, targets)
            plan.repeat(part.shape[0], iteration)

    def _lower_iteration(
        self,
        plan: Plan,
        carried: Sequence[View],
        scanned: Sequence[View],
        captured: Sequence[View],
        stacked: Sequence[View],
    ) -> None:
        rows = [plan.empty(x.shape[1:], x.dtype) for x in scanned]
        for source, row in zip(scanned, rows, strict=True):
            _copy_row(plan, source, _as_stack(row), "load_row")

        inputs = {Value(view.info): view for view in (*carried, *rows, *captured)}
        graph = self.body.graph(list(inputs))
        passes.optimize(graph, plan.capabilities, self.body.options)
        results = lower_graph(plan, graph, {x.storage: view for x, view in inputs.items()})

        for row, target in zip(results[len(carried) :], stacked, strict=True):
            dense = row if row.info.is_dense else plan.contiguous(row)
            _copy_row(plan, _as_stack(dense), target, "store_row")
        _update_carries(plan, results[: len(carried)], carried)


def reference_iteration(body: Body, *inputs: NumpyArray) -> list[NumpyArray]:
    with Reference().active():
        return [x.numpy() for x in body.call(*map(HostArray, inputs))]


def _update_carries(plan: Plan, results: Sequence[View], carried: Sequence[View]) -> None:
    """A parallel assignment: a result that is a view of a carry, as in a swap, is saved first."""
    buffers = {x.buffer for x in carried}
    updates = []
    for result, carry in zip(results, carried, strict=True):
        if result.buffer not in buffers:
            updates.append((result, carry))
        elif result.buffer is not carry.buffer or result.info != carry.info:
            saved = plan.allocate(result.info.dense())
            plan.copy(result, saved)
            updates.append((saved, carry))
    for source, carry in updates:
        plan.copy(source, carry, "carry")


def _first_row(stack: View) -> View:
    return stack.seen_as(stack.info.strided(stack.shape[1:], stack.strides[1:]))


def _as_stack(row: View) -> View:
    """A stack of one row, at which every iteration stays."""
    return row.seen_as(row.info.strided((1, *row.shape), (0, *row.strides)))


def _copy_row(plan: Plan, source: View, target: View, name: str) -> None:
    """Copies the present iteration's row, between two stacks of dense rows."""
    size = _first_row(source).size
    if size == 0:
        return
    if source.shape[0] == 1 and target.shape[0] == 1:
        plan.copy(_first_row(source), _first_row(target), name)
        return
    if is_complex(source.dtype):  # the shader moves its parts
        source, target = (x.seen_as(x.info.part(0)) for x in (source, target))
        size *= 2
    source, target = (
        x.seen_as(x.info.strided((x.shape[0], size), (x.strides[0], 1))) for x in (source, target)
    )
    width = vector_width(source, target)
    plan.dispatch(
        "movement/copy_row",
        {"source": source, "target": target},
        name=name,
        threads=size // width,
        constants={"WIDTH": width},
        push={
            "vectors": size // width,
            "iteration": ITERATION,
            "source_stride": source.strides[0] // width,
            "target_stride": target.strides[0] // width,
        },
    )
