"""Remembers which operators a function applied, so that a repeated eager call skips its Python.

Checking arguments and making an operator can take many times as long as launching it.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from gcops.core.array import Array, HostArray, SharedScalar
from gcops.core.backend import Backend, current
from gcops.core.dtypes import NumpyArray
from gcops.core.operator import Operator
from gcops.core.promotion import promotes
from gcops.core.tensor_info import TensorInfo
from gcops.runtime.device import MAX_EXECUTABLES, Device
from gcops.runtime.eager import Eager
from gcops.runtime.tensor import Tensor

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

MAX_TAPES = MAX_EXECUTABLES  # for each function; with more, the plans would be made anew too
MAX_KEY_LENGTH = 96  # a longer list is data, and rarely comes again
MAX_CONSTANT_BYTES = 256  # of a host array that a tape keeps

_COMPARED_EXACTLY = frozenset({int, bool, str, type(None), type(...), type})


class _Step(NamedTuple):
    """Places count a run's values: the arguments, the constants, the states, then each output."""

    op: Operator
    inputs: tuple[int, ...]
    device: int | None  # the place of a Device, or of a Tensor on it


class _Tape(NamedTuple):
    constants: list[HostArray]
    draws: list[Callable[[], HostArray]]  # of random states
    steps: list[_Step]
    results: list[int]
    container: Callable[[Iterable[Any]], Any] | None  # of several results

    def run(self, values: list[Any]) -> Any:
        values += self.constants
        for draw in self.draws:
            values.append(draw())
        value_at, apply = values.__getitem__, Backend.default.apply
        for op, inputs, place in self.steps:
            device = None if place is None else _device_of(values[place])
            values += apply(op, [*map(value_at, inputs)], device)
        if self.container is None:
            return values[self.results[0]]
        return self.container(map(value_at, self.results))


class _Entry(NamedTuple):
    tape: _Tape | None  # None where the function must run every time
    infos: list[TensorInfo]  # held, so that no others get the addresses in the key


class _Recorder(Eager):
    """Runs a call, and notes what it does."""

    def __init__(self) -> None:
        self._calls: list[tuple[Operator, Sequence[Array], Any, list[Tensor]]] = []
        self._states: list[tuple[HostArray, Callable[[], HostArray]]] = []
        self._saw_memory = False

    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> list[Tensor]:
        outputs = super().apply(op, inputs, device)
        self._calls.append((op, inputs, device, outputs))
        return outputs

    def random_state(self, draw: Callable[[], HostArray], advance: Operator) -> Array:
        self._states.append((draw(), draw))
        return self._states[-1][0]

    def read(self, tensor: Array, padded: bool, download: Callable[[], NumpyArray]) -> NumpyArray:
        self._saw_memory = True
        return download()

    def memory_of(self, array: Array) -> object:
        self._saw_memory = True
        return super().memory_of(array)

    def tape(self, arguments: list[Any], result: Any) -> _Tape | None:
        """None if another call with such arguments might do something else."""
        states = [state for state, _ in self._states]
        inputs = (x for _, given, _, _ in self._calls for x in given if isinstance(x, HostArray))
        constants = [x for x in dict.fromkeys(inputs) if not any(x is state for state in states)]
        outputs = [x for *_, made in self._calls for x in made]
        places = {id(x): n for n, x in enumerate([*arguments, *constants, *states, *outputs])}
        # A Device among the arguments overrides that of a Tensor.
        devices = {x.device: n for n, x in enumerate(arguments) if isinstance(x, Tensor)}
        devices |= {x: n for n, x in enumerate(arguments) if isinstance(x, Device)}
        is_several = isinstance(result, tuple | list)
        results = result if is_several else [result]
        used = [*results, *(x for _, given, _, _ in self._calls for x in given)]
        has_uploads = any(id(x) not in places for x in used)
        if self._saw_memory or has_uploads or any(x.nbytes > MAX_CONSTANT_BYTES for x in constants):
            return None
        steps = [
            _Step(op, tuple(places[id(x)] for x in given), device and devices[device])
            for op, given, device, _ in self._calls
        ]
        return _Tape(
            [SharedScalar(x.values) if x.size == 1 else x for x in constants],
            [draw for _, draw in self._states],
            steps,
            [places[id(x)] for x in results],
            getattr(result, "_make", type(result)) if is_several else None,
        )


def _device_of(x: Tensor | Device) -> Device:
    return x if isinstance(x, Device) else x.device


def _describe(values: Iterable[Any], key: list[object], arguments: list[Any]) -> bool:
    """Adds `values` to `key`, and the Tensors and Devices among them to `arguments`.

    False if one may change, as a NumPy array does, or if == could confuse it with another.
    """
    for x in values:
        kind = type(x)
        if kind is Tensor:
            key.append(id(x.info))
            arguments.append(x)
        elif kind in _COMPARED_EXACTLY or isinstance(x, np.dtype):
            key += kind, x
        elif kind is tuple or kind is list:
            key += kind, len(x)
            if len(key) + len(x) > MAX_KEY_LENGTH or not _describe(x, key, arguments):
                return False
        elif kind is float:
            key += kind, x.hex()
        elif kind is Device:
            key.append(kind)
            arguments.append(x)
        else:
            return False
    return True


def _with_own_lists(x: Any) -> Any:
    """An operator may keep a list, which the caller could change under its tape."""
    return type(x)(map(_with_own_lists, x)) if type(x) in (list, tuple) else x


def memoized(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For a function whose operators follow from its arguments alone, whatever the device."""
    entries: dict[tuple[object, ...], _Entry] = {}

    @wraps(function)
    def call(*given: Parameters.args, **named: Parameters.kwargs) -> Any:
        if current() is not Backend.default:
            return function(*given, **named)
        key: list[object] = [promotes(), *named]
        arguments: list[Any] = []
        if not _describe((*given, *named.values()), key, arguments):
            return function(*given, **named)
        if entry := entries.get(tuple(key)):
            return entry.tape.run(arguments) if entry.tape else function(*given, **named)
        # Where a tensor is given twice, or devices differ, a step could mean either of them.
        if len({*map(id, arguments)}) < len(arguments) or len({*map(_device_of, arguments)}) > 1:
            return function(*given, **named)

        options: Any = {name: _with_own_lists(x) for name, x in named.items()}
        with (recorder := _Recorder()).active():
            result = function(*_with_own_lists(given), **options)
        if len(entries) >= MAX_TAPES:
            entries.clear()
        infos = [x.info for x in arguments if isinstance(x, Tensor)]
        entries[tuple(key)] = _Entry(recorder.tape(arguments, result), infos)
        return result

    return call
