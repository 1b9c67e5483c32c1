"""Moves element-wise work above the transposes and reshapes that keep it from being fused."""

import math

from gcops.core.dims import same
from gcops.core.operator import Operator
from gcops.core.shapes import Shape
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.expressions import Fused
from gcops.graph.passes.rewriter import Rewriter
from gcops.ops.linalg.epilogue import EpilogueOperator, WithEpilogue
from gcops.ops.movement.reshape import Reshape
from gcops.ops.movement.views import PermuteDims

FUSIBLE = Fused, EpilogueOperator, WithEpilogue


def hoist_above_views(graph: Graph) -> None:
    """`f(view(y), z)` becomes `view(f(y, inverse(z)))`, where `y` can take `f` into its kernel."""
    rewriter, observable = Rewriter(graph), graph.observable()
    for node in rewriter:
        if isinstance(node.op, Fused) and node.outputs[0].storage not in observable:
            for value in node.inputs:
                if _hoist(rewriter, node, value):
                    break


def _hoist(rewriter: Rewriter, node: Node, value: Value) -> bool:
    views = _private_views(rewriter, node, value)
    if not views or value.shape != node.outputs[0].shape:
        return False
    inverses = {x: _inverses(x, views) for x in node.inputs if x is not value}
    if None in inverses.values():
        return False
    inputs = []
    for x in node.inputs:
        for op in inverses.get(x) or ():
            x = rewriter.apply(op, x)
        inputs.append(views[-1].inputs[0] if x is value else x)
    result = rewriter.apply(node.op, *inputs)
    for view in reversed(views[1:]):
        result = rewriter.apply(view.op, result)
    rewriter.replace(node, views[0].op, [result])
    return True


def _private_views(rewriter: Rewriter, reader: Node, value: Value) -> list[Node]:
    """The views between `value` and a fusible node, from the last to the first, or none."""
    views: list[Node] = []
    while (source := rewriter.private_producer(value, reader)) is not None:
        if isinstance(source.op, FUSIBLE):
            return views
        if type(source.op) not in (PermuteDims, Reshape):
            break
        reader, (value,) = source, source.inputs
        if source.op.view(value.info) is None or value.info.size == 0:
            break
        views.append(source)
    return []


def _inverses(x: Value, views: list[Node]) -> list[Operator] | None:
    """The views that undo `views` on a value that broadcasts to their result, if there are any."""
    info = x.info
    steps: list[Operator] = []

    def add(op: Operator) -> bool:
        nonlocal info
        if (viewed := op.view(info)) is not None:
            info = viewed
            steps.append(op)
        return viewed is not None

    if not add(Reshape((1,) * (len(views[0].outputs[0].shape) - info.ndim) + info.shape)):
        return None
    for view in views:
        before, after = view.inputs[0].shape, view.outputs[0].shape
        if isinstance(view.op, PermuteDims):
            axes = [axis % len(before) for axis in view.op.axes]
            add(PermuteDims(tuple(map(axes.index, range(len(axes))))))
        elif (shape := _reshaped(info.shape, after, before)) is None or not add(Reshape(shape)):
            return None
    return steps


def _reshaped(own: Shape, whole: Shape, reshaped: Shape) -> Shape | None:
    """The shape that broadcasts to `reshaped` as `own` does to `whole`.

    There is one if `own` has only some of the last axes of `whole`, which the reshape keeps apart.
    """
    size = math.prod(own)
    first = next((n for n, extent in enumerate(own) if not same(extent, 1)), len(own))
    if not same(math.prod(whole[first:]), size):
        return None
    for n in range(len(reshaped) + 1):
        if same(math.prod(reshaped[n:]), size):
            return (1,) * n + reshaped[n:]
    return None
