"""Rank, Shape and Size: operators that read the tensor info and never the data."""

from collections.abc import Sequence

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import INT32, INT64, NumpyArray
from gcops.core.errors import ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan

__all__ = ["Rank", "Shape", "Size", "rank", "shape", "size"]


class MetadataOperator(Operator):
    layout = Layout.ANY
    takes_storage_dtypes = True
    takes_complex = True
    reads_values = False

    def items(self, x: TensorInfo) -> Sequence[int]:
        raise NotImplementedError

    def answer(self, x: TensorInfo) -> NumpyArray:
        (info,) = self.validate(x)
        return np.array(self.items(x), info.dtype).reshape(info.shape)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        if not inputs[0].info.known:
            raise ShapeError(f"{self.name}: needs a known shape to run, got {inputs[0].info}")
        answer = plan.constant(self.answer(inputs[0].info))
        if outputs[0].info.is_dense:
            plan.transfer(answer, outputs[0])
        else:
            plan.copy(answer, outputs[0])


class Rank(MetadataOperator):
    """The number of dimensions, as an int32 scalar."""

    def infer(self, x: TensorInfo) -> TensorInfo:
        return dense_info((), INT32)

    def reference(self, x: NumpyArray) -> int:
        return np.ndim(x)

    def items(self, x: TensorInfo) -> Sequence[int]:
        return [x.ndim]


class Shape(MetadataOperator):
    """The extents, as an int64 vector."""

    def infer(self, x: TensorInfo) -> TensorInfo:
        return dense_info((x.ndim,), INT64) if x.known else TensorInfo(None, INT64)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return np.array(np.shape(x))

    def items(self, x: TensorInfo) -> Sequence[int]:
        return x.shape


class Size(MetadataOperator):
    """The number of elements, as an int64 scalar."""

    def infer(self, x: TensorInfo) -> TensorInfo:
        return dense_info((), INT64)

    def reference(self, x: NumpyArray) -> int:
        return np.size(x)

    def items(self, x: TensorInfo) -> Sequence[int]:
        return [x.size]


def rank(x: ArrayLike) -> Array:
    """The number of dimensions, as an int32 scalar. In a graph it folds to a constant."""
    return apply(Rank(), operand(x))


def shape(x: ArrayLike) -> Array:
    """The extents, as an int64 vector. In a graph it folds to a constant."""
    return apply(Shape(), operand(x))


def size(x: ArrayLike) -> Array:
    """The number of elements, as an int64 scalar. In a graph it folds to a constant."""
    return apply(Size(), operand(x))
