"""The arrays that a traced function sees, which of them share memory, and who uses it later."""

import itertools
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from gcops.core.array import Array, DimArray, HostArray, TensorLike, compacted
from gcops.core.constant import Constant, interned
from gcops.core.dim_evaluation import evaluator
from gcops.core.dims import has_dims, key_of
from gcops.core.dtypes import NumpyArray, is_complex, is_float
from gcops.core.errors import host_memory
from gcops.core.operator import Operator
from gcops.core.tensor_info import TensorInfo, is_symbolic
from gcops.graph.block import Block
from gcops.graph.ir import Graph, Node, Storage, Value
from gcops.graph.passes.dead_nodes import remove_dead_nodes
from gcops.graph.scalars import SYMBOL_VALUES, HostCall
from gcops.graph.shape_folding import LIMITS, MAX_ITEMS
from gcops.lowering.copy import Copy
from gcops.ops.movement.views import Viewing

OUTSIDE = -1  # as a depth: no block allocates it


@dataclass(eq=False, slots=True)
class TracedStorage(Storage):
    """A storage's state at the present point of a trace."""

    info: TensorInfo  # of the whole allocation, if a block makes it
    register: int = -1  # where a run keeps it; a constant has none
    depth: int = OUTSIDE  # of the block that allocates it
    version: int = 0
    constant: Constant | None = None  # its contents, until the first write
    dims: DimArray | None = None  # likewise, where they have Dims
    on_host: bool = False
    is_callers: bool = False  # an argument or a closed-over Tensor
    # Where eager execution has a view and the trace has a copy: what is copied, and its version.
    copy_of: tuple["TracedStorage", int] | None = None
    # Where eager execution has a copy: a storage that is never written, which stands in for this
    # one until its first write (copy-on-write).
    source: "TracedStorage | None" = None
    arrays: list[weakref.ref["Traced"]] = field(default_factory=list)  # that refer to it

    @property
    def is_live(self) -> bool:
        """Whether Python can still reach it. If not, no branch can use it."""
        return any(array() is not None for array in self.arrays)

    def contents_key(self) -> object:
        """Equal for storages that are known to hold the same few values, and else None."""
        if self.dims is not None:
            return self.info, *map(key_of, self.dims.items)
        is_small = self.constant is not None and self.constant.size <= MAX_ITEMS
        return (self.constant,) if is_small else None


class CopyShows(BaseException):
    """Stops a trace in which `x[n]` must be a view. The function's own handlers let it pass."""


class Reader(Protocol):
    device: Any
    finished: bool

    def host_scalar(self, function: Callable[..., Any], *arguments: Any) -> Any: ...

    def host_array(
        self, function: Callable[..., HostArray], *arguments: Any, info: TensorInfo | None = None
    ) -> Array: ...

    def read_back(self, array: Array) -> NumpyArray: ...


class Traced(TensorLike):
    """Stands for a Tensor in a trace. It always means the latest version of its storage."""

    __slots__ = ("storage", "tracer")

    def __init__(self, tracer: Reader, storage: TracedStorage, info: TensorInfo) -> None:
        self.tracer, self.storage, self.info = tracer, storage, info
        storage.arrays.append(weakref.ref(self))
        if storage.source:
            storage.source.arrays.append(weakref.ref(self))

    @property
    def device(self) -> Any:
        return self.tracer.device

    def seen_as(self, info: TensorInfo) -> "Traced":
        return Traced(self.tracer, self.storage, info)

    def __repr__(self) -> str:
        return Array.__repr__(self)

    def __str__(self) -> str:
        return repr(self) if self.tracer.finished else super().__str__()

    def resolved(self) -> "Traced":
        """The same view of the storage that holds its elements at present."""
        source = self.storage.source
        return Traced(self.tracer, source, self.info) if source else self

    def numpy(self, padded: bool = False) -> NumpyArray:
        return self.tracer.read_back(
            self.seen_as(self.info.bordered(self.padding)) if padded else self
        )


