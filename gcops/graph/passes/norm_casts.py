"""Has a float32 norm store its result in half precision itself, where a cast follows it."""

from gcops.core.dtypes import FLOAT32, HALVES
from gcops.graph.ir import Graph
from gcops.graph.passes.expressions import Fused
from gcops.graph.passes.precision import MixedNormalization
from gcops.graph.passes.rewriter import Rewriter
from gcops.ops.nn.norm import LayerNorm, RmsNorm


def fuse_casts_into_norms(graph: Graph) -> None:
    rewriter = Rewriter(graph)
    for node in rewriter:
        op = node.op
        if not (isinstance(op, Fused) and op.dtype in HALVES and op.name == "astype"):
            continue
        norm = node.inputs[0].dtype == FLOAT32 and rewriter.private_producer(node.inputs[0], node)
        if norm and isinstance(norm.op, LayerNorm | RmsNorm):
            rewriter.replace(node, MixedNormalization(norm.op, op.dtype), norm.inputs)
