"""What the element-wise operators with no attributes share."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

from gcops.core.array import Array, ArrayLike, operands
from gcops.core.backend import apply
from gcops.core.dtypes import BOOL, DType, NumpyArray
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.expression import Expression, call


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
        """Applies the operator. Python numbers take the dtype of the other inputs."""
        return apply(_instance(cls), *operands(cls.name, *inputs))


class Binary(Ufunc):
    arity = 2


class FloatUfunc(Ufunc):
    """Takes floats alone. Its reference works in float64, and so is rounded only once."""

    kinds = "f"

    def reference(self, *inputs: Any, **_: Any) -> Any:
        return super().reference(*map(in_float64, inputs))


class Predicate(Ufunc):
    kinds = "biuf"

    def result_dtype(self, dtype: DType) -> DType:
        return BOOL


def in_float64(x: NumpyArray) -> NumpyArray:
    return np.asarray(x, np.float64)


# One instance of each class. The annotation is for mypy, which takes these classes as unhashable.
_instance: Callable[[type], Ufunc] = cache(lambda operator: operator())
