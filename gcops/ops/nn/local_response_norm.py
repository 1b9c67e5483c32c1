"""Local response normalization."""

import math

import numpy as np

from gcops.core.arguments import as_float
from gcops.core.array import Array, ArrayLike
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray, check_kind, compute_dtype
from gcops.core.errors import ShapeError
from gcops.core.shapes import as_int
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.composite import Composite
from gcops.ops.elementwise.cast import astype
from gcops.ops.elementwise.converting import as_floats
from gcops.ops.movement.reshape import reshape
from gcops.ops.movement.views import matrix_transpose
from gcops.ops.nn.pool import SumPool
from gcops.ops.reduction.reduce import as_64_bit
from gcops.runtime.memoization import memoized

__all__ = ["LocalResponseNorm", "local_response_norm"]


class LocalResponseNorm(Composite):
    """If `size` is even, the window has one more channel after its own than before."""

    size: int
    alpha: float = 1e-4
    beta: float = 0.75
    bias: float = 1.0

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_kind(self.name, x.dtype, "f")
        as_int(self.name, "size", self.size, minimum=1)
        for what in ("alpha", "beta", "bias"):
            as_float(self.name, what, getattr(self, what))
        if x.ndim < 2:
            raise ShapeError(f"{self.name}: needs (N, C, ...), got shape {x.shape}")
        return x.dense()

    def reference(self, x: NumpyArray) -> NumpyArray:
        squares, result = np.square(as_64_bit(x)), as_64_bit(x)
        for channel in range(x.shape[1]):
            first, last = channel - (self.size - 1) // 2, channel + self.size // 2
            energy = squares[:, max(first, 0) : last + 1].sum(1)
            result[:, channel] /= (self.bias + self.alpha / self.size * energy) ** self.beta
        return result

    def compose(self, x: Array) -> Array:
        promoted = astype(x, compute_dtype(x.dtype))
        # As (N, pixels, C), the channels are the axis that a pool slides along.
        squares = reshape(promoted * promoted, (*x.shape[:2], math.prod(x.shape[2:])))
        pool = SumPool(self.size, pads=((self.size - 1) // 2, self.size // 2))
        energy = reshape(matrix_transpose(apply(pool, matrix_transpose(squares))), x.shape)
        base = energy * float(self.alpha / self.size) + float(self.bias)
        return astype(promoted / base ** float(self.beta), x.dtype)


@memoized
def local_response_norm(
    x: ArrayLike, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Array:
    """`x` over (bias + alpha * the mean square of `size` neighbouring channels) ** beta."""
    op = LocalResponseNorm(size, alpha, beta, bias)
    return apply(op, *as_floats(op.name, x))
