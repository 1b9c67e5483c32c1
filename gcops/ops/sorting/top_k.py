"""Argmax, top-k and sorting along an axis. Ties go to the lowest index."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from ml_dtypes import finfo
from numpy.typing import DTypeLike

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply, apply_all
from gcops.core.dtypes import (
    BFLOAT16,
    FLOAT32,
    INT64,
    NumpyArray,
    as_dtype,
    check_has_arithmetic,
    is_float,
)
from gcops.core.errors import ArgumentError, DTypeError, LimitError, ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import Shape, as_axis, as_int, replaced
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.sorting.launch import Order, ValuesAndIndices
from gcops.ops.sorting.layout import lower_top_k
from gcops.runtime.memoization import memoized

__all__ = [
    "ArgMaxMin",
    "Argmax",
    "Argmin",
    "Argsort",
    "Sort",
    "TopK",
    "arg_max_min",
    "argmax",
    "argmin",
    "argsort",
    "sort",
    "top_k",
]

LONGEST_AXIS = 2**32  # shaders count in 32 bits
AXIS_NAMES = "batch", "feature", "y", "x"


class Argmax(Operator):
    """As in NumPy: the first NaN wins, and no axis means the flattened tensor."""

    axis: int | None = None
    keepdims: bool = False
    layout = Layout.ANY
    largest: ClassVar[bool] = True

    def infer(self, x: TensorInfo) -> TensorInfo:
        if self.axis is None:
            _check_extent(self.name, x, x.size, 1)
            return dense_info((1,) * x.ndim if self.keepdims else (), INT64)
        axis = as_axis(self.name, self.axis, x.ndim)
        _check_extent(self.name, x, x.shape[axis], 1)
        shape = replaced(x.shape, axis, 1) if self.keepdims else replaced(x.shape, axis)
        return dense_info(shape, INT64)

    def reference(self, x: NumpyArray) -> Any:
        search = np.argmax if self.largest else np.argmin
        return search(_comparable(x), self.axis, keepdims=bool(self.keepdims))

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (indices,) = inputs, outputs
        if self.axis is None:
            x = plan.reshape(x, (x.size,))
        axis = (self.axis or 0) % x.ndim
        result = ValuesAndIndices(None, indices.reshaped(*replaced(x.shape, axis, 1)))
        lower_top_k(plan, x, axis, Order(self.largest, nan_first=True), result)


class Argmin(Argmax):
    """As in NumPy: the first NaN wins, and no axis means the flattened tensor."""

    largest = False


class TopK(Operator):
    """Values and int64 indices, best first. NaN is above infinity, and -0.0 ties with 0.0."""

    k: int
    axis: int = -1
    largest: bool = True
    layout = Layout.ANY

    def infer(self, x: TensorInfo) -> tuple[TensorInfo, TensorInfo]:
        axis, k = as_axis(self.name, self.axis, x.ndim), as_int(self.name, "k", self.k, minimum=0)
        _check_extent(self.name, x, x.shape[axis], k)
        shape = replaced(x.shape, axis, k)
        return dense_info(shape, x.dtype), dense_info(shape, INT64)

    def reference(self, x: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
        indices = _stable_argsort(x, self.axis, self.largest).take(range(self.k), self.axis)
        return np.take_along_axis(x, indices, self.axis), indices

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,) = inputs
        order = _nan_as_largest(self.largest)
        lower_top_k(plan, x, self.axis % x.ndim, order, ValuesAndIndices(*outputs))


class Sort(Operator):
    """Stable, in the order of `TopK`."""

    axis: int = -1
    descending: bool = False
    layout = Layout.ANY

    def infer(self, x: TensorInfo) -> TensorInfo:
        _check_extent(self.name, x, x.shape[as_axis(self.name, self.axis, x.ndim)], 0)
        return x.dense()

    def reference(self, x: NumpyArray) -> NumpyArray:
        return np.take_along_axis(x, _stable_argsort(x, self.axis, self.descending), self.axis)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (values,) = inputs, outputs
        order = _nan_as_largest(self.descending)
        lower_top_k(plan, x, self.axis % x.ndim, order, ValuesAndIndices(values, None))


class Argsort(Sort):
    """The int64 indices that `Sort` takes its elements from."""

    def infer(self, x: TensorInfo) -> TensorInfo:
        return super().infer(x).dense(INT64)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return _stable_argsort(x, self.axis, self.descending)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (indices,) = inputs, outputs
        order = _nan_as_largest(self.descending)
        lower_top_k(plan, x, self.axis % x.ndim, order, ValuesAndIndices(None, indices))


class ArgMaxMin(Operator):
    """The indices of `TopK` in a (B, F, Y, X) tensor: along an axis, or through each batch."""

    mode: str = "max"
    top_k: int = 1
    axis: str | int | None = None
    dtype: DTypeLike = FLOAT32
    layout = Layout.ANY

    def infer(self, x: TensorInfo) -> TensorInfo:
        if self.mode not in ("max", "min"):
            raise ArgumentError(f"{self.name}: mode must be 'max' or 'min', got {self.mode!r}")
        if x.ndim != len(AXIS_NAMES):
            raise ShapeError(f"{self.name}: needs a (B, F, Y, X) input, got shape {x.shape}")
        shape, axis = self._searched(x.shape)
        k, dtype = as_int(self.name, "top_k", self.top_k, minimum=1), as_dtype(self.dtype)
        _check_extent(self.name, x, shape[axis], k)
        if dtype.kind == "b":
            raise DTypeError(f"{self.name}: indices need an integer or float dtype, got bool")
        check_has_arithmetic(self.name, dtype)
        # Every integer up to here is exact.
        countable = 2 ** (finfo(dtype).nmant + 1) if is_float(dtype) else np.iinfo(dtype).max + 1
        if shape[axis] > countable:
            raise DTypeError(
                f"{self.name}: {dtype} indices can count {countable:,} elements, and "
                f"{shape[axis]:,} are searched; pass a wider one, such as dtype=np.int64"
            )
        return dense_info(replaced(shape, axis, k), dtype)

    def reference(self, x: NumpyArray) -> NumpyArray:
        shape, axis = self._searched(x.shape)
        return _stable_argsort(x.reshape(shape), axis, self.mode == "max").take(
            range(self.top_k), axis
        )

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (indices,) = inputs, outputs
        shape, axis = self._searched(x.shape)
        order = _nan_as_largest(self.mode == "max")
        lower_top_k(plan, plan.reshape(x, shape), axis, order, ValuesAndIndices(None, indices))

    def describe(self, *inputs: TensorInfo) -> dict[str, Any]:
        description = super().describe(*inputs)
        block: dict[str, Any] = {"top_k": int(self.top_k), "with axis": self.axis is not None}
        if self.axis is not None:
            block["axis"] = AXIS_NAMES[self._searched(inputs[0].shape)[1]]
        return {**description, "arg_max_min info": {**block, "output type": self.mode}}

    def _searched(self, shape: Shape) -> tuple[Shape, int]:
        """The shape in which the input is searched, and the axis."""
        if self.axis is None:
            return (shape[0], 1, 1, math.prod(shape[1:])), 3
        if not isinstance(self.axis, str):
            return shape, as_axis(self.name, self.axis, len(shape))
        if self.axis not in AXIS_NAMES:
            raise ArgumentError(
                f"{self.name}: axis must be one of {', '.join(AXIS_NAMES)} or 0 to 3, "
                f"got {self.axis!r}"
            )
        return shape, AXIS_NAMES.index(self.axis)


def _check_extent(name: str, x: TensorInfo, extent: int, k: int) -> None:
    if extent < k:
        raise ShapeError(
            f"{name}: needs at least {k} element(s) to search, got {extent} in shape {x.shape}"
        )
    if extent > LONGEST_AXIS:
        raise LimitError(f"{name}: searches at most {LONGEST_AXIS:,} elements, got {extent:,}")


def _nan_as_largest(largest: bool) -> Order:
    return Order(largest, nan_first=largest)


def _comparable(x: NumpyArray) -> NumpyArray:
    """ml_dtypes before 0.7 gives NaN no place in its order."""
    return x.astype(FLOAT32) if x.dtype == BFLOAT16 else x


def _stable_argsort(x: NumpyArray, axis: int, descending: bool) -> NumpyArray:
    """A stable argsort. To descend, it flips before and after, which keeps ties in index order."""
    x = _comparable(x)
    if not descending:
        return np.argsort(x, axis, kind="stable")
    mirrored: NumpyArray = x.shape[axis] - 1 - np.argsort(np.flip(x, axis), axis, kind="stable")
    return np.flip(mirrored, axis)


@memoized
def argmax(x: ArrayLike, axis: int | None = None, keepdims: bool = False) -> Array:
    """The int64 index of the first largest element along `axis`, or of the first NaN."""
    return apply(Argmax(axis, keepdims), operand(x))


@memoized
def argmin(x: ArrayLike, axis: int | None = None, keepdims: bool = False) -> Array:
    """The int64 index of the first smallest element along `axis`, or of the first NaN."""
    return apply(Argmin(axis, keepdims), operand(x))


@memoized
def top_k(x: ArrayLike, k: int, axis: int = -1, largest: bool = True) -> tuple[Array, Array]:
    """The `k` largest or smallest elements along `axis`, best first, and their int64 indices.

    Ties go to the lowest index. NaN is above infinity, and -0.0 ties with 0.0.
    """
    values, indices = apply_all(TopK(k, axis, largest), operand(x))
    return values, indices


@memoized
def sort(x: ArrayLike, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The elements in order along `axis`, with NaN above infinity. It is always stable."""
    return apply(Sort(axis, descending), operand(x))


@memoized
def argsort(x: ArrayLike, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The int64 indices that sort `x` along `axis`. It is always stable."""
    return apply(Argsort(axis, descending), operand(x))


@memoized
def arg_max_min(
    x: ArrayLike,
    mode: str = "max",
    top_k: int = 1,
    axis: str | int | None = None,
    dtype: DTypeLike = FLOAT32,
) -> Array:
    """The indices of the `top_k` largest or smallest of a (B, F, Y, X) tensor, best first.

    `axis` is "batch", "feature", "y", "x" or 0 to 3. With none, each batch is searched whole, in
    row-major order, and the result is (B, 1, 1, top_k).
    """
    return apply(ArgMaxMin(mode, top_k, axis, as_dtype(dtype)), operand(x))
