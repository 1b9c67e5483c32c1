"""A model's initializers as constants. The large ones stream to the device."""

import math
from collections.abc import Collection, Mapping

import onnx

from gcops.core.array import HostArray
from gcops.core.constant import SMALL_BYTES, Constant
from gcops.core.dtypes import FLOAT32, NIBBLES, UINT8, NumpyArray
from gcops.core.nibbles import pack_nibbles, packed_bytes, unpack_nibbles
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.onnx.tensor_data import UnreadTensor, stored_bytes
from gcops.runtime.device import Device
from gcops.runtime.transfers import Reader, reader_of
from gcops.runtime.weights import Forecast, Weight, WeightStore


class Initializers:
    """The large `constants` have no values until `fill`, so a refusal need not wait for those."""

    def __init__(self, sources: Mapping[str, NumpyArray | UnreadTensor], device: Device) -> None:
        self._store = WeightStore(device)
        self._readers: dict[Weight, Reader] = {}
        self.constants = {name: self._constant(x) for name, x in sources.items()}

    def fill(self, graph: onnx.GraphProto, precision: str) -> None:
        forecasts: dict[Weight, Forecast] = {}
        normalized = {
            x.input[0] for x in graph.node if x.op_type == "BatchNormalization" and x.input
        }
        for node in graph.node:
            weight = self.constants.get(node.input[1]) if len(node.input) > 1 else None
            if isinstance(weight, Weight) and (
                forecast := _forecast(node, weight.info, normalized)
            ):
                forecasts[weight] = forecast
        if precision == "fp16":
            forecasts.update({x: "folded" for x in self._readers if x.dtype == FLOAT32})
        self._store.fill(self._readers, forecasts)

    def _constant(self, source: NumpyArray | UnreadTensor) -> Constant:
        if not isinstance(source, UnreadTensor):
            if stored_bytes(source.shape, source.dtype) <= SMALL_BYTES:
                return Constant(source)
            source = HostArray(source).values
        shape, dtype = source.shape, source.dtype
        info = dense_info(shape, dtype)
        if dtype not in NIBBLES:
            return self._weight(info, source)
        source = source if isinstance(source, UnreadTensor) else pack_nibbles(source)
        packed = self._weight(dense_info((packed_bytes(shape),), UINT8), source)
        return packed.derive("unpacked", info, lambda: unpack_nibbles(packed.values, shape, dtype))

    def _weight(self, info: TensorInfo, source: NumpyArray | UnreadTensor) -> Weight:
        weight = Weight(self._store, info)
        self._readers[weight] = (
            source.read_into if isinstance(source, UnreadTensor) else reader_of(source)
        )
        return weight


def _forecast(
    node: onnx.NodeProto, weight: TensorInfo, normalized: Collection[str]
) -> Forecast | None:
    """The form in which kernels take the second input of the commonest nodes."""
    if node.op_type not in ("Conv", "Gemm", "MatMulInteger"):
        return None
    attributes = {x.name: x.i for x in node.attribute}
    if node.op_type != "Conv":
        is_transposed = node.op_type == "MatMulInteger" or attributes.get("transB")
        return weight.permuted((1, 0)) if is_transposed and weight.ndim == 2 else None
    if any(name in normalized for name in node.output):
        return "folded"
    groups = attributes.get("group", 1)
    if weight.ndim < 3 or groups < 1 or weight.shape[0] % groups:
        return None
    outputs, inputs, *kernel = weight.shape
    shape = groups, outputs // groups, inputs, math.prod(kernel)
    return dense_info(shape, weight.dtype).permuted((0, 3, 2, 1))
