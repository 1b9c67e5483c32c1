"""Compares an ONNX model with the NumPy reference: each node alone, then the compiled whole."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gcops.core.array import Array, ArrayLike, HostArray
from gcops.core.backend import Reference
from gcops.core.dtypes import FLOAT16, FLOAT32, NumpyArray, is_float
from gcops.core.errors import ArgumentError, LimitError, host_memory
from gcops.core.operator import Operator
from gcops.testing.upcast import UpcastReference, upcast

if TYPE_CHECKING:  # onnx is optional
    from gcops.onnx import InferenceSession
    from gcops.onnx.interpreter import Graph, Node
    from gcops.onnx.runner import ModelRunner

# Sums cancel, so an error is judged as a share of its tensor's largest value.
SHARES = {"bfloat16": 8e-2, "float16": 1e-2, "float32": 1e-4, "float64": 1e-10}
# For a whole model in half precision or with quantized values, whose roundings add up.
LOW_PRECISION_SHARE = 5e-2
LARGEST_FLOAT16 = float(np.finfo(FLOAT16).max)
FREE_EXTENT = 32


@dataclass
class ModelReport:
    """Errors are shares of a tensor's largest value."""

    compared: int = 0  # nodes; those that fold to constants or draw random numbers are left out
    largest_error: float = 0  # of a node alone
    first_difference: str | None = None
    model_error: float | None = None  # of the compiled model; None if a node differs alone


@host_memory("verify_model")
def verify_model(
    session: InferenceSession,
    feeds: Mapping[str, ArrayLike] | None = None,
    progress: Callable[[Sequence[Any]], Iterable[Any]] = iter,
) -> ModelReport:
    """Compares a model on the device with the reference, up to the first difference.

    First each node runs alone on the reference's inputs, so that errors don't add up. Then the
    whole model runs as the session compiles it, at its precision. `feeds` default to random ones.
    """
    from gcops.onnx.session import runner_of

    runner = runner_of(session)
    checked = runner.checked_feeds(example_feeds(session) if feeds is None else feeds)
    given: dict[str, Array] = {name: HostArray(x.numpy()) for name, x in checked.items()}
    report = ModelReport()
    draws = _compare_nodes(runner, given, report, progress)
    if report.first_difference is None:
        # The reference's random draws become feeds, so that both sides see the same numbers.
        whole = _WholeModel(runner, runner.graph.fed_with(draws), {**given, **draws})
        errors = whole.compare_outputs()
        report.model_error = max(x.share for x in errors)
        if any(x.is_too_large for x in errors):
            report.first_difference = whole.first_difference(errors)
    return report


class _Error(NamedTuple):
    name: str
    share: float
    bound: float

    @property
    def is_too_large(self) -> bool:
        return self.share > self.bound

    def __str__(self) -> str:
        return f"{self.name!r} differs by {self.share:.2g} of its largest value"


def _compare_nodes(
    runner: ModelRunner,
    feeds: Mapping[str, Array],
    report: ModelReport,
    progress: Callable[[Sequence[Any]], Iterable[Any]],
) -> dict[str, Array]:
    """Fills in the report, and returns the outputs of the nodes that draw random numbers."""
    graph, variables, draws = runner.graph, set(feeds), dict[str, Array]()
    values = {**graph.constants, **feeds}
    for node, _ in zip(graph.walk(values), progress(graph.nodes), strict=False):
        with (reference := _DetectsRandom()).active():
            wanted = node.run(values)
        fed = [name for name in dict.fromkeys(node.reads()) if name in variables]
        if reference.is_random:
            draws.update(wanted)
        elif fed:
            report.compared += 1
            for error in _compare_node(runner, node, values, fed, wanted):
                report.largest_error = max(report.largest_error, error.share)
                if error.is_too_large:
                    report.first_difference = f"{node.label}: its output {error}"
                    return draws
        if fed or reference.is_random:
            variables.update(wanted)
        values.update(wanted)
    return draws


def _compare_node(
    runner: ModelRunner,
    node: Node,
    values: Mapping[str, Array],
    fed: Sequence[str],
    wanted: Mapping[str, Array],
) -> list[_Error]:
    def alone(*inputs: Array) -> Mapping[str, Array]:
        return node.run({**values, **dict(zip(fed, inputs, strict=True))})

    results = runner.compile(alone, "fp32").run([values[name] for name in fed], to_host=True)
    return [
        _Error(name, relative_error(got, wanted[name].numpy()), SHARES.get(got.dtype.name, 0))
        for name, got in results.items()
    ]


