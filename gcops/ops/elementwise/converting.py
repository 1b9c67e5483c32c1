"""Promotion for the operators on floats that are not element-wise: norms, pools and the like."""

from collections.abc import Sequence
from typing import Any

from gcops.core.array import Array, ArrayLike
from gcops.core.backend import apply
from gcops.core.dtypes import FLOAT64, DType, NumpyArray
from gcops.core.operator import Layout, Operator
from gcops.core.promotion import float_operands
from gcops.core.tensor_info import TensorInfo
from gcops.core.wrapper import Wrapper
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.cast import Astype, astype
from gcops.ops.elementwise.promoted import needs_no_promotion


class Converting(Wrapper):
    """`base` on inputs that are all converted to `dtype`, by its own kernels as they load.

    Its `lower` is given the inputs as they are, and works in the dtype of the output.
    """

    dtype: DType

    @property
    def layout(self) -> Layout:  # type: ignore[override]
        return self.base.layout

    def infer(self, *inputs: TensorInfo, **_: Any) -> Sequence[TensorInfo]:
        return self.base.validate(*(x.dense(self.dtype) for x in inputs))

    def reference(self, *inputs: NumpyArray, **_: Any) -> Any:
        return self.base.reference(*(Astype(self.dtype).reference(x) for x in inputs))

    def split_axes(self, *inputs: TensorInfo, **_: Any) -> Any:
        return self.base.split_axes(*inputs)

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        return self.base.preferred_layout(inputs, output)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        self.base.lower(plan, inputs, outputs)


def apply_converting(op: Operator, *inputs: ArrayLike) -> Array:
    """Applies `op`, which `Converting` can wrap, to arrays of any dtypes and to numbers."""
    if needs_no_promotion(inputs, "f"):
        return apply(op, *inputs)  # type: ignore[arg-type]
    dtype, arrays = float_operands(op.name, inputs)
    if dtype != FLOAT64:  # only element-wise kernels load 64-bit integers as float32
        arrays = [astype(x, dtype) if x.itemsize == 8 else x for x in arrays]
    return apply(op if all(x.dtype == dtype for x in arrays) else Converting(op, dtype), *arrays)


def as_floats(name: str, *inputs: ArrayLike) -> list[Array]:
    """The inputs in one float dtype, for a kernel that can't convert them as it loads."""
    if needs_no_promotion(inputs, "f"):
        return [*inputs]  # type: ignore[list-item]
    dtype, arrays = float_operands(name, inputs)
    return [astype(x, dtype) for x in arrays]
