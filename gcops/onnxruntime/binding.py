"""IOBinding: feeds and outputs that stay where they are from run to run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

import gcops.onnx
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray
from gcops.lowering.copy import Copy
from gcops.onnx.session import runner_of
from gcops.onnxruntime import errors
from gcops.onnxruntime.providers import device_at
from gcops.onnxruntime.values import OrtValue, value_at
from gcops.runtime.tensor import Tensor, memory_id


class Session(Protocol):
    """What a binding needs of its session."""

    _gcops_session: gcops.onnx.InferenceSession


class _Fetch(NamedTuple):
    """An output that a run returns, and does not write in place."""

    device_type: str
    is_callers: bool = False  # whether the caller gave the array for it


class IOBinding:
    """An output that is bound to a value on the device is computed there, with no copy.

    That value may be bound as an input too, as a cache is that grows in place.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        runner = runner_of(session._gcops_session)
        self._input_names = runner.inputs
        self._output_names = dict.fromkeys(x.name for x in runner.graph.outputs)
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, OrtValue | None] = {}  # in the order of their first binding
        self._in_place: dict[str, Tensor] = {}
        self._unwritten_feeds: list[OrtValue] | None = None  # kept from run to run
        self._fetched: dict[str, _Fetch] = {}

    @property
    def _iobinding(self) -> Self:
        """Packages reach for onnxruntime's native binding, which here is the same object."""
        return self

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        """The array is read as each run begins."""
        if isinstance(arr_on_cpu, Tensor):
            arr_on_cpu = OrtValue.from_dlpack(arr_on_cpu)
        self._bind_input(name, arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_input(name, _checked(ortvalue))

    def _bind_input(self, name: str, feed: Any) -> None:
        if isinstance(feed, OrtValue) or isinstance(self._inputs.get(name), OrtValue):
            self._unwritten_feeds = None
        self._inputs[_known(name, "input", self._input_names)] = feed

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self.bind_ortvalue_input(name, value_at(buffer_ptr, device_type, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, a run allocates the output."""
        if buffer_ptr is None:
            device_at(device_type, device_id)
            self._bind(name, None, _Fetch(device_type))
        elif element_type is None or shape is None:
            raise errors.InvalidArgument("a buffer_ptr needs an element_type and a shape")
        else:
            self.bind_ortvalue_output(name, value_at(buffer_ptr, device_type, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        memory = _checked(ortvalue)._host_memory()
        if memory is not None and not memory.flags.writeable:
            raise errors.InvalidArgument(f"the array for the output {name!r} is read-only")
        self._bind(name, ortvalue, None if memory is None else _Fetch("cpu", True))

    def _bind(self, name: str, value: OrtValue | None, fetch: _Fetch | None) -> None:
        self._outputs[_known(name, "output", self._output_names)] = value
        if name in self._in_place or not fetch:
            self._unwritten_feeds = None
        if fetch:
            self._fetched[name] = fetch
            self._in_place.pop(name, None)
        else:
            assert value is not None
            self._in_place[name] = value._pin_tensor()
            self._fetched.pop(name, None)

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()
        self._unwritten_feeds = None

    def clear_binding_outputs(self) -> None:
        for bound in (self._outputs, self._in_place, self._fetched):
            bound.clear()
        self._unwritten_feeds = None

    def synchronize_inputs(self) -> None:
        """The device does its work in order, so a run never starts before its inputs are ready."""

    def synchronize_outputs(self) -> None:
        """A run whose outputs all stay on the device returns before it is done. This waits."""
        self._session._gcops_session.device.scheduler.sync()

    def get_outputs(self) -> list[OrtValue]:
        if pending := [name for name, value in self._outputs.items() if value is None]:
            raise errors.Fail(f"no run has made the outputs {pending} yet")
        return [value for value in self._outputs.values() if value is not None]

    def get_outputs_as_ortvaluevector(self) -> list[OrtValue]:
        return self.get_outputs()

    def copy_outputs_to_cpu(self) -> list[NumpyArray]:
        values = self.get_outputs()
        return [x.numpy().copy() if x.device_name() == "cpu" else x.numpy() for x in values]

    def _run_with(
        self, run: Callable[[list[str], Mapping[str, Any], Mapping[str, Any], bool], list[Any]]
    ) -> None:
        """`run` takes the outputs' names, the feeds, the tensors to write, and `to_host`."""
        if not self._outputs:
            raise errors.InvalidArgument("a run needs at least one bound output")
        kinds = {fetch.device_type for fetch in self._fetched.values()}
        # No names at all would mean every output.
        names = [*self._fetched] or [next(iter(self._in_place))]
        results = run(names, self._inputs, self._in_place, to_host := kinds == {"cpu"})
        if kinds and not to_host:
            self._separate(results)
        for (name, fetch), result in zip(self._fetched.items(), results, strict=False):
            self._deliver(name, fetch, result)

    def _separate(self, results: list[Any]) -> None:
        """Copies the outputs that are views of a feed or of each other.

        The run has already kept them apart from the weights, and from what it writes in place.
        """
        if self._unwritten_feeds is None:
            written = {self._outputs[name] for name in self._in_place}
            values = (x for x in self._inputs.values() if isinstance(x, OrtValue))
            self._unwritten_feeds = [x for x in values if x not in written]
        taken = {memory_id(x._data) for x in self._unwritten_feeds if isinstance(x._data, Tensor)}
        for n, result in enumerate(results):
            # A pointer to an output stands for dense memory.
            if memory_id(result) in taken or not result.info.is_dense:
                results[n] = apply(Copy(), result)
            taken.add(memory_id(results[n]))

    def _deliver(self, name: str, fetch: _Fetch, result: NumpyArray | Tensor) -> None:
        if fetch.device_type == "cpu" and isinstance(result, Tensor):
            result = result.numpy()
        value = self._outputs[name]
        if value and (value._data.shape, value._data.dtype) == (result.shape, result.dtype):
            # As in onnxruntime, a value from get_outputs() follows each later run.
            value._overwrite(result)
        elif value and fetch.is_callers:
            raise errors.InvalidArgument(
                f"the output {name!r} is {result.dtype} of shape {result.shape}, but is bound "
                f"to {value._data.dtype} of shape {value._data.shape}"
            )
        else:
            self._outputs[name] = OrtValue(result, fetch.device_type)


SessionIOBinding = IOBinding


def _known(name: str, what: str, names: Collection[str]) -> str:
    if name not in names:
        raise errors.InvalidArgument(f"the model has no {what} {name!r}; it has {list(names)}")
    return name


def _checked(value: OrtValue) -> OrtValue:
    if not isinstance(value, OrtValue):
        raise errors.InvalidArgument(f"needs an OrtValue, got {type(value).__name__}")
    return value