class Memory:
    """Adds nodes to the present block, and tracks each storage's views and versions."""

    def __init__(self) -> None:
        self.block, self.depth = Block(), 0
        self._registers = itertools.count()
        self._values: dict[tuple[TracedStorage, int, TensorInfo], Value] = {}  # in this block
        self._constant_views: dict[tuple[Constant, TensorInfo], Value] = {}  # with Dims
        self._allocated: list[TracedStorage] = []  # by this block
        self._earlier: list[TracedStorage] = []  # by earlier ones, less those found dead

    def new_register(self) -> int:
        return next(self._registers)

    def outside(self, info: TensorInfo, on_host: bool = False) -> TracedStorage:
        return TracedStorage(info, self.new_register(), on_host=on_host)

    def value_of(self, array: Traced) -> Value:
        storage = array.storage.source or array.storage
        if storage.copy_of and storage.copy_of[0].version != storage.copy_of[1]:
            raise CopyShows
        if storage.constant is not None:
            if is_symbolic(array.info):
                return self._view_of_constant(storage.constant, array.info)
            return Value.of(storage.constant.viewed(array.info))
        if storage.dims is not None:
            dims = dims_of(array)
            if dims is not None and not has_dims(dims.items):
                return Value.of(interned(dims.with_values(dims.items)))
            self._compute_on_host(storage, storage.dims)
        return self._value(storage, array.info)

    def _view_of_constant(self, constant: Constant, info: TensorInfo) -> Value:
        if (constant, info) not in self._constant_views:
            node = Node.of(StridedView(info), [Value.of(constant.row_major())])
            self.block.nodes.append(node)
            self._constant_views[constant, info] = node.outputs[0]
        return self._constant_views[constant, info]

    def _compute_on_host(self, storage: TracedStorage, dims: DimArray) -> None:
        if not storage.on_host:
            storage.register, storage.on_host = self.new_register(), True
            self.block.host_calls.append(
                HostCall(storage.register, _evaluated, (_Evaluator(dims), SYMBOL_VALUES))
            )

    def _value(self, storage: TracedStorage, info: TensorInfo) -> Value:
        key = storage, storage.version, info
        if key not in self._values:
            self._values[key] = Value(info, None, storage, storage.version)
        return self._values[key]

    def allocate(
        self, op: Operator, inputs: list[Value], outputs: Sequence[TensorInfo]
    ) -> list[TracedStorage]:
        storages = [TracedStorage(info) for info in outputs]
        self._allocate(op, inputs, storages)
        return storages

    def _allocate(self, op: Operator, inputs: list[Value], storages: list[TracedStorage]) -> None:
        for storage in storages:
            storage.register, storage.depth = self.new_register(), self.depth
        self._allocated += storages
        self.block.nodes.append(Node(op, inputs, [self._value(x, x.info) for x in storages]))

    def add_view(self, op: Operator, array: Traced, info: TensorInfo) -> None:
        """A view is a node, so that it can follow whichever layout its storage gets."""
        storage = array.storage.source or array.storage
        is_known = storage.constant is not None or storage.dims is not None
        if not is_known and (storage, storage.version, info) not in self._values:
            self.block.nodes.append(Node(op, [self.value_of(array)], [self._value(storage, info)]))

    def materialize(self, storage: TracedStorage) -> None:
        """Gives a constant, or a copy that was put off, memory of its own."""
        if storage.source is not None:
            source, storage.source = storage.source, None
            self._allocate(Copy(), [self._value(source, source.info)], [storage])
        if storage.constant is not None:
            constant, storage.constant = storage.constant, None
            self._allocate(Copy(), [Value.of(constant)], [storage])
        if storage.dims is not None:
            self._compute_on_host(storage, storage.dims)
            storage.dims = None

    def write(self, op: Operator, arrays: Sequence[Traced]) -> None:
        op.validate(*(x.info for x in arrays))
        written = [arrays[index] for index in op.writes]
        for array in written:
            if array.storage.copy_of:
                raise CopyShows
            self.materialize(array.storage)
        inputs = [self.value_of(x) for x in arrays]
        for storage in dict.fromkeys(x.storage for x in written):
            storage.version += 1
            if storage.depth != self.depth:
                self.block.overwrites.append(storage.register)
        self.block.nodes.append(Node(op, inputs, [self.value_of(x) for x in written]))

    def note_copy_for_view(self, copy: Traced, source: Traced) -> None:
        copy.storage.copy_of = source.storage.copy_of or (source.storage, source.storage.version)

    def separate(self, results: Sequence[Traced]) -> list[Traced]:
        """The results, such that the caller's writes to them show just where they do eagerly."""
        storages = {x.storage for x in results}
        viewed = [x.copy_of[0] for x in storages if x.copy_of]
        if len(set(viewed)) < len(viewed) or any(x.is_callers or x in storages for x in viewed):
            raise CopyShows
        shared = visibly_shared([x.resolved() for x in results])
        owners = {x: x for x in storages}
        for storage in (x.storage for x in results):
            source = storage.source
            if source and source in shared and owners.setdefault(source, storage) is not storage:
                self.materialize(storage)
                self.block.shared.add(storage)  # no node makes its views
        return [x.resolved() for x in results]

    def close_block(self, block_at: Callable[[int], Block]) -> None:
        """Works out what the present block imports and exports, and opens the next."""
        block = self.block
        if block.is_last:
            graph = Graph(block.nodes, block.outputs, block.shared)
            remove_dead_nodes(graph)
            block.nodes = graph.nodes
        read = [*(x for node in block.nodes for x in node.inputs), *block.outputs]
        used = [x.storage for x in read if isinstance(x.storage, TracedStorage)]
        block.registers = {x: x.register for x in used}
        block.on_host = {x: x.info for x in used if x.on_host}
        needed = used

        if not block.is_last:
            block.allocations = {x.register: self._value(x, x.info) for x in self._allocated}
            self._earlier += self._allocated
            if block.overwrites:
                # Nothing so far can be computed again, so all that a branch could use is kept.
                self._earlier = [x for x in self._earlier if x.is_live]
                needed = [*used, *self._earlier]
                block.keeps = frozenset(x.register for x in self._earlier)
                block.export(block.keeps.intersection(block.allocations))
                self._move_to_device(x for x in used if x.register in block.overwrites)
            else:
                block.export(x.register for x in self._unread())
        earlier = (x for x in needed if x.depth not in (OUTSIDE, self.depth))
        block.imports = {x.register: block_at(x.depth) for x in earlier}

        self.block, self.depth = Block(), self.depth + 1
        self._values, self._constant_views, self._allocated = {}, {}, []

    def forget_all_but(self, kept: frozenset[int]) -> None:
        """Garbage may live longer in this trace than in the one that chose what to keep."""
        self._earlier = [x for x in self._earlier if x.register in kept]

    def _move_to_device(self, storages: Iterable[TracedStorage]) -> None:
        for storage in storages:
            storage.on_host = False
            self.block.on_host.pop(storage, None)

    def _unread(self) -> list[TracedStorage]:
        """What this block computes and does not use, which a later one most likely will."""
        nodes = (node for node in self.block.nodes if node.allocates)
        read = {x.storage for node in nodes for x in node.inputs}
        read.update(x.storage for x in self.block.outputs)
        return [storage for storage in self._allocated if storage not in read]


