"""Has an embedding lookup read the transposed table, where a matmul needs that anyway.

A matmul is fastest with contiguous rows, and reads the whole table. A lookup reads a few strided
columns instead, and the table is on the device only once.
"""

from gcops.core.constant import SMALL_BYTES
from gcops.graph.ir import Graph, Value
from gcops.graph.passes.rewriter import Rewriter
from gcops.lowering.copy import Copy
from gcops.ops.indexing.gather import Take
from gcops.ops.linalg.integer_products import IntegerProduct
from gcops.ops.movement.views import PermuteDims


def share_tied_weights(graph: Graph) -> None:
    # A product of integers transposes its weights back.
    others = (node for node in graph.nodes if not isinstance(node.op, Take | IntegerProduct))
    on_device = {id(x.constant) for node in others for x in node.inputs}
    rewriter = Rewriter(graph)
    for node in rewriter:
        if type(node.op) is not Take:
            continue
        table, indices = node.inputs[0].constant, node.inputs[1]
        if table is None or table.ndim != 2 or table.stored_bytes <= SMALL_BYTES:
            continue
        transposed = table.viewed(table.info.permuted((1, 0)))
        if node.op.axis % 2 == 0 and id(transposed) in on_device and id(table) not in on_device:
            columns = rewriter.apply(Take(1), Value.of(transposed), indices)
            order = (*range(1, len(columns.shape)), 0)
            rewriter.replace(node, Copy(), [rewriter.apply(PermuteDims(order), columns)])
