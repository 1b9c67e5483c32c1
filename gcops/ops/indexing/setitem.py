"""`x[key] = value`, in place. As in NumPy, all of `value` is read before any of `x` is written."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike, HostArray
from gcops.core.backend import apply, current
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import Shape, replaced
from gcops.core.tensor_info import TensorInfo, is_broadcast
from gcops.lowering.copy import Assign
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.conversion import converted
from gcops.ops.creation import copy
from gcops.ops.elementwise.compare import Where
from gcops.ops.indexing.rows import PutRows
from gcops.ops.indexing.selection import Selection, is_array_index
from gcops.ops.movement.reshape import reshape
from gcops.ops.movement.views import Slice

NAME = "assign"


class AssignWhere(Operator):
    """`Assign`, in the places where a mask holds."""

    name = NAME
    layout = Layout.ANY
    foldable = False
    takes_storage_dtypes = True
    takes_complex = True
    writes = (0,)

    def infer(self, target: TensorInfo, mask: TensorInfo, values: TensorInfo) -> TensorInfo:
        return target

    def reference(self, target: NumpyArray, mask: NumpyArray, values: NumpyArray) -> NumpyArray:
        return np.where(mask, values, target)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        target, mask, values = inputs
        if target.itemsize >= 4 or "narrow_storage" in plan.capabilities.features:
            plan.call(Where(), mask, values, target, outputs=[target])
        else:  # a thread would load the word in which its neighbour stores
            plan.copy(plan.call(Where(), mask, values, target)[0], target)


def assign(x: Array, key: Any, value: ArrayLike) -> None:
    """`x[key] = value`. The value is converted to the dtype of `x`, and broadcast."""
    if isinstance(x, HostArray):
        raise ArgumentError(f"{NAME}: needs a Tensor to write to, got the constant {x.info}")
    if is_broadcast(x.info):
        raise ArgumentError(
            f"{NAME}: the elements of a broadcast share memory, so it is read-only; got {x.info}. "
            "Write to a copy"
        )
    values = converted(NAME, value, x.dtype)
    parts = current().subscripts(key if isinstance(key, tuple) else (key,))
    if not any(map(is_array_index, parts)):
        target = apply(Slice(parts), x)
        _write(Assign(), target, _fitted(values, target.shape))
        return
    selection = Selection(x, parts)
    if _is_masked_fill(selection, values):
        _fill(selection, values)
    else:
        _scatter(selection, values)


def _is_masked_fill(selection: Selection, values: Array) -> bool:
    """Whether all that a mask selects gets the same values, so that its count does not matter."""
    (term, *others), inner = selection.terms, len(selection.inner)
    is_same_for_all = values.ndim <= inner or values.shape[-1 - inner] == 1
    return term.is_mask and not others and term.array.size > 0 and is_same_for_all


def _fill(selection: Selection, values: Array) -> None:
    target, inner, ((mask, extents),) = selection.view, selection.inner, selection.terms
    values = _fitted(values, (*selection.outer, 1, *inner))
    if values.ndim > len(inner):
        ones = [1] * len(extents)
        values = _reshaped(values, replaced(values.shape, values.ndim - 1 - len(inner), *ones))
    mask = _reshaped(mask, (*extents, *[1] * len(inner)))
    _write(AssignWhere(), target, mask, values)


def _scatter(selection: Selection, values: Array) -> None:
    indices = selection.indices()
    values = _fitted(values, (*selection.outer, *indices.shape, *selection.inner))
    _write(PutRows(*selection.axes), selection.view, indices, values)


def _fitted(values: Array, shape: Shape) -> Array:
    """`values`, which must broadcast to `shape`. Like NumPy, this drops extra leading ones."""
    extra = max(values.ndim - len(shape), 0)
    pairs = zip(values.shape[::-1], (*shape[::-1], *[1] * extra), strict=False)
    if any(have != 1 and have != want for have, want in pairs):
        raise ShapeError(
            f"{NAME}: the value must broadcast to the selection's shape, {shape}, "
            f"got {values.shape}"
        )
    return _reshaped(values, values.shape[extra:])


def _reshaped(x: Array, shape: Shape) -> Array:
    """A host array stays one: by itself, it would be uploaded to the default device."""
    if x.ndim == len(shape):
        return x
    return HostArray(x.values.reshape(shape)) if isinstance(x, HostArray) else reshape(x, shape)


def _write(op: Operator, target: Array, *inputs: Array) -> None:
    """Inputs that may overlap the target are copied first."""
    memory_of = current().memory_of

    def apart(x: Array) -> Array:
        shares = memory_of(x) is memory_of(target)
        return copy(x) if shares and x.info.may_overlap(target.info) else x

    apply(op, target, *map(apart, inputs))
