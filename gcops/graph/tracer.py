"""Traces a Python function into stages.

Reading a traced value (for a shape that depends on data, or for control flow) ends a segment: the
nodes so far are compiled and run, and tracing goes on with the values known.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from gcops.core.array import Array, HostArray
from gcops.core.backend import Backend
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError
from gcops.core.operator import Operator
from gcops.graph.folding import fold_by_kernel, fold_by_reference
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.segment import Segment
from gcops.graph.stages import Run, Stage
from gcops.lowering.composite import Composite
from gcops.runtime.device import Device
from gcops.runtime.eager import device_of
from gcops.runtime.tensor import Tensor, to_device


class Traced(Array):
    """Stands for a tensor while a function is traced."""

    __slots__ = ("tracer", "value")

    def __init__(self, tracer: Tracer, value: Value) -> None:
        self.tracer, self.value, self.info = tracer, value, value.info

    def numpy(self) -> NumpyArray:
        return self.tracer.read(self)


class Position(NamedTuple):
    """In a function's result, the place of its n-th tensor."""

    n: int


class ConstantWrittenError(Exception):
    """The function writes in place, so that it must be traced again with no constants folded."""


class RehearsalOverError(Exception):
    """Tracing could go on only by running a write to one of the caller's Tensors."""


def map_leaves(function: Callable[[Any], Any], result: Any) -> Any:
    if isinstance(result, dict):
        return {key: map_leaves(function, item) for key, item in result.items()}
    if isinstance(result, list | tuple) and not isinstance(result, Position):
        items = [map_leaves(function, item) for item in result]
        return getattr(type(result), "_make", type(result))(items)
    return function(result)


