"""Operators are keys of caches, so two are equal only if they do the same."""

import itertools

import numpy as np

from gcops.core.operator import Operator


class Holder(Operator):
    value: object


def attributes():
    numbers = [0, 0.0, -0.0, False, 1, True, 1.0, np.float32(1), float("nan"), "1", None]
    dtypes = [np.dtype("f4"), np.dtype("f2"), np.dtype("f8"), "float32"]
    arrays = [np.zeros(5000), np.eye(1, 5000, 2500)[0], np.zeros((5000, 1))]
    plain = [*numbers, *dtypes, *arrays]
    return [*plain, *((x,) for x in plain), *map(Holder, plain), slice(1), slice(1.0)]


def test_operators_are_equal_just_where_their_attributes_are_the_same():
    for (m, a), (n, b) in itertools.product(enumerate(attributes()), enumerate(attributes())):
        assert (Holder(a) == Holder(b)) == (m == n), (a, b)
        assert m != n or hash(Holder(a)) == hash(Holder(b))
