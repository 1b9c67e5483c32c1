"""`gcops.compile`: a function traced, optimized, recorded once and replayed."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from gcops.core.array import Array, ArrayLike, HostArray, operand
from gcops.core.backend import current
from gcops.core.cache import LruCache
from gcops.core.errors import ArgumentError
from gcops.graph import passes
from gcops.graph.stages import Run, Stage
from gcops.graph.tracer import (
    ConstantWrittenError,
    Position,
    RehearsalOverError,
    Tracer,
    map_leaves,
)
from gcops.runtime.device import Device, as_device
from gcops.runtime.eager import device_of
from gcops.runtime.tensor import Tensor

MOST_SHAPES = 32
PRECISIONS = ("fp32", "fp16")


class CompiledFunction:
    """A function with its traces. Inputs of new shapes are traced anew; recent shapes are kept."""

    def __init__(
        self, function: Callable[..., Any], device: Device | None = None, precision: str = "fp32"
    ) -> None:
        if not callable(function):
            raise ArgumentError(f"compile: needs a function, got {function!r}")
        if precision not in PRECISIONS:
            raise ArgumentError(f"compile: precision is one of {PRECISIONS}, got {precision!r}")
        self._optimize = partial(passes.optimize, half_precision=precision == "fp16")
        self.function, self._device = function, device
        self._roots: LruCache[object, Stage] = LruCache(MOST_SHAPES)
        self._fold_constants = True
        self._tracing = threading.RLock()

    def __call__(self, *inputs: ArrayLike) -> Any:
        return current().call_compiled(
            lambda: self.run(inputs, to_host=False), lambda: self.function(*map(operand, inputs))
        )

    def describe(self) -> dict[str, Any]:
        segments = []
        stages = self._roots.values()
        while stages:
            segments.append(stages[-1].segment.describe())
            stages = stages[-1].branches.values()
        return {"segments": segments}

    def run(self, inputs: Sequence[ArrayLike], to_host: bool) -> Any:
        """With `to_host`, the results come back in the same submit, as NumPy arrays."""
        run, last = self.prepare(inputs, to_host)
        results = last.segment.run(run.arguments(last))

        def filled(leaf: Any) -> Any:
            if not isinstance(leaf, Position):
                return leaf
            return results[leaf.n].numpy() if to_host else results[leaf.n]

        return map_leaves(filled, last.result)

    def prepare(
        self, given: Sequence[ArrayLike], to_host: bool, rehearsal: bool = False
    ) -> tuple[Run, Stage]:
        """Runs every stage but the last, and traces those that are not known yet."""
        inputs = [operand(x) for x in given]
        device = device_of("compile", inputs, None) or as_device(self._device)
        key = device, to_host, *[(x.info, type(x)) for x in inputs]
        run, stage = Run(inputs, rehearsal), self._roots.get(key)
        while stage is not None and stage.guard is not None:
            stage = run.advance(stage)
        if stage is not None:
            return run, stage
        if not all(isinstance(x, Tensor | HostArray) for x in inputs):
            raise ArgumentError("compile: got a traced value from outside its function")
        with self._tracing:
            try:
                return run, self._trace(key, device, run, inputs, to_host)
            except ConstantWrittenError:
                self._fold_constants = False
                self._roots.clear()
        return self.prepare(inputs, to_host, rehearsal)

    def _trace(
        self, key: object, device: Device, run: Run, inputs: Sequence[Array], to_host: bool
    ) -> Stage:
        tracer = Tracer(
            device,
            run,
            self._optimize,
            fold_constants=self._fold_constants,
            to_host=to_host,
        )
        last = tracer.trace(self.function, inputs)
        if tracer.first is not None:
            self._roots.put(key, tracer.first)
        return last


class Program:
    """A compiled function. Inputs of new shapes are traced anew; recent shapes are kept."""

    def __init__(
        self, function: Callable[..., Any], device: Device | None = None, precision: str = "fp32"
    ) -> None:
        self._compiled = CompiledFunction(function, device, precision)

    def __call__(self, *inputs: ArrayLike) -> Any:
        """The function's result, as Tensors. It does not wait, unless the function reads values."""
        return self._compiled(*inputs)

    def describe(self) -> dict[str, Any]:
        """The nodes, dispatches and memory of the latest shapes, as a dict for `json.dumps`."""
        return self._compiled.describe()


def compile(
    function: Callable[..., Any], *example_inputs: ArrayLike, precision: str = "fp32"
) -> Program:
    """Traces a function of gcops operators, for inputs like the examples.

    NumPy arrays that the function closes over become constants; Tensors are read on every call.
    With `precision="fp16"`, float32 products are stored and multiplied in half precision.
    """
    device = device_of("compile", [operand(x) for x in example_inputs], None)
    program = Program(function, device, precision)
    with suppress(RehearsalOverError):  # the first call then traces it
        program._compiled.prepare(example_inputs, to_host=False, rehearsal=True)
    return program
