"""The Copy operator. It stands here because reading a sparse view back needs it."""

from collections.abc import Sequence

from gcops.core.dtypes import NumpyArray
from gcops.core.info import NO_BORDER, Border, TensorInfo
from gcops.core.operator import Layout, Operator
from gcops.core.plan import Plan
from gcops.core.steps import View


class Copy(Operator):
    """A dense tensor of its own, or one with room for `padding`."""

    padding: Border = NO_BORDER
    layout = Layout.ANY

    def infer(self, x: TensorInfo) -> TensorInfo:
        return TensorInfo(x.shape, x.dtype, self.padding)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return x.copy()

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        plan.copy(inputs[0], outputs[0])
