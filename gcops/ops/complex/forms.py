"""The operator that takes another's place when an input is complex.

Shape rules and references are the real operator's own. Since the class differs, no graph pass that
looks for the real operator matches it. An operator with no entry here refuses complex numbers.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from gcops.core.dtypes import DType
from gcops.core.operator import COMPLEX_FORMS, Layout, Operator
from gcops.core.tensor_info import TensorInfo
from gcops.core.wrapper import Wrapper
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.complex import lowerings
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.expression import Expression, call
from gcops.ops.indexing.gather import GatherNd, Take, TakeAlongAxis
from gcops.ops.indexing.nonzero import Nonzero
from gcops.ops.indexing.scatter import Scatter
from gcops.ops.linalg.matmul import MatMul
from gcops.ops.movement.concat import Concat
from gcops.ops.movement.pad import Pad
from gcops.ops.nn.cache import UpdatedCache, WriteCache
from gcops.ops.reduction import reduce
from gcops.ops.reduction.scan import CumulativeProd, CumulativeSum

Lowering: TypeAlias = Callable[[Any, Plan, Sequence[View], View], None]

LOWERINGS: dict[type[Operator], Lowering] = {
    Concat: lowerings.by_words,
    GatherNd: lowerings.by_words,
    Pad: lowerings.by_words,
    Take: lowerings.by_words,
    TakeAlongAxis: lowerings.by_words,
    UpdatedCache: lowerings.by_words,
    WriteCache: lowerings.by_words,
    Scatter: lowerings.scatter,
    CumulativeSum: lowerings.by_parts,
    reduce.Mean: lowerings.sum_or_mean,
    reduce.Sum: lowerings.sum_or_mean,
    Nonzero: lowerings.by_truth,
    reduce.Any: lowerings.by_truth,
    reduce.CountNonzero: lowerings.by_truth,
    CumulativeProd: lowerings.cumulative_prod,
    MatMul: lowerings.matmul,
    reduce.Prod: lowerings.prod,
}

# Their real expressions don't hold for complex numbers, so the kernel has functions of these names.
COMPLEX_FUNCTIONS = "acos", "asin", "atan", "atanh", "conj", "cosh", "sinh"


class ComplexForm(Wrapper):
    takes_complex = True

    def infer(self, *inputs: TensorInfo, **_: Any) -> Any:
        return self.base.infer(*inputs)

    def reference(self, *inputs: Any, **_: Any) -> Any:
        return self.base.reference(*inputs)


class Decomposed(ComplexForm):
    lowering: Lowering
    layout = Layout.ANY

    @property
    def writes(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.base.writes

    @property
    def foldable(self) -> bool:  # type: ignore[override]
        return self.base.foldable

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        self.lowering(self.base, plan, inputs, *outputs)


class ComplexElementwise(ComplexForm, Elementwise):
    base: Elementwise

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        return self.base.operand_dtype(dtypes)

    def expression_on(self, inputs: Sequence[Expression], dtypes: Sequence[DType]) -> Expression:
        if self.name in COMPLEX_FUNCTIONS:
            return call(self.name, *inputs)
        return self.base.expression_on(inputs, dtypes)


def register_complex_forms() -> None:
    COMPLEX_FORMS[Elementwise] = ComplexElementwise
    for operator, lowering in LOWERINGS.items():
        COMPLEX_FORMS[operator] = partial(Decomposed, lowering=lowering)
