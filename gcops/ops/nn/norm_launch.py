"""Launches shaders/nn/normalize.comp: once, or for long rows twice, around a merge."""

from typing import NamedTuple

import numpy as np

from gcops.core.capabilities import Capabilities
from gcops.core.dims import divisible, hint, is_dim, same, upper_bound
from gcops.core.dtypes import bit_words, compute_dtype, value_type
from gcops.core.shapes import Shape, ceil_div, next_power_of_two, round_up
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.reduction.launch import (
    MAX_INTERLEAVED_ROWS,
    MIN_INTERLEAVED_ROWS,
    SHORT_ROW,
    SHORTEST_RAGGED_ROW,
    RowLaunch,
    Rows,
)

MAX_OUTER_RANK = 3
MAX_REDUCED_RANK = 2
STATISTICS = 4  # the numbers that describe a row or a part of one

# Two workgroups of this size share a compute unit, and hide each other's barriers.
PREFERRED_MAX_THREADS = 512
USUAL_ITEMS = 4  # vectors for each thread
TINY_ROW = 16
MAX_THREAD_BYTES = 128  # of a row, in one thread's registers
# For a part of a longer row, by the width of a vector.
PART_THREADS = {1: 256, 4: 128}
PART_ITEMS = {1: 16, 4: 8}
# Up to this many for each compute unit, a dispatch is bound by latency and has registers to spare.
FEW_ELEMENTS = 1 << 14


class Operands(NamedTuple):
    parameters: list[Rows]
    result: Rows
    x: Rows

    @property
    def fit_the_shader(self) -> bool:
        return self.x.reduced.ndim <= MAX_REDUCED_RANK and self.x.outer.ndim <= MAX_OUTER_RANK

    @property
    def longest(self) -> int:
        """The most elements that a row can have."""
        return upper_bound(self.x.reduced.size, SHORT_ROW)

    @property
    def is_summary(self) -> bool:
        """Whether the result has one element for each row."""
        return all(same(stride, 0) for stride in self.result.reduced.strides)

    @property
    def is_aligned(self) -> bool:
        """Whether each row divides into aligned vec4s."""
        return self.x.vectorizable and (self.is_summary or self.result.vectorizable)

    @property
    def is_ragged(self) -> bool:
        """Whether only the middle of each row does, at the same columns in `x` and the result."""
        x, result = self.x, self.x if self.is_summary else self.result
        starts = ((rows.outer.info.offset, *rows.outer.strides) for rows in (x, result))
        return (
            not self.is_aligned
            and x.is_ragged
            and result.is_ragged
            and all(divisible(a - b, 4) for a, b in zip(*starts, strict=True))
        )

    @property
    def width(self) -> int:
        """The elements in each load and store."""
        return 4 if self.is_aligned or self.is_ragged else 1


