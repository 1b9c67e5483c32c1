"""A segment: an optimized graph, lowered into one plan and recorded as one submit."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any

from gcops.core.dims import hint
from gcops.core.operator import describe_info
from gcops.core.tensor_info import TensorInfo
from gcops.graph.ir import Graph, Storage, Value
from gcops.graph.placement import lower_graph
from gcops.lowering.ir import SyncOp, View, dispatches
from gcops.lowering.plan import Plan
from gcops.lowering.schedule import schedule
from gcops.runtime.device import Device
from gcops.runtime.replay import Replay


class Delivery(Enum):
    """How a segment hands over an output."""

    VIEW = auto()  # where it lies in its storage, which is shared
    CONTIGUOUS = auto()
    HOST = auto()


class Segment:
    """It runs on an array for each of `inputs`. Those in `on_host` are uploaded in its submit."""

    def __init__(
        self,
        device: Device,
        graph: Graph,
        on_host: Mapping[Storage, TensorInfo],
        deliveries: Sequence[Delivery],
    ) -> None:
        plan, inputs = Plan(device.capabilities), graph.inputs()
        self.inputs, self.nodes = list(inputs), graph.nodes
        storages = {x: _bind_input(plan, value, on_host.get(x)) for x, value in inputs.items()}
        outputs = lower_graph(plan, graph, storages)

        owners = {storages[x].buffer: x for x in (*inputs, *graph.shared) if x in storages}
        results = []
        for value, view, delivery in zip(graph.outputs, outputs, deliveries, strict=True):
            # The caller may write to a result, so it shares no memory that it wouldn't eagerly.
            is_own = owners.setdefault(view.buffer, value.storage) is value.storage
            results.append(_deliver(plan, view, delivery, is_own and view.buffer.constant is None))
        steps = (step for step in plan.steps if step is not SyncOp.FLUSH)
        self.replay = Replay(device, schedule(steps, plan.externals, results))
        self.run = self.replay.run
        self._arena_bytes = hint(self.replay.schedule.workspace)

    def describe(self) -> dict[str, Any]:
        planned = self.replay.schedule
        return {
            "nodes": [
                {
                    "operator": node.op.name,
                    "attributes": node.op.attributes(),
                    "outputs": [describe_info(value.info) for value in node.outputs],
                }
                for node in self.nodes
            ],
            "dispatches": [step.name for step in dispatches(planned.steps)],
            "barriers": planned.steps.count(SyncOp.BARRIER),
            "arena bytes": self._arena_bytes,
            "live bytes": planned.live_bytes,
        }


def _bind_input(plan: Plan, value: Value, on_host: TensorInfo | None) -> View:
    if on_host is None:
        return plan.external(value.info)
    view = plan.allocate(on_host)
    plan.transfer(plan.external(on_host, on_host=True), view)
    return view


def _deliver(plan: Plan, view: View, delivery: Delivery, is_own: bool) -> View:
    if delivery is Delivery.VIEW:
        return view
    to_host = delivery is Delivery.HOST
    if not view.info.is_dense and (to_host or not view.padding):
        view = plan.contiguous(view)
        is_own = view.buffer.constant is None
    if is_own and not to_host:
        return view
    copy = plan.allocate(view.info.dense(), to_host)
    plan.transfer(view, copy)
    return copy
