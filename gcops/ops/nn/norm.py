"""Layer, RMS, instance and group normalization."""

import math
from typing import ClassVar

import numpy as np

from gcops.core.arguments import as_float
from gcops.core.array import Array, ArrayLike
from gcops.core.dtypes import NumpyArray, check_kind, common_dtype
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.operator import Operator
from gcops.core.shapes import Shape, as_axis, as_int, broadcast
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.composite import Composite
from gcops.ops.elementwise.arithmetic import sqrt
from gcops.ops.elementwise.converting import apply_converting
from gcops.ops.movement.reshape import reshape
from gcops.ops.nn.norm_kernel import Normalization
from gcops.ops.reduction.reduce import as_64_bit, mean
from gcops.runtime.memoization import memoized

__all__ = [
    "GroupNorm",
    "InstanceNorm",
    "LayerNorm",
    "RmsNorm",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "rms_norm",
]

EPSILON = 1e-5


def _check_epsilon(name: str, epsilon: float) -> None:
    if not 0 <= as_float(name, "epsilon", epsilon) <= float(np.finfo(np.float32).max):
        raise ArgumentError(f"{name}: epsilon must be finite and >= 0, got {epsilon}")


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
        _check_epsilon(self.name, self.epsilon)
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
            # The second pass removes the first mean's rounding error, which matters far from zero.
            x = x - mean(x, axes, keepdims=True)
            x = x - mean(x, axes, keepdims=True)
        return x / sqrt(mean(x * x, axes, keepdims=True) + float(self.epsilon))

    def shader_arguments(self) -> tuple[dict[str, bool], float]:
        return {"CENTRED": self.centred}, self.epsilon


class LayerNorm(_Standardization):
    """Takes x, and optionally a weight and then a bias. Normalizes the axes from `axis` on."""


class RmsNorm(_Standardization):
    """Like LayerNorm, but it does not subtract the mean."""

    centred = False


class InstanceNorm(_Standardization):
    """Normalizes each plane of (N, C, ...). The weight and the bias are of shape (C,)."""

    axis: int = 2

    def axes(self, rank: int) -> Shape:
        if rank < 3:
            raise ShapeError(f"{self.name}: needs (N, C, ...) with 3 axes or more, got {rank}")
        return super().axes(rank)

    def parameter_shape(self, shape: Shape, rank: int) -> Shape:
        return (*shape, *(1,) * (rank - 2))


class GroupNorm(Composite):
    """Normalizes each group of channels of (N, C, ...). The weight and bias are of shape (C,).

    It is a layer norm over each group, so the variance is that of the centred values.
    """

    num_groups: int
    epsilon: float = EPSILON

    def infer(
        self, x: TensorInfo, weight: TensorInfo | None = None, bias: TensorInfo | None = None
    ) -> TensorInfo:
        parameters = [p for p in (weight, bias) if p is not None]
        check_kind(self.name, common_dtype(self.name, *(v.dtype for v in (x, *parameters))), "f")
        _check_epsilon(self.name, self.epsilon)
        groups = as_int(self.name, "num_groups", self.num_groups, minimum=1)
        if x.ndim < 2 or x.shape[1] % groups:
            raise ShapeError(
                f"{self.name}: needs (N, C, ...) with C a multiple of {groups}, got {x.shape}"
            )
        for what, p in zip(("weight", "bias"), parameters, strict=False):
            if p.shape not in ((), x.shape[1:2]):
                raise ShapeError(
                    f"{self.name}: the {what} must be a scalar or of shape {x.shape[1:2]}, "
                    f"got {p.shape}"
                )
        return x.dense()

    def reference(self, x: NumpyArray, *parameters: NumpyArray) -> NumpyArray:
        if x.size == 0:
            return x
        groups = as_64_bit(x).reshape(len(x), self.num_groups, -1)
        deviation = np.sqrt(groups.var(2, keepdims=True) + self.epsilon)
        y: NumpyArray = ((groups - groups.mean(2, keepdims=True)) / deviation).reshape(x.shape)
        for ufunc, p in zip((np.multiply, np.add), parameters, strict=False):
            y = ufunc(y.swapaxes(1, -1), p).swapaxes(1, -1)
        return y

    def compose(self, x: Array, weight: Array | None = None, bias: Array | None = None) -> Array:
        channels = self.num_groups, x.shape[1] // self.num_groups
        groups = reshape(x, (x.shape[0], *channels, math.prod(x.shape[2:])))
        given = (p for p in (weight, bias) if p is not None)
        parameters = (reshape(p, (*channels, 1)) if p.ndim else p for p in given)
        return reshape(apply_converting(LayerNorm(2, self.epsilon), groups, *parameters), x.shape)


def _apply_affine(
    op: Operator, x: ArrayLike, weight: ArrayLike | None, bias: ArrayLike | None
) -> Array:
    """An operator takes a bias only after a weight, so a missing weight becomes 1."""
    if bias is not None:
        return apply_converting(op, x, 1 if weight is None else weight, bias)
    return apply_converting(op, x) if weight is None else apply_converting(op, x, weight)


@memoized
def layer_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    axis: int = -1,
    epsilon: float = EPSILON,
) -> Array:
    """Mean 0 and variance 1 over the axes from `axis` on, then times `weight` plus `bias`."""
    return _apply_affine(LayerNorm(axis, epsilon), x, weight, bias)


@memoized
def rms_norm(
    x: ArrayLike, weight: ArrayLike | None = None, axis: int = -1, epsilon: float = EPSILON
) -> Array:
    """`x` over the root of its mean square on the axes from `axis` on, times `weight`."""
    return _apply_affine(RmsNorm(axis, epsilon), x, weight, None)


@memoized
def instance_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    epsilon: float = EPSILON,
) -> Array:
    """Mean 0 and variance 1 in each plane of (N, C, ...), then each channel's weight and bias."""
    return _apply_affine(InstanceNorm(epsilon=epsilon), x, weight, bias)


@memoized
def group_norm(
    x: ArrayLike,
    num_groups: int,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    epsilon: float = EPSILON,
) -> Array:
    """Like `instance_norm`, but over each of `num_groups` groups of neighbouring channels."""
    op = GroupNorm(as_int("group_norm", "num_groups", num_groups), epsilon)
    return _apply_affine(op, x, weight, bias)