def normalize(plan: Plan, operands: Operands, function: dict[str, bool], epsilon: float) -> None:
    """`function` has the constants that choose softmax, a norm or the variance in the shaders."""
    (parameters, result, x), width = operands, operands.width
    dtype, rows, columns = compute_dtype(result.outer.dtype), x.outer.size, x.reduced.size
    launch, items = _launch(plan.capabilities, operands)
    part_vectors = launch.threads_per_row * items
    is_split = operands.longest // width > part_vectors
    parts = ceil_div(columns // width, part_vectors) if is_split else 1
    is_small = hint(rows * columns) <= FEW_ELEMENTS * plan.capabilities.compute_units
    named = dict(zip(("weight", "bias"), parameters, strict=False), result=result, x=x)
    views = {name: operand.whole for name, operand in named.items()}

    def dispatch(tensors: dict[str, View], parts: int, **overrides: int) -> None:
        plan.dispatch(
            "nn/normalize",
            tensors,
            groups=launch.groups(rows * parts),
            variant={"VALUE": value_type(dtype)},
            constants={
                **launch.constants,
                **function,
                "OUTER_RANK": x.outer.ndim,
                "REDUCED_RANK": x.reduced.ndim,
                "WIDTH": width,
                "ITEMS": items,
                "RAGGED": operands.is_ragged,
                "PREFETCHES": bool(parameters) and is_small and items <= USUAL_ITEMS,
                "PARAMETERS": len(parameters),
                "PARAMETERS_VARY": not all(same(p.reduced.strides[-1], 0) for p in parameters),
                "PARAMETERS_VECTORIZED": operands.is_aligned
                and all(p.vectorizable for p in parameters),
                **overrides,
            },
            push={
                **dict.fromkeys(("weight_strides", "bias_strides"), ()),
                **{f"{name}_strides": _strides(operand) for name, operand in named.items()},
                "outer_shape": x.outer.shape[1:][::-1],
                "epsilon_bits": bit_words(np.array(epsilon, dtype)),
                "rows": rows,
                "parts": parts,
                "columns": columns,
                "inner_columns": x.reduced.shape[-1],
            },
        )

    if not is_split:
        dispatch(views, 1)
        return
    of_parts = plan.empty((rows, parts, STATISTICS), dtype)
    dispatch({"x": x.whole, "of_parts": of_parts}, parts, APPLIES=False, PARAMETERS=0)
    most_parts = ceil_div(operands.longest // width, part_vectors)
    of_rows = _merged(plan, of_parts, most_parts, function)
    dispatch({**views, "of_rows": of_rows}, 1 if operands.is_summary else parts, MEASURES=False)


def _strides(rows: Rows) -> Shape:
    """As the shader takes them: two reduced axes, then the outer axes, each innermost first."""
    reduced = (*reversed(rows.reduced.strides), 0)[:MAX_REDUCED_RANK]
    return *reduced, *reversed(rows.outer.strides)


def _merged(plan: Plan, of_parts: View, most_parts: int, function: dict[str, bool]) -> View:
    """The statistics of each row, from those of its parts."""
    rows, parts, _ = of_parts.shape
    of_rows = plan.empty((rows, STATISTICS), of_parts.dtype)
    threads = min(plan.tuning.reduction_threads, plan.capabilities.max_threads)
    launch = RowLaunch(min(next_power_of_two(most_parts), threads), 1, threads)
    plan.dispatch(
        "nn/merge_statistics",
        {"of_parts": of_parts, "of_rows": of_rows},
        groups=launch.groups(rows),
        variant={"VALUE": value_type(of_parts.dtype)},
        constants={**launch.constants, **function},
        push={"rows": rows, "parts": parts},
    )
    return of_rows


def _launch(device: Capabilities, operands: Operands) -> tuple[RowLaunch, int]:
    """The launch, and the vectors for each thread. They cover a whole row if they can."""
    x, width, max_threads = operands.x, operands.width, device.max_threads
    vectors = operands.longest // width
    most_items = MAX_THREAD_BYTES // (width * compute_dtype(operands.result.outer.dtype).itemsize)
    fewest = next_power_of_two(ceil_div(vectors, most_items))  # threads that can hold a row
    interleaved = 1
    if x.is_strided and device.tuning.workgroup_reductions:
        rows = MAX_INTERLEAVED_ROWS if is_dim(x.outer.size) else x.outer.size
        interleaved = min(next_power_of_two(rows), MAX_INTERLEAVED_ROWS)
    if fewest * interleaved > max_threads:
        threads = min(PART_THREADS[width], max_threads)
        items = min(PART_ITEMS[width], most_items)
        return RowLaunch(threads // interleaved, interleaved, threads), items

    interleaved = min(interleaved, max(PREFERRED_MAX_THREADS // fewest, MIN_INTERLEAVED_ROWS))
    most = max(min(PREFERRED_MAX_THREADS, max_threads) // interleaved, fewest)
    per_row = min(next_power_of_two(ceil_div(vectors, _usual_items(x, vectors, width))), most)
    items = ceil_div(vectors, per_row)
    if items > 2 * USUAL_ITEMS:
        items = round_up(items, 4)  # so that few pipelines serve all lengths
    threads = max(per_row * interleaved, device.tuning.norm_threads)
    return RowLaunch(per_row, interleaved if per_row > 1 else 1, threads), items


def _usual_items(x: Rows, vectors: int, width: int) -> int:
    """The vectors for each thread, unless a row would then need too many threads."""
    if width == 4:
        return USUAL_ITEMS
    if x.is_strided or vectors >= SHORTEST_RAGGED_ROW:
        return 2 * USUAL_ITEMS  # single elements need more loads in flight
    # The threads of a tiny row must still fill a memory transaction.
    return USUAL_ITEMS - 1 if vectors <= TINY_ROW else USUAL_ITEMS
