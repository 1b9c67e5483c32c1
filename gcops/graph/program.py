"""`gcops.compile`: a function traced, optimized, recorded once and replayed."""

import functools
import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from types import MethodType
from typing import Any, overload
from weakref import WeakValueDictionary

from gcops.core.array import Array, HostArray
from gcops.core.backend import current
from gcops.core.cache import LruCache
from gcops.core.errors import ArgumentError
from gcops.graph import trees
from gcops.graph.block import Block
from gcops.graph.passes.options import Options
from gcops.graph.run import Run, Tree
from gcops.graph.target import Target
from gcops.graph.tracer import Tracer
from gcops.graph.trees import FLAT
from gcops.runtime.device import Device, as_device, default_device
from gcops.runtime.eager import device_of
from gcops.runtime.tensor import Tensor

MOST_SHAPES = 32
PRECISIONS = ("fp32", "fp16")
_PLAIN_ARRAYS = frozenset({Tensor, HostArray})


class CompiledFunction:
    """A function and its traces, one for each kind of arguments. The recent ones are kept."""

    def __init__(
        self,
        function: Callable[..., Any],
        device: Device | None = None,
        precision: str = "fp32",
        like_eager: bool = True,
    ) -> None:
        if not callable(function):
            raise ArgumentError(f"compile: needs a function, got {function!r}")
        if precision not in PRECISIONS:
            raise ArgumentError(f"compile: precision is one of {PRECISIONS}, got {precision!r}")
        self.function, self.device = function, device and as_device(device)
        self._options = Options(half_precision=precision == "fp16", like_eager=like_eager)
        self._trees: LruCache[object, Tree] = LruCache(MOST_SHAPES)
        self._closed_over: WeakValueDictionary[int, Array] = WeakValueDictionary()  # by memory id
        self._tracing = threading.RLock()

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return current().run_or_inline(
            lambda: self.run(arguments, False, keywords),
            lambda: self._call_function(*_flatten(arguments, keywords)),
        )

    def run(self, arguments: Sequence[Any], to_host: bool, keywords: Mapping[str, Any] = {}) -> Any:
        """With `to_host`, the results come back in the same submit, as NumPy arrays."""
        run, last = self.prepare(arguments, to_host, keywords)
        results = run.finish(last)
        return results if last.result is FLAT else trees.unflatten(last.result, iter(results))

    def prepare(
        self,
        arguments: Sequence[Any],
        to_host: bool,
        keywords: Mapping[str, Any] = {},
        dry: bool = False,
    ) -> tuple[Run, Block]:
        """Runs every block but the last, and traces those that are not known yet."""
        structure, leaves = _flatten(arguments, keywords)
        target = self.target_for(leaves)
        key = target.device, to_host, structure, self._kinds(target, leaves)
        tree = self._trees.get(key) or Tree()
        run = Run(tree, target, self._options, leaves, dry)
        if (last := run.follow()) is not None:
            return run, last

        _check_signature(self.function, arguments, keywords)
        with self._tracing:
            tracer = Tracer(run, to_host)
            try:
                last = tracer.trace(functools.partial(self._call_function, structure), leaves)
            finally:
                # The trace may have shown that an argument is also closed over.
                self._closed_over.update(tracer.closed_over)
                self._trees.discard(key)
                if tree.root is not None:
                    self._trees.put((*key[:-1], self._kinds(target, leaves)), tree)
        return run, last

    def target_for(self, leaves: Sequence[Any]) -> Target:
        device = device_of("compile", leaves, None) or self.device or default_device()
        return Target(device)

    def _kinds(self, target: Target, leaves: Sequence[Any]) -> tuple[Any, ...]:
        """What a trace assumes of each argument: its layout, and with which it shares memory."""
        kinds: list[Any] = []
        first_seen: dict[int, int] = {}
        for position, leaf in enumerate(leaves):
            if isinstance(leaf, HostArray):
                kinds.append(leaf.info)
            elif isinstance(leaf, Array):
                memory = target.memory_id(leaf)
                closed_over = memory if memory in self._closed_over else None
                kinds.append((leaf.info, first_seen.setdefault(memory, position), closed_over))
            else:
                kinds.append(type(leaf))
        return tuple(kinds)

    def _call_function(self, structure: Any, leaves: list[Any]) -> Any:
        if structure is FLAT:
            return self.function(*leaves)
        arguments, keywords = trees.unflatten(structure, iter(leaves))
        return self.function(*arguments, **keywords)

    def describe(self) -> dict[str, Any]:
        segments = []
        blocks = [tree.root for tree in self._trees.values() if tree.root]
        while blocks:
            if compiled := blocks[-1].compiled:
                segments.append(compiled.segment.describe())
            blocks = blocks[-1].branches.values()
        return {"segments": segments}


