"""Epilogues: element-wise work that a product does on its sums before it stores them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gcops.core.dtypes import DType
from gcops.core.operator import Layout, Operator, SplitAxes
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.expression import Expression, Input, call, steps_of, substitute

MAX_EXTRAS = 2


class Epilogue(NamedTuple):
    """Input 0 of the expression is the product. `extras` follow, broadcast to the output."""

    expression: Expression = Input(0)
    extras: tuple[View, ...] = ()

    def after(self, bias: View) -> "Epilogue":
        """This epilogue, on the product plus `bias`."""
        biased = call("add", Input(0), Input(len(self.extras) + 1))
        expression = substitute(self.expression, lambda x: x if x.index else biased)
        return Epilogue(expression, (*self.extras, bias))


class EpilogueOperator(Operator):
    """An operator that takes an epilogue. Its inputs are two operands and maybe a bias."""

    layout = Layout.STRIDED

    def lower_with_epilogue(
        self, plan: Plan, inputs: Sequence[View], output: View, epilogue: Epilogue
    ) -> None:
        raise NotImplementedError

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        self.lower_with_epilogue(plan, inputs, outputs[0], Epilogue())


class WithEpilogue(Operator):
    """What the graph passes make of a producer and the element-wise work that follows it."""

    producer: EpilogueOperator
    producer_inputs: int
    expression: Expression
    dtype: DType

    layout = Layout.STRIDED
    foldable = False

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.producer.name

    @property
    def is_bare(self) -> bool:
        """Whether it still has no work of its own."""
        return self.expression == Input(0)

    def attributes(self) -> dict[str, Any]:
        epilogue = [step.function for step in steps_of(self.expression)]
        return {**self.producer.attributes(), "epilogue": epilogue}

    def infer(self, *inputs: TensorInfo, **_: Any) -> TensorInfo:
        a, b, *bias = inputs[: self.producer_inputs]
        # Under precision="fp16" the bias stays float32.
        return self.producer.validate(a, b, *(x.dense(a.dtype) for x in bias))[0].dense(self.dtype)

    def split_axes(self, *inputs: TensorInfo, **_: Any) -> Iterator[SplitAxes]:
        rank = self.infer(*inputs).ndim
        for *own, axis in self.producer.split_axes(*inputs[: self.producer_inputs]):
            assert axis is not None
            shifted = (axis - rank + x.ndim for x in inputs[self.producer_inputs :])
            yield (*own, *(n if n >= 0 else None for n in shifted), axis)

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        return self.producer.preferred_layout(inputs[: self.producer_inputs], output)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        own, extras = inputs[: self.producer_inputs], inputs[self.producer_inputs :]
        self.producer.lower_with_epilogue(
            plan, own, outputs[0], Epilogue(self.expression, tuple(extras))
        )
