"""Lowers top-k along any axis, of any layout and size, onto the kernels, which take dense rows."""

import math

from gcops.core.shapes import replaced
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.sorting.kernels import Order, TopKKernels, ValuesAndIndices

LARGEST_ITEMSIZE = 8


def lower_top_k(plan: Plan, x: View, axis: int, order: Order, result: ValuesAndIndices) -> None:
    """Fills `result`, which has the shape of `x` but for k along `axis`, best first."""
    extent, k = x.shape[axis], result.shape[axis]
    # This many elements fit a binding as inputs, as scratch and as results.
    room = (plan.capabilities.binding_bytes - plan.capabilities.alignment) // LARGEST_ITEMSIZE
    room -= room % 4

    axes = list(x.info.memory_order)
    columns = math.prod(x.shape[n] for n in axes[axes.index(axis) + 1 :])
    if k > 1 or extent * columns > room:
        axes.append(axes.pop(axes.index(axis)))
        columns = 1
    rows = x.size // (extent * columns)
    shape = (rows, extent, columns) if columns > 1 else (rows, extent)

    x = x.permuted(axes)
    x = (x if x.info.is_dense else plan.contiguous(x)).reshaped(*shape)
    outputs = {name: y.permuted(axes) for name, y in result._asdict().items() if y is not None}
    dense = {
        name: y if y.info.is_dense else plan.allocate(y.info.dense()) for name, y in outputs.items()
    }
    result = result._replace(**{n: y.reshaped(*replaced(shape, 1, k)) for n, y in dense.items()})

    kernels = TopKKernels(plan, order)
    batch = max(room // (extent * columns), 1)
    for start in range(0, rows, batch):
        part = 0, start, min(batch, rows - start)
        if extent > room:
            _top_k_in_pieces(kernels, x.sliced(*part), result.sliced(*part), room)
        else:
            kernels.top_k(x.sliced(*part), result.sliced(*part))

    for name, output in outputs.items():
        if dense[name] is not output:
            plan.copy(dense[name], output)


def _top_k_in_pieces(kernels: TopKKernels, row: View, result: ValuesAndIndices, room: int) -> None:
    """Top-k of one row that is larger than a binding, in pieces of `room` elements.

    The best k so far may not fit a binding either, so they are a list of sorted blocks. Each
    piece's best are merged into the first block, what that displaces into the next, and so on.
    """
    extent, k = row.shape[1], result.shape[1]

    def scratch(count: int) -> ValuesAndIndices:
        return ValuesAndIndices.scratch(kernels.plan, (1, count), row.dtype)

    blocks: list[ValuesAndIndices] = []
    for start in range(0, extent, room):
        piece = row.sliced(1, start, min(room, extent - start))
        incoming, wanted = scratch(min(k, piece.size)), k
        kernels.top_k(piece, incoming, first_index=start)
        for n, block in enumerate(blocks):
            count = block.shape[1]
            wanted -= count
            blocks[n], displaced = scratch(count), scratch(min(incoming.shape[1], wanted))
            kernels.merge(block, incoming, blocks[n])
            if wanted:
                kernels.merge(block, incoming, displaced, skip=count)
            incoming = displaced
        if wanted:
            blocks.append(incoming)

    start = 0
    for block in blocks:
        # Merging with an empty run copies the block, and converts its indices to their dtype.
        kernels.merge(block, scratch(0), result.sliced(1, start, block.shape[1]))
        start += block.shape[1]