def _flatten(arguments: Sequence[Any], keywords: Mapping[str, Any]) -> tuple[Any, list[Any]]:
    if not keywords and _PLAIN_ARRAYS.issuperset(map(type, arguments)):
        return FLAT, list(arguments)
    leaves: list[Any] = []
    positional = tuple([trees.flatten(x, trees.argument_leaf, leaves) for x in arguments])
    named = tuple([trees.flatten(x, trees.argument_leaf, leaves) for x in keywords.values()])
    parts = trees.Container(tuple, None, positional), trees.Container(dict, tuple(keywords), named)
    return trees.Container(tuple, None, parts), leaves


def _signature(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return inspect.signature(function, follow_wrapped=False)
    except ValueError:  # a built-in that declares none
        return None


def _check_signature(
    function: Callable[..., Any], arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> None:
    try:
        if signature := _signature(function):
            signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise ArgumentError(f"compile: the arguments don't suit the function: {error}") from None


class Program:
    """A compiled function. Arguments of new shapes are traced anew; recent shapes are kept."""

    def __init__(
        self, function: Callable[..., Any], device: Device | None = None, precision: str = "fp32"
    ) -> None:
        self._compiled = CompiledFunction(function, device, precision)
        functools.update_wrapper(self, function, updated=())

    def __call__(self, /, *inputs: Any, **keywords: Any) -> Any:
        """The function's result, as Tensors. It does not wait, unless the function reads values."""
        return self._compiled(*inputs, **keywords)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """As a decorator of a method, it binds `self` as a function would."""
        name = getattr(self, "__name__", "")
        is_method = getattr(self, "__qualname__", "").endswith(f".{name}") and owner is not None
        decorates = is_method and inspect.getattr_static(owner, name, None) is self
        return MethodType(self, instance) if decorates and instance is not None else self

    def describe(self) -> dict[str, Any]:
        """The nodes, dispatches and memory of the latest shapes, as a dict for `json.dumps`."""
        return self._compiled.describe()


@overload
def compile(
    function: Callable[..., Any],
    *example_inputs: Any,
    precision: str = ...,
    **example_keywords: Any,
) -> Program: ...


@overload
def compile(*, precision: str = ...) -> Callable[[Callable[..., Any]], Program]: ...


def compile(
    function: Any = ..., *example_inputs: Any, precision: str = "fp32", **example_keywords: Any
) -> Any:
    """Compiles a function of gcops operators. It also serves as a decorator.

    With example arguments it is traced now, and otherwise at its first call. Arguments may be
    arrays and Python numbers, nested in lists, tuples and dicts. NumPy arrays that the function
    closes over become constants; Tensors are read on every call. With `precision="fp16"`, float32
    matmuls, convolutions and attention run in half precision.
    """
    if function is ...:
        return functools.partial(compile, precision=precision)
    _, leaves = _flatten(example_inputs, example_keywords)
    program = Program(function, device_of("compile", leaves, None), precision)
    if example_inputs or example_keywords or _takes_no_arguments(function):
        run, last = program._compiled.prepare(example_inputs, False, example_keywords, dry=True)
        run.prepare(last)
    return program


def _takes_no_arguments(function: Callable[..., Any]) -> bool:
    signature = _signature(function)
    return signature is not None and all(
        parameter.default is not parameter.empty for parameter in signature.parameters.values()
    )
