"""The reference for a whole ONNX model, which does not round 16-bit floats between operators."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, HostArray
from gcops.core.backend import Reference
from gcops.core.dtypes import FLOAT32, HALVES, DType, NumpyArray
from gcops.core.operator import Operator
from gcops.ops.elementwise.cast import Bitcast
from gcops.testing.matching import listed


class _HalfResult(HostArray):
    """An array of 16-bit floats, and the float32 values that it was rounded from."""

    __slots__ = ("unrounded",)

    def __init__(self, unrounded: NumpyArray, dtype: DType) -> None:
        super().__init__(unrounded.astype(dtype))
        self.unrounded = unrounded


def upcast(x: Array) -> NumpyArray:
    """The values, with 16-bit floats in float32."""
    if isinstance(x, _HalfResult):
        return x.unrounded
    return x.numpy().astype(FLOAT32) if x.dtype in HALVES else x.numpy()


class UpcastReference(Reference):
    """Computes 16-bit floats in float32, as ONNX Runtime's CPU provider does.

    A reference that overflowed, say in the squares of a spelled-out norm, would pass wrong results
    and fail right ones.
    """

    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> list[HostArray]:
        if isinstance(op, Bitcast) or all(x.dtype not in HALVES for x in inputs):
            return super().apply(op, inputs, device)
        infos = op.validate(*(x.info for x in inputs))
        with np.errstate(all="ignore"):
            results = listed(op.reference(*map(upcast, inputs)))
            return [
                _HalfResult(np.asarray(result).astype(FLOAT32), info.dtype)
                if info.dtype in HALVES
                else HostArray(np.asarray(result).astype(info.dtype))
                for result, info in zip(results, infos, strict=True)
            ]
