"""Recognises attention where a model spells it out: softmax(scale * q @ k.T + mask) @ v."""

import dataclasses
import math

from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.expressions import Fused
from gcops.graph.passes.options import Options
from gcops.graph.passes.rewriter import Rewriter, number
from gcops.ops.elementwise.arithmetic import Add, Divide, Multiply
from gcops.ops.elementwise.expression import Input, Literal
from gcops.ops.linalg.matmul import MatMul
from gcops.ops.movement.views import PermuteDims
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.softmax import Softmax

# A factor outside this range stays where it is, since moving it could overflow or underflow.
SMALLEST_FACTOR, LARGEST_FACTOR = 2.0**-16, 2.0**16


def recognise_attention(graph: Graph, options: Options) -> None:
    rewriter = Rewriter(graph)
    for node in rewriter:
        if type(node.op) is MatMul and options.may_reassociate(node.outputs[0].dtype):
            _recognise(rewriter, node)


def _recognise(rewriter: Rewriter, node: Node) -> None:
    found = rewriter.match(node, (MatMul, (Softmax, "scores"), "v"))
    softmax = found and rewriter.private_producer(node.inputs[0], node)
    if not found or not softmax or not isinstance(softmax.op, Softmax):
        return
    scores, v = found["scores"], found["v"]
    if softmax.op.axis not in (-1, len(scores.shape) - 1):
        return
    addition = rewriter.producer(scores)
    readings = [[scores]]
    if addition and type(addition.op) is Add:
        readings = [addition.inputs, addition.inputs[::-1]]
    for scaled, *mask in readings:
        logits, scale = _unscaled(rewriter, scaled)
        operands = rewriter.match(rewriter.producer(logits), (MatMul, "q", "keys"))
        if not operands or logits.shape != scores.shape:
            continue
        q, keys = operands["q"], operands["keys"]
        if min(len(x.shape) for x in (q, keys, v)) >= 2:
            *batch, rows, columns = range(len(keys.shape))
            k = rewriter.apply(PermuteDims((*batch, columns, rows)), keys)
            rewriter.replace(node, Attention(scale), [q, k, v, *mask])
            return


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
    if node is not None and type(node.op) is PermuteDims:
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
    return (source, factor) if _is_moderate(factor) else (value, 1)
