"""Rotary position embedding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gcops.core.arguments import as_bool
from gcops.core.array import Array, ArrayLike
from gcops.core.backend import apply
from gcops.core.dtypes import FLOAT64, DType, NumpyArray, check_kind, common_dtype, compute_dtype
from gcops.core.errors import ShapeError
from gcops.core.shapes import broadcast
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.composite import Composite
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.cast import astype
from gcops.ops.elementwise.converting import as_floats
from gcops.ops.elementwise.expression import Expression, call
from gcops.ops.indexing.gather import take
from gcops.ops.movement.concat import concat, stack
from gcops.ops.movement.reshape import reshape
from gcops.runtime.memoization import memoized

__all__ = ["RotaryEmbedding", "rotary_embedding"]


class RotaryEmbedding(Composite):
    """Takes x (..., D), and the cosines and sines (..., R) of the angles of its first R pairs."""

    interleaved: bool = False

    def infer(self, x: TensorInfo, cos: TensorInfo, sin: TensorInfo) -> TensorInfo:
        as_bool(self.name, "interleaved", self.interleaved)
        check_kind(self.name, x.dtype, "f")
        check_kind(self.name, common_dtype(self.name, cos.dtype, sin.dtype), "f")
        if (
            cos.shape != sin.shape
            or not 0 < cos.ndim <= x.ndim
            or 2 * cos.shape[-1] > x.shape[-1]
            or broadcast(self.name, x.shape[:-1], cos.shape[:-1]) != x.shape[:-1]
        ):
            raise ShapeError(
                "rotary_embedding: needs x (..., D), and cos and sin (..., R) that broadcast to "
                f"it, with R at most D / 2; got {x.shape}, {cos.shape} and {sin.shape}"
            )
        return x.dense()

    def reference(self, x: NumpyArray, cos: NumpyArray, sin: NumpyArray) -> NumpyArray:
        pairs, result = np.arange(cos.shape[-1]), x.astype(np.float64)
        real, imaginary = (
            (2 * pairs, 2 * pairs + 1) if self.interleaved else (pairs, pairs + len(pairs))
        )
        a, b = result[..., real], result[..., imaginary]
        result[..., real], result[..., imaginary] = a * cos - b * sin, a * sin + b * cos
        return result

    def compose(self, x: Array, cos: Array, sin: Array) -> Array:
        if cos.dtype == FLOAT64:  # which no shader on narrower floats can load
            cos, sin = (astype(table, compute_dtype(x.dtype)) for table in (cos, sin))
        width = 2 * cos.shape[-1]
        if self.interleaved:
            a, b = x[..., 0:width:2], x[..., 1:width:2]
        else:
            a, b = x[..., : width // 2], x[..., width // 2 : width]
        parts = [apply(Rotated("subtract"), a, cos, b, sin), apply(Rotated("add"), b, cos, a, sin)]
        if self.interleaved:
            parts = [reshape(stack(parts, -1), (*x.shape[:-1], width))]
        if width < x.shape[-1]:
            parts.append(x[..., width:])
        return concat(parts, -1) if len(parts) > 1 else parts[0]


class Rotated(Elementwise):
    """One coordinate of a rotated pair: `own * cos`, plus or minus `other * sin`."""

    function: str
    arity = 4

    def expression(
        self, own: Expression, cos: Expression, other: Expression, sin: Expression
    ) -> Expression:
        return call(self.function, call("multiply", own, cos), call("multiply", other, sin))

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        return dtypes[0]

    def reference(self, *inputs: NumpyArray, **_: Any) -> Any:
        own, cos, other, sin = (x.astype(compute_dtype(inputs[0].dtype)) for x in inputs)
        return getattr(np, self.function)(own * cos, other * sin)


@memoized
def rotary_embedding(
    x: ArrayLike,
    cos: ArrayLike,
    sin: ArrayLike,
    positions: ArrayLike | None = None,
    interleaved: bool = False,
) -> Array:
    """Rotates pairs of the last axis of `x`, by angles whose cosines and sines are given.

    With R angles, pair n is elements n and R + n, or if `interleaved`, 2n and 2n + 1. The rest stay
    as they are. `cos` and `sin` broadcast to the other axes of `x`. With `positions` they are
    tables instead, and those integers, which broadcast likewise, pick their rows as `take` does.
    """
    if positions is not None:
        cos, sin = take(cos, positions, 0), take(sin, positions, 0)
    op = RotaryEmbedding(interleaved)
    return apply(op, *as_floats(op.name, x), *as_floats(op.name, cos, sin))
