"""Replaces a chain of copies that only rearranges one tensor's rows by a single gather.

A shifted window of a Swin transformer is such a chain: a roll along each axis, then a partition.
"""

import math
from typing import NamedTuple

import numpy as np

from gcops.core.constant import interned
from gcops.core.dims import has_dims
from gcops.core.dtypes import NumpyArray
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.operator_kinds import concat_axis
from gcops.graph.passes.rewriter import Rewriter
from gcops.ops.indexing.gather import Take
from gcops.ops.movement.reshape import Reshape
from gcops.ops.movement.views import PermuteDims, Slice

MIN_ROW_BYTES = 32  # shorter rows waste most of each load, and need too large a table
MAX_ROWS = 1 << 20
MAX_CHAIN = 64  # nodes, which bounds the recursion


class _Origin(NamedTuple):
    source: Value
    copies: int = 0  # one after another, since the source
    nodes: int = 0  # likewise, with the views
    node: Node | None = None  # as it was before any rewriting


def gather_rearranged_rows(graph: Graph) -> None:
    rewriter, written = Rewriter(graph), graph.written()
    origins: dict[Value, _Origin] = {}
    tables: dict[Value, NumpyArray] = {}

    def rows_of(value: Value) -> NumpyArray:
        """For each of its rows, the number of that row in the source."""
        if value not in tables:
            node = origins[value].node if value in origins else None
            if node is None:
                shape = value.shape[:-1]
                tables[value] = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
            else:
                tables[value] = _rearranged(node, [rows_of(x) for x in node.inputs])
        return tables[value]

    for node in rewriter:
        if not _keeps_rows(node) or any(x.storage in written for x in node.inputs):
            continue
        (output,), parts = node.outputs, [origins.get(x, _Origin(x)) for x in node.inputs]
        source = parts[0].source
        nodes = max(part.nodes for part in parts) + 1
        if nodes > MAX_CHAIN or any(part.source is not source for part in parts):
            continue
        copies = max(part.copies for part in parts) + node.allocates
        origins[output] = _Origin(source, copies, nodes, Node(node.op, node.inputs, node.outputs))
        if node.allocates and copies > 1:
            rows = rewriter.apply(Reshape((-1, source.shape[-1])), source)
            rewriter.replace(node, Take(0), [rows, Value.of(interned(rows_of(output)))])


def _keeps_rows(node: Node) -> bool:
    """Whether each row of its result, along the last axis, is a whole row of an input."""
    op = node.op
    if not isinstance(op, PermuteDims | Slice | Reshape) and concat_axis(node) is None:
        return False
    infos = [x.info for x in (*node.inputs, *node.outputs)]
    if any(x.ndim < 2 or x.padding or has_dims(x.shape) for x in infos):
        return False
    length = infos[0].shape[-1]
    if length * infos[0].dtype.itemsize < MIN_ROW_BYTES or any(
        x.shape[-1] != length or not 0 < x.size <= MAX_ROWS * length for x in infos
    ):
        return False
    if not isinstance(op, PermuteDims | Slice):
        return concat_axis(node) != infos[0].ndim - 1
    view = op.view(infos[0].dense())
    return not has_dims((view.offset, *view.strides)) and view.strides[-1] == 1


def _rearranged(node: Node, tables: list[NumpyArray]) -> NumpyArray:
    if (axis := concat_axis(node)) is not None:
        return np.concatenate(tables, axis)
    if isinstance(node.op, Reshape):
        return tables[0].reshape(node.outputs[0].shape[:-1])
    repeated = np.broadcast_to(tables[0][..., None], node.inputs[0].shape)
    return np.asarray(node.op.reference(repeated))[..., 0]
