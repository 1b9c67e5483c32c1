"""Traces a loop's body once, and applies the operator that suits the loop."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, DimArray, HostArray, TensorLike
from gcops.core.backend import Backend, apply_all, current, read_extents
from gcops.core.constant import SMALL_BYTES, Constant, interned
from gcops.core.dims import upper_bound
from gcops.core.dtypes import BOOL, DType, NumpyArray
from gcops.core.errors import ArgumentError
from gcops.core.operator import HostOperator, Operator
from gcops.core.shapes import Shape
from gcops.core.tensor_info import Border, TensorInfo, dense_info, is_symbolic
from gcops.graph.folding import fold_by_kernel, fold_by_reference
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.loops.body import Body, Instruction
from gcops.graph.loops.counted import Scan
from gcops.graph.loops.steered import UNBOUNDED, ChunkedScan, SteeredLoop, While, chunk_length
from gcops.graph.passes.dead_nodes import remove_dead_nodes
from gcops.graph.passes.options import Options
from gcops.graph.trace_log import TraceLog
from gcops.graph.tracer import Tracer
from gcops.ops.creation import asarray
from gcops.ops.elementwise.arithmetic import Add
from gcops.ops.elementwise.cast import astype
from gcops.ops.metadata import MetadataOperator
from gcops.ops.movement.concat import concat
from gcops.runtime.device import check_device
from gcops.runtime.eager import device_of
from gcops.runtime.tensor import Tensor

# A loop on data stacks its outputs in buffers of at most this size, until it knows their length.
MAX_BUFFERED_ROWS = 1024
MAX_BUFFERED_BYTES = 16 << 20
MAX_EAGER_LOOPS = 16  # steered ones whose programs are kept


class UntraceableError(ArgumentError):
    """The body does something that one trace can't repeat."""


class BodyArray(TensorLike):
    """Stands for a value that differs between iterations."""

    __slots__ = ("tracer", "value")

    def __init__(self, tracer: "LoopTracer", value: Value) -> None:
        self.tracer, self.value, self.info = tracer, value, value.info

    @property
    def device(self) -> Any:
        return self.tracer.device

    __repr__ = __str__ = Array.__repr__

    def numpy(self, padded: bool = False) -> NumpyArray:
        raise UntraceableError(
            f"{self.tracer.name}: its body is traced once, so the values of {self.info} can't be "
            "read. Use gcops.where, or a Python loop"
        )


