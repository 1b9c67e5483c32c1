"""A segment: a graph with no read-back inside it, planned and recorded as one submit."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from gcops_native import vulkan

from gcops.core.array import Array, HostArray
from gcops.core.operator import describe_info
from gcops.graph.ir import Graph, Value
from gcops.graph.placement import Placement
from gcops.lowering.ir import Dispatch, SyncOp, View
from gcops.lowering.plan import Plan
from gcops.lowering.schedule import schedule
from gcops.runtime.device import Device
from gcops.runtime.executor import Executable
from gcops.runtime.tensor import Tensor
from gcops.runtime.transfers import stage


class Segment:
    """`from_host` names the inputs that come as host arrays. They travel in the same submit.

    The outputs of a `final` segment reach the caller, so they are dense, or `to_host`.
    """

    def __init__(
        self,
        device: Device,
        graph: Graph,
        from_host: Collection[Value],
        *,
        final: bool,
        to_host: bool = False,
    ) -> None:
        self.device, self.to_host = device, to_host
        self.inputs = graph.inputs()
        self.nodes = graph.nodes
        plan = Plan(device.capabilities)
        views = {value: _bring(plan, value, value in from_host) for value in self.inputs}

        def view_of(value: Value) -> View:
            return views[value] if value.constant is None else plan.constant(value.constant)

        placement = Placement(plan, graph, returned=set(graph.outputs) if final else set())
        for node in graph.nodes:
            inputs = [view_of(value) for value in node.inputs]
            for view in inputs:
                device.capabilities.check_dtype(node.op.name, view.dtype)
            views.update(zip(node.outputs, placement.lower(node, inputs), strict=True))

        results = [view_of(value) for value in graph.outputs]
        results = [_hand_over(plan, view, to_host) for view in results] if final else results
        steps = (step for step in plan.steps if step is not SyncOp.FLUSH)
        self.executable = Executable(device, schedule(steps, plan.externals, results))
        self._recording = vulkan.Recording(self.executable.commands)

    def buffers(self, inputs: Sequence[Array]) -> list[vulkan.Buffer]:
        given = [
            x._buffer if isinstance(x, Tensor) else stage(self.device, x.numpy()) for x in inputs
        ]
        return self.executable.allocate(self.device, given)

    def run(self, inputs: Sequence[Array]) -> Sequence[Array]:
        buffers = self.buffers(inputs)
        self.device.scheduler._replay(self.executable.commands, self._recording, buffers)
        results = self.executable.results(self.device, buffers)
        if not self.to_host:
            return results
        self.device.scheduler.sync()
        return [
            HostArray(np.ndarray(x.shape, x.dtype, x._buffer.host_bytes().data).copy())
            for x in results
        ]

    def describe(self) -> dict[str, Any]:
        planned = self.executable.schedule
        return {
            "nodes": [
                {
                    "operator": node.op.name,
                    "attributes": node.op.attributes(),
                    "outputs": [describe_info(value.info) for value in node.outputs],
                }
                for node in self.nodes
            ],
            "dispatches": [step.name for step in planned.steps if isinstance(step, Dispatch)],
            "barriers": planned.steps.count(SyncOp.BARRIER),
            "arena bytes": planned.workspace,
            "live bytes": planned.live_bytes,
        }


def _bring(plan: Plan, value: Value, from_host: bool) -> View:
    given = plan.external(value.info, from_host)
    if not from_host:
        return given
    view = plan.allocate(value.info)
    plan.transfer(given, view)
    return view


def _hand_over(plan: Plan, view: View, to_host: bool) -> View:
    if not view.info.is_dense and (to_host or not view.padding):
        view = plan.contiguous(view)
    if not to_host and view.buffer.constant is None:
        return view
    # The caller may write to what it gets, so a constant goes out as a copy.
    copy = plan.allocate(view.info.dense(), to_host)
    plan.transfer(view, copy)
    return copy
