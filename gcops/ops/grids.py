"""New tensors whose elements follow from their coordinates."""

from collections.abc import Sequence
from functools import partial
from numbers import Complex
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gcops.core.arguments import as_bool, as_finite, check_choice
from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply, apply_all
from gcops.core.dtypes import (
    COMPLEX64,
    FLOAT32,
    DType,
    NumpyArray,
    as_dtype,
    check_kind,
    is_complex,
    real_dtype,
)
from gcops.core.errors import ShapeError
from gcops.core.shapes import as_int, replaced
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.composite import Composite
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.creation import Arange, Empty, fill
from gcops.ops.movement.axes import Diagonal
from gcops.ops.movement.concat import concat
from gcops.ops.movement.reshape import reshape
from gcops.ops.movement.views import broadcast_to, flip
from gcops.runtime.device import Device
from gcops.runtime.memoization import memoized

__all__ = ["Eye", "Linspace", "Meshgrid", "eye", "linspace", "meshgrid"]


class Eye(Empty):
    """A matrix of zeros, with ones on diagonal `k`."""

    k: int = 0

    def infer(self) -> TensorInfo:
        info = super().infer()
        if info.ndim != 2:
            raise ShapeError(f"{self.name}: needs the shape of a matrix, got {info.shape}")
        as_int(self.name, "k", self.k)
        return info

    def reference(self) -> NumpyArray:
        rows, columns = np.indices(self.shape, sparse=True)
        return np.asarray(columns - rows == self.k)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (output,) = outputs
        fill(plan, output, np.zeros((), output.dtype))
        fill(plan, output.seen_as(Diagonal(self.k).view(output.info)), np.ones((), output.dtype))


class Linspace(Composite):
    """Each half counts from its own end, so both ends are exact and no step overflows."""

    start: Any
    stop: Any
    num: int
    endpoint: bool
    dtype: DType

    def compose(self) -> Array:
        num, dtype = as_int(self.name, "num", self.num, minimum=0), as_dtype(self.dtype)
        check_kind(self.name, dtype, "fc")
        if is_complex(dtype) and isinstance(self.start, Complex) and isinstance(self.stop, Complex):
            first, last = complex(self.start), complex(self.stop)
            spaced = partial(linspace, num=num, endpoint=self.endpoint, dtype=real_dtype(dtype))
            return spaced(first.real, last.real) + spaced(first.imag, last.imag) * 1j
        start, stop = (as_finite(self.name, "each end", x) for x in (self.start, self.stop))
        steps = num - 1 if self.endpoint else num
        step = (stop / 2 - start / 2) / (steps / 2) if steps > 1 else 0
        lower = min(steps // 2 + 1, num)
        rising = apply(Arange(start, step, lower, dtype))
        falling = apply(Arange(stop, -step, steps + 1 - lower, dtype))
        return concat([rising, flip(falling)[: num - lower]])

    def reference(self) -> NumpyArray:
        halved = np.linspace(self.start / 2, self.stop / 2, self.num, self.endpoint)
        return np.asarray(2 * halved)


class Meshgrid(Composite):
    """An output for each input, which runs along that input's axis and repeats along the others."""

    indexing: str = "xy"
    takes_storage_dtypes = True
    takes_complex = True

    def compose(self, *inputs: Array, **_: Any) -> list[Array]:
        check_choice(self.name, "indexing", self.indexing, ("xy", "ij"))
        axes = list(range(len(inputs)))
        if self.indexing == "xy":
            axes[:2] = reversed(axes[:2])
        shape = [inputs[axis].size for axis in axes]
        return [
            broadcast_to(reshape(x, replaced((1,) * len(axes), axis, x.size)), shape)
            for x, axis in zip(inputs, axes, strict=True)
        ]

    def reference(self, *inputs: NumpyArray, **_: Any) -> tuple[NumpyArray, ...]:
        return np.meshgrid(*inputs, indexing="xy" if self.indexing == "xy" else "ij")


@memoized
def eye(
    n_rows: int,
    n_cols: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: Device | None = None,
) -> Array:
    """A matrix of zeros with ones on diagonal `k`. By default it is square, and float32."""
    shape = tuple(
        as_int("eye", "each extent", n) for n in (n_rows, n_rows if n_cols is None else n_cols)
    )
    dtype = FLOAT32 if dtype is None else as_dtype(dtype)
    return apply(Eye(shape, dtype, as_int("eye", "k", k)), device=device)


@memoized
def linspace(
    start: complex,
    stop: complex,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    device: Device | None = None,
) -> Array:
    """`num` evenly spaced numbers from `start` to `stop`, which `endpoint=False` leaves out.

    The dtype is float32 by default, or complex64 if an end is complex.
    """
    start, stop = (x.item() if isinstance(x, Array) else x for x in (start, stop))
    if dtype is None:
        dtype = COMPLEX64 if np.iscomplexobj(start) or np.iscomplexobj(stop) else FLOAT32
    count, closed = as_int("linspace", "num", num), as_bool("linspace", "endpoint", endpoint)
    return apply(Linspace(start, stop, count, closed, as_dtype(dtype)), device=device)


@memoized
def meshgrid(*arrays: ArrayLike, indexing: str = "xy") -> tuple[Array, ...]:
    """Coordinate grids from vectors. "ij" gives vector n axis n, and "xy" swaps the first two."""
    return tuple(apply_all(Meshgrid(indexing), *map(operand, arrays))) if arrays else ()