class LoopTracer(Backend):
    """While it is active, run the body on `carried` and `rows`. Then call `scan` or `while_true`.

    An operator whose inputs all come from outside the loop is hoisted: it runs once, out there.
    """

    def __init__(
        self, name: str, carried: Sequence[Array], scanned: Sequence[Array], counter: DType
    ) -> None:
        self.name, self._outer = name, current()
        self._initial, self._scanned = list(carried), list(scanned)
        self.device = getattr(self._outer, "device", None) or device_of(
            name, [*carried, *scanned], None
        )
        # The body is compiled with the options of the program around the loop.
        outer = self._outer if isinstance(self._outer, Tracer | LoopTracer) else None
        self.options: Options = outer.options if outer else Options()
        self.log: TraceLog | None = outer.log if outer else None
        self._nodes: list[Node] = []
        self._captured: dict[Value, Array] = {}
        self._captured_values: dict[int, Value] = {}  # by the array's id
        self.carried = [self._input(x.info.dense()) for x in carried]
        self.rows = [self._input(dense_info(x.shape[1:], x.dtype)) for x in scanned]
        self.iteration = self._input(dense_info((), counter))  # carried only if it is used
        self._logged(
            name, [*carried, *scanned], lambda: [*self.carried, *self.rows, self.iteration]
        )

    def _logged(
        self, event: Any, inputs: Sequence[Array], make: Callable[[], Sequence[Array]]
    ) -> Sequence[Array]:
        return self.log.step(event, inputs, make) if self.log else make()

    # The backend

    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> Sequence[Array]:
        if op.writes:
            raise UntraceableError(
                f"{self.name}: its body can't write in place, as {op.name} does. Return the new "
                "value as a carry, or use a Python loop"
            )
        if numbers := {name: x.item() for name, x in vars(op).items() if isinstance(x, Array)}:
            op = dataclasses.replace(op, **numbers)  # type: ignore[type-var]
        check_device(device)
        op = op.form_for(x.info for x in inputs)
        return self._logged(op, inputs, lambda: self._apply(op, inputs, device))

    def to_device(self, x: Array, device: Any, padding: Border) -> Array:
        check_device(device)
        return x

    def _apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> Sequence[Array]:
        if isinstance(op, MetadataOperator) and len(inputs) == 1 and is_symbolic(inputs[0].info):
            (info,) = op.validate(inputs[0].info)
            return [DimArray(info, op.items(inputs[0].info))]
        values = [self._value(x) for x in inputs]
        variables = [x for x, value in zip(inputs, values, strict=True) if value.constant is None]
        if variables and not any(map(self._owns, variables)) and not isinstance(op, HostOperator):
            with self._outer.active():
                return self._outer.apply(op, inputs, device)
        if folded := fold_by_kernel(op, values) or fold_by_reference(op, values):
            return folded
        self._nodes.append(Node.of(op, values))
        return [BodyArray(self, value) for value in self._nodes[-1].outputs]

    def constant_of(self, array: Array) -> HostArray | None:
        # An eager plan is cached with its constants, so there a large array is an input.
        if self._owns(array) or (self._outer is Backend.default and array.nbytes > SMALL_BYTES):
            return None
        return self._outer.constant_of(array)

    def read(self, tensor: Array, padded: bool, download: Callable[[], NumpyArray]) -> NumpyArray:
        with self._outer.active():
            return self._outer.read(tensor, padded, download)

    def read_extents(self, array: Array) -> Shape:
        if self._owns(array):
            return super().read_extents(array)
        with self._outer.active():
            return self._outer.read_extents(array)

    def random_state(self, draw: Callable[[], HostArray], advance: Operator) -> Array:
        with self._outer.active():
            state = self._outer.random_state(draw, advance)
        return fold_in(BodyArray(self, self._capture(state)), self.iteration)

    def _input(self, info: TensorInfo) -> BodyArray:
        return BodyArray(self, Value(info))

    def _owns(self, array: Array) -> bool:
        return isinstance(array, BodyArray) and array.tracer is self

    def _value(self, array: Array) -> Value:
        if isinstance(array, BodyArray) and array.tracer is self:
            return array.value
        constant = self.constant_of(array)
        return self._capture(array) if constant is None else Value.of(interned(constant))

    def _capture(self, array: Array) -> Value:
        if id(array) not in self._captured_values:
            value = self._captured_values[id(array)] = Value(array.info)
            self._captured[value] = array
        return self._captured_values[id(array)]

    # The loop

    def scan(
        self, count: int, carried: Sequence[Array], rows: Sequence[Array]
    ) -> tuple[list[Array], list[Array]]:
        """The last carries and the stacked rows, given those that one iteration makes."""
        body, inputs = self._finish(self._initial, self.carried, carried, rows)

        def run() -> Sequence[Array]:
            if count <= chunk_length(body):
                return apply_all(Scan(body, count), *inputs)
            return _apply_steered(ChunkedScan(body, count), inputs)

        results = self._logged(count, [*carried, *rows], run)
        return [*results[: len(carried)]], [*results[body.carries :]]

    def while_true(
        self, first: Array, again: Array, carried: Sequence[Array], rows: Sequence[Array] = ()
    ) -> tuple[list[Array], list[Array]]:
        """Like `scan`. The 0-d bools say whether to begin, and whether to go on."""
        placeholders = [self._input(dense_info((), BOOL)), *self.carried]
        body, inputs = self._finish([first, *self._initial], placeholders, [again, *carried], rows)
        kept = slice(1, 1 + len(carried))
        if not rows:
            run = functools.partial(_apply_steered, While(body, UNBOUNDED), inputs)
            return [*self._logged("while", [first, again, *carried], run)[kept]], []

        row_bytes = max(upper_bound(sum(x.nbytes for x in rows)), 1)
        capacity = min(max(MAX_BUFFERED_BYTES // row_bytes, 1), MAX_BUFFERED_ROWS)
        op, parts, done = While(body, capacity), [], capacity
        while done == capacity:
            *results, iterations = _apply_steered(op, inputs)
            inputs[: body.carries] = results[: body.carries]
            (done,) = read_extents(iterations)
            parts.append([x[:done] for x in results[body.carries :]])
        return inputs[kept], [concat(column) for column in zip(*parts, strict=True)]

    def _finish(
        self,
        initial: Sequence[Array],
        placeholders: Sequence[BodyArray],
        carried: Sequence[Array],
        rows: Sequence[Array],
    ) -> tuple[Body, list[Array]]:
        """The body, and its operator's inputs."""
        graph = Graph(self._nodes, [self._value(x) for x in (*carried, *rows)])
        remove_dead_nodes(graph)
        used = dict.fromkeys([*(x for node in graph.nodes for x in node.inputs), *graph.outputs])
        # With no other carry, the counter also gives the operator an input on the device.
        if self.iteration.value in used or not carried:
            one = Value.of(interned(np.ones((), self.iteration.dtype)))
            graph.nodes.append(Node.of(Add(), [self.iteration.value, one]))
            graph.outputs.insert(len(carried), graph.nodes[-1].outputs[0])
            used[one] = None
            initial = [*initial, HostArray(np.zeros((), self.iteration.dtype))]
            placeholders = [*placeholders, self.iteration]

        scanned = {x.value: xs for x, xs in zip(self.rows, self._scanned, strict=True)}
        scanned = {x: xs for x, xs in scanned.items() if x in used}
        captured = {x: array for x, array in self._captured.items() if x in used}
        constants = {id(x.constant): x.constant for x in used if x.constant is not None}
        inputs = [*(x.value for x in placeholders), *scanned, *captured]
        results = (x for node in graph.nodes for x in node.outputs)
        numbers = {key: n for n, key in enumerate([*inputs, *constants, *results])}

        def numbered(values: Sequence[Value]) -> tuple[int, ...]:
            return tuple(numbers[x if x.constant is None else id(x.constant)] for x in values)

        body = Body(
            carries=len(placeholders),
            scanned=len(scanned),
            constants=tuple(constants.values()),
            instructions=tuple(Instruction(x.op, numbered(x.inputs)) for x in graph.nodes),
            outputs=numbered(graph.outputs),
            rows=tuple(x.info.dense() for x in rows),
            options=self.options,
        )
        return body, [*initial, *scanned.values(), *captured.values()]


def fold_in(state: Array, iteration: Array) -> Array:
    """A random state for one iteration. Its key changes, and its draw counter stays."""
    # Multiplying first keeps the iterations (i, j) and (j, i) of nested loops apart.
    mixed = state * Constant(np.array([0x9E3779B9, 0x85EBCA6B, 1, 1], np.uint32))
    return mixed + astype(iteration, np.uint32) * Constant(np.array([1, 1, 0, 0], np.uint32))


def _apply_steered(op: SteeredLoop, inputs: Sequence[Array]) -> Sequence[Array]:
    if current() is not Backend.default:
        return apply_all(op, *inputs)
    if leaked := [x for x in inputs if not isinstance(x, HostArray | Tensor)]:
        raise ArgumentError(f"{op.name}: {leaked[0]} exists only inside the trace that made it")
    device = device_of(op.name, inputs, None)
    return _first_equal(op).run(*(asarray(x, device) for x in inputs))


@functools.lru_cache(MAX_EAGER_LOOPS)
def _first_equal(op: SteeredLoop) -> SteeredLoop:
    """An operator holds its compiled programs, so a repeated eager call takes the earlier one."""
    return op
