"""What the element-wise operators with no attributes share."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

from gcops.core.array import Array, ArrayLike
from gcops.core.dtypes import BOOL, FLOAT16, DType, NumpyArray
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.expression import Expression, call
from gcops.ops.elementwise.promoted import apply_promoted


class _ShaderFunctions:
    """`fn.add(x, 1)` is `call("add", x, 1)`."""

    def __getattr__(self, name: str) -> Callable[..., Expression]:
        return partial(call, name)


fn = _ShaderFunctions()


class Ufunc(Elementwise):
    """Its reference is the NumPy function `ufunc`, unless it has one of its own."""

    ufunc: ClassVar[Any]

    def reference(self, *inputs: Any, **_: Any) -> Any:
        return type(self).ufunc(*inputs)

    @classmethod
    def of(cls, *inputs: ArrayLike) -> Array:
        """Applies the operator. Its inputs are promoted to one dtype."""
        return apply_promoted(_instance(cls), *inputs)


class Binary(Ufunc):
    arity = 2


class FloatUfunc(Ufunc):
    """Takes floats alone. Its reference works in float64, and so is rounded only once."""

    kinds = "f"
    least_float = FLOAT16

    def reference(self, *inputs: Any, **_: Any) -> Any:
        return super().reference(*map(in_float64, inputs))


class Analytic(FloatUfunc):
    """A function of floats that complex numbers have too."""

    kinds = "fc"


class Predicate(Ufunc):
    kinds = "biuf"

    def result_dtype(self, dtype: DType) -> DType:
        return BOOL


def in_float64(x: NumpyArray) -> NumpyArray:
    return np.asarray(x, np.complex128 if np.iscomplexobj(x) else np.float64)


# One instance of each class. The annotation is for mypy, which takes these classes as unhashable.
_instance: Callable[[type], Ufunc] = cache(lambda operator: operator())
