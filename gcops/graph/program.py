"""`gcops.compile`: a function traced, optimized, recorded once and replayed."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import MethodType
from typing import Any, overload

from gcops.core.array import HostArray
from gcops.core.backend import current
from gcops.core.errors import ArgumentError
from gcops.graph import trees
from gcops.graph.block import Block
from gcops.graph.passes.options import Options
from gcops.graph.run import Run
from gcops.graph.target import Target
from gcops.graph.trace_cache import Call, Parameter, TraceCache
from gcops.graph.trees import FLAT
from gcops.runtime.device import Device, as_device, default_device
from gcops.runtime.eager import device_of
from gcops.runtime.tensor import Tensor

PRECISIONS = ("fp32", "fp16")
_PLAIN_ARRAYS = frozenset({Tensor, HostArray})


class CompiledFunction:
    """A function and its traces. A model names its `parameters`, and says which extents vary."""

    def __init__(
        self,
        function: Callable[..., Any],
        device: Device | None = None,
        precision: str = "fp32",
        like_eager: bool = True,
        parameters: Sequence[Parameter] | None = None,
    ) -> None:
        if not callable(function):
            raise ArgumentError(f"compile: needs a function, got {function!r}")
        if precision not in PRECISIONS:
            raise ArgumentError(f"compile: precision is one of {PRECISIONS}, got {precision!r}")
        self.function, self.device = function, device and as_device(device)
        self._parameters = parameters
        self._traces = TraceCache(
            Options(half_precision=precision == "fp16", like_eager=like_eager)
        )

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return current().run_or_inline(
            lambda: self.run(arguments, False, keywords),
            lambda: self._call_function(*_flatten(arguments, keywords)),
        )

    def run(self, arguments: Sequence[Any], to_host: bool, keywords: Mapping[str, Any] = {}) -> Any:
        """With `to_host`, the results come back in the same submit, as NumPy arrays."""
        run, last = self.prepare(arguments, to_host, keywords)
        results = run.finish(last)
        if last.result is FLAT:
            return results
        if not run.values:
            return trees.unflatten(last.result, iter(results))
        with run.guards(run.values).active():  # for the extents among the results
            return trees.unflatten(last.result, iter(results))

    def prepare(
        self,
        arguments: Sequence[Any],
        to_host: bool,
        keywords: Mapping[str, Any] = {},
        dry: bool = False,
    ) -> tuple[Run, Block]:
        """Runs every block but the last, and traces those that are not known yet."""
        structure, leaves = _flatten(arguments, keywords)

        def function(traced: list[Any]) -> Any:
            _check_signature(self.function, arguments, keywords)
            return self._call_function(structure, traced)

        def parameters() -> Sequence[Parameter]:
            return self._parameters or [Parameter(f"x{n}") for n in range(len(leaves))]

        call = Call(self.target_for(leaves), function, parameters, leaves, structure, to_host, dry)
        return self._traces.prepare(call)

    def target_for(self, leaves: Sequence[Any]) -> Target:
        device = device_of("compile", leaves, None) or self.device or default_device()
        return Target(device)

    def _call_function(self, structure: Any, leaves: list[Any]) -> Any:
        if structure is FLAT:
            return self.function(*leaves)
        arguments, keywords = given = trees.unflatten(structure, iter(leaves))
        before = trees.contents(given)
        result = self.function(*arguments, **keywords)
        if list(map(id, before)) != list(map(id, trees.contents(given))):
            raise ArgumentError(
                "compile: the function changed a list, dict or dataclass among its arguments, "
                "which a replay can't repeat. Change a copy of it, and return that"
            )
        return result

    def describe(self) -> dict[str, Any]:
        segments = []
        tree = self._traces.latest
        block = tree.roots.latest if tree else None
        while block is not None:
            if compiled := block.compiled.latest:
                segments.append(compiled.segment.describe())
            branches = block.branches.values()
            block = branches[-1].latest if branches else None
        return {"segments": segments, "compilations": list(self._traces.events)}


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
    """A compiled function. Once its shapes change, one trace serves a whole class of them."""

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
        """For `json.dumps`: the latest call's nodes, dispatches and memory, and why it compiled."""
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
    arrays and Python numbers, nested in lists, tuples, dicts and dataclasses. NumPy arrays that
    the function closes over become constants; Tensors are read on every call. With
    `precision="fp16"`, float32 matmuls, convolutions and attention run in half precision.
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
