"""Variance and standard deviation, from the statistics that layer norm's kernel takes of a row."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from gcops.core.arguments import as_finite
from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import FLOAT64, DType, NumpyArray, compute_dtype, is_complex
from gcops.core.shapes import ShapeLike
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.complex.parts import imag, real
from gcops.ops.elementwise.arithmetic import sqrt, square
from gcops.ops.elementwise.cast import astype
from gcops.ops.nn.norm_kernel import RowStatistics
from gcops.ops.reduction.reduce import Reduction, magnitude_dtype, mean
from gcops.runtime.memoization import memoized

__all__ = ["Std", "Var", "std", "var"]


class Var(Reduction, RowStatistics):
    """Divides by the count less `correction`, and gives NaN where that is not positive."""

    correction: float = 0
    takes_root: ClassVar[bool] = False
    takes_complex = True
    lower = RowStatistics.lower

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "correction", as_finite(self.name, "correction", self.correction))

    def result_dtype(self, dtype: DType) -> DType:
        return magnitude_dtype(dtype)

    def empty_result(self, dtype: DType) -> float:
        return math.nan

    def shader_arguments(self) -> tuple[dict[str, bool], float]:
        return {"CENTRED": True, "SUMMARIZES": True, "TAKES_ROOT": self.takes_root}, self.correction

    def has_kernel(self, device: Capabilities, x: TensorInfo, *_: Any, **__: Any) -> bool:
        return x.size > 0 and _loads_as_float(x.dtype) and super().has_kernel(device, x)

    def lower_kernel(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (output,) = inputs, outputs
        super().lower_kernel(plan, inputs, [output.reshaped(*self.reduced_shape(x.shape))])

    def compose(self, x: Array) -> Array:
        axes, dtype = self.axes(x.ndim), magnitude_dtype(x.dtype)
        if is_complex(x.dtype):
            of_part = Var(self.axis, self.keepdims, self.correction)
            variance = apply(of_part, real(x)) + apply(of_part, imag(x))
        elif not _loads_as_float(x.dtype):
            return apply(self, astype(x, dtype))
        else:
            x = astype(x, compute_dtype(dtype))
            variance = mean(square(x - mean(x, axes, True)), axes, self.keepdims)
            if self.correction:
                count = int(self.count(x.shape))
                freedom = count - self.correction
                variance *= count / freedom if freedom > 0 else math.nan
        return astype(sqrt(variance) if self.takes_root else variance, dtype)

    def reference(self, x: NumpyArray) -> NumpyArray:
        axes, x = self.axes(x.ndim), x if is_complex(x.dtype) else x.astype(FLOAT64)
        count = self.count(x.shape)
        if count == 0 or count <= self.correction:
            return np.asarray(x.real.sum(axes, keepdims=self.keepdims) * np.nan)
        statistic = np.std if self.takes_root else np.var
        return np.asarray(statistic(x, axes, ddof=self.correction, keepdims=self.keepdims))


class Std(Var):
    """The square root of `Var`."""

    takes_root = True


def _loads_as_float(dtype: DType) -> bool:
    return dtype == FLOAT64 or dtype.itemsize <= 4


@memoized
def var(
    x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False, correction: float = 0
) -> Array:
    """The variance over `axis`. `correction` is NumPy's `ddof`. Integers give float32."""
    return apply(Var(axis, keepdims, correction), operand(x))


@memoized
def std(
    x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False, correction: float = 0
) -> Array:
    """The standard deviation over `axis`: the square root of `var`."""
    return apply(Std(axis, keepdims, correction), operand(x))