class StridedView(Viewing):
    """Any view of a contiguous input."""

    info: TensorInfo

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        return type(self), self.info

    def view(self, x: TensorInfo) -> TensorInfo:
        return self.info


class _Evaluator:
    def __init__(self, dims: DimArray) -> None:
        self.dims, self.evaluate = dims, evaluator(dims.items)

    def __repr__(self) -> str:
        return repr(self.dims)


def _evaluated(dims: _Evaluator, values: Sequence[int]) -> HostArray:
    return dims.dims.with_values(dims.evaluate(values))


def dims_of(array: Traced) -> DimArray | None:
    """The elements of a small array, if they are all known and whole numbers."""
    storage, info = array.storage, array.info
    if is_symbolic(info) or info.size > MAX_ITEMS or info.dtype not in LIMITS:
        return None
    if storage.dims is not None and storage.dims.dtype == info.dtype:
        places = np.arange(storage.dims.size)
        strides = [stride * places.itemsize for stride in info.strides]
        chosen = np.ndarray(info.shape, int, places.data, info.offset * places.itemsize, strides)
        return DimArray(info.dense(), [storage.dims.items[n] for n in chosen.flat])
    if storage.constant is not None:
        numbers = storage.constant.viewed(info).values.ravel().tolist()
        if not is_float(info.dtype) or all(x.is_integer() for x in numbers):
            return DimArray(info.dense(), [*map(int, numbers)])
    return None


def visibly_shared(results: Sequence[Traced]) -> set[TracedStorage]:
    """The storages that the caller of an eager function could see through more than one tensor."""
    views: dict[TracedStorage, list[TensorInfo]] = {}
    for result in results:
        views.setdefault(result.storage, []).append(result.info.bordered(result.padding))
    return {x for x, infos in views.items() if x.is_callers or (len(infos) > 1 and overlap(infos))}


@host_memory("compile")
def overlap(views: Sequence[TensorInfo]) -> bool:
    """Whether two views of one storage have an element in common. The parts of a split don't."""
    if any(map(is_symbolic, views)):
        return True
    if len({x.dtype.itemsize for x in views}) > 1:  # complex numbers, and parts of them
        views = [y for x in views for y in (map(x.part, (0, 1)) if is_complex(x.dtype) else [x])]
    seen = np.zeros(max(x.span[1] // x.dtype.itemsize for x in views), bool)
    for view in (x for x in views if x.size):
        marks = compacted(np.ndarray(view.shape, bool, seen.data, view.offset, view.strides))
        if marks.any():
            return True
        marks[...] = True
    return False
