"""The transforms of complex and real tensors behind `gcops.fft`."""

import dataclasses
import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from gcops.core.arguments import check_choice
from gcops.core.dtypes import NumpyArray, check_kind, complex_dtype, real_dtype
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import MAX_RANK, as_axis, as_int, replaced
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.fourier.transform import Transform
from gcops.ops.reduction.reduce import as_64_bit

NORMS = "backward", "ortho", "forward"


class Fourier(Operator):
    """A transform of `n` points along `axis`. Its name is that of NumPy's function."""

    n: int
    axis: int = -1
    norm: str = "backward"

    layout = Layout.ANY
    takes_complex = True
    inverse: ClassVar[bool] = False  # whether `norm="backward"` divides it by n
    positive_exponent: ClassVar[bool] = False
    from_real: ClassVar[bool] = False  # it gives half of the spectrum
    to_real: ClassVar[bool] = False  # it takes half of the spectrum

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_kind(self.name, x.dtype, "f" if self.from_real else "fc")
        check_choice(self.name, "norm", self.norm, NORMS)
        axis = as_axis(self.name, self.axis, x.ndim)
        n = as_int(self.name, "the number of points", self.n, minimum=1)
        shape = replaced(x.shape, axis, n // 2 + 1 if self.from_real else n)
        dtype = complex_dtype(x.dtype)
        return dense_info(shape, real_dtype(dtype) if self.to_real else dtype)

    def reference(self, x: NumpyArray) -> NumpyArray:
        # NumPy's irfft reads past an input with no elements.
        padded = np.pad(as_64_bit(x), [(0, int(extent == 0)) for extent in x.shape])
        result = getattr(np.fft, self.name)(padded, self.n, self.axis, self.norm)
        kept = replaced(x.shape, self.axis % x.ndim, result.shape[self.axis])
        return np.asarray(result[tuple(map(slice, kept))])

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (output,), axis = inputs, outputs, self.axis % outputs[0].ndim
        if x.ndim == MAX_RANK:  # no axis is left for the parts
            folded = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
            (result,) = plan.call(dataclasses.replace(self, axis=1), plan.reshape(x, folded))
            plan.move(result.reshaped(*output.shape), output)
            return
        points = int(self.n)  # the passes follow its factors, so a Dim is pinned
        divided = "backward" if self.inverse else "forward"
        scale = {divided: 1 / points, "ortho": 1 / math.sqrt(points)}.get(self.norm, 1)
        transform = Transform(points, self.positive_exponent, scale)
        transform.lower(plan, _as_signal(x, axis), _as_signal(output, axis))


def _as_signal(x: View, axis: int) -> View:
    """With axes (batch..., samples, parts)."""
    return x.seen_as(x.info.permuted([*(n for n in range(x.ndim) if n != axis), axis]).parts())


class Fft(Fourier):
    pass


class Ifft(Fourier):
    inverse = positive_exponent = True


class Rfft(Fourier):
    from_real = True


class Irfft(Fourier):
    inverse = positive_exponent = to_real = True


class Hfft(Fourier):
    to_real = True


class Ihfft(Fourier):
    inverse = positive_exponent = from_real = True
