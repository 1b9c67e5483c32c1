"""All that tracing and running a program ask of a device."""

from collections.abc import Mapping, Sequence

from gcops.core.array import Array, HostArray
from gcops.core.capabilities import Capabilities
from gcops.core.errors import ArgumentError
from gcops.core.tensor_info import TensorInfo
from gcops.graph.ir import Graph, Storage
from gcops.graph.segment import Delivery, Segment
from gcops.runtime.device import Device
from gcops.runtime.eager import device_of
from gcops.runtime.tensor import Tensor, clone_memory, memory_id, to_device


class Target:
    def __init__(self, device: Device) -> None:
        self.device = device

    @property
    def capabilities(self) -> Capabilities:
        return self.device.capabilities

    def memory_id(self, tensor: Array) -> int:
        """Equal for tensors that are views of one allocation."""
        if not isinstance(tensor, Tensor):
            raise ArgumentError(f"compile: {tensor!r} exists only inside the trace that made it")
        if tensor.device is not self.device:
            device_of("compile", [tensor], self.device)
        return memory_id(tensor)

    def memory_ids(self, tensors: Sequence[Array]) -> list[int]:
        """Like `memory_id`, for a call's arguments, whose device has been checked."""
        return [memory_id(x) if type(x) is Tensor else self.memory_id(x) for x in tensors]

    def private_copy(self, array: Array) -> Array:
        """A tensor with the values and the layout of `array`, in memory that nothing else sees."""
        if isinstance(array, HostArray):
            return to_device(array, self.device)
        assert isinstance(array, Tensor)
        return clone_memory(array)

    def segment(
        self, graph: Graph, on_host: Mapping[Storage, TensorInfo], deliveries: Sequence[Delivery]
    ) -> Segment:
        return Segment(self.device, graph, on_host, deliveries)
