"""Folds a constant scale or shift of each channel, as batch norm is, into a convolution."""

from gcops.graph.ir import Graph, Value
from gcops.graph.passes.rewriter import Rewriter
from gcops.ops.elementwise.arithmetic import Add, Multiply
from gcops.ops.movement.reshape import Reshape
from gcops.ops.nn.conv import Conv


def fold_affine_into_convolutions(graph: Graph) -> None:
    rewriter = Rewriter(graph)
    for node in rewriter:
        if type(node.op) not in (Add, Multiply) or node.outputs[0].dtype.kind != "f":
            continue
        for image, factor in (node.inputs, node.inputs[::-1]):
            conv = rewriter.private_producer(image, node)
            if (
                conv is None
                or type(conv.op) is not Conv
                or not _is_per_channel(factor, image)
                or any(x.constant is None for x in (factor, *conv.inputs[1:]))
            ):
                continue
            x, weights, *bias = conv.inputs
            channels = rewriter.apply(Reshape(-1), factor)
            bias = [rewriter.apply(node.op, old, channels) for old in bias]
            if type(node.op) is Multiply:
                column = rewriter.apply(Reshape((-1, *[1] * (len(image.shape) - 1))), factor)
                weights = rewriter.apply(node.op, weights, column)
            else:
                bias = bias or [channels]
            rewriter.replace(node, conv.op, [x, weights, *bias])
            break


def _is_per_channel(factor: Value, image: Value) -> bool:
    wanted = (image.shape[1], *[1] * (len(image.shape) - 2))
    return factor.shape in (wanted, (1, *wanted))
