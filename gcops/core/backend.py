"""The one way in: `apply` hands an operator to the device, the reference, a plan or a trace."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from gcops.core.array import Array, HostArray
from gcops.core.operator import Operator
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

    def call_compiled(self, run: Callable[[], Any], inline: Callable[[], Any]) -> Any:
        """A program that is called inside another becomes part of it."""
        return inline()

    def variable(self, initial: HostArray) -> Array | None:
        """Memory that lasts from one run of a program to the next. None outside a program."""
        return None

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


class Reference(Backend):
    """NumPy, on the host."""

    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> list[HostArray]:
        infos = op.validate(*(x.info for x in inputs))
        with np.errstate(all="ignore"):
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
