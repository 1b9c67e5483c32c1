"""Softmax and its logarithm."""

import numpy as np

from gcops.core.array import Array, ArrayLike
from gcops.core.dtypes import NumpyArray, check_kind
from gcops.core.shapes import Shape, as_axis
from gcops.core.tensor_info import TensorInfo
from gcops.ops.elementwise.cast import astype
from gcops.ops.elementwise.compare import where
from gcops.ops.elementwise.converting import apply_converting
from gcops.ops.elementwise.transcendental import exp, log1p
from gcops.ops.nn.norm_kernel import Normalization
from gcops.ops.reduction.reduce import as_64_bit, max, sum
from gcops.runtime.memoization import memoized

__all__ = ["LogSoftmax", "Softmax", "log_softmax", "softmax"]


class _SoftmaxBase(Normalization):
    axis: int = -1

    def axes(self, rank: int) -> Shape:
        return (as_axis(self.name, self.axis, rank),)

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_kind(self.name, x.dtype, "f")
        self.axes(x.ndim)
        return x.dense()

    def shifted(self, x: Array) -> Array:
        """`x` minus its row's maximum, so that no exponential overflows."""
        return x - max(x, self.axis, keepdims=True)

    def log_probabilities(self, x: NumpyArray) -> NumpyArray:
        """The NumPy reference of log-softmax, which that of softmax builds on."""
        shifted = as_64_bit(x) - x.max(self.axis, keepdims=True, initial=-np.inf)
        return np.asarray(shifted - np.logaddexp.reduce(shifted, self.axis, keepdims=True))


class Softmax(_SoftmaxBase):
    def reference(self, x: NumpyArray) -> NumpyArray:
        return np.asarray(np.exp(self.log_probabilities(x)))

    def normalized(self, x: Array) -> Array:
        weights = exp(self.shifted(x))
        return weights / sum(weights, self.axis, keepdims=True)

    def shader_arguments(self) -> tuple[dict[str, bool], float]:
        return {"SOFTMAX": True}, 0


class LogSoftmax(_SoftmaxBase):
    def reference(self, x: NumpyArray) -> NumpyArray:
        return self.log_probabilities(x)

    def normalized(self, x: Array) -> Array:
        shifted = self.shifted(x)
        # The largest element's term, 1, is kept out of the sum, where it would swamp small ones.
        is_largest = shifted == 0
        rest, largest_count = (
            sum(terms, self.axis, keepdims=True)
            for terms in (where(is_largest, 0, exp(shifted)), astype(is_largest, x.dtype))
        )
        return shifted - log1p(rest + (largest_count - 1))

    def shader_arguments(self) -> tuple[dict[str, bool], float]:
        return {"SOFTMAX": True, "LOGARITHMIC": True}, 0


@memoized
def softmax(x: ArrayLike, axis: int = -1) -> Array:
    """The exponentials of `x`, scaled so that they sum to 1 along `axis`."""
    return apply_converting(Softmax(axis), x)


@memoized
def log_softmax(x: ArrayLike, axis: int = -1) -> Array:
    """The logarithm of `softmax`, finite even where that underflows."""
    return apply_converting(LogSoftmax(axis), x)
