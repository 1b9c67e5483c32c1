"""Recognises attention where a model spells it out: softmax(scale * q @ k.T + mask) @ v."""

import dataclasses
import math
from collections.abc import Iterator
from functools import partial, reduce
from typing import NamedTuple

from gcops.core.shapes import Shape
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.expressions import Fused
from gcops.graph.passes.options import Options
from gcops.graph.passes.rewriter import Rewriter, number
from gcops.ops.elementwise.arithmetic import Add, Divide, Multiply
from gcops.ops.elementwise.compare import Isnan, Where
from gcops.ops.elementwise.expression import Input, Literal
from gcops.ops.linalg.matmul import MatMul
from gcops.ops.movement.reshape import Reshape
from gcops.ops.movement.views import BroadcastTo, PermuteDims
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.softmax import Softmax

# A factor outside this range stays where it is, since moving it could overflow or underflow.
SMALLEST_FACTOR, LARGEST_FACTOR = 2.0**-16, 2.0**16
MAX_MASKS = 3  # that are added to the scores, such as a position bias and a padding mask


def recognise_attention(graph: Graph, options: Options) -> None:
    rewriter = Rewriter(graph)
    for node in rewriter:
        if type(node.op) is MatMul and options.may_reassociate(node.outputs[0].dtype):
            _recognise(rewriter, node)


def _recognise(rewriter: Rewriter, node: Node) -> None:
    weights, v, *bias = node.inputs
    softmax, is_safe = _softmax_of(rewriter, weights, node)
    if bias or softmax is None or type(op := softmax.op) is not Softmax:
        return
    (scores,) = softmax.inputs
    if op.axis not in (-1, len(scores.shape) - 1):
        return
    for scaled, masks in _sums(rewriter, scores, []):
        logits, scale = _unscaled(rewriter, scaled)
        operands = rewriter.match(rewriter.producer(logits), (MatMul, "q", "keys"))
        if not operands or logits.shape != scores.shape:
            continue
        q, keys = operands["q"], operands["keys"]
        if min(len(x.shape) for x in (q, keys, v)) >= 2:
            *batch, rows, columns = range(len(keys.shape))
            k = rewriter.apply(PermuteDims((*batch, columns, rows)), keys)
            terms = [_regrouped(rewriter, mask, scores.shape) for mask in masks if not mask.is_zero]
            mask = [reduce(partial(rewriter.apply, Add()), terms)] if terms else []
            rewriter.replace(node, Attention(scale, safe_softmax=is_safe), [q, k, v, *mask])
            return


def _softmax_of(rewriter: Rewriter, weights: Value, reader: Node) -> tuple[Node | None, bool]:
    """What makes `weights` for `reader` alone, and whether zeros then replace its NaNs."""
    node = rewriter.private_producer(weights, reader)
    guard = rewriter.match(node, (Where, (Isnan, "weights"), "zero", "weights"))
    if node is None or guard is None:
        return node, False
    test = rewriter.private_producer(node.inputs[0], node)
    if test is None or number(guard["zero"]) != 0 or guard["weights"].shape != weights.shape:
        return None, False
    return rewriter.private_producer(guard["weights"], node, test), True


class _Mask(NamedTuple):
    term: Value
    shape: Shape  # of the scores where it is added to them

    @property
    def is_zero(self) -> bool:
        constant = self.term.constant
        return constant is not None and constant.size > 0 and constant.extremes == (0, 0)


def _sums(
    rewriter: Rewriter, scores: Value, masks: list[_Mask]
) -> Iterator[tuple[Value, list[_Mask]]]:
    """Each way to read `scores` as a value plus masks, with its batch axes perhaps regrouped."""
    while (node := rewriter.producer(scores)) and _regroups_batch(node):
        (scores,) = node.inputs
    yield scores, masks
    if node and type(node.op) is Add and len(masks) < MAX_MASKS:
        for rest, term in (node.inputs, node.inputs[::-1]):
            if rest.shape == scores.shape:
                yield from _sums(rewriter, rest, [_Mask(term, scores.shape), *masks])


def _regroups_batch(node: Node) -> bool:
    return type(node.op) is Reshape and node.inputs[0].shape[-2:] == node.outputs[0].shape[-2:]


def _regrouped(rewriter: Rewriter, mask: _Mask, shape: Shape) -> Value:
    """The mask for scores of `shape`. It is repeated only along the axes that are regrouped."""
    if mask.shape == shape:
        return mask.term
    kept = 0
    while kept < min(len(shape), len(mask.shape)) and shape[~kept] == mask.shape[~kept]:
        kept += 1
    own = ((1,) * kept + mask.term.shape)[-kept:]
    repeated = rewriter.apply(BroadcastTo((*mask.shape[:-kept], *own)), mask.term)
    return rewriter.apply(Reshape((*shape[:-kept], *own)), repeated)


def _unscaled(rewriter: Rewriter, value: Value) -> tuple[Value, float]:
    """What `value` is a constant multiple of, and that factor."""
    scale = 1.0
    while node := rewriter.producer(value):
        pattern = (Divide if type(node.op) is Divide else Multiply, "x", "by")
        options = (x for x in rewriter.matches(node, pattern) if number(x["by"]))
        if (found := next(options, None)) is None or found["x"].shape != value.shape:
            break
        by = number(found["by"]) or 1
        factor = scale * by if type(node.op) is Multiply else scale / by
        if not _is_moderate(factor):
            break
        value, scale = found["x"], factor
    return value, scale


def _is_moderate(factor: float) -> bool:
    return SMALLEST_FACTOR <= abs(factor) <= LARGEST_FACTOR


def fold_attention_scales(graph: Graph) -> None:
    """Moves constant factors of q and k into attention's scale.

    It follows the precision pass, since a factor that comes before a cast to float16 must stay.
    """
    rewriter = Rewriter(graph)
    for node in rewriter:
        op = node.op
        if not isinstance(op, Attention):
            continue
        q, k, *rest = node.inputs
        scale = 1 / math.sqrt(max(q.shape[-1], 1)) if op.scale is None else op.scale
        (q, q_factor), (k, k_factor) = (_without_factor(rewriter, x) for x in (q, k))
        if [q, k] != node.inputs[:2]:
            scaled = dataclasses.replace(op, scale=scale * q_factor * k_factor)
            rewriter.replace(node, scaled, [q, k, *rest])


def _without_factor(rewriter: Rewriter, value: Value) -> tuple[Value, float]:
    node = rewriter.producer(value)
    if node is not None and type(node.op) in (PermuteDims, Reshape):
        source, factor = _without_factor(rewriter, node.inputs[0])
        return (value, 1) if source is node.inputs[0] else (rewriter.apply(node.op, source), factor)
    if node is None or not isinstance(op := node.op, Fused) or op.rounds or len(node.inputs) > 1:
        return value, 1
    (source,), instructions = node.inputs, op.body.instructions
    if source.info.dense() != value.info.dense() or len(instructions) != 1:
        return value, 1
    match instructions[0][:2]:
        case ("multiply", (Input(), Literal(text))) | ("multiply", (Literal(text), Input())):
            factor = float(text)
        case ("divide", (Input(), Literal(text))) if float(text):
            factor = 1 / float(text)
        case _:
            return value, 1
    earlier, more = _without_factor(rewriter, source)
    if _is_moderate(factor * more):
        return earlier, factor * more
    return (source, factor) if _is_moderate(factor) else (value, 1)
