"""The parts of complex numbers, and the conjugate."""

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import INT8, NumpyArray, check_kind, is_complex
from gcops.core.tensor_info import TensorInfo
from gcops.ops.creation import zeros
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.ufunc import Ufunc
from gcops.ops.movement.views import Viewing

__all__ = ["Conj", "Imag", "Real", "conj", "imag", "real"]


class Real(Viewing):
    def view(self, x: TensorInfo) -> TensorInfo:
        check_kind(self.name, x.dtype, "c")
        return x.part(0)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return x.real


class Imag(Viewing):
    def view(self, x: TensorInfo) -> TensorInfo:
        check_kind(self.name, x.dtype, "c")
        return x.part(1)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return x.imag


class Conj(Ufunc):
    ufunc = np.conjugate
    kinds = "iufc"
    bools_as = INT8

    def expression(self, x: Expression) -> Expression:
        return x


def real(x: ArrayLike, /) -> Array:
    """A view of the real parts. Real numbers are their own."""
    x = operand(x)
    return apply(Real(), x) if is_complex(x.dtype) else x[...]


def imag(x: ArrayLike, /) -> Array:
    """A view of the imaginary parts, or zeros for real numbers."""
    x = operand(x)
    if is_complex(x.dtype):
        return apply(Imag(), x)
    return zeros(x.shape, x.dtype, getattr(x, "device", None))


def conj(x: ArrayLike, /) -> Array:
    """The complex conjugate. That of real numbers is a copy."""
    return Conj.of(x)