class _WholeModel:
    """Compares the compiled graph, and prefixes of it, with the reference.

    To make every value an output would turn fusion off, so a difference is located by bisection
    over the prefixes. A prefix's outputs are only the values that the rest of the graph reads.
    """

    def __init__(self, runner: ModelRunner, graph: Graph, feeds: Mapping[str, Array]) -> None:
        self._runner, self._graph, self._feeds = runner, graph, feeds
        self._is_low_precision = runner.precision == "fp16"
        # The largest magnitude of each value that float16 would have to hold, and can't.
        self._overflows: dict[str, float] = {}

    def compare_outputs(self) -> list[_Error]:
        return self._compare(self._graph)

    def first_difference(self, output_errors: list[_Error]) -> str:
        """Names the last node of a prefix that differs, where the one before it still matches."""
        nodes = self._graph.nodes
        errors = {len(nodes): output_errors}  # by the length of the prefix

        def differs(count: int) -> bool:
            errors[count] = self._compare(self._graph.prefix(count))
            return any(x.is_too_large for x in errors[count])

        count = bisect.bisect_left(range(len(nodes)), True, key=differs)
        error = next(x for x in errors[count] if x.is_too_large)
        if count == 0:
            return f"the output {error}"
        node = nodes[count - 1]
        where = f"compiled at {self._runner.precision} up to"
        if overflow := self._first_overflow(node):
            source, name = overflow
            return (
                f"{source.label}: its output {name!r} reaches {self._overflows[name]:.3g}, which "
                f"overflows float16; with the model {where} {node.label}, {error}"
            )
        return f"{node.label}: with the model {where} here, {error}"

    def _first_overflow(self, node: Node) -> tuple[Node, str] | None:
        """The first node and output in a chain of overflowing values that ends at `node`."""
        names, found = {*node.reads(), *node.outputs}, None
        for earlier in reversed(self._graph.nodes):
            for name in earlier.outputs:
                if name in names and name in self._overflows:
                    found = earlier, name
                    names.update(earlier.reads())
        return found

    def _compare(self, graph: Graph) -> list[_Error]:
        def function(*inputs: Array) -> list[Array]:
            return graph.run(dict(zip(self._feeds, inputs, strict=True)))

        wanted = self._reference(graph)
        program = self._runner.compile(function, self._runner.precision)
        results = program.run(list(self._feeds.values()), to_host=True)
        return [
            _Error(output.name, relative_error(got, want), self._bound(want))
            for output, got, want in zip(graph.outputs, results, wanted, strict=True)
        ]

    def _bound(self, want: NumpyArray) -> float:
        if self._is_low_precision and (is_float(want.dtype) or _is_low_precision(want)):
            return LOW_PRECISION_SHARE
        return SHARES.get(want.dtype.name, 0)

    def _reference(self, graph: Graph) -> list[NumpyArray]:
        """The reference's outputs. It also notes low-precision values, and float16 overflows."""
        values, variables = {**graph.constants, **self._feeds}, set(self._feeds)
        with UpcastReference().active():
            for node in graph.walk(values):
                outputs = node.run(values)
                values.update(outputs)
                if not variables.isdisjoint(node.reads()):
                    variables.update(outputs)
                    for name, output in outputs.items():
                        self._note(name, output)
        return [values[x.name].numpy() for x in graph.outputs]

    def _note(self, name: str, value: Array) -> None:
        self._is_low_precision |= _is_low_precision(value)
        if value.dtype == FLOAT16 or (value.dtype == FLOAT32 and self._runner.precision == "fp16"):
            largest = _largest_finite(upcast(value))
            if largest > LARGEST_FLOAT16:
                self._overflows[name] = largest


def _is_low_precision(x: Array | NumpyArray) -> bool:
    """float16, and the integers of quantization."""
    return x.dtype.kind != "b" and x.dtype.itemsize <= 2


class _DetectsRandom(Reference):
    is_random = False

    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> list[HostArray]:
        self.is_random |= not op.foldable
        return super().apply(op, inputs, device)


def _largest_finite(x: NumpyArray) -> float:
    return float(abs(x[np.isfinite(x)].astype(float)).max(initial=0))


def relative_error(got: NumpyArray, want: NumpyArray) -> float:
    """The largest difference, as a share of `want`'s largest finite value. Two NaNs are alike."""
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return np.inf
    unlike = (got != want) & ((got == got) | (want == want))
    if not unlike.any():
        return 0
    with np.errstate(all="ignore"):
        error = abs(got[unlike].astype(float) - want[unlike]).max() / _largest_finite(want)
    # A float64 can round away the difference between two 64-bit integers.
    return float(np.inf if np.isnan(error) else max(error, np.finfo(float).tiny))


@host_memory("making up feeds")
def example_feeds(session: InferenceSession, seed: int = 0) -> dict[str, NumpyArray]:
    """Normally distributed floats. Other dtypes get ones: a valid mask, token or length."""
    rng, feeds = np.random.default_rng(seed), {}
    for wanted in session.get_inputs():
        if wanted.shape is None:
            raise ArgumentError(f"the model gives no shape for {wanted.name!r}, so it needs feeds")
        free = [1] + [FREE_EXTENT] * len(wanted.shape)
        shape = [n if isinstance(n, int) else free[axis] for axis, n in enumerate(wanted.shape)]
        dtype = FLOAT32 if wanted.dtype is None else wanted.dtype
        try:
            values = rng.standard_normal(shape) if is_float(dtype) else np.ones(shape)
        except ValueError as error:
            raise LimitError(f"can't make up a feed for {wanted}: {error}") from None
        feeds[wanted.name] = values.astype(dtype)
    return feeds
