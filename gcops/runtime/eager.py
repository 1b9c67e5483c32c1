"""The default backend: each operator runs on a device as it is called."""

from collections.abc import Callable, Sequence
from typing import Any

from gcops_native import vulkan

from gcops.core.array import Array, HostArray, SharedScalar
from gcops.core.backend import Backend, current
from gcops.core.capabilities import Capabilities
from gcops.core.errors import ArgumentError, DeviceError
from gcops.core.operator import Operator, identity_of, unwritable
from gcops.core.tensor_info import Border, TensorInfo
from gcops.lowering.plan import lower
from gcops.runtime.device import Device, as_device, opened_default
from gcops.runtime.executor import Executable, ExecutableTemplate
from gcops.runtime.layer import Layer, check_outputs
from gcops.runtime.tensor import Tensor, to_device
from gcops.runtime.transfers import upload

MAX_CACHED_UPLOAD_BYTES = 64 << 10  # the native cache copies twice, and on one thread


class Eager(Backend):
    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> list[Tensor]:
        # A small call's time is mostly the host's, so a repeated one runs no more Python than this.
        target = device
        for x in inputs if device is None else ():
            if type(x) is Tensor:
                target = x.device
                break
        if target is None:
            target = opened_default()
        if type(target) is Device:
            calls, queue = target._executables.calls, target._queue
            if prepared := calls.prepare(queue, identity_of(op), inputs, target):
                commands, buffers, results = prepared
                if commands:
                    target.scheduler._run(commands, buffers, True)
                return results
        return _first_call(op, inputs, device)

    def to_device(self, x: Array, device: Any, padding: Border) -> Array:
        if isinstance(x, Tensor) and device not in (None, x.device):
            x = HostArray(x.numpy())
        return to_device(x, as_device(device), padding) if isinstance(x, HostArray) else x

    def memory_of(self, array: Array) -> object:
        return array._buffer if isinstance(array, Tensor) else array

    def run_or_inline(self, run: Callable[[], Any], inline: Callable[[], Any]) -> Any:
        return run()

    def workspace(self, op: Operator, inputs: Sequence[TensorInfo], device: Any) -> int:
        return lower(op, inputs, None, device.capabilities if device else Capabilities()).workspace

    def configure(
        self, op: Operator, inputs: Sequence[Array], outputs: Sequence[Array] | None
    ) -> Layer:
        if current() is not self:
            raise ArgumentError(
                f"{op.name}: a layer needs a device; inside gc.compile, call it instead"
            )
        _check_writable(op, inputs)
        listed = outputs if isinstance(outputs, Sequence) else ()
        targets = [x for x in listed if isinstance(x, Tensor)]
        if outputs is not None and (listed is not outputs or len(targets) < len(listed)):
            raise ArgumentError(f"{op.name}: outputs must be a list of Tensors")
        infos = tuple(x.info for x in inputs)
        device = device_of(op.name, [*inputs, *targets], None) or _default_for(op, infos)
        op.validate(*infos)
        tensors = [x if isinstance(x, Tensor) else to_device(_host(op, x), device) for x in inputs]
        if outputs is None:
            return Layer(op, device, _executable(device, op, infos, None), tensors, None)
        check_outputs(op, tensors, targets)
        executable = _executable(device, op, infos, tuple(x.info for x in targets))
        return Layer(op, device, executable, tensors, targets)


def _first_call(op: Operator, inputs: Sequence[Array], device: Any) -> list[Tensor]:
    """Runs `op`, and leaves the call in the native cache if that can provide its inputs."""
    infos = tuple([x.info for x in inputs])
    device = device_of(op.name, inputs, device) or _default_for(op, infos)
    executable = _executable(device, op, infos, None)
    _check_writable(op, inputs)
    viewed = executable.result_buffers
    externals = [
        x._buffer if isinstance(x, Tensor) else _host_input(device, op, x, n in viewed)
        for n, x in enumerate(inputs)
    ]
    buffers = executable.allocate(device, externals)
    if executable.schedule.steps:
        device.scheduler._run(executable.commands, buffers, True)
    if all(_suits_cache(x, n in viewed) for n, x in enumerate(inputs)) and not op.holds_weights:
        shared = zip(externals, inputs, strict=True)
        scalars = [buffer for buffer, x in shared if type(x) is SharedScalar]
        device._executables.calls.put(identity_of(op), inputs, executable.as_call(scalars))
    return executable.results(device, buffers)


def _suits_cache(x: Array, is_viewed: bool) -> bool:
    if type(x) is HostArray:
        return 0 < x.nbytes <= MAX_CACHED_UPLOAD_BYTES
    return type(x) is Tensor or (type(x) is SharedScalar and not is_viewed)


def device_of(name: str, inputs: Sequence[Array], device: Any) -> Device | None:
    """The one device that the Tensors among `inputs` are on, and `device` if given."""
    found = None if device is None else as_device(device)
    for x in inputs:
        if isinstance(x, Tensor) and x.device is not found:
            if found is not None:
                raise ArgumentError(
                    f"{name}: needs tensors on one device, got two: {found} and {x.device}. "
                    "Move one with gcops.asarray(tensor, device=...)"
                )
            found = x.device
    return found


def _check_writable(op: Operator, inputs: Sequence[Array]) -> None:
    for index in op.writes:
        if isinstance(inputs[index], HostArray):
            raise unwritable(op, index)


def _default_for(op: Operator, infos: tuple[TensorInfo, ...]) -> Device:
    try:
        return as_device(None)
    except DeviceError:
        op.validate(*infos)  # bad input is reported as such even where no device could be opened
        raise


def _executable(
    device: Device,
    op: Operator,
    inputs: tuple[TensorInfo, ...],
    outputs: tuple[TensorInfo, ...] | None,
) -> Executable:
    key = identity_of(op), inputs, outputs
    executable: Executable | None = device._executables.get(key)
    if executable is None:
        op.validate(*inputs)
        for info in inputs if op.reads_values else ():
            device.capabilities.check_dtype(op.name, info.dtype)
        template = ExecutableTemplate(device, lower(op, inputs, outputs, device.capabilities))
        executable = template.instantiate()
        if not op.holds_weights:
            device._executables.make_room(template.uploaded_bytes)
            device._executables.put(key, executable)
    return executable


def _host(op: Operator, array: Array) -> HostArray:
    if not isinstance(array, HostArray):
        raise ArgumentError(f"{op.name}: got {array!r}, which exists only inside gcops.compile")
    return array


def _host_input(device: Device, op: Operator, x: Array, is_viewed: bool) -> vulkan.Buffer:
    values = _host(op, x).values
    if not op.reads_values:
        return device._dummy_buffers.read
    if values.size != 1 or is_viewed:  # a view may be written, so each call needs its own
        return upload(device, values)
    # `x * 2` in a loop uploads its 2 once.
    bits = values.tobytes()
    return device._scalars.get(bits) or device._scalars.put(bits, upload(device, values))
