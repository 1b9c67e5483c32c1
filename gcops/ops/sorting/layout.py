"""Brings any axis of any tensor, of any size, to the dense rows that the selection kernels take."""

import math

from gcops.core.shapes import replaced
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.sorting.kernels import Found, Order, Selector

WIDEST_ELEMENT = 8


def select(plan: Plan, x: View, axis: int, order: Order, found: Found) -> None:
    """Fills `found`, which has the shape of `x` but for k along `axis`, best first."""
    extent, k = x.shape[axis], found.shape[axis]
    # This many elements fit a binding as inputs, as scratch and as results.
    room = (plan.capabilities.binding_bytes - plan.capabilities.alignment) // WIDEST_ELEMENT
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
    outputs = {name: y.permuted(axes) for name, y in found._asdict().items() if y is not None}
    dense = {
        name: y if y.info.is_dense else plan.allocate(y.info.dense()) for name, y in outputs.items()
    }
    found = found._replace(**{n: y.reshaped(*replaced(shape, 1, k)) for n, y in dense.items()})

    selector = Selector(plan, order)
    batch = max(room // (extent * columns), 1)
    for start in range(0, rows, batch):
        part = 0, start, min(batch, rows - start)
        if extent > room:
            _select_in_pieces(selector, x.sliced(*part), found.sliced(*part), room)
        else:
            selector.select(x.sliced(*part), found.sliced(*part))

    for name, output in outputs.items():
        if dense[name] is not output:
            plan.copy(dense[name], output)


def _select_in_pieces(selector: Selector, row: View, found: Found, room: int) -> None:
    """One row past a binding. Its best k so far, which may not fit one either, are kept in blocks.

    Each piece's best are merged into the first block, what that displaces into the next, and so on.
    """
    extent, k = row.shape[1], found.shape[1]

    def scratch(count: int) -> Found:
        return Found.scratch(selector.plan, (1, count), row.dtype)

    blocks: list[Found] = []
    for start in range(0, extent, room):
        piece = row.sliced(1, start, min(room, extent - start))
        incoming, wanted = scratch(min(k, piece.size)), k
        selector.select(piece, incoming, first_index=start)
        for n, block in enumerate(blocks):
            count = block.shape[1]
            wanted -= count
            blocks[n], displaced = scratch(count), scratch(min(incoming.shape[1], wanted))
            selector.merge(block, incoming, blocks[n])
            if wanted:
                selector.merge(block, incoming, displaced, skip=count)
            incoming = displaced
        if wanted:
            blocks.append(incoming)

    start = 0
    for block in blocks:
        # A merge with nothing gives the indices their dtype.
        selector.merge(block, scratch(0), found.sliced(1, start, block.shape[1]))
        start += block.shape[1]
