"""Fuses a product of 8-bit integers with the scales that turn its sums into floats."""

from dataclasses import replace

import numpy as np

from gcops.core.capabilities import Capabilities
from gcops.core.constant import interned
from gcops.core.dtypes import FLOAT32
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.rewriter import Rewriter, number
from gcops.ops.elementwise.arithmetic import Add, Multiply
from gcops.ops.elementwise.cast import Astype
from gcops.ops.elementwise.quantize import DequantizeLinear
from gcops.ops.linalg.integer_kernel import SCALED_BINDINGS
from gcops.ops.linalg.integer_products import IntegerProduct


def scale_integer_products(graph: Graph, device: Capabilities) -> None:
    """Has a product apply its int32 bias and its scales itself, and so take a float epilogue."""
    if device.bindings < SCALED_BINDINGS:
        return
    rewriter = Rewriter(graph)
    for node in rewriter:
        if type(node.op) is DequantizeLinear and number(node.inputs[2]) == 0:
            _fuse_scale(rewriter, node, node, *node.inputs[:2])
        elif type(node.op) is Multiply:
            for floats, scale in node.inputs, node.inputs[::-1]:
                cast = _private(rewriter, floats, node, Astype)
                if cast and _fuse_scale(rewriter, node, cast, cast.inputs[0], scale):
                    break


def _fuse_scale(rewriter: Rewriter, node: Node, reader: Node, sums: Value, scale: Value) -> bool:
    bias = None
    if add := _private(rewriter, sums, reader, Add):
        reader, (sums, bias) = add, add.inputs
    product = rewriter.private_producer(sums, reader)
    if product is None or not isinstance(op := product.op, IntegerProduct) or op.scaled:
        return False
    (output,), rank = node.outputs, len(sums.shape)

    def is_per_channel(x: Value) -> bool:
        extents = enumerate(x.shape, rank - len(x.shape))
        return all(n == 1 or axis == op.channel_axis(rank) for axis, n in extents)

    bias = bias or Value.of(interned(np.int32(0)))
    suits = output.dtype == FLOAT32 and output.shape == sums.shape
    if not (suits and is_per_channel(scale) and is_per_channel(bias)):
        return False
    # A scale that is known only at run time would be multiplied in a dispatch of its own.
    scales = [Value.of(interned(np.float32(1))), scale]
    for found in rewriter.matches(rewriter.producer(scale), (Multiply, "a", "b")):
        if found["a"].info.size == 1:
            scales = [found["a"], found["b"]]
    rewriter.replace(node, replace(op, scaled=True), [*product.inputs, bias, *scales])
    return True


def _private(rewriter: Rewriter, value: Value, reader: Node, kind: type) -> Node | None:
    node = rewriter.private_producer(value, reader)
    return node if node and type(node.op) is kind else None
