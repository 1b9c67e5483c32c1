"""Operators on complex numbers, in terms of real ones and of the element-wise kernel."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from gcops.core.dtypes import BOOL, is_complex, scalar_of
from gcops.core.operator import Operator
from gcops.core.shapes import MAX_RANK
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.creation import fill
from gcops.ops.elementwise.arithmetic import Add, Multiply, Negative
from gcops.ops.elementwise.cast import Astype
from gcops.ops.indexing.scatter import Scatter
from gcops.ops.linalg.matmul import MatMul
from gcops.ops.movement.pad import Pad
from gcops.ops.reduction.reduce import Prod, Reduction
from gcops.ops.reduction.scan import CumulativeProd

WORD = np.dtype(np.uint64)


def _part(x: View, index: int) -> View:
    return x.seen_as(x.info.part(index)) if is_complex(x.dtype) else x


def by_parts(op: Operator, plan: Plan, inputs: Sequence[View], output: View) -> None:
    """For an operator that is linear: once on the real parts, and once on the imaginary parts."""
    for index in range(2):
        plan.call(op, *(_part(x, index) for x in inputs), outputs=[_part(output, index)])


def sum_or_mean(op: Reduction, plan: Plan, inputs: Sequence[View], output: View) -> None:
    """With the parts as one more axis, the input is read only once."""
    (x,) = inputs
    if x.ndim == MAX_RANK:
        by_parts(op, plan, inputs, output)
        return
    real = dataclasses.replace(op, axis=op.axes(x.ndim))
    plan.call(real, x.seen_as(x.info.parts()), outputs=[output.seen_as(output.info.parts())])


def by_words(op: Operator, plan: Plan, inputs: Sequence[View], output: View) -> None:
    """For an operator that only moves elements: once for each 64-bit word of one."""
    words = output.dtype.itemsize // WORD.itemsize

    def word(x: View, index: int) -> View:
        if not is_complex(x.dtype):
            return x
        return x.seen_as((x.info if words == 1 else x.info.part(index)).reinterpreted(WORD))

    for index in range(words):
        mover = op
        if isinstance(op, Pad):
            bits = scalar_of(op.name, op.value, output.dtype).reshape(1).view(WORD)
            mover = dataclasses.replace(op, value=int(bits[index]))
        plan.call(mover, *(word(x, index) for x in inputs), outputs=[word(output, index)])


def scatter(op: Scatter, plan: Plan, inputs: Sequence[View], output: View) -> None:
    (by_words if op.reduction is None else by_parts)(op, plan, inputs, output)


def by_truth(op: Operator, plan: Plan, inputs: Sequence[View], output: View) -> None:
    """For an operator that asks only whether an element is zero."""
    plan.call(op, *plan.call(Astype(BOOL), *inputs), outputs=[output])


def matmul(op: MatMul, plan: Plan, inputs: Sequence[View], output: View) -> None:
    """One real GEMM, in which each element of `b` is the matrix [[re, im], [-im, re]]."""
    a, b, *bias = inputs
    b = b if b.ndim > 1 else b.reshaped(b.size, 1)
    *batch, depth, columns = b.shape
    expanded = plan.empty((*batch, 2 * depth, columns), b.dtype)
    plain, turned = (expanded.sliced(len(batch), row, depth, 2) for row in range(2))
    plan.copy(b, plain, op.name)
    plan.call(Negative(), _part(b, 1), outputs=[_part(turned, 0)])
    plan.copy(_part(b, 0), _part(turned, 1), op.name)

    product = plan.allocate(op.infer(a.info, b.info))
    operands = _interleaved(plan.contiguous(a)), _interleaved(expanded)
    plan.call(op, *operands, outputs=[_interleaved(product)])
    product = product.reshaped(*output.shape)
    if bias:
        plan.call(Add(), product, *bias, outputs=[output])
    else:
        plan.move(product, output)


def _interleaved(x: View) -> View:
    """A dense view as real numbers, with a last axis that is twice as long."""
    real = x.info.part(0)
    return x.seen_as(real.strided((*x.shape[:-1], 2 * x.shape[-1]), (*real.strides[:-1], 1)))


def prod(op: Prod, plan: Plan, inputs: Sequence[View], output: View) -> None:
    """A tree: each level multiplies the first half of what is left by the second."""
    (x,) = inputs
    axes = op.axes(x.ndim)
    order = [*(axis for axis in range(x.ndim) if axis not in axes), *axes]
    rows = plan.reshape(x.permuted(order), (output.size, op.count(x.shape)))
    if rows.size == 0:
        fill(plan, output, np.ones((), x.dtype))
        return
    while (length := rows.shape[1]) > 1:
        half = length // 2
        level = plan.empty((output.size, length - half), x.dtype)
        factors = rows.sliced(1, 0, half), rows.sliced(1, length - half, half)
        plan.call(Multiply(), *factors, outputs=[level.sliced(1, 0, half)])
        if length > 2 * half:
            plan.copy(rows.sliced(1, half, 1), level.sliced(1, half, 1), op.name)
        rows = level
    plan.copy(plan.reshape(rows, output.shape), output, op.name)


def cumulative_prod(op: CumulativeProd, plan: Plan, inputs: Sequence[View], output: View) -> None:
    (x,) = inputs
    axis = (op.axis or 0) % x.ndim
    length = x.shape[axis]
    if op.reverse:
        x, output = (view.sliced(axis, length - 1, length, -1) for view in (x, output))
    if op.exclusive:
        fill(plan, output.sliced(axis, 0, 1), np.ones((), x.dtype))
        x, output = x.sliced(axis, 0, length - 1), output.sliced(axis, 1, length - 1)
    _scan_products(plan, x, output, axis)


def _scan_products(plan: Plan, x: View, result: View, axis: int) -> None:
    """Brent-Kung: a scan of the pairs' products gives the odd results, and those give the rest."""
    length = x.shape[axis]
    if length == 0:
        return
    plan.copy(x.sliced(axis, 0, 1), result.sliced(axis, 0, 1), plan.name)
    pairs, rest = length // 2, (length - 1) // 2
    (products,) = plan.call(Multiply(), x.sliced(axis, 0, pairs, 2), x.sliced(axis, 1, pairs, 2))
    _scan_products(plan, products, result.sliced(axis, 1, pairs, 2), axis)
    factors = result.sliced(axis, 1, rest, 2), x.sliced(axis, 2, rest, 2)
    plan.call(Multiply(), *factors, outputs=[result.sliced(axis, 2, rest, 2)])
