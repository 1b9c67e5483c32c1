"""The base of element-wise operators, and their one shader."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from gcops.core.axes import broadcast, ceil_div
from gcops.core.copying import merged
from gcops.core.dtypes import DType, check_kind, common_dtype, value_type
from gcops.core.errors import ArgumentError
from gcops.core.info import TensorInfo, dense_info
from gcops.core.operator import Cut, Layout, Operator
from gcops.core.plan import Plan
from gcops.core.steps import View
from gcops.ops.formula import Formula, Input, call, encode

MAX_MERGED_RANK = 4
BYTES_PER_THREAD = 16  # of its widest operand; fewer leave a GPU's memory waiting


class Elementwise(Operator):
    """One formula over broadcast inputs. Graphs fuse these into each other and into producers.

    By default the formula is the shader function of the operator's name, on inputs of one dtype.
    """

    layout = Layout.STRIDED
    arity: ClassVar[int] = 1
    kinds: ClassVar[str] = "iuf"  # NumPy's letters for the dtypes that it takes

    def formula(self, *inputs: Any, **_: Any) -> Formula:
        return call(self.name, *inputs)

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        """The dtype that the formula works in. Inputs of another are converted as they load."""
        dtype = common_dtype(self.name, *dtypes)
        check_kind(self.name, dtype, self.kinds)
        return dtype

    def result_dtype(self, dtype: DType) -> DType:
        return dtype

    def infer(self, *inputs: TensorInfo, **_: Any) -> TensorInfo:
        if len(inputs) != self.arity:
            raise ArgumentError(f"{self.name}: takes {self.arity} input(s), got {len(inputs)}")
        dtype = self.result_dtype(self.operand_dtype([x.dtype for x in inputs]))
        return dense_info(broadcast(self.name, *(x.shape for x in inputs)), dtype)

    def cuts(self, *inputs: TensorInfo, **_: Any) -> Iterator[Cut]:
        ranks = [x.ndim for x in inputs]
        for back in range(1, max(ranks) + 1):
            yield tuple(rank - back if rank >= back else None for rank in (*ranks, max(ranks)))

    def arrange(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        for x in inputs:
            if x.shape == output.shape and all(x.strides):
                return output.stored_in_order(x.memory_order)
        return output

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        formula = self.formula(*map(Input, range(len(inputs))))
        dtype = self.operand_dtype([x.dtype for x in inputs])
        evaluate(plan, formula, dtype, inputs, outputs[0])


def evaluate(
    plan: Plan, formula: Formula, dtype: DType, inputs: Sequence[View], result: View
) -> None:
    """Computes `formula` in `dtype`'s VALUE variant. Every view must fit a binding."""
    views = merged([*(x.broadcast_to(result.shape) for x in inputs), result])
    if views[0].ndim > MAX_MERGED_RANK:
        # Rare, and dense operands have a single axis.
        packed = [plan.packed(x.broadcast_to(result.shape)) for x in inputs]
        dense = plan.allocate(result.info.dense())
        evaluate(plan, formula, dtype, packed, dense)
        plan.move(dense, result)
        return

    *outer, row = views[0].shape
    quads = math.prod(outer) * ceil_div(row, 4)
    widest = max(view.dtype.itemsize for view in views)
    items = 1 if plan.capabilities.is_cpu else ceil_div(BYTES_PER_THREAD, 4 * widest)
    encoded = encode(formula, dtype)
    tensors = dict(zip([*"abcd"[: len(inputs)], "result"], views, strict=True))
    literals = None if encoded.literals is None else plan.constant(encoded.literals)
    plan.dispatch(
        "elementwise/elementwise",
        {**tensors, "literals": literals},
        threads=ceil_div(quads, items),
        variant={"VALUE": value_type(dtype)},
        constants={
            **encoded.constants,
            "INPUTS": len(inputs),
            "RANK": views[0].ndim,
            "ITEMS": items,
            "WHOLE_UNITS": items > 1 and all(_is_whole_units(view, widest) for view in views),
            "RAGGED": row % 4 != 0,
            "WIDE": _mask([has_aligned_quads(view) for view in views]),
            "REPEATED": _mask([view.strides[-1] == 0 for view in views]),
        },
        push={
            **{f"{name}_strides": () for name in "abcd"},
            **{f"{name}_strides": view.strides[::-1] for name, view in tensors.items()},
            "shape": views[0].shape[::-1],
            "quads": quads,
        },
    )


def has_aligned_quads(view: View) -> bool:
    """Whether every row can be accessed four elements at a time."""
    return view.strides[-1] == 1 and math.gcd(4, view.info.offset, *view.strides[:-1]) == 4


def _is_whole_units(view: View, itemsize: int) -> bool:
    if view.strides == (0,):
        return True
    begin, end = view.info.span
    aligned = math.gcd(begin, end, BYTES_PER_THREAD) == BYTES_PER_THREAD
    return view.strides == (1,) and view.dtype.itemsize == itemsize and aligned


def _mask(flags: Sequence[bool]) -> int:
    return sum(flag << n for n, flag in enumerate(flags))
