"""Random tensors and dropout."""

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.backend import apply
from gcops.core.dtypes import BOOL, DType
from gcops.core.shapes import Shape
from gcops.onnx.registry import Number, converter, number
from gcops.ops.random import Drop, Dropout, state_of


def _seed(seed: float | None) -> int | None:
    """ONNX's seeds are floats, or integers of either sign."""
    return None if seed is None else int(np.float64(seed).view(np.uint64))


@converter("RandomUniform")
def random_uniform(
    *, dtype: DType, high: float, low: float, seed: float | None = None, shape: Shape
) -> Array:
    return gc.random_uniform(shape, low, high, dtype, _seed(seed))


@converter("RandomUniformLike")
def random_uniform_like(
    x: Array, *, dtype: DType | None = None, high: float, low: float, seed: float | None = None
) -> Array:
    return gc.random_uniform(x.shape, low, high, x.dtype if dtype is None else dtype, _seed(seed))


@converter("RandomNormal")
def random_normal(
    *, dtype: DType, mean: float, scale: float, seed: float | None = None, shape: Shape
) -> Array:
    return gc.random_normal(shape, mean, scale, dtype, _seed(seed))


@converter("RandomNormalLike")
def random_normal_like(
    x: Array, *, dtype: DType | None = None, mean: float, scale: float, seed: float | None = None
) -> Array:
    return gc.random_normal(x.shape, mean, scale, x.dtype if dtype is None else dtype, _seed(seed))


@converter("Dropout")
def dropout(
    x: Array,
    ratio: Number | None = None,
    training_mode: Array | None = None,
    *,
    seed: int | None = None,
    opset: int,
) -> tuple[Array, Array]:
    if training_mode is None or not number(training_mode):
        return x, gc.broadcast_to(gc.ones((), BOOL if opset >= 10 else x.dtype), x.shape)
    op = Dropout() if ratio is None else Dropout(number(ratio))
    chances = op.chances(x, state_of(op.name, _seed(seed)))
    return apply(Drop(op.ratio), x, chances), chances >= op.ratio
