"""A model's initializers as constants. The large ones stream to the device."""

from collections.abc import Mapping

from gcops.core.array import HostArray
from gcops.core.constant import SMALL_BYTES, Constant
from gcops.core.dtypes import FLOAT32, NIBBLES, NumpyArray
from gcops.core.tensor_info import dense_info
from gcops.onnx.tensor_data import UnreadTensor
from gcops.runtime.transfers import Reader, reader_of
from gcops.runtime.weights import Weight, WeightStore

Initializers = Mapping[str, NumpyArray | UnreadTensor]


def unfilled_constants(initializers: Initializers, store: WeightStore) -> dict[str, Constant]:
    """The large ones have no values until `fill`, so that a refusal need not wait for those."""

    def constant(x: NumpyArray | UnreadTensor) -> Constant:
        if isinstance(x, UnreadTensor):
            return Weight(store, dense_info(x.shape, x.dtype))
        return Constant(x) if x.nbytes <= SMALL_BYTES else Weight(store, HostArray(x).info)

    return {name: constant(x) for name, x in initializers.items()}


def fill(
    constants: Mapping[str, Constant],
    initializers: Initializers,
    store: WeightStore,
    precision: str,
) -> None:
    readers: dict[Weight, Reader] = {}
    for name, x in initializers.items():
        if not isinstance(weight := constants[name], Weight):
            continue
        is_narrowed = precision == "fp16" and weight.dtype == FLOAT32
        if is_narrowed or weight.dtype in NIBBLES:  # plans will bind a smaller copy
            weight.spill(x.read() if isinstance(x, UnreadTensor) else HostArray(x).values)
        elif isinstance(x, UnreadTensor):
            readers[weight] = x.read_into
        else:
            readers[weight] = reader_of(HostArray(x).values)
    store.fill(readers)
