"""Epilogues: element-wise work that a product does on its sums before it stores them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gcops.core.dtypes import DType
from gcops.core.info import TensorInfo
from gcops.core.operator import Cut, Layout, Operator
from gcops.core.plan import Plan
from gcops.core.steps import View
from gcops.ops.formula import Formula, Input, call, steps_of, substitute

MAX_EXTRAS = 2


class Epilogue(NamedTuple):
    """Input 0 of the formula is the product. The `extras` follow, and broadcast to the output."""

    formula: Formula = Input(0)
    extras: tuple[View, ...] = ()

    def after(self, bias: View) -> "Epilogue":
        """This epilogue, on the product plus `bias`."""
        biased = call("add", Input(0), Input(len(self.extras) + 1))
        formula = substitute(self.formula, lambda x: x if x.index else biased)
        return Epilogue(formula, (*self.extras, bias))


class Producer(Operator):
    """An operator that takes an epilogue. Its inputs are two operands and maybe a bias."""

    layout = Layout.STRIDED

    def produce(self, plan: Plan, inputs: Sequence[View], output: View, epilogue: Epilogue) -> None:
        raise NotImplementedError

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        self.produce(plan, inputs, outputs[0], Epilogue())


class WithEpilogue(Operator):
    """What the graph passes make of a producer and the element-wise work that follows it."""

    producer: Producer
    producer_inputs: int
    formula: Formula
    dtype: DType

    layout = Layout.STRIDED
    foldable = False

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.producer.name

    @property
    def is_bare(self) -> bool:
        """Whether it still has no work of its own."""
        return self.formula == Input(0)

    def attributes(self) -> dict[str, Any]:
        epilogue = [step.function for step in steps_of(self.formula)]
        return {**self.producer.attributes(), "epilogue": epilogue}

    def infer(self, *inputs: TensorInfo, **_: Any) -> TensorInfo:
        a, b, *bias = inputs[: self.producer_inputs]
        # Under precision="fp16" the bias stays float32.
        return self.producer.validate(a, b, *(x.dense(a.dtype) for x in bias))[0].dense(self.dtype)

    def cuts(self, *inputs: TensorInfo, **_: Any) -> Iterator[Cut]:
        rank = self.infer(*inputs).ndim
        for *own, axis in self.producer.cuts(*inputs[: self.producer_inputs]):
            assert axis is not None
            shifted = (axis - rank + x.ndim for x in inputs[self.producer_inputs :])
            yield (*own, *(n if n >= 0 else None for n in shifted), axis)

    def arrange(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        return self.producer.arrange(inputs[: self.producer_inputs], output)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        own, extras = inputs[: self.producer_inputs], inputs[self.producer_inputs :]
        self.producer.produce(plan, own, outputs[0], Epilogue(self.formula, tuple(extras)))
