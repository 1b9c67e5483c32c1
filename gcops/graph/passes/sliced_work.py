"""Computes only the part of a value that a slice of it reads.

A classifier reads one token of its last block, and a decoder the last position's logits.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gcops.core.dims import has_dims, is_dim, same
from gcops.core.operator import Operator, SplitAxes
from gcops.core.shapes import Shape, replaced
from gcops.core.tensor_info import dense_info
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.expressions import Fused
from gcops.graph.passes.precision import MixedNormalization
from gcops.graph.passes.rewriter import Rewriter
from gcops.ops.linalg.epilogue import EpilogueOperator, WithEpilogue
from gcops.ops.movement.reshape import Reshape
from gcops.ops.movement.views import FULL_SLICE, PermuteDims, Slice, expand_ellipsis
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.norm_kernel import Normalization

MIN_SAVING = 2  # a larger part is not worth the strided reads


class _Part(NamedTuple):
    axis: int
    start: int
    length: int

    @property
    def slice(self) -> Slice:
        return Slice((*[FULL_SLICE] * self.axis, slice(self.start, self.start + self.length)))


class _StandIn(NamedTuple):
    """An operator that stands in for a node's, on these parts of its inputs. None is the whole."""

    op: Operator
    parts: Sequence[_Part | None]


def compute_only_sliced_parts(graph: Graph) -> None:
    """Each round takes one axis of each slice."""
    if any(type(node.op) is Slice for node in graph.nodes):
        while _cut_one_axis(graph):
            pass


def _cut_one_axis(graph: Graph) -> bool:
    """Whether it found any."""
    stand_ins, rewriter = _stand_ins(graph), Rewriter(graph)
    computed: dict[Value, Value] = {}  # for each value, the one part of it that is read

    def part_of(value: Value, part: _Part | None) -> Value:
        if part is None:
            return value
        return computed.get(value) or rewriter.apply(part.slice, value)

    for node in rewriter:
        if node not in stand_ins:
            continue
        op, parts = stand_ins[node]
        if isinstance(op, Slice | Reshape | PermuteDims) and node.inputs[0] not in computed:
            continue  # nothing before this view gets cheaper
        inputs = list(map(part_of, node.inputs, parts))
        if isinstance(op, Slice):
            rewriter.replace(node, op, inputs)
        else:
            computed[node.outputs[0]] = rewriter.apply(op, *inputs)
    return bool(computed)


def _stand_ins(graph: Graph) -> dict[Node, _StandIn]:
    """The slices, and from there backwards each node whose readers all read the same part."""
    pinned, written = graph.pinned(), graph.written()
    read: dict[Value, _Part | None] = dict.fromkeys(graph.outputs)
    stand_ins = {}
    for node in reversed(graph.nodes):
        found = None
        if len(node.outputs) == 1 and node.outputs[0].storage not in pinned:
            found = _stand_in(node, read.get(node.outputs[0]))
        if found and not any(x.storage in written for x in node.inputs):
            stand_ins[node], parts = found, found.parts
        else:
            parts = [None] * len(node.inputs)
        for value, part in zip(node.inputs, parts, strict=True):
            if not _is_same(read.setdefault(value, part), part):
                read[value] = None
    return stand_ins


def _is_same(first: _Part | None, second: _Part | None) -> bool:
    return first is not None and second is not None and all(map(same, first, second))


def _stand_in(node: Node, part: _Part | None) -> _StandIn | None:
    """For a slice, or for a node of whose result only `part` is read."""
    op, shape = node.op, node.outputs[0].shape
    if type(op) is Slice:
        return _slice_of_part(op, node.inputs[0]) if node.outputs[0].info.size else None
    if part is None:
        return None
    if type(op) is PermuteDims:
        return _StandIn(op, [part._replace(axis=op.axes[part.axis] % len(shape))])
    if type(op) is Reshape:
        source = _before_reshape(part, shape, node.inputs[0].shape)
        kept = replaced(shape, part.axis, part.length)
        return _StandIn(Reshape(kept), [source]) if source else None
    if (axes := _input_axes(node, part.axis)) is None:
        return None
    parts = [
        None if axis is None or x.shape[axis] == 1 else part._replace(axis=axis)
        for x, axis in zip(node.inputs, axes, strict=True)
    ]
    # A part of a weight would be a second copy of it on the device.
    slices_weight = any(
        x.constant is not None and p for x, p in zip(node.inputs, parts, strict=True)
    )
    return None if slices_weight else _StandIn(op, parts)


def _slice_of_part(op: Slice, x: Value) -> _StandIn | None:
    """The same slice, of the part along the first axis that it shortens enough."""
    key = expand_ellipsis(op.key, x.shape)
    places = [n for n, subscript in enumerate(key) if subscript is not None]
    for axis, (place, extent) in enumerate(zip(places, x.shape, strict=True)):
        kept = Slice((key[place],)).view(dense_info((extent,), x.dtype))
        if is_dim(kept.size) or not (kept.size == 1 or same(kept.strides[0], 1)):
            continue
        if is_dim(extent) or MIN_SAVING * kept.size <= extent:
            key[place] = FULL_SLICE if kept.ndim else 0
            return _StandIn(Slice(tuple(key)), [_Part(axis, kept.offset, kept.size)])
    return None


def _before_reshape(part: _Part, shape: Shape, before: Shape) -> _Part | None:
    """The same elements as a part along one axis of `before`, if they are one."""
    outer, inner = math.prod(shape[: part.axis]), math.prod(shape[part.axis + 1 :])
    for axis, extent in enumerate(before):
        if same(math.prod(before[:axis]), outer) and not same(extent, 1):
            step = math.prod(before[axis + 1 :])
            if same(step, inner):
                return part._replace(axis=axis)
            start, length = part.start * inner, part.length * inner
            if not has_dims((start, length, step)) and start % step == length % step == 0:
                return _Part(axis, start // step, length // step)
    return None


def _input_axes(node: Node, axis: int) -> SplitAxes | None:
    """Each input's axis that goes with this one of the result, if its parts are independent."""
    op = node.op.base if isinstance(node.op, MixedNormalization) else node.op
    ranks, rank = [len(x.shape) for x in node.inputs], len(node.outputs[0].shape)
    if isinstance(op, Fused | EpilogueOperator | WithEpilogue):
        splits = op.split_axes(*(x.info for x in node.inputs))
        return next((axes[:-1] for axes in splits if axes[-1] == axis), None)
    if isinstance(op, Normalization) and axis not in op.axes(rank):
        shapes = (op.parameter_shape(x.shape, rank) for x in node.inputs[1:])
        if all(len(x) < rank - axis or same(x[axis - rank], 1) for x in shapes):
            return axis, *[None] * (len(ranks) - 1)
    if isinstance(op, Attention) and axis == rank - 2 and not op.causal:
        has_mask = len(ranks) - len(op.extras) > 3
        with_queries = (0, 3) if has_mask else (0,)
        return tuple(x - 2 if n in with_queries and x > 1 else None for n, x in enumerate(ranks))
    return None
