"""Launches elementwise.comp and complex.comp."""

from collections.abc import Sequence
from typing import Any

from gcops.core.dims import same
from gcops.core.dtypes import DType, is_complex, value_type
from gcops.core.shapes import ceil_div
from gcops.lowering.copy import merged
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import split, stand_in
from gcops.ops.elementwise.expression import Expression, encode
from gcops.ops.elementwise.launch import launch

MAX_MERGED_RANK = 4
# The functions that every variant of complex.comp has.
COMPLEX_ARITHMETIC = frozenset({
    "identity", "add", "subtract", "multiply", "divide", "negative", "conj", "abs", "round",
    "maximum", "minimum", "equal", "not_equal", "where", "isnan", "isinf",
})  # fmt: skip


def evaluate(
    plan: Plan, expression: Expression, dtype: DType, inputs: Sequence[View], result: View
) -> None:
    """Computes `expression` in `dtype`'s VALUE variant. Every view must fit a binding."""
    views = merged([*(x.broadcast_to(result.shape) for x in inputs), result])
    if views[0].ndim > MAX_MERGED_RANK:
        _evaluate_by_copies(plan, expression, dtype, views)
        return
    if is_complex(dtype):
        _evaluate_complex(plan, expression, dtype, views)
        return

    views, groups, layout = launch(plan, views, dtype)
    tensors, constants, push = _arguments(plan, expression, dtype, views)
    plan.dispatch(
        "elementwise/elementwise",
        tensors,
        groups=groups,
        variant={"VALUE": value_type(dtype, [x.dtype for x in inputs])},
        constants={**constants, **layout},
        push={**push, "count": result.size},
    )


def _arguments(
    plan: Plan, expression: Expression, dtype: DType, views: Sequence[View]
) -> tuple[dict[str, View | None], dict[str, Any], dict[str, Any]]:
    """The tensors, specialization constants and push constants that both shaders take."""
    *inputs, result = views
    encoded = encode(expression, dtype)
    tensors = dict(zip([*"abcd"[: len(inputs)], "result"], views, strict=True))
    literals = None if encoded.literals is None else plan.constant(encoded.literals)
    constants = {**encoded.constants, "INPUTS": len(inputs), "RANK": result.ndim}
    push = {
        **{f"{name}_strides": () for name in "abcd"},
        **{f"{name}_strides": view.strides[::-1] for name, view in tensors.items()},
        "shape": result.shape[::-1],
    }
    return {**tensors, "literals": literals}, constants, push


def _evaluate_by_copies(
    plan: Plan, expression: Expression, dtype: DType, views: Sequence[View]
) -> None:
    """For a high rank, which is rare enough to pay for them. A copy may expand a broadcast."""
    widest = max((view.dtype for view in views), key=lambda x: x.itemsize)
    for part in split(plan, views[0].shape, lambda part: [stand_in(part.shape, widest)]):
        *sources, target = map(part.of, views)
        dense = plan.allocate(target.info.dense())
        evaluate(plan, expression, dtype, [_with_dense_rows(plan, x) for x in sources], dense)
        plan.move(dense, target)


def _with_dense_rows(plan: Plan, view: View) -> View:
    """`view`, or a copy whose axes merge into MAX_MERGED_RANK. The outer ones still broadcast."""
    for axis in range(MAX_MERGED_RANK - 1):
        if same(view.strides[axis], 0):
            view = view.sliced(axis, 0, 1)
    return plan.contiguous(view)


def _evaluate_complex(plan: Plan, expression: Expression, dtype: DType, views: list[View]) -> None:
    *inputs, result = views
    items = ceil_div(plan.tuning.elementwise_bytes, dtype.itemsize)
    tensors, constants, push = _arguments(plan, expression, dtype, views)
    plan.dispatch(
        "elementwise/complex",
        tensors,
        threads=ceil_div(result.size, items),
        variant={
            "VALUE": value_type(dtype, [x.dtype for x in inputs]),
            "ALL_FUNCTIONS": int(not COMPLEX_ARITHMETIC.issuperset(expression.functions)),
        },
        constants={**constants, "ITEMS": items},
        push={**push, "elements": result.size},
    )
