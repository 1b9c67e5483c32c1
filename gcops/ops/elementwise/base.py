"""The base of element-wise operators."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from gcops.core.dtypes import BOOL, FLOAT32, DType, check_kind, common_dtype
from gcops.core.errors import ArgumentError
from gcops.core.operator import Layout, Operator, SplitAxes
from gcops.core.promotion import promote_types
from gcops.core.shapes import broadcast
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.expression import Expression, call, nth_input
from gcops.ops.elementwise.kernel import evaluate


class Elementwise(Operator):
    """One expression over broadcast inputs. Graphs fuse these into chains and epilogues.

    By default the expression is the shader function of the operator's name, on inputs of one dtype.
    """

    layout = Layout.STRIDED
    arity: ClassVar[int] = 1
    kinds: ClassVar[str] = "iuf"  # NumPy's letters for the dtypes that it takes
    # What its function makes of other kinds.
    bools_as: ClassVar[DType | None] = None
    least_float: ClassVar[DType] = FLOAT32  # for integers, if it takes only floats

    def expression(self, *inputs: Any, **_: Any) -> Expression:
        return call(self.name, *inputs)

    def expression_on(self, inputs: Sequence[Expression], dtypes: Sequence[DType]) -> Expression:
        """The expression for inputs of `dtypes`. They matter only where bytes must be decoded."""
        return self.expression(*inputs)

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        """The dtype that the expression works in. Inputs of another are converted as they load."""
        dtype = common_dtype(self.name, *dtypes)
        check_kind(self.name, dtype, self.kinds)
        return dtype

    def promoted_dtype(self, dtypes: Sequence[DType]) -> DType:
        """The dtype that its function works in, where `dtypes` promote to none of `kinds`."""
        dtype = promote_types(self.name, *dtypes)
        if dtype == BOOL and self.bools_as is not None:
            return self.bools_as
        if "f" in self.kinds and "i" not in self.kinds:
            dtype = promote_types(self.name, self.least_float, *dtypes)
        check_kind(self.name, dtype, self.kinds)
        return dtype

    def result_dtype(self, dtype: DType) -> DType:
        return dtype

    def infer(self, *inputs: TensorInfo, **_: Any) -> TensorInfo:
        if len(inputs) != self.arity:
            raise ArgumentError(f"{self.name}: takes {self.arity} input(s), got {len(inputs)}")
        dtype = self.result_dtype(self.operand_dtype([x.dtype for x in inputs]))
        return dense_info(broadcast(self.name, *(x.shape for x in inputs)), dtype)

    def split_axes(self, *inputs: TensorInfo, **_: Any) -> Iterator[SplitAxes]:
        ranks = [x.ndim for x in inputs]
        for back in range(1, max(ranks) + 1):
            yield tuple(rank - back if rank >= back else None for rank in (*ranks, max(ranks)))

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        for x in inputs:
            if x.shape == output.shape and all(x.strides):
                return output.stored_in_order(x.memory_order)
        return output

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        dtypes = [x.dtype for x in inputs]
        expression = self.expression_on([*map(nth_input, range(len(inputs)))], dtypes)
        evaluate(plan, expression, self.operand_dtype(dtypes), inputs, outputs[0])
