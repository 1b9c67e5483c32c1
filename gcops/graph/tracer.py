"""Traces a Python function into blocks.

Operators add nodes to the present block. A read-back (`int(t)`, `if t:`, `t.numpy()`) ends it: the
block is compiled and run, and tracing goes on in the next block with those values known.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from gcops.core.array import Array, HostArray, WeakScalar
from gcops.core.backend import Backend
from gcops.core.constant import Constant, interned
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError
from gcops.core.operator import HostOperator, Operator, unwritable
from gcops.graph import trees
from gcops.graph.aliasing import Memory, Traced, TracedStorage, visibly_shared
from gcops.graph.block import Block
from gcops.graph.folding import fold_by_kernel, fold_by_reference
from gcops.graph.ir import Value
from gcops.graph.run import Run
from gcops.graph.scalars import HostCall, Register, Scalar
from gcops.graph.segment import Delivery


class Tracer(Backend):
    """Carries on from where `run` left the known blocks. It traces those again, to find its way."""

    def __init__(self, run: Run, to_host: bool) -> None:
        self.device = run.target.device
        self._run, self._to_host = run, to_host
        self._memory = Memory()
        self._tensors: dict[int, TracedStorage] = {}  # the caller's, by memory id
        self._read_backs: dict[object, NumpyArray] = {}
        self._numbers: dict[int, Any] = {}  # what the host calls give in this call, by register
        self._host_results: dict[object, Any] = {}
        self._random_states: list[tuple[Traced, Callable[[], HostArray], Operator]] = []
        self._finished = False
        self.closed_over: dict[int, Array] = {}  # by memory id

    def trace(self, function: Callable[[list[Array]], Any], arguments: Sequence[Any]) -> Block:
        """Returns the last block, which has not run yet."""
        self._numbers.update(enumerate(arguments))
        try:
            with self.active():
                result = function([self._argument(x) for x in arguments])
                return self._end_function(result)
        finally:
            self._finished = True

    # Operators

    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> Sequence[Array]:
        op, memory = _with_plain_attributes(op), self._memory
        for index in op.writes:
            if isinstance(inputs[index], HostArray | WeakScalar):
                raise unwritable(op, index)
        arrays = [self._traced(x) for x in inputs]
        if op.writes:
            memory.write(op, arrays)
            return [inputs[index] for index in op.writes]

        values = [memory.value_of(x) for x in arrays]
        if isinstance(op, HostOperator):
            return self._run_between_blocks(op, values)
        constants = fold_by_kernel(op, values)
        if constants is None:
            infos = [x.info for x in arrays]
            results = op.validate(*infos)
            if (view := op.view(*infos)) is not None:
                memory.add_view(op, arrays[0], view)
                return [arrays[0].view(view)]
            constants = fold_by_reference(op, values)
        if constants is not None:
            return [self._constant(x) for x in constants]
        return [Traced(self, x, x.info) for x in memory.allocate(op, values, results)]

    def constant_of(self, array: Array) -> HostArray | None:
        return self._memory.value_of(self._traced(array)).constant

    def note_copy_for_view(self, copy: Array, source: Array) -> None:
        if not isinstance(source, HostArray):
            self._memory.note_copy_for_view(self._traced(copy), self._traced(source))

    def random_state(self, draw: Callable[[], HostArray], advance: Operator) -> Array:
        info = draw().info
        state = Traced(self, self._memory.outside(info), info)
        self._random_states.append((state, draw, advance))
        return state

    # Arrays from outside

    def _argument(self, x: Any) -> Array:
        if not isinstance(x, Array):
            return Scalar.of(self, self._memory.new_register(), x)
        storage = self._memory.outside(x.info, on_host=isinstance(x, HostArray))
        if not storage.on_host:
            storage.is_callers = True
            storage = self._tensors.setdefault(self._run.target.memory_id(x), storage)
        return Traced(self, storage, x.info)

    def _traced(self, array: Array) -> Traced:
        if isinstance(array, Traced | Scalar):
            if array.tracer is not self or self._finished:
                raise ArgumentError(f"compile: {array} exists only inside the trace that made it")
            if isinstance(array, Scalar):
                return self._traced(array.typed("compile", array.dtype))
            return array
        if isinstance(array, HostArray):
            return self._constant(interned(array))
        memory_id = self._run.target.memory_id(array)
        self.closed_over[memory_id] = array
        if memory_id not in self._tensors:
            storage = self._tensors[memory_id] = self._memory.outside(array.info)
            storage.is_callers = True
            self._memory.block.captured[storage.register] = array
        return Traced(self, self._tensors[memory_id], array.info)

    def _constant(self, constant: Constant) -> Traced:
        return Traced(self, TracedStorage(constant.info, constant=constant), constant.info)

    # Python numbers

    def host_scalar(self, function: Callable[..., Any], *arguments: Any) -> Scalar:
        register = self._memory.new_register()
        return Scalar.of(self, register, self._call_on_host(register, function, arguments))

    def host_array(self, function: Callable[..., HostArray], *arguments: Any) -> Array:
        # The first argument is the operator's name, which only errors show.
        key = function, *map(_by_register, arguments[1:])
        if key not in self._host_results:
            register = self._memory.new_register()
            info = self._call_on_host(register, function, arguments).info
            self._host_results[key] = Traced(
                self, TracedStorage(info, register, on_host=True), info
            )
        array: Array = self._host_results[key]
        return array

    def _call_on_host(self, register: int, function: Callable[..., Any], arguments: Any) -> Any:
        if self._finished or any(isinstance(x, Scalar) and x.tracer is not self for x in arguments):
            raise ArgumentError(
                "compile: a traced number exists only inside the trace that made it"
            )
        call = HostCall(register, function, tuple(map(_by_register, arguments)))
        self._memory.block.host_calls.append(call)
        call.run(self._numbers)
        return self._numbers[register]

    # The ends of blocks

    def read(self, tensor: Array, padded: bool, download: Callable[[], NumpyArray]) -> NumpyArray:
        return self._traced(tensor).numpy(padded)

    def read_back(self, array: Array) -> NumpyArray:
        traced = self._traced(array)
        value = self._memory.value_of(traced)
        if value.constant is not None:
            return value.constant.values.copy()
        key = traced.storage, value.version, value.info
        if key not in self._read_backs:
            storage, block = traced.storage, self._memory.block
            if storage.on_host and storage.version == 0 and traced.info == storage.info:
                block.host_read = storage.register
            else:
                block.outputs, block.deliveries = [value], [Delivery.HOST]
            self._read_backs[key] = self._end_block()
        return self._read_backs[key].copy()

    def _run_between_blocks(self, op: HostOperator, inputs: list[Value]) -> list[Traced]:
        storages = [self._memory.outside(x) for x in op.validate(*(x.info for x in inputs))]
        block = self._memory.block
        block.outputs, block.deliveries = inputs, [Delivery.CONTIGUOUS] * len(inputs)
        block.host_op, block.host_op_results = op, [x.register for x in storages]
        self._end_block()
        return [Traced(self, x, x.info) for x in storages]

    def _end_block(self) -> NumpyArray:
        run, block, depth = self._run, self._memory.block, self._memory.depth
        # This block may run twice in one call, so its random states are drawn on the host.
        for state, draw, _ in self._random_states:
            state.storage.on_host = True
            block.host_calls.append(HostCall(state.storage.register, draw, ()))
        self._random_states.clear()

        known = run.path[depth] if depth < len(run.path) else None
        self._memory.close_block(lambda depth: run.path[depth].block)
        if known is not None and known.block.signature(run.target) == block.signature(run.target):
            return known.read_back
        run.backtrack(depth)
        run.attach(block)
        with Backend.default.active():
            return run.advance(block)

    def _end_function(self, result: Any) -> Block:
        run, block, depth = self._run, self._memory.block, self._memory.depth
        # Advanced on the device, so that a replayed recording draws new numbers too.
        for state, draw, advance in self._random_states:
            block.captured[state.storage.register] = run.target.private_copy(draw())
            self._memory.write(advance, [state])

        block.is_last, (block.result, leaves) = True, trees.flatten_result(result)
        results = [self._traced(x) for x in leaves]
        shared = visibly_shared(results) if run.options.like_eager and not self._to_host else set()
        for storage in shared:
            self._memory.materialize(storage)
        block.shared.update(shared)
        own = Delivery.HOST if self._to_host else Delivery.CONTIGUOUS
        block.outputs = [self._memory.value_of(x) for x in results]
        block.deliveries = [Delivery.VIEW if x.storage in shared else own for x in results]

        self._memory.close_block(lambda depth: run.path[depth].block)
        run.backtrack(depth)
        run.attach(block)
        return block


def _by_register(x: Any) -> Any:
    return Register(x.register) if isinstance(x, Scalar) else x


def _with_plain_attributes(op: Operator) -> Operator:
    """An attribute that is given as a tensor of one element, or a traced number, is read back."""
    arrays = {name: x.item() for name, x in vars(op).items() if isinstance(x, Array)}
    return dataclasses.replace(op, **arrays) if arrays else op  # type: ignore[type-var]
