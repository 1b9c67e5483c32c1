"""What the launches of all sorting kernels share: an order, and a result of values and indices."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gcops.core.dtypes import DType
from gcops.core.shapes import Shape
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan

INDEX = np.dtype(np.uint32)
ALL_ONES = 0xFFFFFFFF

WORKGROUP, MAX_THREADS = 256, 1024
BUSY_THREADS = 1 << 18  # enough to fill a large GPU
RADIX_BINS = 256  # a digit is a byte


class Order(NamedTuple):
    largest: bool
    nan_first: bool
    places: range | None = None  # if given, a radix sort looks only at these bytes; 0 is the lowest


class ValuesAndIndices(NamedTuple):
    """Elements and their indices, in one shape. Either is None if it is not needed."""

    values: View | None
    indices: View | None

    @staticmethod
    def scratch(plan: Plan, shape: Shape, dtype: DType) -> ValuesAndIndices:
        return ValuesAndIndices(plan.empty(shape, dtype), plan.empty(shape, INDEX))

    @property
    def shape(self) -> Shape:
        return next(view.shape for view in self if view is not None)

    def sliced(self, axis: int, start: int, count: int) -> ValuesAndIndices:
        return ValuesAndIndices(
            *(None if x is None else x.sliced(axis, start, count) for x in self)
        )


class Search(NamedTuple):
    """Axis 1 is searched, and has extent k in a result.

    Every view fits a binding and is dense, except that for k = 1 the input's rows may lie apart.
    """

    plan: Plan
    order: Order
    first_index: int = 0  # of the input, if that is a piece of a longer row

    def threads(self, wanted: int) -> int:
        return min(wanted, MAX_THREADS, self.plan.capabilities.max_threads)

    def dispatch(
        self,
        shader: str,
        tensors: Mapping[str, View | None],
        result: ValuesAndIndices | None,
        constants: Mapping[str, Any],
        push: Mapping[str, Any],
        **size: Any,
    ) -> None:
        """Adds what keys.glsl and results.glsl declare."""
        push = {
            **push,
            "flip": 0 if self.order.largest else ALL_ONES,
            "nan_key": ALL_ONES if self.order.nan_first else 0,
            # Indices from an earlier pass have it already.
            "first_index": self.first_index if tensors.get("x_indices") is None else 0,
        }
        if result is not None:
            tensors = {**tensors, **result._asdict()}
            constants = {
                **constants,
                "HAS_VALUES": result.values is not None,
                "HAS_INDICES": result.indices is not None,
            }
        self.plan.dispatch(f"sorting/{shader}", tensors, constants=constants, push=push, **size)
