"""Folds a constant scale or shift of each channel, such as batch norm, into a convolution."""

import numpy as np
from ml_dtypes import finfo

from gcops.core.constant import Constant, interned
from gcops.core.dtypes import FLOAT16, DType, NumpyArray
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.options import Options
from gcops.graph.passes.rewriter import Rewriter
from gcops.ops.elementwise.arithmetic import Add, Multiply
from gcops.ops.nn.batch_norm import CentreAndScale
from gcops.ops.nn.conv import Conv

# A folded scale multiplies each product, not their sum. A larger one could make products overflow
# that would have cancelled.
LARGEST_SCALE = 2.0**16


def fold_affine_into_convolutions(graph: Graph, options: Options) -> None:
    rewriter = Rewriter(graph)
    for node in rewriter:
        kind = type(node.op)
        if kind in (Add, Multiply, CentreAndScale) and options.may_reassociate(
            node.outputs[0].dtype
        ):
            for image, *terms in (
                [node.inputs] if kind is CentreAndScale else [node.inputs, node.inputs[::-1]]
            ):
                if _fold(rewriter, node, image, terms):
                    break


def _fold(rewriter: Rewriter, node: Node, image: Value, terms: list[Value]) -> bool:
    conv = rewriter.private_producer(image, node)
    if conv is None or type(conv.op) is not Conv:
        return False
    x, *parameters = conv.inputs
    constants = [value.constant for value in (*parameters, *terms) if value.constant is not None]
    if len(constants) < len(parameters) + len(terms) or not all(
        _is_per_channel(term, image) for term in terms
    ):
        return False

    weights, *vectors = constants
    columns = [vector.values.astype(np.float64).ravel() for vector in vectors]
    bias = columns.pop(0) if len(parameters) > 1 else None
    with np.errstate(all="ignore"):
        if type(node.op) is Add:
            scale, bias = None, columns[0] + (0 if bias is None else bias)
        elif type(node.op) is Multiply:
            scale, bias = columns[0], None if bias is None else bias * columns[0]
        else:
            mean, scale, shift = columns
            bias = ((0 if bias is None else bias) - mean) * scale + shift
        if bias is not None and not np.isfinite(bias := bias.astype(image.dtype)).all():
            return False
    if scale is not None:
        if weights.stored_bytes < weights.nbytes or not _can_scale(weights, scale, image.dtype):
            return False
        weights = _scaled(weights, interned(scale.astype(image.dtype)))
    folded = [weights] if bias is None else [weights, interned(bias)]
    rewriter.replace(node, conv.op, [x, *map(Value.of, folded)])
    return True


def _is_per_channel(term: Value, image: Value) -> bool:
    wanted = (image.shape[1], *[1] * (len(image.shape) - 2))
    return term.shape in (wanted, (1, *wanted))


def _can_scale(weights: Constant, scale: NumpyArray, dtype: DType) -> bool:
    """Whether the weights stay finite, and none that matters becomes subnormal."""
    if not (abs(scale) <= LARGEST_SCALE).all():
        return False
    filters, limits = abs(weights.values.reshape(len(scale), -1)), finfo(dtype)
    largest = filters.max(axis=1, initial=0)
    # Ordinary float16 weights are often subnormal, and no float16 input is large enough to show
    # what those lose. A float32 input can make any weight matter.
    smallest = largest
    if dtype != FLOAT16:
        smallest = filters.min(axis=1, initial=np.inf, where=filters >= limits.tiny)
    with np.errstate(all="ignore"):
        low, high = smallest * abs(scale), largest * abs(scale)
    stays_normal = (smallest == 0) | (scale == 0) | (low >= limits.tiny)
    return bool((stays_normal & (high <= limits.max)).all())


def _scaled(weights: Constant, scale: Constant) -> Constant:
    column = scale.values.reshape(-1, *[1] * (weights.ndim - 1))
    return weights.derive("scaled", weights.info, lambda: weights.values * column, [scale])
