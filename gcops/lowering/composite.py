"""Operators that are written in terms of others."""

from collections.abc import Callable, Sequence
from typing import Any

from gcops.core.array import Array
from gcops.core.backend import Meta
from gcops.core.capabilities import Capabilities
from gcops.core.operator import Layout, Operator
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan


class Composite(Operator):
    """An operator made of others: `compose` calls gcops functions on stand-ins for its inputs."""

    layout = Layout.ANY

    def compose(self, *inputs: Any, **_: Any) -> Array | Sequence[Array]:
        raise NotImplementedError

    @classmethod
    def input_signature(cls) -> Callable[..., Any]:
        return cls.compose if cls.infer is Composite.infer else cls.infer

    def composed(self, *inputs: Array) -> Sequence[Array]:
        results = self.compose(*inputs)
        return [results] if isinstance(results, Array) else results

    def has_kernel(self, device: Capabilities, *inputs: Any, **_: Any) -> bool:
        """Whether `lower_kernel` takes these shapes and dtypes, whatever their layouts."""
        return False

    def lower_kernel(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        raise NotImplementedError

    def infer(self, *inputs: Any, **_: Any) -> TensorInfo | Sequence[TensorInfo]:
        with Meta().active():
            return [x.info.dense() for x in self.composed(*map(Meta.stand_in, inputs))]

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        if self.has_kernel(plan.capabilities, *(x.info for x in inputs)):
            self.lower_kernel(plan, inputs, outputs)
            return
        with plan.active():
            results = self.composed(*inputs)
        for result, output in zip(results, outputs, strict=True):
            plan.move(plan.view_of(result), output)