class Tracer(Backend):
    def __init__(
        self,
        device: Device,
        run: Run,
        optimize: Callable[[Graph], None],
        *,
        fold_constants: bool,
        to_host: bool,
    ) -> None:
        self._device, self._run, self._optimize = device, run, optimize
        self._fold_constants, self._to_host = fold_constants, to_host
        self._nodes: list[Node] = []
        self._serials = itertools.count()
        self._handles: WeakValueDictionary[int, Traced] = WeakValueDictionary()
        self._numbers = itertools.count()
        self._registers: dict[Value, int] = {}
        self._from_host: set[Value] = set()
        self._closed_over: dict[int, tuple[Tensor, Traced]] = {}
        self._captured: dict[int, Array] = {}
        self._known: dict[Value, NumpyArray] = {}
        self._variables: list[Tensor] = []
        self._callers: set[Value] = set()  # those that live in the caller's Tensors
        self._writes_callers = False
        self._stages = 0
        self._finished = False
        self.first: Stage | None = None

    def trace(self, function: Callable[..., Any], inputs: Sequence[Array]) -> Stage:
        """Returns the last stage, which has not run yet."""
        try:
            with self.active():
                result = function(*map(self._outside, inputs))
        finally:
            self._finished = True
        outputs: list[Value] = []

        def position(leaf: Any) -> Any:
            if not isinstance(leaf, Array):
                return leaf
            outputs.append(self._value(leaf))
            return Position(len(outputs) - 1)

        pattern = map_leaves(position, result)
        stage = self._compile(outputs, final=True)
        stage.result = pattern
        self._attach(stage)
        return stage

    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> Sequence[Array]:
        values = [self._value(x) for x in inputs]
        if any(values[n].constant is not None for n in op.writes):
            if self._fold_constants:
                raise ConstantWrittenError
            raise ArgumentError(f"{op.name}: writes in place, which a constant doesn't allow")
        folded = fold_by_kernel(op, values)
        if folded is None and self._fold_constants:
            folded = fold_by_reference(op, values)
        if folded is not None:
            return folded

        infos = [value.info for value in values]
        results = op.validate(*infos)
        if (
            isinstance(op, Composite)
            and type(op).lower is Composite.lower
            and type(op).has_kernel is Composite.has_kernel
        ):
            return op.composed(*inputs)  # so that its parts fold and fuse
        alias = op.view(*infos)
        outputs = [Value(info) for info in (results if alias is None else [alias])]
        self._nodes.append(Node(op, values, outputs))
        if not op.writes:
            if alias is not None and values[0] in self._callers:
                self._callers.update(outputs)
            return [self._handle(value) for value in outputs]
        self._known.clear()
        written = [self._traced(inputs[n]) for n in op.writes]
        for handle, version in zip(written, outputs, strict=True):
            if handle.value in self._callers:
                self._callers.add(version)
                self._writes_callers = True
            handle.value = version
        return written

    def variable(self, initial: HostArray) -> Tensor:
        self._variables.append(to_device(initial, self._device))
        return self._variables[-1]

    def read(self, handle: Traced) -> NumpyArray:
        if self._finished:
            raise ArgumentError(f"{handle} exists only inside gcops.compile")
        if handle.value not in self._known:
            with Backend.default.active():
                self._known[handle.value] = self._cut(handle.value)
        return self._known[handle.value].copy()

    def _cut(self, guard: Value) -> NumpyArray:
        if self._writes_callers and self._run.rehearsal:
            raise RehearsalOverError
        if self._writes_callers and self._fold_constants:
            raise ConstantWrittenError  # now, since starting over later would write twice
        live = {handle.value: None for handle in list(self._handles.values())}
        outputs = [value for value in live if value not in self._registers]
        if self._stages < len(self._run.done):
            stage = self._run.done[self._stages][0]  # it ran before this trace began
            self._registers.update(zip(outputs, stage.writes, strict=True))
            self._numbers = itertools.count(max([next(self._numbers) - 1, *stage.writes]) + 1)
        else:
            stage = self._compile(outputs, final=False)
            self._registers.update(zip(outputs, stage.writes, strict=True))
            stage.guard = self._registers[guard]
            stage.drops = [n for value, n in self._registers.items() if value not in live]
            self._run.advance(stage)
            self._attach(stage)
        for value, info in zip(outputs, stage.output_infos, strict=True):
            value.info = info
        self._registers = {value: n for value, n in self._registers.items() if value in live}
        self._nodes, self._captured = [], {}
        self._stages += 1
        return self._run.done[self._stages - 1][1]

    def _compile(self, outputs: list[Value], final: bool) -> Stage:
        graph = Graph(self._nodes, list(outputs))
        self._optimize(graph)
        to_host = final and self._to_host
        segment = Segment(self._device, graph, self._from_host, final=final, to_host=to_host)
        reads = [self._registers[value] for value in segment.inputs]
        return Stage(segment, self._captured, reads, [next(self._numbers) for _ in outputs])

    def _attach(self, stage: Stage) -> None:
        if self._stages == 0:
            self.first = stage
        else:
            parent, values = self._run.done[self._stages - 1]
            parent.branches.put(values.tobytes(), stage)

    def _handle(self, value: Value) -> Traced:
        handle = self._handles[next(self._serials)] = Traced(self, value)
        return handle

    def _outside(self, array: Array) -> Traced:
        """A handle on an input or a captured Tensor, which gets the next register."""
        value = Value(array.info)
        self._registers[value] = next(self._numbers)
        if isinstance(array, HostArray):
            self._from_host.add(value)
        elif not any(array is variable for variable in self._variables):
            self._callers.add(value)
        return self._handle(value)

    def _traced(self, array: Array) -> Traced:
        if isinstance(array, Tensor):
            if id(array) not in self._closed_over:
                device_of("compile", [array], self._device)
                handle = self._outside(array)
                self._closed_over[id(array)] = array, handle
                self._captured[self._registers[handle.value]] = array
            return self._closed_over[id(array)][1]
        if not isinstance(array, Traced) or array.tracer is not self:
            raise ArgumentError(f"compile: {array} belongs to another trace")
        return array

    def _value(self, array: Array) -> Value:
        if not isinstance(array, HostArray):
            return self._traced(array).value
        if array.values.flags.writeable and not array.sources:
            # The caller's array may change later; the program keeps the values that it has now.
            array.values = array.values.copy()
            array.values.flags.writeable = False
        return Value(array.info, array)
