"""Traces a Python function into blocks.

Operators add nodes to the present block. A read-back (`int(t)`, `if t:`, `t.numpy()`) ends it: the
block is compiled and run, and tracing goes on in the next block with those values known.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, DimArray, HostArray, HostList, WeakScalar
from gcops.core.backend import Backend
from gcops.core.constant import Constant, interned
from gcops.core.dim_substitution import substituted
from gcops.core.dims import has_dims, hint, is_dim
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError
from gcops.core.guards import Guard
from gcops.core.operator import HostOperator, Operator, unwritable
from gcops.core.shapes import Shape
from gcops.core.tensor_info import Border, TensorInfo
from gcops.graph import trees
from gcops.graph.aliasing import Memory, Traced, TracedStorage, dims_of, visibly_shared
from gcops.graph.block import Block
from gcops.graph.folding import fold_by_kernel, fold_by_reference
from gcops.graph.ir import Inference, Value
from gcops.graph.numpy_arguments import TracedHostArray, TracedNumpy, copy_on_write
from gcops.graph.run import Run
from gcops.graph.scalars import HostCall, Register, Scalar
from gcops.graph.segment import Delivery
from gcops.graph.shape_classes import MIN_SYMBOL
from gcops.graph.shape_folding import fold_shapes
from gcops.graph.trace_log import TraceLog
from gcops.ops.metadata import MetadataOperator
from gcops.runtime.device import check_device

MAX_EXTENTS = 16  # in one read-back; a longer array is data, and no shape


class Tracer(Backend):
    """Runs the function from its start. Blocks that `run` has already run are not run again."""

    def __init__(self, run: Run, to_host: bool, log: TraceLog | None = None) -> None:
        self.device, self.log = run.target.device, log
        self.options = run.options
        self._run, self._to_host = run, to_host
        self._memory = Memory()
        self._values = run.path[0].values if run.path else run.values  # of the symbols so far
        self._guards = run.guards(self._values)
        # What the present block has worked out, and has the guards for.
        self._folded: dict[object, list[Any]] = {}
        self._inference = Inference()
        self._extents_read: dict[object, Shape] = {}
        self._tensors: dict[int, TracedStorage] = {}  # the caller's, by memory id
        self._read_backs: dict[object, NumpyArray] = {}
        self._numbers: dict[int, Any] = {}  # what the host calls give in this call, by register
        self._host_results: dict[object, TracedStorage] = {}
        self._random_states: list[tuple[Traced, Callable[[], HostArray], Operator]] = []
        self.finished = False
        self.closed_over: dict[int, Array] = {}  # by memory id

    def trace(self, function: Callable[[list[Array]], Any]) -> tuple[Block, Sequence[Guard]]:
        """Returns the last block, which has not run and is not attached yet, and its guards."""
        arguments = self._run.arguments
        self._numbers.update(enumerate(arguments))
        try:
            with self.active(), self._guards.active():
                result = function([*map(self._argument, arguments, self._argument_infos())])
                structure, leaves = trees.flatten_result(result)
                results = [self._traced(x) for x in leaves]
                if self.log:
                    self.log.add_result(structure, leaves)
                last: tuple[Block, Sequence[Guard]] = self._end_function(structure, results)
                return last
        finally:
            self.finished = True

    def _argument_infos(self) -> list[Any]:
        arguments, shapes = self._run.arguments, self._run.tree.shapes
        return shapes.infos(arguments) if shapes else [getattr(x, "info", None) for x in arguments]

    # Operators

    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> Sequence[Array]:
        check_device(device)
        op = _with_plain_attributes(op).form_for(x.info for x in inputs)
        for index in op.writes:
            if isinstance(inputs[index], HostArray | WeakScalar | DimArray):
                raise unwritable(op, index)
        arrays = [self._traced(x) for x in inputs]
        if op.writes:
            self._memory.write(op, arrays)
            outputs: Sequence[Array] = [inputs[index] for index in op.writes]
        else:
            outputs = self._results(op, arrays)
        if self.log:
            # An array from the host is logged by its contents.
            known = (
                x if isinstance(x, HostArray | DimArray) else y
                for x, y in zip(inputs, arrays, strict=True)
            )
            self.log.add(op, [*known, *outputs])
        return outputs

    def _results(self, op: Operator, arrays: Sequence[Traced]) -> Sequence[Array]:
        """Each layer of a model repeats its arithmetic on shapes, so what folds is remembered."""
        contents = [x.storage.contents_key() for x in arrays]
        if None in contents:
            return self._fold_shapes(op, arrays) or self._compute(op, arrays)
        key = op, *contents, *(x.info for x in arrays)
        if (known := self._folded.get(key)) is not None:
            return [self._traced(x) for x in known]
        results = self._fold_shapes(op, arrays) or self._compute(op, arrays)
        values = [_known_contents(x, arrays) for x in results]
        if all(x is not None for x in values):
            self._folded[key] = values
        return results

    def _fold_shapes(self, op: Operator, arrays: Sequence[Traced]) -> list[Traced] | None:
        """The result, if `op` only computes on shapes that have Dims."""
        if isinstance(op, MetadataOperator) and len(arrays) == 1 and self._run.tree.shapes:
            (info,) = op.validate(arrays[0].info)
            return [self._traced(DimArray(info, op.items(arrays[0].info)))]
        if not any(x.storage.dims is not None for x in arrays):
            return None
        if (view := op.view(*(x.info for x in arrays))) is not None:
            return [arrays[0].seen_as(view)]
        known = [dims for dims in map(dims_of, arrays) if dims is not None]
        folded = fold_shapes(op, known) if len(known) == len(arrays) else None
        return None if folded is None else [self._traced(folded)]

    def _compute(self, op: Operator, arrays: Sequence[Traced]) -> Sequence[Array]:
        memory = self._memory
        values = [memory.value_of(x) for x in arrays]
        if isinstance(op, HostOperator):
            return self._run_between_blocks(op, values)
        constants = fold_by_kernel(op, values)
        if constants is None:
            infos = [x.info for x in arrays]
            results, view = self._inference.of(op, infos)
            if view is not None:
                memory.add_view(op, arrays[0], view)
                return [_uploaded(arrays[0]).seen_as(view)]
            constants = fold_by_reference(op, values)
        if constants is not None:
            return [self._constant(x) for x in constants]
        return [Traced(self, x, x.info) for x in memory.allocate(op, values, results)]

    def constant_of(self, array: Array) -> HostArray | None:
        traced = self._traced(array)
        if traced.storage.dims is not None:
            dims = dims_of(traced)
            return None if dims is None or has_dims(dims.items) else dims.with_values(dims.items)
        return self._memory.value_of(traced).constant

    def to_device(self, x: Array, device: Any, padding: Border) -> Array:
        check_device(device)
        return _uploaded(x) if isinstance(x, Traced) else x

    def memory_of(self, array: Array) -> object:
        return self._traced(array).storage

    def subscripts(self, parts: tuple[Any, ...]) -> tuple[Any, ...]:
        if not self._run.tree.reads_indices:
            return parts
        return tuple(x.item() if _is_basic_index(x) else x for x in parts)

    def note_take(self, result: Array, x: Array, arrays: Sequence[Any]) -> None:
        if all(map(_is_basic_index, arrays)) and not isinstance(x, HostArray | TracedHostArray):
            self._memory.note_copy_for_view(self._traced(result), self._traced(x))

    def known_extents(self, array: Array) -> Shape:
        dims = dims_of(self._traced(array))
        return () if dims is None else dims.items

    def random_state(self, draw: Callable[[], HostArray], advance: Operator) -> Array:
        info = draw().info
        state = Traced(self, self._memory.outside(info), info)
        self._random_states.append((state, draw, advance))
        return state

    # Arrays from outside

    def _argument(self, x: Any, info: TensorInfo) -> Array:
        if not isinstance(x, Array):
            number: Array = Scalar.of(self, self._memory.new_register(), x)
            return number
        storage = self._memory.outside(info, on_host=isinstance(x, HostArray))
        if not storage.on_host:
            storage.is_callers = True
            storage = self._tensors.setdefault(self._run.target.memory_id(x), storage)
        array = Traced(self, storage, info)
        if self.log:
            self.log.add("argument", [array])
        if storage.on_host and self.options.like_eager:
            is_scalar, is_list = isinstance(x, trees.NumpyScalar), isinstance(x, HostList)
            return TracedNumpy(array, copy_on_write(storage), is_scalar, is_list)
        return array

    def _traced(self, array: Array) -> Traced:
        if isinstance(array, Traced | Scalar):
            if array.tracer is not self or self.finished:
                raise ArgumentError(f"compile: {array!r} exists only inside the trace that made it")
            if isinstance(array, Scalar):
                return self._traced(array.typed("compile", array.dtype))
            return array
        if isinstance(array, HostArray):
            return self._constant(interned(array))
        if isinstance(array, DimArray):
            if not has_dims(array.items):
                return self._constant(interned(array.with_values(array.items)))
            return Traced(self, TracedStorage(array.info, dims=array), array.info)
        memory_id = self._run.target.memory_id(array)
        if self.log:
            self.log.add(memory_id)
        self.closed_over[memory_id] = array
        if memory_id not in self._tensors:
            storage = self._tensors[memory_id] = self._memory.outside(array.info)
            storage.is_callers = True
            self._memory.block.captured[storage.register] = array
        return Traced(self, self._tensors[memory_id], array.info)

    def _constant(self, constant: Constant) -> Traced:
        return Traced(self, TracedStorage(constant.info, constant=constant), constant.info)

    # Python numbers

    def host_scalar(self, function: Callable[..., Any], *arguments: Any) -> Any:
        register = self._memory.new_register()
        return Scalar.of(self, register, self._call_on_host(register, function, arguments))

    def host_array(
        self, function: Callable[..., HostArray], *arguments: Any, info: TensorInfo | None = None
    ) -> Array:
        """What `function` gives in each call. `info` describes it, if its shape may vary."""
        # The first argument is the operator's name, which only errors show.
        key = function, *map(_by_register, arguments[1:])
        if key not in self._host_results:
            register = self._memory.new_register()
            result = self._call_on_host(register, function, arguments)
            self._host_results[key] = TracedStorage(info or result.info, register, on_host=True)
        storage = self._host_results[key]
        return TracedHostArray(self, copy_on_write(storage), storage.info)

    def _call_on_host(self, register: int, function: Callable[..., Any], arguments: Any) -> Any:
        if self.finished or any(isinstance(x, Scalar) and x.tracer is not self for x in arguments):
            raise ArgumentError(
                "compile: a traced number exists only inside the trace that made it"
            )
        call = HostCall(register, function, tuple(map(_by_register, arguments)))
        self._memory.block.host_calls.append(call)
        call.run(self._numbers)
        if self.log:
            self.log.add(repr(np.asarray(self._numbers[register])))
        return self._numbers[register]

    # The ends of blocks

    def read(self, tensor: Array, padded: bool, download: Callable[[], NumpyArray]) -> NumpyArray:
        return self._traced(tensor).numpy(padded)

    def read_back(self, array: Array) -> NumpyArray:
        traced = self._traced(array).resolved()
        values = self._read_back(traced, as_extents=False)
        if self.log:
            self.log.add("read", [traced])
            self.log.reads.append(values)
        return values.copy()

    def read_extents(self, array: Array) -> Shape:
        traced = self._traced(array).resolved()
        extents = self._extents(traced)
        if self.log:
            self.log.add("read", [traced])
            self.log.reads.append(np.array([*map(hint, extents)], array.dtype).reshape(array.shape))
        return extents

    def _extents(self, array: Traced) -> Shape:
        if (dims := dims_of(array)) is not None:
            return dims.items
        storage = array.storage
        if storage.constant is not None or array.dtype.kind not in "iu" or array.size > MAX_EXTENTS:
            return tuple(map(int, self._read_back(array, as_extents=False).ravel().tolist()))
        key = storage, storage.version, array.info
        if key not in self._extents_read:
            place = len(self._values)
            extents = self._read_back(array, as_extents=True).ravel().tolist()
            if shapes := self._run.tree.shapes:
                for n in (n for n, x in enumerate(extents) if x >= MIN_SYMBOL):
                    extents[n] = shapes.symbols.symbol(place, f"read{place}", extents[n])
                    place += 1
            self._extents_read[key] = tuple(extents)
        return self._extents_read[key]

    def _read_back(self, array: Traced, as_extents: bool) -> NumpyArray:
        storage, block = array.storage, self._memory.block
        if storage.dims is not None and (dims := dims_of(array)) is not None:
            return dims.numpy()
        value = self._memory.value_of(array)
        if value.constant is not None:
            return value.constant.values
        key = storage, value.version, value.info, as_extents
        if key not in self._read_backs:
            # The values read choose a branch, so their shape is pinned.
            substituted(array.shape, int)
            if storage.on_host and storage.version == 0 and array.info == storage.info:
                block.host_read = storage.register
            else:
                block.outputs, block.deliveries = [value], [Delivery.HOST]
            block.reads_extents = as_extents
            self._read_backs[key] = self._end_block()
        return self._read_backs[key]

    def _run_between_blocks(self, op: HostOperator, inputs: list[Value]) -> Sequence[Array]:
        results, block = self._host_op_results(op, inputs), self._memory.block
        block.outputs, block.deliveries = inputs, [Delivery.CONTIGUOUS] * len(inputs)
        block.host_op, block.host_op_results = op, [x.storage.register for x in results]
        self._end_block()
        return results

    def _host_op_results(self, op: HostOperator, inputs: list[Value]) -> list[Traced]:
        infos = op.validate(*(x.info for x in inputs))
        return [Traced(self, self._memory.outside(info), info) for info in infos]

    def _end_block(self) -> NumpyArray:
        run, block, depth = self._run, self._memory.block, self._memory.depth
        # This block may run twice in one call, so its random states are drawn on the host.
        for state, draw, _ in self._random_states:
            state.storage.on_host = True
            block.host_calls.append(HostCall(state.storage.register, draw, ()))
        self._random_states.clear()
        self._folded.clear()
        self._inference = Inference()

        known = run.path[depth].block if depth < len(run.path) else None
        self._memory.close_block(lambda depth: run.path[depth].block)
        guards = self._guards.take(self._values)
        if known is None or known.signature(run.target) != block.signature(run.target):
            run.backtrack(depth)
            run.attach(block, guards)
            with Backend.default.active():
                run.advance(block)
        elif known.overwrites:
            self._memory.forget_all_but(known.keeps)
        self._values = run.path[depth + 1].values if depth + 1 < len(run.path) else run.values
        self._guards.take(self._values)
        return run.path[depth].read_back

    def _end_function(self, structure: Any, results: list[Traced]) -> Any:
        run, block, depth = self._run, self._memory.block, self._memory.depth
        # Advanced on the device, so that a replayed recording draws new numbers too.
        for state, draw, advance in self._random_states:
            block.captured[state.storage.register] = run.target.private_copy(draw())
            self._memory.write(advance, [state])

        block.is_last, block.result = True, structure
        shared: set[TracedStorage] = set()
        if run.options.like_eager and not self._to_host:
            results = self._memory.separate(results)
            shared = visibly_shared(results)
        for storage in shared:
            self._memory.materialize(storage)
        block.shared.update(shared)
        own = Delivery.HOST if self._to_host else Delivery.CONTIGUOUS
        block.outputs = [self._memory.value_of(x) for x in results]
        block.deliveries = [Delivery.VIEW if x.storage in shared else own for x in results]

        self._memory.close_block(lambda depth: run.path[depth].block)
        run.backtrack(depth)
        return block, self._guards.take(self._values)


def _uploaded(x: Traced) -> Traced:
    return x.uploaded() if isinstance(x, TracedHostArray) else x


def _is_basic_index(x: Any) -> bool:
    """Whether `x` is an array here, and eagerly a number, which indexes without a copy."""
    is_number = isinstance(x, Scalar) or (isinstance(x, TracedNumpy) and x.is_scalar)
    return is_number and x.dtype.kind != "b"


def _known_contents(result: Array, inputs: Sequence[Traced]) -> Array | None:
    """What a folded result holds. A view has none of its own."""
    if not isinstance(result, Traced) or any(x.storage is result.storage for x in inputs):
        return None
    return result.storage.dims if result.storage.constant is None else result.storage.constant


def _by_register(x: Any) -> Any:
    return Register(x.register) if isinstance(x, Scalar) else int(x) if is_dim(x) else x


def _with_plain_attributes(op: Operator) -> Operator:
    """Reads back the attributes that are given as arrays or traced numbers."""
    plain = {name: _plain(x) for name, x in vars(op).items() if _holds_arrays(x)}
    return dataclasses.replace(op, **plain) if plain else op  # type: ignore[type-var]


def _holds_arrays(x: Any) -> bool:
    return isinstance(x, Array) or (type(x) in (list, tuple) and any(map(_holds_arrays, x)))


def _plain(x: Any) -> Any:
    if isinstance(x, TracedNumpy) and x.ndim:
        return tuple(x.numpy().tolist())
    if isinstance(x, Array):
        return x.item()
    return type(x)(map(_plain, x)) if type(x) in (list, tuple) else x
