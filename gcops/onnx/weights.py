"""A model's initializers as constants. The large ones stream to the device."""

from collections.abc import Mapping

from gcops.core.array import HostArray
from gcops.core.constant import SMALL_BYTES, Constant
from gcops.core.dtypes import FLOAT32, NIBBLES, UINT8, NumpyArray
from gcops.core.nibbles import pack_nibbles, packed_bytes, unpack_nibbles
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.onnx.tensor_data import UnreadTensor, stored_bytes
from gcops.runtime.device import Device
from gcops.runtime.transfers import Reader, reader_of
from gcops.runtime.weights import Weight, WeightStore


class Initializers:
    """The large `constants` have no values until `fill`, so a refusal need not wait for those."""

    def __init__(self, sources: Mapping[str, NumpyArray | UnreadTensor], device: Device) -> None:
        self._store = WeightStore(device)
        self._readers: dict[Weight, Reader] = {}
        self.constants = {name: self._constant(x) for name, x in sources.items()}

    def fill(self, precision: str) -> None:
        narrowed = {x for x in self._readers if precision == "fp16" and x.dtype == FLOAT32}
        self._store.fill(self._readers, spilled=narrowed)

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
