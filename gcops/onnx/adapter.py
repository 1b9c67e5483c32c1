"""gcops as an `onnx.backend.base.Backend`, which is what ONNX's own test runner takes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import onnx
from onnx import helper
from onnx.backend import base

from gcops.core.errors import ArgumentError
from gcops.onnx.registry import NEWEST_OPSET
from gcops.onnx.session import InferenceSession


class PreparedModel(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """`inputs` is a dict by name, a list in the model's order, or the only input."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, Sequence) else [inputs]
            names = [x.name for x in self.session.get_inputs()]
            if len(values) != len(names):
                raise ArgumentError(f"the model takes the inputs {names}, got {len(values)}")
            inputs = dict(zip(names, values, strict=True))
        outputs = base.namedtupledict("Outputs", [x.name for x in self.session.get_outputs()])
        return outputs(*self.session.run(None, inputs))


class Backend(base.Backend):
    """ONNX knows the devices "CPU" and "CUDA". Here "CPU" stands for gcops's default device."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> PreparedModel:
        if not cls.supports_device(device):
            raise ArgumentError(f"device must be 'CPU', got {device!r}; GCOPS_DEVICE picks a GPU")
        return PreparedModel(InferenceSession(model, precision=options.get("precision", "fp32")))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        names = [name for name in node.input if name]
        if not isinstance(inputs, Iterable) or len(values := list(inputs)) != len(names):
            raise ArgumentError(f"the node takes a list with a value for each of {names}")
        feeds = dict(zip(names, values, strict=True))
        untyped = helper.make_empty_tensor_value_info
        outputs = [untyped(name) for name in node.output if name]
        graph = helper.make_graph([node], node.op_type, [untyped(name) for name in feeds], outputs)
        newest = min(NEWEST_OPSET, onnx.defs.onnx_opset_version())
        opset = helper.make_opsetid("", options.get("opset_version", newest))
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device).run(feeds)
