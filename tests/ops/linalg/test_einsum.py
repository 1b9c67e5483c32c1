import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gcops as gc
from gcops.core.array import HostArray
from gcops.core.backend import Reference
from gcops.testing.compare import Tolerance, assert_same
from gcops.testing.inputs import values

A, B = np.float32([[1, 2], [3, 4]]), np.float32([[0, 1], [10, 0]])


@pytest.mark.parametrize(
    ("equation", "arrays", "want"),
    [
        ("ij,jk", (A, B), [[20, 1], [40, 3]]),
        ("ij, kj -> ki", (A, B), [[2, 4], [10, 30]]),
        ("ij,ij", (A, B), 32),
        ("ii", (A,), 5),
        ("ii->i", (A,), [1, 4]),
        ("ji", (A,), [[1, 3], [2, 4]]),
        ("ij", (A,), A),
        ("...j->j", (A,), [4, 6]),
        ("i,j", (A[0], A[1]), [[3, 4], [6, 8]]),
        (",i", (2, A[1]), [6, 8]),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_values_by_hand(equation, arrays, want):
    for side in (gc, gc.reference):
        assert_same(side.einsum(equation, *arrays), np.array(want, np.float32))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 4, 70, 32), (2, 4, 90, 32)]),
        ("ij,jk,kl", [(2, 3), (3, 4), (4, 5)]),
        ("...ij,...jk->i...k", [(5, 1, 2, 3), (4, 3, 2)]),
        ("iji,j->ij", [(3, 4, 3), (4,)]),
        ("iii", [(3, 3, 3)]),
        ("bA", [(2, 3)]),
        ("ab,ab,ab->a", [(2, 3), (2, 1), (1, 3)]),
        ("ax,by->ba", [(2, 3), (4, 5)]),
        ("ij,jk", [(2, 0), (0, 3)]),
    ],
)
def test_eager_and_compiled_match_numpy(rng, equation, shapes):
    inputs = [values(rng, shape, np.float32) for shape in shapes]
    want = np.asarray(np.einsum(equation, *inputs))
    program = gc.compile(lambda *xs: gc.einsum(equation, *xs), *inputs)
    for got in (gc.einsum(equation, *inputs), program(*inputs)):
        assert_same(got, want, Tolerance(1e-5, 1e-5))


@settings(max_examples=300)
@given(st.data())
def test_any_equation_is_decomposed_correctly(data):
    """On the NumPy backend, so that hundreds compile no shader."""
    extents = {label: data.draw(st.integers(0, 3)) for label in "abcD"}
    terms = data.draw(st.lists(st.text("abcD", max_size=4), min_size=1, max_size=3))
    labels = data.draw(st.permutations(sorted(set("".join(terms)))))
    output = "".join(labels[: data.draw(st.integers(0, len(labels)))])
    equation = ",".join(terms) + data.draw(st.sampled_from(["", f"->{output}"]))
    inputs = []
    for n, term in enumerate(terms):
        broadcast = data.draw(st.text("abcD", max_size=1))
        shape = [1 if label in broadcast else extents[label] for label in term]
        inputs.append(np.random.default_rng(n).integers(-9, 9, shape))
    with Reference().active():
        got = gc.ops.Einsum(equation).compose(*map(HostArray, inputs))
    want = np.asarray(np.einsum(equation, *inputs))
    assert_same(got, want)
    assert_same(gc.reference.einsum(equation, *inputs), want)


def test_integers_are_exact():
    x = np.arange(2**30, 2**30 + 6).reshape(2, 3)
    assert_same(gc.einsum("ij,kj", x, x), x @ x.T)


ROWS = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (("ij", A, A), gc.ArgumentError, "for 2 input"),
        (("",), gc.ArgumentError, "for 0 input"),
        (("ij,j1", A, A), gc.ArgumentError, "not an equation"),
        (("ij->ii", A), gc.ArgumentError, "repeats a label"),
        (("ij->k", A), gc.ArgumentError, "has a new one"),
        ((A, "ij"), gc.ArgumentError, "must be a string"),
        (("ijk", A), gc.ShapeError, "does not describe"),
        (("ij,ji", ROWS, ROWS), gc.ShapeError, "has extents 3 and 2"),
        (("ii", ROWS), gc.ShapeError, "differ in extent"),
        (("ij,jk", A, A.astype("f2")), gc.DTypeError, "one dtype"),
        (("ij", A > 0), gc.DTypeError, "got bool"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_errors(arguments, error, words):
    with pytest.raises(error, match=f"einsum: .*{words}"):
        gc.einsum(*arguments)
