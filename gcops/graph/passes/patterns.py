"""Recognises layer norm, GELU and attention where a model spells them out."""

import math

from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.rewriter import Rewriter, number
from gcops.ops.elementwise.activation import Gelu
from gcops.ops.elementwise.arithmetic import Add, Divide, Multiply, Pow, Sqrt, Square, Subtract
from gcops.ops.elementwise.transcendental import Erf
from gcops.ops.linalg.matmul import MatMul
from gcops.ops.movement.views import PermuteDims
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.norm import LayerNorm
from gcops.ops.nn.softmax import Softmax
from gcops.ops.reduction.reduce import Mean

_RISE = (Add, (Erf, (Divide, "x", "root")), "one")
_GELUS = (
    (Multiply, (Multiply, "x", _RISE), "half"),
    (Multiply, (Multiply, "x", "half"), _RISE),
    (Multiply, "x", (Multiply, _RISE, "half")),
)


def recognise_patterns(graph: Graph) -> None:
    rewriter = Rewriter(graph)
    for node in rewriter:
        if (
            isinstance(node.op, Add | Divide | Multiply | MatMul)
            and node.outputs[0].dtype.kind == "f"
        ):
            for recognise in (_layer_norm, _layer_norm_parameter, _gelu, _attention):
                recognise(rewriter, node)


def _is_near(value: Value, wanted: float) -> bool:
    return math.isclose(number(value) or 0, wanted, rel_tol=1e-6)


def _gelu(rewriter: Rewriter, node: Node) -> None:
    for pattern in _GELUS:
        found = rewriter.match(node, pattern)
        if found and found["x"].shape == node.outputs[0].shape:
            wanted = {"root": math.sqrt(2), "one": 1, "half": 0.5}
            if all(_is_near(found[name], value) for name, value in wanted.items()):
                rewriter.replace(node, Gelu(), [found["x"]])


def _row_mean_of(rewriter: Rewriter, value: Value) -> Value | None:
    mean = rewriter.producer(value)
    if mean is None or not isinstance(mean.op, Mean) or not mean.op.keepdims:
        return None
    rank = len(value.shape)
    return mean.inputs[0] if mean.op.axes(rank) == (rank - 1,) else None


def _layer_norm(rewriter: Rewriter, node: Node) -> None:
    found = rewriter.match(node, (Divide, "centred", (Sqrt, (Add, (Mean, "squares"), "epsilon"))))
    outer = rewriter.match(node, (Divide, (Subtract, "x", "mean"), (Sqrt, (Add, "a", "b"))))
    if not found or not outer or (epsilon := number(found["epsilon"])) is None or epsilon < 0:
        return
    x, centred = outer["x"], found["centred"]
    variance = outer["a"] if outer["b"] is found["epsilon"] else outer["b"]
    square = rewriter.producer(found["squares"])
    if (
        square is not None
        and square.inputs[:1] == [centred]
        and (
            type(square.op) is Square
            or (type(square.op) is Pow and number(square.inputs[1]) == 2)
            or (type(square.op) is Multiply and square.inputs[1] is centred)
        )
        and _row_mean_of(rewriter, outer["mean"]) is x
        and _row_mean_of(rewriter, variance) is not None
        and x.shape == node.outputs[0].shape
    ):
        rewriter.replace(node, LayerNorm(-1, epsilon), [x])


def _layer_norm_parameter(rewriter: Rewriter, node: Node) -> None:
    """A layer norm takes in the multiplication by its weight, and then the addition of its bias."""
    inputs_before = {"multiply": 1, "add": 2}.get(node.op.name)
    for normed, parameter in (node.inputs, node.inputs[::-1]) if inputs_before else ():
        norm = rewriter.private_producer(normed, node)
        if (
            norm is not None
            and type(norm.op) is LayerNorm
            and len(norm.inputs) == inputs_before
            and parameter.shape == normed.shape[-1:]
            and parameter is not normed
        ):
            rewriter.replace(node, norm.op, [*norm.inputs, parameter])
            return


def _unscaled(rewriter: Rewriter, value: Value) -> tuple[Value, float]:
    """What `value` is a constant multiple of, and that factor."""
    factor = 1.0
    while node := rewriter.producer(value):
        found = rewriter.match(node, (Divide, "x", "by")) or rewriter.match(
            node, (Multiply, "x", "by")
        )
        if found and type(node.op) is Multiply and number(found["by"]) is None:
            found = {"x": found["by"], "by": found["x"]}
        if not found or not (by := number(found["by"])) or found["x"].shape != value.shape:
            break
        value, factor = found["x"], factor * by if type(node.op) is Multiply else factor / by
    return value, factor


def _attention(rewriter: Rewriter, node: Node) -> None:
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
    for products, *mask in readings:
        products, scale = _unscaled(rewriter, products)
        product = rewriter.producer(products)
        operands = product and rewriter.match(product, (MatMul, "q", "keys"))
        if not operands or products.shape != scores.shape:
            continue
        (q, q_scale), (keys, k_scale) = (_unscaled(rewriter, operands[x]) for x in ("q", "keys"))
        if min(len(x.shape) for x in (q, keys, v)) >= 2:
            *batch, rows, columns = range(len(keys.shape))
            k = rewriter.apply(PermuteDims((*batch, columns, rows)), keys)
            rewriter.replace(node, Attention(scale * q_scale * k_scale), [q, k, v, *mask])
            return
