"""Keeps 4-bit weights packed on the device, where no kernel reads them that way.

A tensor takes a byte for each element, so each run unpacks them into scratch memory.
"""

from collections.abc import Sequence

import numpy as np

from gcops.core.constant import SMALL_BYTES, Constant
from gcops.core.dtypes import NIBBLES, UINT8, DType, NumpyArray
from gcops.core.nibbles import NIBBLE_MASK, pack_nibbles, packed_bytes, unpack_nibbles
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import Shape
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.graph.ir import Graph, Value
from gcops.graph.passes.rewriter import Rewriter
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import split_views
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.expression import IDENTITY
from gcops.ops.elementwise.kernel import evaluate
from gcops.ops.elementwise.ufunc import fn

PAIR = np.dtype(np.uint16)  # two unpacked elements


class UnpackNibbles(Operator):
    shape: Shape
    dtype: DType

    layout = Layout.ANY
    foldable = False

    def infer(self, packed: TensorInfo) -> TensorInfo:
        return dense_info(self.shape, self.dtype)

    def reference(self, packed: NumpyArray) -> NumpyArray:
        return unpack_nibbles(packed, self.shape, self.dtype)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (packed,), (output,) = inputs, outputs
        pairs = plan.empty(packed.shape, PAIR)
        spread = fn.bitwise_or(IDENTITY, fn.shift_left(IDENTITY, 4))
        expression = fn.bitwise_and(spread, NIBBLE_MASK << 8 | NIBBLE_MASK)
        for part in split_views(plan, pairs.shape, packed, pairs):
            evaluate(plan, expression, PAIR, [part.of(packed)], part.of(pairs))
        plan.move(pairs.seen_as(output.info.dense()), output)


def keep_nibbles_packed(graph: Graph) -> None:
    """Only for element-wise readers, which need every element anyway."""
    rewriter = Rewriter(graph)

    def unpacked(value: Value) -> Value:
        if not _is_large_nibble_weight(value):
            return value
        assert value.constant is not None
        op = UnpackNibbles(value.constant.shape, value.dtype)
        return rewriter.apply(op, Value.of(_packed(value.constant)))

    for node in rewriter:
        if isinstance(node.op, Elementwise) and any(map(_is_large_nibble_weight, node.inputs)):
            rewriter.replace(node, node.op, [*map(unpacked, node.inputs)])


def _is_large_nibble_weight(value: Value) -> bool:
    if (weight := value.constant) is None or weight.dtype not in NIBBLES:
        return False
    return weight.stored_bytes == weight.nbytes > SMALL_BYTES


def _packed(weight: Constant) -> Constant:
    info = dense_info((packed_bytes(weight.shape),), UINT8)
    return weight.derive("nibbles", info, lambda: pack_nibbles(weight.values))
