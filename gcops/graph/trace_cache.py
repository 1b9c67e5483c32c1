"""Finds the trace that serves a call, or makes one.

The first shape is traced with ints. Once extents have changed, they are traced as Dims, and that
trace serves their whole class. If it fails, the function is traced for each shape.
"""

import threading
from collections import deque
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

from gcops.core.array import Array, HostArray
from gcops.core.cache import LruCache
from gcops.core.errors import DeviceError, FaultError, OutOfMemoryError, ValidationError
from gcops.core.shapes import Shape
from gcops.core.tensor_info import TensorInfo
from gcops.graph.aliasing import CopyShows
from gcops.graph.block import Block
from gcops.graph.collector import collector_paused
from gcops.graph.passes.options import Options
from gcops.graph.plain_check import PlainCheck
from gcops.graph.run import Run, Tree
from gcops.graph.shape_classes import ShapeClass, extents_of, layout_of
from gcops.graph.target import Target
from gcops.graph.trace_log import TraceLog
from gcops.graph.tracer import Tracer

MAX_SHAPES = 32
MAX_CLASSES = 16
# A class's symbol table keeps the Dims of evicted traces and plans, so after these it starts anew.
MAX_COMPILATIONS = 512
MAX_EVENTS = 64

# What a trace assumes of the arguments: their kinds and which share memory, and the arrays' infos.
_Key: TypeAlias = tuple[object, tuple[TensorInfo, ...]]


class Parameter(NamedTuple):
    name: str
    free_axes: Collection[int] = ()  # that are declared to vary


class Call(NamedTuple):
    target: Target
    function: Callable[[list[Any]], Any]  # of the leaves
    parameters: Callable[[], Sequence[Parameter]]  # one for each leaf
    leaves: list[Any]
    structure: Any
    to_host: bool
    dry: bool


@dataclass(eq=False)
class Family:
    """Calls that differ only in their extents."""

    first_extents: Shape
    varying: set[int] = field(default_factory=set)  # places among the extents
    trees: list[Tree] = field(default_factory=list)  # of shape classes, the newest first
    varies: bool = False  # in its arguments, or in extents that it reads back
    refusal: str | None = None  # why it is traced for each shape


