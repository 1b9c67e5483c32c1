"""A segment: an optimized graph, lowered into one plan and recorded as one submit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any

from gcops.core.dims import hint, is_dim
from gcops.core.operator import describe_info
from gcops.core.tensor_info import TensorInfo
from gcops.graph.ir import Graph, Storage, Value
from gcops.graph.placement import lower_graph
from gcops.lowering.builder import WORD_BYTES
from gcops.lowering.ir import SyncOp, View, VirtualBuffer, dispatches
from gcops.lowering.plan import Plan
from gcops.lowering.schedule import schedule
from gcops.runtime.device import Device
from gcops.runtime.replay import Replay

# A kernel stores a result of up to so many bytes straight into the host's memory. A transfer and
# its barriers would take an H200 10 us.
MAX_STORED_ON_HOST = 64 << 10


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
        stored_once = _stored_once(plan, outputs) if Delivery.HOST in deliveries else set()
        results = []
        for value, view, delivery in zip(graph.outputs, outputs, deliveries, strict=True):
            # The caller may write to a result, so it shares no memory that it wouldn't eagerly.
            is_own = owners.setdefault(view.buffer, value.storage) is value.storage
            if delivery is Delivery.HOST:
                view = _on_host(plan, view, may_move=view.buffer in stored_once)
            elif delivery is Delivery.CONTIGUOUS:
                view = _contiguous(plan, view, is_own and view.buffer.constant is None)
            results.append(view)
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


def _stored_once(plan: Plan, outputs: Sequence[View]) -> set[VirtualBuffer]:
    """The small outputs that one kernel stores, and that nothing else uses."""
    # Without narrow storage, a kernel stores such elements through atomics.
    narrowest = 1 if "narrow_storage" in plan.capabilities.features else WORD_BYTES
    small = [
        x.buffer
        for x in outputs
        if not is_dim(x.nbytes) and x.nbytes <= MAX_STORED_ON_HOST and x.dtype.itemsize >= narrowest
    ]
    if not small:
        return set()
    ranges = (x for step in plan.steps if not isinstance(step, SyncOp) for x in step.ranges if x)
    bound = Counter(x.buffer.resolve()[0] for x in ranges)
    returned = Counter(x.buffer.resolve()[0] for x in outputs)
    return {buffer for buffer in small if bound[buffer] == returned[buffer] == 1}


def _on_host(plan: Plan, view: View, may_move: bool) -> View:
    target = plan.allocate(view.info.dense(), on_host=True)
    if not (may_move and plan.place(view, target)):
        plan.transfer(view if view.info.is_dense else plan.contiguous(view), target)
    return target


def _contiguous(plan: Plan, view: View, is_own: bool) -> View:
    if not view.info.is_dense and not view.padding:
        view = plan.contiguous(view)
        is_own = view.buffer.constant is None
    if is_own:
        return view
    copy = plan.allocate(view.info.dense())
    plan.transfer(view, copy)
    return copy
