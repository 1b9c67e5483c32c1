"""Fuses a quantized matmul of a few rows with its twin in a gated MLP, and with the norm before it.

Such a product takes about as long as the barrier after it. With these two passes, a transformer's
layer has four barriers beside those of its attention.
"""

import math
from dataclasses import replace

from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import HALVES
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.options import Options
from gcops.graph.passes.precision import MixedNormalization
from gcops.graph.passes.rewriter import Rewriter
from gcops.ops.elementwise.expression import IDENTITY, MAX_INSTRUCTIONS, nth_input
from gcops.ops.linalg.epilogue import WithEpilogue
from gcops.ops.linalg.fused_gemv import BINDINGS, FusedGemv
from gcops.ops.linalg.quantized_kernel import takes_gemv
from gcops.ops.linalg.quantized_matmul import QuantizedMatMul
from gcops.ops.nn.norm import RmsNorm


def _as_gemv(node: Node | None, device: Capabilities) -> FusedGemv | None:
    """The node's operator as a `FusedGemv` on the same inputs, if it can be one."""
    if node is None:
        return None
    op = node.op
    if isinstance(op, FusedGemv):
        return op
    if isinstance(op, QuantizedMatMul):
        gemv = FusedGemv(op, len(node.inputs) - 1, IDENTITY, node.outputs[0].dtype)
    elif isinstance(op, WithEpilogue) and isinstance(op.base, QuantizedMatMul):
        gemv = FusedGemv(op.base, op.base_inputs - 1, op.expression, op.dtype)
    else:
        return None
    room = device.binding_bytes - device.alignment
    possible = (
        device.bindings >= BINDINGS
        and takes_gemv(math.prod(node.inputs[0].shape[:-1]), device)
        and all(x.info.nbytes <= room for x in (*node.inputs, *node.outputs))
    )
    return gemv if possible else None


def pair_gemvs(graph: Graph, device: Capabilities, options: Options) -> None:
    """Where an epilogue reads another product of the same x, one kernel computes both."""
    rewriter = Rewriter(graph)
    for node in rewriter:
        if (op := _as_gemv(node, device)) is None:
            continue
        for value in op.named(node.inputs).epilogue:
            source = rewriter.private_producer(value, node)
            twin = _as_gemv(source, device)
            if source and twin and _pair(rewriter, node, op, source, twin, options):
                break


def _pair(
    rewriter: Rewriter, node: Node, op: FusedGemv, source: Node, twin: FusedGemv, options: Options
) -> bool:
    ours, theirs, (product,) = op.named(node.inputs), twin.named(source.inputs), source.outputs
    if (
        (twin.base, twin.paired) != (op.base, False)
        or theirs.x is not ours.x
        or theirs.epilogue
        or [x.info.dense() for x in theirs.weights] != [x.info.dense() for x in ours.weights]
    ):
        return False
    second = twin.expression.substituted([nth_input(1)])
    if product.dtype in HALVES and options.rounds_halves:
        second = second.rounded_to(product.dtype)
    places = [second if x is product else nth_input(2) for x in ours.epilogue]
    expression = op.expression.substituted([IDENTITY, *places])
    if len(expression.instructions) > MAX_INSTRUCTIONS:
        return False
    others = [x for x in ours.epilogue if x is not product]
    inputs = ours._replace(twin=theirs.weights, epilogue=others)
    rewriter.replace(node, replace(op, expression=expression, paired=True), inputs.flat())
    return True


def fuse_norms_into_gemvs(graph: Graph, device: Capabilities, options: Options) -> None:
    """Each product applies the RMS norm itself, if nothing else needs the normalized rows."""
    rewriter, readers, pinned = Rewriter(graph), graph.readers(), graph.pinned()

    def is_only_multiplied(x: Value) -> bool:
        return x.storage not in pinned and all(
            reader and _as_gemv(reader, device) and x not in reader.inputs[1:]
            for reader in readers[x]
        )

    for node in rewriter:
        if (op := _as_gemv(node, device)) is None:
            continue
        x = node.inputs[0]
        source = rewriter.producer(x)
        if source is None or (norm := _row_norm(source)) is None:
            continue
        may_regroup = isinstance(source.op, MixedNormalization) or options.may_reassociate(x.dtype)
        if may_regroup and not options.repeatable and is_only_multiplied(x):
            fused = replace(op, epsilon=float(norm.epsilon))
            rewriter.replace(node, fused, [*source.inputs, *node.inputs[1:]])


def _row_norm(node: Node) -> RmsNorm | None:
    """The node's operator, if it is an RMS norm of the last axis, with a weight and no bias."""
    op = node.op.base if isinstance(node.op, MixedNormalization) else node.op
    if not isinstance(op, RmsNorm) or len(node.inputs) != 2:
        return None
    x, weight = node.inputs
    return op if len(op.axes(len(x.shape))) == 1 and weight.shape == x.shape[-1:] else None
