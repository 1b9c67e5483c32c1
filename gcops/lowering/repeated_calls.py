"""Lowers an operator once for each layout of its operands, since a model's layers repeat."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import NamedTuple

from gcops.core.operator import Operator
from gcops.lowering.ir import Range, Repeat, Step, SyncOp, View, VirtualBuffer
from gcops.lowering.plan import Plan

_state_of = attrgetter(*(field.name for field in fields(VirtualBuffer)))


class _Lowered(NamedTuple):
    operands: list[VirtualBuffer]
    scratch: dict[VirtualBuffer, VirtualBuffer]  # each with a copy of its state after the call
    steps: list[Step]
    outputs: Sequence[View]


class RepeatedCalls:
    """`Plan.call` and `Plan.copy`, but a repeated call copies its steps onto the new buffers."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._known: dict[object, _Lowered] = {}

    def call(
        self,
        op: Operator,
        *inputs: View,
        outputs: Sequence[View] | None = None,
        choose_layout: bool = False,
    ) -> Sequence[View]:
        def lower() -> Sequence[View]:
            return self._plan.call(op, *inputs, outputs=outputs, choose_layout=choose_layout)

        return self._once((op, len(inputs), choose_layout), [*inputs, *(outputs or ())], lower)

    def copy(self, source: View, target: View, name: str) -> None:
        def lower() -> Sequence[View]:
            self._plan.copy(source, target, name)
            return ()

        self._once(name, [source, target], lower)

    def _once(
        self, work: object, views: Sequence[View], lower: Callable[[], Sequence[View]]
    ) -> Sequence[View]:
        numbers: dict[VirtualBuffer, int] = {}
        layouts = [
            (x.info, numbers.setdefault(x.buffer, len(numbers)), x.buffer.constant is None)
            for x in views
        ]
        plan, operands, key = self._plan, list(numbers), (work, *layouts)
        if (known := self._known.get(key)) is not None:
            return self._repeat(known, operands)

        first_step, first_read = len(plan.steps), len(plan.constants_read)
        places = [x.alias_of for x in operands]
        results = lower()
        # Steps that depend on an operand's values, or have moved it, suit no other operand.
        is_general = numbers.keys().isdisjoint(plan.constants_read[first_read:])
        if is_general and places == [x.alias_of for x in operands]:
            steps = plan.steps[first_step:]
            self._known[key] = _Lowered(
                operands, _scratch(steps, results, operands), steps, results
            )
        return results

    def _repeat(self, known: _Lowered, operands: list[VirtualBuffer]) -> list[View]:
        scratch = {old: _clone(state) for old, state in known.scratch.items()}
        buffers = dict(zip(known.operands, operands, strict=True)) | scratch
        for buffer in scratch.values():
            if buffer.alias_of:
                buffer.alias_of = buffers[buffer.alias_of[0]], buffer.alias_of[1]
        self._plan.steps += (_on(buffers, step) for step in known.steps)
        return [View(buffers.get(x.buffer, x.buffer), x.info) for x in known.outputs]


def _clone(buffer: VirtualBuffer) -> VirtualBuffer:
    return VirtualBuffer(*_state_of(buffer))  # `dataclasses.replace` takes five times as long


def _scratch(
    steps: Sequence[Step], results: Sequence[View], operands: Sequence[VirtualBuffer]
) -> dict[VirtualBuffer, VirtualBuffer]:
    ranges = (x for step in steps if not isinstance(step, SyncOp) for x in step.ranges if x)
    used = [*(x.buffer for x in ranges), *(x.buffer for x in results)]
    scratch = {}
    while used:
        buffer = used.pop()
        if buffer.constant is None and buffer not in scratch and buffer not in operands:
            scratch[buffer] = _clone(buffer)
            if buffer.alias_of:
                used.append(buffer.alias_of[0])
    return scratch


def _on(buffers: dict[VirtualBuffer, VirtualBuffer], step: Step) -> Step:
    if isinstance(step, SyncOp):
        return step
    if isinstance(step, Repeat):
        return Repeat(step.count, tuple(_on(buffers, x) for x in step.body))
    ranges = [x and Range(buffers.get(x.buffer, x.buffer), *x[1:]) for x in step.ranges]
    return step._replace(ranges=tuple(ranges))  # type: ignore[arg-type]
