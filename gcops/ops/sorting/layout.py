"""Lowers top-k along any axis, of any layout and size, onto the kernels, which take rows."""

import itertools
import math

from gcops.core.dims import same
from gcops.core.dtypes import INT64
from gcops.core.shapes import Shape, replaced
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import Part, split, stand_in
from gcops.ops.sorting.kernels import merge, top_k_of_rows
from gcops.ops.sorting.launch import Order, Search, ValuesAndIndices


def lower_top_k(plan: Plan, x: View, axis: int, order: Order, result: ValuesAndIndices) -> None:
    """Fills `result`, which has the shape of `x` but for k along `axis`, best first."""
    extent, k = x.shape[axis], result.shape[axis]
    axes = list(x.info.memory_order)
    columns = math.prod(x.shape[n] for n in axes[axes.index(axis) + 1 :])
    if k > 1 or not plan.fits(_largest_operand(plan, (extent, columns))):
        axes.append(axes.pop(axes.index(axis)))
        columns = 1
    rows = x.size // (extent * columns)
    shape = (rows, extent, columns) if columns > 1 else (rows, extent)

    x = x.permuted(axes)
    is_usable = x.info.is_dense or (k == 1 and _has_contiguous_rows(plan, x, shape))
    x = (x if is_usable else plan.contiguous(x)).reshaped(*shape)
    outputs = {name: y.permuted(axes) for name, y in result._asdict().items() if y is not None}
    dense = {
        name: y if y.info.is_dense else plan.allocate(y.info.dense()) for name, y in outputs.items()
    }
    result = result._replace(**{n: y.reshaped(*replaced(shape, 1, k)) for n, y in dense.items()})

    search = Search(plan, order)
    parts = split(plan, shape[:2], lambda part: [_largest_operand(plan, (*part.shape, columns))])
    for row, group in itertools.groupby(parts, lambda part: part.starts[0]):
        pieces = list(group)
        best = result.sliced(0, row, pieces[0].shape[0])
        if len(pieces) > 1:
            _merge_pieces(search, x, pieces, best)
        else:
            top_k_of_rows(search, pieces[0].of(x), best)

    for name, output in outputs.items():
        if dense[name] is not output:
            plan.copy(dense[name], output)


def _has_contiguous_rows(plan: Plan, x: View, shape: Shape) -> bool:
    rows = x.info.reshaped(shape) if len(shape) == 2 else None
    return rows is not None and same(rows.strides[1], 1) and plan.fits(x)


def _largest_operand(plan: Plan, shape: Shape) -> View:
    """Bounds the input, scratch and results of a search of `shape`: 8-byte elements, unaligned."""
    view = stand_in(shape, INT64)
    return view.seen_as(view.info.moved((plan.capabilities.alignment - 1) // INT64.itemsize))


def _merge_pieces(search: Search, x: View, pieces: list[Part], result: ValuesAndIndices) -> None:
    """Top-k of one row of `x` that is split into `pieces`.

    The best k so far may not fit a binding either, so they are a list of sorted blocks. Each
    piece's best are merged into the first block, what that displaces into the next, and so on.
    """
    k = result.shape[1]

    def scratch(count: int) -> ValuesAndIndices:
        return ValuesAndIndices.scratch(search.plan, (1, count), x.dtype)

    blocks: list[ValuesAndIndices] = []
    for piece in pieces:
        incoming, wanted = scratch(min(k, piece.shape[1])), k
        top_k_of_rows(search._replace(first_index=piece.starts[1]), piece.of(x), incoming)
        for n, block in enumerate(blocks):
            count = block.shape[1]
            wanted -= count
            blocks[n], displaced = scratch(count), scratch(min(incoming.shape[1], wanted))
            merge(search, block, incoming, blocks[n])
            if wanted:
                merge(search, block, incoming, displaced, skip=count)
            incoming = displaced
        if wanted:
            blocks.append(incoming)

    start = 0
    for block in blocks:
        # Merging with an empty run copies the block, and converts its indices to their dtype.
        merge(search, block, scratch(0), result.sliced(1, start, block.shape[1]))
        start += block.shape[1]
