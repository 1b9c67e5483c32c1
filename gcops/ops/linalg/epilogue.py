"""Epilogues: element-wise work that a GEMM does on its accumulators before it stores them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gcops.core.dtypes import FLOAT16, FLOAT32, DType
from gcops.core.operator import Layout, Operator, SplitAxes
from gcops.core.tensor_info import TensorInfo
from gcops.core.wrapper import Wrapper
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.expression import IDENTITY, Expression, call, nth_input

# Beside the GEMM's result; a bias is one of them. A matmul takes one more, if the last is a
# constant with one element for each column.
MAX_EPILOGUE_INPUTS = 2
MAX_NORM_COLUMNS = 2048  # that a workgroup of split_k_norm.comp holds in registers


class RowNorm(NamedTuple):
    """A norm of the stored rows. A split-K GEMM computes it as it adds its sums, and no other."""

    result: View
    parameters: tuple[View, ...]  # none, the weight, or the weight and the bias
    centred: bool
    epsilon: float


class Epilogue(NamedTuple):
    """Input 0 of the expression is the GEMM's result. `inputs` follow, broadcast to the output."""

    expression: Expression = IDENTITY
    inputs: tuple[View, ...] = ()
    norm: RowNorm | None = None

    def with_bias(self, bias: View) -> "Epilogue":
        """This epilogue, applied to the GEMM's result plus `bias`."""
        result, *others, last = map(nth_input, range(len(self.inputs) + 2))
        expression = self.expression.substituted([call("add", result, last), *others])
        return self._replace(expression=expression, inputs=(*self.inputs, bias))


class EpilogueOperator(Operator):
    """An operator that takes an epilogue. Its inputs are two operands, then any parameters."""

    layout = Layout.STRIDED

    def biases(self, inputs: int) -> int:
        """How many of so many inputs it adds to its result through the epilogue."""
        return inputs - 2

    def lower_with_epilogue(
        self, plan: Plan, inputs: Sequence[View], output: View, epilogue: Epilogue
    ) -> None:
        raise NotImplementedError

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        self.lower_with_epilogue(plan, inputs, outputs[0], Epilogue())


class WithEpilogue(Wrapper):
    """A matmul or convolution, fused by the graph passes with the element-wise work after it."""

    base: EpilogueOperator
    base_inputs: int  # how many of the inputs go to `base`; the rest go to the epilogue
    expression: Expression
    dtype: DType

    layout = Layout.STRIDED
    foldable = False
    takes_storage_dtypes = True  # the expression decodes them

    def attributes(self) -> dict[str, Any]:
        return {**self.base.attributes(), "epilogue": self.expression.functions}

    def infer(self, *inputs: TensorInfo, **_: Any) -> TensorInfo:
        a, b, *parameters = inputs[: self.base_inputs]
        # Under precision="fp16" a bias or a scale stays float32.
        narrowed = (
            x.dense(a.dtype) if (a.dtype, x.dtype) == (FLOAT16, FLOAT32) else x for x in parameters
        )
        return self.base.validate(a, b, *narrowed)[0].dense(self.dtype)

    def split_axes(self, *inputs: TensorInfo, **_: Any) -> Iterator[SplitAxes]:
        rank = self.infer(*inputs).ndim
        for *own, axis in self.base.split_axes(*inputs[: self.base_inputs]):
            assert axis is not None
            shifted = (axis - rank + x.ndim for x in inputs[self.base_inputs :])
            yield (*own, *(n if n >= 0 else None for n in shifted), axis)

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        return self.base.preferred_layout(inputs[: self.base_inputs], output)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        own, rest = inputs[: self.base_inputs], inputs[self.base_inputs :]
        self.base.lower_with_epilogue(plan, own, outputs[0], Epilogue(self.expression, tuple(rest)))
