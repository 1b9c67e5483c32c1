"""Has matmuls and lookups read quantized weights as they are, where a model dequantizes them first.

That is ONNX's QDQ form. The weights are packed once, and are never whole in floats on the device.
"""

from typing import NamedTuple

import numpy as np

from gcops.core.constant import Constant, interned
from gcops.core.dtypes import NIBBLES
from gcops.core.shapes import Shape, ceil_div, round_up
from gcops.core.tensor_info import dense_info
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.rewriter import Rewriter
from gcops.ops.elementwise.arithmetic import Add, Multiply
from gcops.ops.indexing.gather import Take
from gcops.ops.linalg.block_quantization import (
    LEVEL_TYPES,
    DequantizeBlocks,
    TakeBlocks,
    pack_levels,
)
from gcops.ops.linalg.matmul import Gemm, MatMul
from gcops.ops.linalg.quantized_matmul import BLOCK_MULTIPLE, QuantizedMatMul
from gcops.ops.movement.views import PermuteDims

TRANSPOSE = PermuteDims((1, 0))


class QuantizedMatrix(NamedTuple):
    levels: Constant
    scales: Constant
    zero_points: Constant
    block_shape: Shape

    def transposed(self) -> "QuantizedMatrix":
        levels, scales, zero_points = (x.viewed(x.info.permuted((1, 0))) for x in self[:3])
        return QuantizedMatrix(levels, scales, zero_points, self.block_shape[::-1])


def keep_weights_quantized(graph: Graph) -> None:
    if any(isinstance(node.op, DequantizeBlocks) for node in graph.nodes):
        _rewrite_lookups(graph, _rewrite_matmuls(graph))


def _rewrite_matmuls(graph: Graph) -> list[Constant]:
    """Returns the matrices of levels that are now packed."""
    rewriter, packed = Rewriter(graph), []
    for node in rewriter:
        if type(node.op) in (MatMul, Gemm) and (b := _quantized(rewriter, node.inputs[1])):
            gemm = node.op if isinstance(node.op, Gemm) else Gemm()
            matrix = b if gemm.transpose_b else b.transposed()
            if weights := _as_weights(matrix):
                op = QuantizedMatMul(LEVEL_TYPES[b.levels.dtype].bits)
                _multiply(rewriter, node, gemm, op, weights)
                packed.append(matrix.levels)
    return packed


def _rewrite_lookups(graph: Graph, packed: list[Constant]) -> None:
    """A table of bytes is read as it is, unless a tied matmul has it packed."""
    rewriter = Rewriter(graph)
    for node in rewriter:
        if type(node.op) is Take and (table := _quantized(rewriter, node.inputs[0])):
            levels, scales, zero_points, block_shape = table
            take = TakeBlocks(node.op.axis % 2, block_shape)
            if levels.dtype in NIBBLES or any(levels is x for x in packed):
                take, levels, zero_points = take.packed(levels, zero_points)
            inputs = Value.of(levels), node.inputs[1], Value.of(scales), Value.of(zero_points)
            rewriter.replace(node, take, inputs)


def _quantized(rewriter: Rewriter, value: Value) -> QuantizedMatrix | None:
    node = rewriter.producer(value)
    if node is None:
        return None
    if node.op == TRANSPOSE:
        matrix = _quantized(rewriter, node.inputs[0])
        return matrix and matrix.transposed()
    constants = [x.constant for x in node.inputs if x.constant is not None]
    if not isinstance(node.op, DequantizeBlocks) or len(constants) < 3:
        return None
    levels, scales, zero_points = constants
    if levels.ndim != 2 or levels.dtype not in LEVEL_TYPES:
        return None
    return QuantizedMatrix(levels, scales, zero_points, node.op.block_shape)


def _as_weights(matrix: QuantizedMatrix) -> list[Constant] | None:
    """A matrix of (N, K) as `quantized_matmul` takes it, if its blocks suit that."""
    levels, scales, zero_points, (block_rows, block_size) = matrix
    (columns, k), (bits, zero) = levels.shape, LEVEL_TYPES[levels.dtype]
    if block_size >= k:
        block_size = round_up(k, BLOCK_MULTIPLE)
    if block_size % BLOCK_MULTIPLE or 1 < block_rows < columns:
        return None
    shape = columns, ceil_div(k, block_size)
    packed = pack_levels(levels, shape[1] * block_size)
    weights = [
        packed.viewed(dense_info((*shape, block_size * bits // 8), packed.dtype)),
        scales.viewed(scales.info.broadcast_to(shape)),
    ]
    if {x + zero for x in zero_points.extremes} != {1 << bits - 1}:
        weights.append(pack_levels(zero_points.viewed(zero_points.info.broadcast_to(shape))))
    return weights


def _multiply(
    rewriter: Rewriter, node: Node, gemm: Gemm, op: QuantizedMatMul, weights: list[Constant]
) -> None:
    a, _, *c = node.inputs

    def number(x: float) -> Value:
        return Value.of(interned(np.array(x, a.dtype)))

    def scaled(x: Value, factor: float) -> Value:
        return x if factor == 1 else rewriter.apply(Multiply(), x, number(factor))

    inputs = [rewriter.apply(TRANSPOSE, a) if gemm.transpose_a else a, *map(Value.of, weights)]
    if c and gemm.beta != 0:
        product = scaled(rewriter.apply(op, *inputs), gemm.alpha)
        rewriter.replace(node, Add(), [product, scaled(c[0], gemm.beta)])
    elif gemm.alpha != 1:
        rewriter.replace(node, Multiply(), [rewriter.apply(op, *inputs), number(gemm.alpha)])
    else:
        rewriter.replace(node, op, inputs)
