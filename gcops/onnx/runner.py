"""A loaded model and its compiled programs: the machinery behind an InferenceSession."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import onnx

from gcops.core.array import Array, ArrayLike
from gcops.core.cache import LruCache
from gcops.core.errors import ArgumentError, GcopsError
from gcops.graph.collector import collector_paused
from gcops.graph.program import CompiledFunction
from gcops.graph.trace_cache import Parameter
from gcops.onnx.files import Model
from gcops.onnx.interpreter import Graph
from gcops.onnx.loader import load
from gcops.onnx.metadata import ModelMetadata, NodeArg
from gcops.onnx.targets import Places, add_targets, write_targets
from gcops.onnx.weights import Initializers
from gcops.runtime.device import Device
from gcops.runtime.tensor import Tensor

MAX_PROGRAMS = 16  # one for each choice of feeds and outputs


class ModelRunner:
    """Checks feeds, and keeps a program for each choice of feeds and outputs."""

    @collector_paused()
    def __init__(self, model: Model, device: Device, precision: str) -> None:
        self.device, self.precision = device, precision
        self._without_weights = model._replace(weights={})
        proto = onnx.ModelProto.FromString(model.structure)
        try:
            initializers = Initializers(model.weights, device)
            self.graph = load(proto, initializers.constants, device.capabilities)
            initializers.fill(proto.graph, precision)
        except GcopsError as error:
            raise type(error)(f"{model.name}: {error}") from None
        self.inputs = {x.name: NodeArg.of(x) for x in proto.graph.input}
        self.metadata = ModelMetadata.of(proto)
        self._programs: LruCache[object, CompiledFunction] = LruCache(MAX_PROGRAMS)

    def read_back(self) -> Model:
        """The model, with its weights on the host."""
        values = {name: x.numpy() for name, x in self.graph.constants.items()}
        return self._without_weights._replace(weights={**values})

    @property
    def required_inputs(self) -> list[NodeArg]:
        return [x for x in self.inputs.values() if x.name not in self.graph.constants]

    def compile(
        self,
        function: Callable[..., Any],
        precision: str,
        parameters: Sequence[Parameter] | None = None,
    ) -> CompiledFunction:
        """Compiles a function that runs this model's graph, or a part of it."""
        return CompiledFunction(
            function, self.device, precision, like_eager=False, parameters=parameters
        )

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        into: Mapping[str, Tensor] | None = None,
        *,
        to_host: bool,
    ) -> list[Any]:
        """The named outputs: the tensors in `into`, and the others as Tensors or NumPy arrays."""
        program, arguments = self.prepare(output_names, input_feed, into)
        results: list[Any] = program.run(arguments, True) if to_host else program(*arguments)
        if not into:
            return results
        others = iter(results)
        names = output_names or [x.name for x in self.graph.outputs]
        return [into[name] if name in into else next(others) for name in names]

    def prepare(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        into: Mapping[str, Tensor] | None = None,
    ) -> tuple[CompiledFunction, list[Array]]:
        """The program for these names, and its arguments. It returns what is not in `into`."""
        wanted = () if output_names is None else output_names
        has_names = output_names is None or _is_list_of_names(output_names)
        if not (has_names and isinstance(input_feed, (dict, Mapping))):  # dict is quicker to test
            raise ArgumentError("run: needs a list of output names or None, then a dict of feeds")
        arguments: list[Any] = [*input_feed.values()]
        places = () if into is None else add_targets(arguments, into)
        key = tuple(input_feed), tuple(wanted), places
        program = self._programs.get(key) or self._programs.put(key, self._program(*key))
        for n, name in enumerate(input_feed):
            if not isinstance(arguments[n], Array):
                arguments[n] = self.inputs[name].as_array(arguments[n])
        return program, arguments

    def checked_feeds(self, input_feed: Mapping[str, ArrayLike]) -> dict[str, Array]:
        if not isinstance(input_feed, Mapping):
            raise ArgumentError(f"needs a dict of feeds, got {type(input_feed).__name__}")
        self._check_names(input_feed)
        feeds = {name: self.inputs[name].as_array(x) for name, x in input_feed.items()}
        for name, feed in feeds.items():
            self.inputs[name].check(feed)
        return feeds

    @collector_paused()
    def _program(
        self, fed: Sequence[str], wanted: Sequence[str], places: Places
    ) -> CompiledFunction:
        self._check_names(fed)
        outputs, targets = {x.name: x for x in self.graph.outputs}, dict(places)
        if unknown := [name for name in (*wanted, *targets) if name not in outputs]:
            raise ArgumentError(f"the model has no output {unknown}; it has {list(outputs)}")
        names = wanted or [x.name for x in self.graph.outputs]
        computed = [outputs[x] for x in (*(x for x in names if x not in targets), *targets)]
        graph = self.graph.pruned(computed) if wanted or targets else self.graph
        inputs = [self.inputs[name] for name in fed]
        function = partial(_evaluate, graph.without_repeats(), inputs, places)
        unfed = {n: outputs[name] for name, n in places if n >= len(fed)}
        return self.compile(
            function, self.precision, [*map(_parameter, (*inputs, *unfed.values()))]
        )

    def _check_names(self, fed: Iterable[str]) -> None:
        unknown = [name for name in fed if name not in self.inputs]
        missing = [x.name for x in self.required_inputs if x.name not in fed]
        if unknown or missing:
            fault = f"has no input {unknown}" if unknown else f"got no feed for {missing}"
            expected = ", ".join(map(str, self.required_inputs)) or "no feeds"
            raise ArgumentError(f"the model {fault}; it expects {expected}")


def _is_list_of_names(names: object) -> bool:
    return isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)


def _parameter(declared: NodeArg) -> Parameter:
    extents = enumerate(declared.shape or ())
    return Parameter(declared.name, [axis for axis, x in extents if not isinstance(x, int)])


def _evaluate(
    graph: Graph, inputs: Sequence[NodeArg], places: Places, *arguments: Array
) -> list[Array]:
    # This runs only while new shapes are traced, so the checks cost a repeated run nothing.
    feeds = arguments[: len(inputs)]
    for expected, feed in zip(inputs, feeds, strict=True):
        expected.check(feed)
    results = graph.run({x.name: feed for x, feed in zip(inputs, feeds, strict=True)})
    return write_targets(results, {name: arguments[n] for name, n in places})
