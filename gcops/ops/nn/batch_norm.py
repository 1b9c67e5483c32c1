"""Inference batch norm and planar YUV normalization: each channel's statistics are inputs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gcops.core.arguments import as_float
from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import DType, NumpyArray, check_kind, common_dtype
from gcops.core.errors import ShapeError
from gcops.core.promotion import array_operands, float_operands
from gcops.core.shapes import Shape, as_axis
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.composite import Composite
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.converting import apply_converting
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.promoted import operator_in
from gcops.ops.elementwise.ufunc import FloatUfunc, fn, in_float64
from gcops.ops.movement.reshape import reshape
from gcops.runtime.memoization import memoized

__all__ = ["BatchNorm", "NormalizePlanarYuv", "batch_norm", "normalize_planar_yuv"]


class Gain(Elementwise):
    """Batch norm's factor for each channel: `scale / sqrt(variance + epsilon)`."""

    epsilon: float
    arity = 2

    def expression(self, variance: Expression, scale: Expression) -> Expression:
        return fn.divide(scale, fn.sqrt(fn.add(variance, self.epsilon)))

    def reference(self, variance: NumpyArray, scale: NumpyArray) -> Any:
        return scale / np.sqrt(in_float64(variance) + self.epsilon)


class CentreAndScale(FloatUfunc):
    arity = 4
    ufunc = staticmethod(lambda x, mean, gain, bias: (x - mean) * gain + bias)

    def expression(
        self, x: Expression, mean: Expression, gain: Expression, bias: Expression
    ) -> Expression:
        return fn.add(fn.multiply(fn.subtract(x, mean), gain), bias)


class Standardize(FloatUfunc):
    arity = 3
    ufunc = staticmethod(lambda x, mean, std: (x - mean) / std)

    def expression(self, x: Expression, mean: Expression, std: Expression) -> Expression:
        return fn.divide(fn.subtract(x, mean), std)


def _per_channel_shape(name: str, x: Array, axis: int, *statistics: Array) -> Shape:
    """Checks the statistics, and gives the shape in which they broadcast along `axis`."""
    channels, *inner = x.shape[as_axis(name, axis, x.ndim) :]
    if any(s.shape != (channels,) for s in statistics):
        raise ShapeError(
            f"{name}: needs one value for each of the {channels} channels of {x.shape}, "
            f"got shapes {', '.join(str(s.shape) for s in statistics)}"
        )
    return (channels,) + (1,) * len(inner)


class _ByStatistics(Composite):
    """Its inputs have one float dtype, but for those that `Converting` gives to `compose`."""

    @classmethod
    def input_signature(cls) -> Callable[..., Any]:
        return cls.compose

    def infer(self, *inputs: TensorInfo, **_: Any) -> TensorInfo | Sequence[TensorInfo]:
        check_kind(self.name, common_dtype(self.name, *(x.dtype for x in inputs)), "f")
        return super().infer(*inputs)


def _apply_in(dtype: DType, op: Elementwise, *inputs: Array) -> Array:
    return apply(operator_in(op, dtype, inputs), *inputs)


class BatchNorm(_ByStatistics):
    epsilon: float = 1e-5
    axis: int = 1

    def compose(self, x: Array, mean: Array, variance: Array, scale: Array, bias: Array) -> Array:
        shape = _per_channel_shape(self.name, x, self.axis, mean, variance, scale, bias)
        dtype, _ = float_operands(self.name, (x, mean, variance, scale, bias))
        gain = _apply_in(dtype, Gain(self.epsilon), variance, scale)
        statistics = (reshape(s, shape) for s in (mean, gain, bias))
        return _apply_in(dtype, CentreAndScale(), x, *statistics)

    def reference(self, x: NumpyArray, *statistics: NumpyArray) -> Any:
        mean, variance, scale, bias = map(in_float64, statistics)
        y = (np.moveaxis(x, self.axis, -1) - mean) / np.sqrt(variance + self.epsilon) * scale + bias
        return np.moveaxis(y, -1, self.axis)


@memoized
def batch_norm(
    x: ArrayLike,
    mean: ArrayLike,
    variance: ArrayLike,
    scale: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    epsilon: float = 1e-5,
    axis: int = 1,
) -> Array:
    """`(x - mean) / sqrt(variance + epsilon) * scale + bias`, with one of each for a channel."""
    op = BatchNorm(as_float("batch_norm", "epsilon", epsilon), axis)
    mean = operand(mean)
    x = array_operands(op.name, (x, mean))[0]
    scale = np.ones(mean.shape, x.dtype) if scale is None else scale
    bias = np.zeros(mean.shape, x.dtype) if bias is None else bias
    return apply_converting(op, x, mean, variance, scale, bias)


class NormalizePlanarYuv(_ByStatistics):
    def compose(self, x: Array, mean: Array, std: Array) -> Array:
        if x.ndim < 3:
            raise ShapeError(f"{self.name}: needs (..., channels, height, width), got {x.shape}")
        shape = _per_channel_shape(self.name, x, -3, mean, std)
        dtype, _ = float_operands(self.name, (x, mean, std))
        return _apply_in(dtype, Standardize(), x, reshape(mean, shape), reshape(std, shape))

    def reference(self, x: NumpyArray, mean: NumpyArray, std: NumpyArray) -> Any:
        return (in_float64(x) - mean[:, None, None]) / std[:, None, None]


def normalize_planar_yuv(x: ArrayLike, mean: ArrayLike, std: ArrayLike) -> Array:
    """`(x - mean) / std`, with one of each for a channel of (..., channels, height, width)."""
    return apply_converting(NormalizePlanarYuv(), x, mean, std)
