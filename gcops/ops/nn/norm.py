"""Layer, RMS and instance normalization."""

from typing import ClassVar

import numpy as np

from gcops.core.array import Array, ArrayLike, operands
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray, check_kind, common_dtype
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.shapes import Shape, as_axis, broadcast
from gcops.core.tensor_info import TensorInfo
from gcops.ops.elementwise.arithmetic import sqrt
from gcops.ops.elementwise.ufunc import as_float
from gcops.ops.nn.norm_kernel import Normalization
from gcops.ops.reduction.reduce import as_64_bit, mean

__all__ = ["LayerNorm", "RmsNorm", "layer_norm", "rms_norm"]

EPSILON = 1e-5


class _Standardization(Normalization):
    """Normalizes over the axes from `axis` on. The optional weight and bias broadcast to x."""

    axis: int = -1
    epsilon: float = EPSILON

    centred: ClassVar[bool] = True

    def axes(self, rank: int) -> Shape:
        return tuple(range(as_axis(self.name, self.axis, rank), rank))

    def infer(
        self, x: TensorInfo, weight: TensorInfo | None = None, bias: TensorInfo | None = None
    ) -> TensorInfo:
        parameters = [p for p in (weight, bias) if p is not None]
        check_kind(self.name, common_dtype(self.name, *(v.dtype for v in (x, *parameters))), "f")
        self.axes(x.ndim)
        if not 0 <= as_float(self.name, "epsilon", self.epsilon) <= np.finfo(np.float32).max:
            raise ArgumentError(f"{self.name}: epsilon must be finite and >= 0, got {self.epsilon}")
        for what, p in zip(("weight", "bias"), parameters, strict=False):
            if broadcast(self.name, x.shape, self.parameter_shape(p.shape, x.ndim)) != x.shape:
                raise ShapeError(f"{self.name}: the {what} must fit x, {x.shape}; got {p.shape}")
        return x.dense()

    def reference(self, x: NumpyArray, *parameters: NumpyArray) -> NumpyArray:
        if x.size == 0:
            return x
        y, axes = as_64_bit(x), self.axes(x.ndim)
        if self.centred:
            y -= y.mean(axes, keepdims=True)
        y /= np.sqrt(np.square(y).mean(axes, keepdims=True) + self.epsilon)
        for ufunc, p in zip((np.multiply, np.add), parameters, strict=False):
            y = ufunc(y, p.reshape(self.parameter_shape(p.shape, x.ndim)))
        return y

    def normalized(self, x: Array) -> Array:
        axes = self.axes(x.ndim)
        if self.centred:
            # The second time removes the first mean's rounding error, which counts far from zero.
            x = x - mean(x, axes, keepdims=True)
            x = x - mean(x, axes, keepdims=True)
        return x / sqrt(mean(x * x, axes, keepdims=True) + float(self.epsilon))

    def shader_arguments(self) -> tuple[dict[str, bool], float]:
        return {"CENTRED": self.centred}, self.epsilon


class LayerNorm(_Standardization):
    """Takes x, and optionally a weight and then a bias. Normalizes the axes from `axis` on."""


class RmsNorm(_Standardization):
    """Like LayerNorm, but the mean stays in."""

    centred = False


class InstanceNorm(_Standardization):
    """Normalizes each plane of (N, C, ...). The weight and the bias are of shape (C,)."""

    axis: int = 2

    def parameter_shape(self, shape: Shape, rank: int) -> Shape:
        return (*shape, *(1,) * (rank - 2))


def layer_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    axis: int = -1,
    epsilon: float = EPSILON,
) -> Array:
    """Mean 0 and variance 1 over the axes from `axis` on, then times `weight` plus `bias`."""
    if weight is None and bias is not None:
        weight = 1
    inputs = operands("layer_norm", *(v for v in (x, weight, bias) if v is not None))
    return apply(LayerNorm(axis, epsilon), *inputs)


def rms_norm(
    x: ArrayLike, weight: ArrayLike | None = None, axis: int = -1, epsilon: float = EPSILON
) -> Array:
    """`x` over the root of its mean square on the axes from `axis` on, times `weight`."""
    inputs = operands("rms_norm", *(v for v in (x, weight) if v is not None))
    return apply(RmsNorm(axis, epsilon), *inputs)