class TraceCache:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._fixed: LruCache[object, Tree] = LruCache(MAX_SHAPES)
        self._families: LruCache[object, Family] = LruCache(MAX_SHAPES)
        self._closed_over: WeakValueDictionary[int, Array] = WeakValueDictionary()  # by memory id
        self._tracing = threading.RLock()
        self.events: deque[dict[str, Any]] = deque(maxlen=MAX_EVENTS)  # what was compiled, and why
        self.latest: Tree | None = None

    def prepare(self, call: Call) -> tuple[Run, Block]:
        """Runs every block but the last, and traces those that are not known yet."""
        key = self._key(call)
        run = None
        if (tree := self._fixed.get(key)) is not None:
            run = self._start(call, tree)
            if (last := run.follow()) is not None:
                return run, last

        kinds, infos = key
        family_key, extents = (kinds, *map(layout_of, infos)), extents_of(infos)
        family = self._families.get(family_key)
        reason = "the first call with such arguments" if family is None else "a new shape"
        family = family or self._families.put(family_key, Family(self._first_extents(infos)))
        if run is None:
            family.varies |= extents != family.first_extents
        elif family.refusal is None and run.can_generalize:
            self._fixed.discard(key)
            family.varies, run = True, None

        refusal = None
        if run is None and family.varies and family.refusal is None:
            try:
                return self._prepare_class(call, family, extents)
            except (DeviceError, FaultError, OutOfMemoryError, ValidationError):
                raise  # no fault of the symbols, and a second attempt might hide it
            except Exception as error:  # it counts only if ints then work
                refusal = f"{type(error).__name__}: {error}"
        if refusal or family.refusal:
            reason += f", and symbolic extents failed ({refusal or family.refusal})"
        run = run or self._start(call, Tree())
        with self._tracing:
            try:
                last = self._trace(call, run, reason)
            finally:
                # The trace may have shown that an argument is also closed over.
                self._fixed.discard(key)
                self._fixed.put(self._key(call), run.tree)
        family.refusal = family.refusal or refusal
        return run, last

    def _first_extents(self, infos: Sequence[TensorInfo]) -> Shape:
        """Of the first call like this one, on the host or not: a decoder's cache starts there."""
        extents = extents_of(infos)
        if any(x.offset or not x.is_dense for x in infos):
            return extents  # the next shape may well bring other strides, and so another family
        earlier = (family.first_extents for family in self._families.values())
        return next((x for x in earlier if len(x) == len(extents)), extents)

    def _prepare_class(self, call: Call, family: Family, extents: Shape) -> tuple[Run, Block]:
        reason = "its extents have changed"
        if any(tree.compilations >= MAX_COMPILATIONS for tree in family.trees):
            family.trees = [x for x in family.trees if x.compilations < MAX_COMPILATIONS]
        for tree in family.trees:
            if tree.shapes and (values := tree.shapes.values_for(extents)) is not None:
                break
        else:
            if family.trees and family.trees[0].shapes:
                reason = family.trees[0].shapes.failure(extents)
            shapes = self._new_class(call, family, extents)
            tree, values = Tree(shapes), shapes.values_for(extents)
            family.trees = [tree, *family.trees[: MAX_CLASSES - 1]]
        run = self._start(call, tree, values or ())
        if (last := run.follow()) is None:
            with self._tracing:
                key = self._key(call)
                try:
                    last = self._trace(call, run, reason)
                except BaseException:
                    if tree.roots.latest is None:  # it would hide classes that work
                        family.trees = [x for x in family.trees if x is not tree]
                    raise
                if self._key(call) != key:  # an argument is also closed over
                    family.trees = [x for x in family.trees if x is not tree]
        run.compile(last)
        return run, last

    def _new_class(self, call: Call, family: Family, extents: Shape) -> ShapeClass:
        parameters = call.parameters()
        declared = [
            axis in parameter.free_axes
            for parameter, leaf in zip(parameters, call.leaves, strict=True)
            for axis in range(leaf.ndim if isinstance(leaf, Array) else 0)
        ]
        places = zip(extents, family.first_extents, declared, strict=True)
        family.varying.update(n for n, (x, first, free) in enumerate(places) if free or x != first)
        return ShapeClass(call.leaves, family.varying, [x.name for x in parameters])

    def _start(self, call: Call, tree: Tree, values: tuple[int, ...] = ()) -> Run:
        self.latest = tree
        return Run(tree, call.target, self._options, call.leaves, values, call.dry, self.events)

    def _trace(self, call: Call, run: Run, reason: str) -> Block:
        run.note("trace", run.miss() or reason)
        # A model's converters are ours, and need no check.
        log = TraceLog() if run.tree.shapes and self._options.like_eager else None
        tracer = Tracer(run, call.to_host, log)
        try:
            # A user's function may count on the collector, to free memory as it goes.
            with nullcontext() if self._options.like_eager else collector_paused():
                last, guards = tracer.trace(call.function)
            if log is not None:
                PlainCheck(run, call.to_host, log).trace(call.function)
        except CopyShows:
            run.read_indices()
            return self._trace(call, run, "x[n] must be a view, so n is read back")
        finally:
            self._closed_over.update(tracer.closed_over)
        run.attach(last, guards)  # only now, since other threads may take it at once
        return last

    def _key(self, call: Call) -> _Key:
        infos, tensors = [], []
        for leaf in call.leaves:
            if isinstance(leaf, Array):
                infos.append(leaf.info)
                if not isinstance(leaf, HostArray):
                    tensors.append(leaf)
        sharing = self._sharing(call.target.memory_ids(tensors)) if tensors else None
        kinds = call.target.device, call.to_host, call.structure, sharing, *map(type, call.leaves)
        return kinds, tuple(infos)

    def _sharing(self, memories: list[int]) -> object:
        """Which tensors share memory with each other, or with one that is closed over."""
        closed_over = self._closed_over and [x for x in memories if x in self._closed_over]
        if not closed_over and len(set(memories)) == len(memories):
            return None
        firsts = tuple(map(memories.index, memories))
        return firsts, tuple([x if x in self._closed_over else None for x in memories])
