"""The division of work into parts that fit a binding."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gcops as gc
from gcops.core.capabilities import Capabilities
from gcops.lowering.plan import Plan
from gcops.lowering.split import Part, split_views, stand_in

INT32 = np.dtype(np.int32)


@settings(max_examples=100)
@given(st.lists(st.integers(1, 20), min_size=1, max_size=3).map(tuple), st.data())
def test_parts_fit_and_cover_the_grid_once(shape, data):
    plan = Plan(Capabilities(binding_bytes=256))
    dense = stand_in(shape, INT32)
    order = data.draw(st.permutations(range(len(shape))))
    transposed = dense.seen_as(dense.info.stored_in_order(order).moved(3))
    views = dense, transposed, stand_in((1, *shape[1:]), INT32)
    covered = np.zeros(shape, int)
    for part in split_views(plan, shape, *views):
        assert all(plan.fits(part.of(view)) for view in views)
        covered[tuple(map(slice, part.starts, np.add(part.starts, part.shape)))] += 1
    assert (covered == 1).all()


def test_work_that_fits_is_one_part_with_the_same_views():
    view = stand_in((4, 16), INT32)
    (part,) = split_views(Plan(Capabilities(binding_bytes=256)), view.shape, view)
    assert part == Part((0, 0), (4, 16))
    assert part.of(view) is view


@pytest.mark.parametrize("shape", [(1001,), (3, 333), (7, 5, 12)], ids=str)
def test_the_parts_of_a_dense_view_are_dense_and_few(shape):
    view = stand_in(shape, INT32)
    parts = list(split_views(Plan(Capabilities(binding_bytes=256)), shape, view))
    assert all(part.of(view).info.is_dense for part in parts)
    assert len(parts) <= 2 * math.ceil(view.nbytes / 256)


def test_a_view_that_no_axis_of_the_grid_shrinks_is_refused():
    view = stand_in((1000, 100), INT32)
    with pytest.raises(gc.LimitError, match=r"400 bytes .* at most 256"):
        next(split_views(Plan(Capabilities(binding_bytes=256)), (1000,), view))
