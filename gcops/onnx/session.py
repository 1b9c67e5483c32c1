"""InferenceSession: a model as a compiled program, behind onnxruntime's interface."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import onnx

from gcops.core.array import Array, ArrayLike
from gcops.core.cache import LruCache
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError, GcopsError
from gcops.graph.program import CompiledFunction
from gcops.onnx.files import Source, read_model
from gcops.onnx.interpreter import Graph
from gcops.onnx.loader import load
from gcops.onnx.metadata import ModelMetadata, NodeArg
from gcops.runtime.device import Device, as_device
from gcops.runtime.tensor import Tensor

MOST_PROGRAMS = 16  # one for each choice of feeds and outputs


class InferenceSession:
    """An ONNX model, from a path, bytes or a ModelProto, ready to run on a device.

    With `precision="fp16"`, float32 tensors are stored and multiplied in half precision. The
    keyword-only arguments are onnxruntime's, and have no effect. Threads may share a session, and
    it pickles with its weights but without its device.
    """

    def __init__(
        self,
        path_or_bytes: Source,
        device: Device | None = None,
        precision: Literal["fp32", "fp16"] = "fp32",
        *,
        sess_options: object = None,
        providers: object = None,
        provider_options: object = None,
    ) -> None:
        if precision not in ("fp32", "fp16"):
            raise ArgumentError(f"precision must be 'fp32' or 'fp16', got {precision!r}")
        self._model = read_model(path_or_bytes)
        self.device, self.precision = as_device(device), precision
        proto = onnx.ModelProto.FromString(self._model.structure)
        try:
            self._graph = load(proto, self._model.weights, self.device.capabilities)
        except GcopsError as error:
            raise type(error)(f"{self._model.name}: {error}") from None
        self._inputs = {x.name: NodeArg.of(x) for x in proto.graph.input}
        self._metadata = ModelMetadata.of(proto)
        self._programs: LruCache[object, CompiledFunction] = LruCache(MOST_PROGRAMS)

    def __reduce__(self) -> tuple[Any, ...]:
        return InferenceSession, (self._model, None, self.precision)

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that must be fed."""
        return [x for x in self._inputs.values() if x.name not in self._graph.constants]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The weights that the model lists as inputs too, so that a feed may replace them."""
        return [x for x in self._inputs.values() if x.name in self._graph.constants]

    def get_outputs(self) -> list[NodeArg]:
        return list(self._graph.outputs)

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: object = None,
    ) -> list[NumpyArray]:
        """The named outputs, or with None all of them. Feeds may be NumPy arrays or Tensors."""
        program, feeds = self._prepare(output_names, input_feed)
        results: list[NumpyArray] = program.run(feeds, to_host=True)
        return results

    def run_on_device(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, ArrayLike]
    ) -> list[Tensor]:
        """Like `run`, but the outputs stay on the device, and it does not wait for them."""
        program, feeds = self._prepare(output_names, input_feed)
        results: list[Tensor] = program(*feeds)
        return results

    def _prepare(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, ArrayLike]
    ) -> tuple[CompiledFunction, list[Array]]:
        if not isinstance(input_feed, Mapping) or not isinstance(output_names, list | tuple | None):
            raise ArgumentError("run: needs a list of output names or None, then a dict of feeds")
        key = tuple(input_feed), tuple(output_names or ())
        program = self._programs.get(key) or self._programs.put(key, self._program(*key))
        return program, [self._inputs[name].as_array(x) for name, x in input_feed.items()]

    def _program(self, fed: Sequence[str], wanted: Sequence[str]) -> CompiledFunction:
        self._check_names(fed)
        outputs = {x.name: x for x in self._graph.outputs}
        if unknown := [name for name in wanted if name not in outputs]:
            raise ArgumentError(f"the model has no output {unknown}; it has {list(outputs)}")
        graph = self._graph.pruned([outputs[name] for name in wanted]) if wanted else self._graph
        return CompiledFunction(
            partial(_evaluate, graph, [self._inputs[x] for x in fed]), self.device, self.precision
        )

    def _checked(self, input_feed: Mapping[str, ArrayLike]) -> dict[str, Array]:
        self._check_names(input_feed)
        feeds = {name: self._inputs[name].as_array(x) for name, x in input_feed.items()}
        for name, feed in feeds.items():
            self._inputs[name].check(feed)
        return feeds

    def _check_names(self, fed: Iterable[str]) -> None:
        unknown = [name for name in fed if name not in self._inputs]
        missing = [x.name for x in self.get_inputs() if x.name not in fed]
        if unknown or missing:
            fault = f"has no input {unknown}" if unknown else f"got no feed for {missing}"
            expected = ", ".join(map(str, self.get_inputs())) or "no feeds"
            raise ArgumentError(f"the model {fault}; it expects {expected}")


def _evaluate(graph: Graph, inputs: Sequence[NodeArg], *feeds: Array) -> list[Array]:
    # This runs only while new shapes are traced, so the checks cost a repeated run nothing.
    for expected, feed in zip(inputs, feeds, strict=True):
        expected.check(feed)
    return graph.run({x.name: feed for x, feed in zip(inputs, feeds, strict=True)})
