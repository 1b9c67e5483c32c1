"""InferenceSession: a model as a compiled program, behind onnxruntime's interface."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from gcops.core.array import ArrayLike
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError
from gcops.onnx.files import Source, read_model
from gcops.onnx.metadata import ModelMetadata, NodeArg
from gcops.onnx.runner import ModelRunner
from gcops.runtime.device import Device, as_device
from gcops.runtime.tensor import Tensor


class InferenceSession:
    """An ONNX model, from a path, bytes or a ModelProto, ready to run on a device.

    With `precision="fp16"`, float32 matmuls, convolutions and attention run in half precision. The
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
        self._runner = ModelRunner(read_model(path_or_bytes), as_device(device), precision)
        self.device, self.precision = self._runner.device, precision

    def __reduce__(self) -> tuple[Any, ...]:
        return InferenceSession, (self._runner.read_back(), None, self.precision)

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that must be fed."""
        return self._runner.required_inputs

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The weights that the model lists as inputs too, so that a feed may replace them."""
        return [x for x in self._runner.inputs.values() if x.name in self._runner.graph.constants]

    def get_outputs(self) -> list[NodeArg]:
        return list(self._runner.graph.outputs)

    def get_modelmeta(self) -> ModelMetadata:
        return self._runner.metadata

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: object = None,
    ) -> list[NumpyArray]:
        """The named outputs, or with None all of them. Feeds may be NumPy arrays or Tensors."""
        return self._runner.run(output_names, input_feed, to_host=True)

    def run_on_device(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        *,
        into: Mapping[str, Tensor] | None = None,
    ) -> list[Tensor]:
        """Like `run`, but the outputs stay on the device, and it does not wait for them.

        The outputs in `into` are written to those tensors, whether or not they are named. A tensor
        may be a feed as well, as a cache is that is updated in place. No other feed is changed.
        """
        return self._runner.run(output_names, input_feed, into, to_host=False)


def runner_of(session: InferenceSession) -> ModelRunner:
    """What a session wraps, for gcops's own tools. It is no part of the public interface."""
    if not isinstance(session, InferenceSession):
        raise ArgumentError(f"needs a gcops.onnx.InferenceSession, got {type(session).__name__}")
    return session._runner
