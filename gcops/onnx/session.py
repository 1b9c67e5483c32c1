"""InferenceSession."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx

from gcops.core.array import ArrayLike
from gcops.graph.program import Program
from gcops.onnx.loader import load
from gcops.runtime.device import Device


class InferenceSession:
    def __init__(self, model: Any, device: Device | None = None) -> None:
        if not isinstance(model, onnx.ModelProto):
            model = onnx.load_from_string(model) if isinstance(model, bytes) else onnx.load(model)
        graph = self._graph = load(model)
        names = self._names = [name for name in graph.inputs if name not in graph.constants]
        self._program = Program(lambda *xs: graph.run(dict(zip(names, xs, strict=True))), device)

    def run(self, output_names: Sequence[str] | None, feeds: Mapping[str, ArrayLike]) -> list[Any]:
        results = self._program._call([feeds[name] for name in self._names], to_host=True)
        found = dict(zip(self._graph.outputs, results, strict=True))
        return [found[name] for name in output_names or self._graph.outputs]
