"""Repacks a GEMM's operands, where a copy costs less than loading them element by element."""

import numpy as np

from gcops.core.constant import strided
from gcops.core.dims import typical
from gcops.core.dtypes import DType, NumpyArray, is_float
from gcops.core.shapes import Shape, round_up
from gcops.core.tensor_info import dense_info, is_broadcast, is_symbolic
from gcops.lowering.ir import View, transposed
from gcops.lowering.plan import Plan
from gcops.lowering.split import stand_in
from gcops.ops.linalg.blockings import VECTOR_HALVES
from gcops.ops.linalg.gemm_kernel import is_column_major
from gcops.ops.linalg.tiles import SMALL_EXTENT
from gcops.ops.movement.pad import Pad

MIN_USES_TO_REPACK = 32  # of each element
MIN_USES_TO_PAD = 128
MIN_WORK_TO_PAD = 1 << 27  # multiply-adds, which repay one more dispatch
MAX_GROWTH = 3  # of an operand, by padding


def vector_width(dtype: DType) -> int:
    """The elements that the widest load of any GEMM kernel takes."""
    return VECTOR_HALVES if dtype.itemsize == 2 else 4


def repacked(plan: Plan, matrices: View, uses: int, is_right: bool) -> View:
    """`matrices`, or a copy that is faster to load. Its lines may end in added zeros."""
    is_constant, uses = matrices.buffer.constant is not None, typical(uses, SMALL_EXTENT)
    # A constant is repacked for free. Its layout doesn't follow `uses`, so that plans share it.
    by_columns = is_column_major(matrices) and not is_constant
    lines = transposed(matrices) if by_columns else matrices
    if plan.tuning.tiled_gemm and is_float(matrices.dtype):
        if lines.vectorizable(vector_width(lines.dtype)):
            return matrices
        shape = whole_vectors(lines, -1)
        if (is_constant or repays_padding(plan, lines, uses)) and can_pad(plan, lines, shape):
            padded = zero_padded(plan, lines, shape)
            return transposed(padded) if by_columns else padded
        if by_columns and is_right:  # the kernels load its columns, aligned or not
            return matrices
    if abs(matrices.strides[-1]) > 1 and (is_constant or uses >= MIN_USES_TO_REPACK):
        return plan.contiguous(matrices)
    return matrices


def repays_padding(plan: Plan, view: View, uses: int) -> bool:
    if is_symbolic(view.info) or not (plan.tuning.tiled_gemm and is_float(view.dtype)):
        return False
    return uses >= MIN_USES_TO_PAD and uses * view.size >= MIN_WORK_TO_PAD


def whole_vectors(view: View, *axes: int) -> Shape:
    """Its shape, with these axes rounded up to whole vectors."""
    shape = list(view.shape)
    for axis in axes:
        shape[axis] = round_up(shape[axis], vector_width(view.dtype))
    return tuple(shape)


def can_pad(plan: Plan, view: View, shape: Shape) -> bool:
    if is_symbolic(view.info) or is_broadcast(view.info):
        return False
    padded = stand_in(shape, view.dtype)
    return padded.size <= MAX_GROWTH * view.size and plan.fits(padded)


def zero_padded(plan: Plan, view: View, shape: Shape) -> View:
    """A dense copy of `shape`, with zeros at the end of each axis. A constant's is made once."""
    if shape == view.shape:
        return plan.contiguous(view)
    widths = tuple((0, new - old) for new, old in zip(shape, view.shape, strict=True))
    if (constant := view.buffer.constant) is None:
        return plan.call(Pad(widths), view)[0]

    def pad() -> NumpyArray:
        return np.pad(strided(constant.row_major().values, view.info), widths)

    plan.constants_read.append(view.buffer)
    return plan.constant(constant.derive((view.info, shape), dense_info(shape, view.dtype), pad))
