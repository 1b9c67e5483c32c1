"""The one way in: `apply` hands an operator to the device, the reference, a plan or a trace."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from gcops.core.array import Array, HostArray
from gcops.core.capabilities import check_allocatable
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import host_memory
from gcops.core.operator import Operator
from gcops.core.shapes import Shape
from gcops.core.tensor_info import Border


class Backend(ABC):
    # Runs operators eagerly on a device. gcops.runtime installs it.
    default: Backend

    @abstractmethod
    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> Sequence[Array]:
        """Runs or records `op`. `device` places an operator whose inputs are on none."""

    def to_device(self, x: Array, device: Any, padding: Border) -> Array:
        """`x` as a tensor of this backend, where `gcops.asarray` may have to upload it."""
        return x

    def run_or_inline(self, run: Callable[[], Any], inline: Callable[[], Any]) -> Any:
        """A program or a layer runs what it has recorded, unless it is part of a larger program."""
        return inline()

    def read(self, tensor: Array, padded: bool, download: Callable[[], NumpyArray]) -> NumpyArray:
        """A Tensor's values."""
        return download()

    def constant_of(self, array: Array) -> HostArray | None:
        """The values of `array`, if they are known without running anything."""
        return array if isinstance(array, HostArray) else None

    def known_extents(self, array: Array) -> Shape:
        """The whole numbers in `array` if a trace knows them, maybe as Dims. Otherwise nothing."""
        return ()

    def read_extents(self, array: Array) -> Shape:
        """The whole numbers in `array`, for use as extents. In a trace they may be Dims."""
        return tuple(map(int, array.numpy().ravel().tolist()))

    def memory_of(self, array: Array) -> object:
        """One object for all the views of an allocation."""
        return array

    def subscripts(self, parts: tuple[Any, ...]) -> tuple[Any, ...]:
        """The parts of `x[...]`. A trace reads back the integers that can't wait for run time."""
        return parts

    def note_take(self, result: Array, x: Array, arrays: Sequence[Any]) -> None:  # noqa: B027
        """Says that `arrays` index `x` for `result`. A trace checks if that is a view eagerly."""

    def random_state(self, draw: Callable[[], HostArray], advance: Operator) -> Array:
        """A state from `draw` that is new in every run. `advance` steps one on, in place."""
        return draw()

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)


_active: ContextVar[Backend | None] = ContextVar("backend", default=None)


def current() -> Backend:
    return _active.get() or Backend.default


def apply_all(op: Operator, *inputs: Array, device: Any = None) -> Sequence[Array]:
    return (_active.get() or Backend.default).apply(op, inputs, device)


def apply(op: Operator, *inputs: Array, device: Any = None) -> Array:
    """The first, and mostly the only, output of `op`."""
    return (_active.get() or Backend.default).apply(op, inputs, device)[0]


def constant_of(array: Array) -> HostArray | None:
    return current().constant_of(array)


def read_extents(array: Array) -> Shape:
    return current().read_extents(array)


class Reference(Backend):
    """NumPy, on the host."""

    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> list[HostArray]:
        infos = op.validate(*(x.info for x in inputs))
        if op.view(*(x.info for x in inputs)) is None:
            for info in infos:
                check_allocatable(info)
        with np.errstate(all="ignore"), host_memory(op.name):
            results = op.reference(*(x.numpy() for x in inputs))
            results = results if isinstance(results, tuple | list) else [results]
            # A reference may compute in a wider dtype; it is rounded once, here.
            outputs = [
                HostArray(np.asarray(result).astype(info.dtype, copy=False))
                for result, info in zip(results, infos, strict=True)
            ]
        for output, info in zip(outputs, infos, strict=True):
            assert output.shape == info.shape, f"{op}: the reference gave {output}, not {info}"
        return outputs


class Meta(Backend):
    """Infers shapes and dtypes, and computes nothing."""

    @staticmethod
    def stand_in(info: Any) -> Array:
        array = Array()
        array.info = info
        return array

    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> list[Array]:
        return [self.stand_in(info) for info in op.validate(*(x.info for x in inputs))]
