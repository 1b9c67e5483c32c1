"""Views, `x[key]`, and the operators that join and pad."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import gcops as gc
from gcops.core.shapes import replaced
from gcops.core.tuning import GPU
from gcops.testing.compare import EXACT, assert_same
from gcops.testing.inputs import values

X = np.arange(24, dtype=np.int32).reshape(2, 3, 4)


def counting(*shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.int32).reshape(shape)


def dispatches(function, *inputs):
    with gc.trace() as events:
        function(*inputs)
    return sum(event.kind == "dispatch" for event in events)


@settings(max_examples=100)
@given(st.data(), hnp.array_shapes(min_dims=0, max_dims=4, min_side=0))
def test_slices_of_slices_match_numpy(data, shape):
    want = counting(*shape)
    got = gc.asarray(want)
    for _ in range(2):
        key = data.draw(hnp.basic_indices(want.shape, max_dims=8, allow_newaxis=True))
        got, want = got[key], np.asarray(want[key])
    assert_same(got, want)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[[1, 0, 1]],
        np.s_[..., [[0], [-1]]],
        np.s_[:, 1, [3, 0]],
        np.s_[0, :, [3, 0]],
        np.s_[None, [1], None, -1],
        np.s_[:, 0, ..., [1, 2, 3]],
        np.s_[:, np.array(2)],
        np.s_[:, []],
        np.s_[:: 2**70, -(2**70) :],
    ],
    ids=str,
)
def test_an_array_in_a_key_puts_its_axes_where_numpy_does(key):
    assert_same(gc.asarray(X)[key], X[key])


def test_views_run_no_shader():
    def views(x):
        x = gc.flip(gc.permute_dims(x, (2, 0, 1)))[::2, None]
        return gc.split(gc.broadcast_to(gc.expand_dims(gc.squeeze(x)), (4, 2, 2, 3)), 2)

    assert dispatches(views, gc.asarray(X)) == 0


def test_a_view_is_copied_into_the_callers_output():
    output = gc.asarray(np.zeros((4, 2, 3), np.int32), padding=1)
    gc.ops.PermuteDims((2, 0, 1)).configure(X, outputs=[output]).run()
    assert_same(output, X.transpose(2, 0, 1))


def test_concat_keeps_a_memory_order_that_its_inputs_share():
    def order(*inputs):
        op = gc.ops.Concat(1)
        return op.preferred_layout(inputs, op.validate(*inputs)[0]).memory_order

    planar = gc.TensorInfo((2, 3, 4, 5), np.float32)
    interleaved, grey = planar.stored_in_order((0, 2, 3, 1)), planar.sliced(1, 0, 1)
    assert order(interleaved, interleaved, grey) == (0, 2, 3, 1)
    assert order(interleaved, planar) == (0, 1, 2, 3)


def test_concat_takes_more_inputs_than_a_shader_has_bindings():
    parts = [counting(2, n % 3) + n for n in range(100)]
    assert_same(gc.concat(parts, -1), np.concatenate(parts, -1))


@pytest.mark.parametrize(
    ("bindings", "dispatches"),
    [pytest.param(128, 1, marks=pytest.mark.extended), (32, 3), (8, 15), (7, 60)],
)
def test_concat_copies_as_many_inputs_at_once_as_it_can_bind(pretend, steps, bindings, dispatches):
    pretend(tuning=GPU, bindings=bindings)
    parts = [gc.asarray(counting(3, 2 + n % 5) + n)[::-1, 1:] for n in range(60)]
    assert steps(gc.concat, parts, 1).count("concat") == dispatches
    assert_same(gc.concat(parts, 1), np.concatenate([x.numpy() for x in parts], 1))


def test_a_stack_of_many_inputs():
    parts = [gc.asarray(counting(2, 3) + n) for n in range(20)]
    want = np.stack([x.numpy() for x in parts], -1)
    assert_same(gc.stack(parts, -1), want)
    assert_same(gc.compile(lambda *x: gc.stack(x, -1))(*parts), want)
    assert_same(gc.reference.stack([x.numpy() for x in parts], -1), want)


@settings(max_examples=12)
@given(st.lists(st.sampled_from([1, 3, 8]), min_size=2, max_size=5), st.integers(-9, 9), st.data())
def test_triangles_of_any_view(shape, k, data):
    x = gc.asarray(counting(*shape) + 1)
    x = gc.permute_dims(x, data.draw(st.permutations(range(len(shape)))))
    assert_same(gc.tril(x, k), np.tril(x.numpy(), k))
    assert_same(gc.triu(x, k), np.triu(x.numpy(), k))


@settings(max_examples=10)
@given(st.lists(st.sampled_from([0, 1, 4, 7, 8, 9000]), min_size=2, max_size=9), st.integers(0, 2))
def test_concat_of_any_extents(extents, axis):
    rng = np.random.default_rng(0)
    parts = [values(rng, replaced((2, 3, 4), axis, n), np.int16) for n in extents]
    assert_same(gc.concat(parts, axis), np.concatenate(parts, axis))


@pytest.mark.parametrize(
    ("mode", "want"),
    [
        ("constant", [9, 9, 9, 9, 9, 1, 2, 3, 9, 9]),
        ("edge", [1, 1, 1, 1, 1, 1, 2, 3, 3, 3]),
        ("reflect", [2, 1, 2, 3, 2, 1, 2, 3, 2, 1]),
        ("wrap", [2, 3, 1, 2, 3, 1, 2, 3, 1, 2]),
    ],
)
def test_pad_wider_than_the_axis(mode, want):
    assert gc.pad(np.int32([1, 2, 3]), (5, 2), mode, 9).numpy().tolist() == want


def test_pad_crops_before_it_repeats():
    assert gc.pad(np.int32([1, 2, 3]), (-1, 3), "wrap").numpy().tolist() == [2, 3, 2, 3, 2]
    assert gc.pad(np.int32([1, 2, 3]), (-4, 3), value=7).numpy().tolist() == [7, 7]


@given(
    st.lists(st.tuples(st.integers(3, 5), st.integers(-1, 7), st.integers(-1, 7)), max_size=3),
    st.sampled_from(["constant", "edge", "reflect", "wrap"]),
)
def test_pad_matches_its_reference(axes, mode):
    x, widths = counting(*(a[0] for a in axes)), [a[1:] for a in axes] or 0
    assert_same(gc.pad(x, widths, mode, -1), gc.reference.pad(x, widths, mode, -1))


def test_triangles():
    ones = np.ones((2, 3), bool)
    assert gc.tril(ones).numpy().tolist() == [[1, 0, 0], [1, 1, 0]]
    assert gc.triu(ones, 1).numpy().tolist() == [[0, 1, 1], [0, 0, 1]]
    assert gc.tril(ones, 2**62).numpy().all()


@pytest.mark.parametrize("binding_bytes", [1 << 27, 1 << 18])
def test_at_the_size_of_a_feature_map(rng, pretend, binding_bytes):
    pretend(binding_bytes=binding_bytes)
    x = values(rng, (1, 32, 57, 56), np.float32)

    def network(gc, x):
        x = gc.concat([gc.pad(x, 1, "reflect"), gc.pad(gc.flip(x, 2), 1, value=2)], axis=2)
        return gc.tril(gc.tile(gc.matrix_transpose(x), (2, 1)), 3)

    assert_same(gc.compile(lambda x: network(gc, x), x)(x), network(gc.reference, x), EXACT)


@pytest.mark.parametrize(
    ("function", "arguments", "error", "words"),
    [
        (gc.permute_dims, (X, (0, 1)), gc.ShapeError, "each axis"),
        (gc.permute_dims, (X, (0, 1, -2)), gc.ShapeError, "twice"),
        (gc.matrix_transpose, (X[0, 0],), gc.ShapeError, "2 dimensions"),
        (gc.broadcast_to, (X, (3, 4)), gc.ShapeError, "doesn't broadcast"),
        (gc.squeeze, (X, 0), gc.ShapeError, "extent 1"),
        (gc.expand_dims, (X, 4), gc.ShapeError, "out of range"),
        (gc.split, (X, 2, 1), gc.ShapeError, "equal parts"),
        (gc.index, (X, 2), gc.ArgumentError, "index 2 is out of range"),
        (gc.index, (X, (0, 0, 0, 0)), gc.ShapeError, "too many"),
        (gc.index, (X, (..., ...)), gc.ArgumentError, "one Ellipsis"),
        (gc.index, (X, np.s_[::0]), gc.ArgumentError, "step"),
        (gc.index, (X, 0.5), gc.ArgumentError, "integer"),
        (gc.index, (X, [0.5]), gc.DTypeError, "integer indices"),
        (gc.index, (X, (None,) * 6), gc.LimitError, "8 dimensions"),
        (gc.concat, ([],), gc.ArgumentError, "1 or more"),
        (gc.concat, (X,), gc.ArgumentError, "list of tensors"),
        (gc.concat, ([X, X[:, :2]],), gc.ShapeError, "input 1 is"),
        (gc.concat, ([X, X.astype(gc.int4)],), gc.DTypeError, "one dtype"),
        (gc.stack, ([X, X[:1]],), gc.ShapeError, "one shape"),
        (gc.tile, (X, -1), gc.ArgumentError, "at least 0"),
        (gc.pad, (X, (1, 2, 3)), gc.ShapeError, "two for each axis"),
        (gc.pad, (X, 0.5), gc.ArgumentError, "integer"),
        (gc.pad, (X, -2), gc.ShapeError, "crop more"),
        (gc.pad, (X[:0], 1, "edge"), gc.ShapeError, "elements to repeat"),
        (gc.pad, (X, 2**40, "edge"), gc.LimitError, "at most"),
        (gc.pad, (X, 1, "mirror"), gc.ArgumentError, "mode"),
        (gc.pad, (X, 1, "constant", 0.5), gc.DTypeError, "can't hold"),
        (gc.triu, (X[0, 0],), gc.ShapeError, "2 dimensions"),
    ],
    ids=lambda x: getattr(x, "__name__", x if isinstance(x, str) else ""),
)
def test_errors(function, arguments, error, words):
    with pytest.raises(error, match=words):
        function(*arguments)
