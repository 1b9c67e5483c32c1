"""Argmax, top-k and sorting: their rules, and each path through their kernels."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gcops as gc
from gcops.core.capabilities import Capabilities
from gcops.core.tuning import GPU
from gcops.lowering.plan import lower
from gcops.testing.compare import EXACT, assert_same
from gcops.testing.inputs import extremes, ties, values

NAN, INF = np.nan, np.inf


@pytest.fixture(params=["", "subgroups"], ids=["with subgroups", "without"])
def as_a_gpu(request, pretend):
    pretend(tuning=GPU, without=request.param)


def check(function, x, *arguments, **options):
    got = getattr(gc, function)(x, *arguments, **options)
    want = getattr(gc.reference, function)(np.asarray(x), *arguments, **options)
    for pair in zip(got, want, strict=True) if function == "top_k" else [(got, want)]:
        assert_same(*pair, EXACT)


def orders(rng, shape, dtype=np.float32):
    x = values(rng, shape, dtype)
    return x, np.sort(x), np.sort(x)[..., ::-1], np.zeros_like(x), ties(rng, shape, dtype)


@pytest.mark.parametrize("side", [gc, gc.reference])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_order_of_floats(side, dtype):
    least = np.finfo(dtype).smallest_subnormal
    x = np.array([0.0, -NAN, least, -INF, -0.0, INF, NAN, -least, 2 * least, 0.0], dtype)
    assert np.asarray(side.top_k(x, 10)[1]).tolist() == [1, 6, 5, 8, 2, 0, 4, 9, 7, 3]
    smallest, indices = map(np.asarray, side.top_k(x, 10, largest=False))
    assert indices.tolist() == [3, 7, 0, 4, 9, 2, 8, 5, 1, 6]
    assert smallest.tobytes() == x[indices].tobytes()
    assert int(side.argmax(x)) == int(side.argmin(x)) == 1
    assert np.asarray(side.top_k(x, 1, largest=False)[1]).tolist() == [3]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.float64])
def test_64_bit_elements_that_differ_in_their_low_words(rng, dtype):
    offsets = rng.integers(-300, 300, (2, 5120))
    x = np.where(offsets % 2, -1, 1) * 2**52 + offsets
    for largest in (True, False):
        check("top_k", x.astype(dtype), 30, largest=largest)
    check("argmin", x.astype(dtype), axis=1)
    check("sort", x.astype(dtype))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((70, 3), 1), ((37, 50), 1), ((3, 70_000), 1), ((2, 21, 36), 1), ((1500, 3), 0)],
)
def test_argmax(as_a_gpu, rng, shape, axis):
    for x in orders(rng, shape):
        check("argmax", x, axis)
        check("argmin", x, axis)
        check("top_k", x, 1, axis)


@pytest.mark.parametrize(
    ("shape", "k"),
    [
        ((300, 9), 4),  # many rows in one bitonic sort
        ((300, 1000), 5),  # no tree
        ((2, 4099), 50),  # a ragged tree
        ((1, 135_168), 2),  # three levels
        ((1, 20_480), 2048),  # the largest k of tree select
        pytest.param((2, 9001), 2049, marks=pytest.mark.extended),  # radix select
        pytest.param((2, 9001), 5000, marks=pytest.mark.extended),  # a radix sort, cut to k
    ],
)
def test_top_k(as_a_gpu, rng, shape, k):
    for x in orders(rng, shape):
        check("top_k", x, k)
    check("top_k", extremes(rng, shape, np.float32), k, largest=False)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("extent", [300, 2500])
def test_a_sort_with_no_indices_keeps_the_order_of_nans_and_zeros(rng, dtype, extent):
    x = rng.choice(np.array([0.0, -0.0, NAN, -NAN, 1, -INF], dtype), (2, extent))
    x.view(f"u{x.itemsize}")[np.isnan(x)] += rng.integers(0, 99, np.isnan(x).sum(), np.uint8)
    for descending in (False, True):
        want = gc.reference.sort(x, descending=descending)
        assert gc.sort(x, descending=descending).numpy().tobytes() == np.asarray(want).tobytes()


@pytest.mark.extended
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.uint64])
def test_radix_select_and_sort_in_other_widths(rng, dtype):
    for x in orders(rng, (2, 8204), dtype):
        check("top_k", x, 2100, largest=False)


def test_tiles_with_one_digit_are_sorted_among_others(rng):
    x = rng.integers(0, 300, (2, 9001))
    x[0, 5000], x[1, 2000:] = -(2**40), 7
    check("argsort", x)


@pytest.mark.extended
def test_radix_kernels_within_the_least_limits(pretend, rng):
    pretend(tuning=GPU, invocations=128, shared_bytes=16384, without="narrow_storage")
    check("top_k", ties(rng, (3, 9001), np.float16), 2100)


@given(st.integers(1, 3), st.integers(129, 9000), st.floats(0, 1), st.booleans())
def test_any_long_row_and_k(rows, extent, share, largest):
    x = ties(np.random.default_rng(extent), (rows, extent), np.int16)
    check("top_k", x, max(int(share * extent), min(extent, 2049)), -1, largest)


@pytest.mark.extended
def test_lengths_stay_symbolic(rng):
    program = gc.compile(lambda x: (gc.argsort(x), gc.top_k(x, 2100)[1]))
    for length in range(5000, 9000, 777):
        x = values(rng, (length,), np.float32)
        order, best = program(x)
        assert_same(order, gc.reference.argsort(x))
        assert_same(best, gc.reference.top_k(x, 2100)[1])
    assert len(program.describe()["compilations"]) == 2


def test_views(rng):
    x = gc.asarray(ties(rng, (3, 8, 12), np.float32))
    for view in (gc.permute_dims(x, (2, 0, 1)), x[1:, ::-1], gc.broadcast_to(x[:1], x.shape)):
        for axis in range(3):
            check("argmax", view, axis)
            check("top_k", view, 2, axis)
        check("argmin", view)
    check("argmax", gc.reshape(x, -1)[1:9])


def test_small_workgroups(pretend, rng):
    pretend(tuning=GPU, invocations=384)
    check("top_k", ties(rng, (1, 4096), np.float32), 9)


@given(st.data())
def test_any_shape_axis_and_k(data):
    shape = data.draw(st.lists(st.integers(1, 6), min_size=1, max_size=4))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    shape[axis] = data.draw(st.integers(1, 150))
    x = extremes(np.random.default_rng(data.draw(st.integers(0, 99))), shape, np.float32)
    x = gc.asarray(x, padding=data.draw(st.integers(0, 1)) if x.ndim > 1 else 0)
    check("top_k", x, data.draw(st.integers(0, shape[axis])), axis, data.draw(st.booleans()))
    check("argmin", x, axis, data.draw(st.booleans()))
    check("argsort", x, axis, data.draw(st.booleans()))


@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [((2, 1601), 1, np.float32), ((90, 71), 1, np.int8), ((1300, 2), 0, np.float32)],
)
def test_past_one_binding(pretend, rng, shape, axis, dtype):
    pretend(binding_bytes=4096)
    for x in (values(rng, shape, dtype), ties(rng, shape, dtype)):
        check("argmax", x, axis)
        check("argmin", x)
        for k in (7, shape[axis] // 2):
            check("top_k", x, k, axis)
        check("argsort", x, axis)


def test_realistic_sizes(rng):
    logits = values(rng, (8, 131_072), np.float32)
    check("top_k", logits, 50)
    check("top_k", logits.reshape(-1), 1024)
    check("argsort", logits[0])
    check("argmax", values(rng, (1, 21, 256, 256), np.float16), 1)


def test_empty_and_0d_tensors():
    empty = np.zeros((0, 3), np.float32)
    check("argmax", empty, 1)
    check("top_k", empty, 2)
    check("sort", empty, 0)
    check("argmax", np.float32(3))
    check("argmax", np.arange(256).reshape((2,) * 8), keepdims=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64, np.float16, np.float64])
def test_arg_max_min_index_dtypes(dtype):
    x = np.arange(256, dtype=np.float32).reshape(1, 4, 8, 8)
    want = np.arange(256)[::-1].astype(dtype).reshape(1, 1, 1, 256)
    assert_same(gc.arg_max_min(x, top_k=256, dtype=dtype), want, EXACT)


@pytest.mark.parametrize("k", [1, 3])
def test_writes_into_padded_outputs(rng, k):
    x = ties(rng, (2, 7, 5), np.float32)
    wanted = gc.reference.top_k(x, k, axis=1)
    outputs = [gc.fill_border(gc.asarray(np.zeros_like(y), padding=1), value=9) for y in wanted]
    gc.ops.TopK(k, axis=1).configure(x, outputs=outputs).run()
    for output, want in zip(outputs, wanted, strict=True):
        framed = np.pad(want, [(0, 0), (1, 1), (1, 1)], constant_values=9)
        assert_same(output.numpy(padded=True), framed, EXACT)


def test_describe():
    def block(**attributes):
        described = gc.ops.ArgMaxMin(**attributes).describe(gc.TensorInfo((2, 3, 4, 5), "f4"))
        return json.loads(json.dumps(described))["arg_max_min info"]

    assert block(top_k=2) == {"top_k": 2, "with axis": False, "output type": "max"}
    assert block(mode="min", axis=2) == {
        "top_k": 1,
        "with axis": True,
        "axis": "y",
        "output type": "min",
    }


@pytest.mark.parametrize(
    ("op", "shape"),
    [
        (gc.ops.Argmax(1), (4096, 16384)),
        (gc.ops.Argmax(1), (1, 2**26)),
        (gc.ops.Argmax(1), (8, 21, 512, 512)),
        (gc.ops.TopK(5), (65536, 1000)),
        (gc.ops.TopK(50), (256, 131072)),
        (gc.ops.TopK(50), (1, 131072)),
        (gc.ops.TopK(1024), (1, 2**26)),
    ],
)
def test_workspace_is_small_and_the_same_on_every_gpu(op, shape):
    x = gc.TensorInfo(shape, np.float32)
    small = Capabilities(frozenset(), invocations=256, subgroup_size=64, compute_units=4)
    assert op.workspace(x) == lower(op, [x], None, small).workspace <= x.nbytes // 8


@pytest.mark.parametrize(
    ("error", "message", "op", "shape"),
    [
        (gc.ShapeError, "at least 4 .* got 3", gc.ops.TopK(4), (2, 3)),
        (gc.ArgumentError, "k must be at least 0", gc.ops.TopK(-1), (3,)),
        (gc.ArgumentError, "k must be an integer", gc.ops.TopK(1.5), (3,)),
        (gc.ShapeError, "axis -1 is out of range", gc.ops.Sort(), ()),
        (gc.ShapeError, "argmax: needs at least 1", gc.ops.Argmax(), (2, 0)),
        (gc.ShapeError, "argmin: needs at least 1", gc.ops.Argmin(0), (0, 2)),
        (gc.LimitError, "at most 4,294,967,296", gc.ops.Argmax(), (2**32 + 1,)),
        (gc.ShapeError, r"\(B, F, Y, X\)", gc.ops.ArgMaxMin(), (2, 3)),
        (gc.ArgumentError, "'max' or 'min'", gc.ops.ArgMaxMin("best"), (1, 1, 1, 1)),
        (gc.ArgumentError, "top_k must be at least 1", gc.ops.ArgMaxMin(top_k=0), (1, 1, 1, 1)),
        (gc.ArgumentError, "batch, feature", gc.ops.ArgMaxMin(axis="z"), (1, 1, 1, 1)),
        (gc.DTypeError, "dtype=", gc.ops.ArgMaxMin(), (1, 1, 1, 2**24 + 1)),
        (gc.DTypeError, "count 128", gc.ops.ArgMaxMin(dtype=np.int8), (1, 129, 1, 1)),
        (gc.DTypeError, "got bool", gc.ops.ArgMaxMin(dtype=bool), (1, 1, 1, 1)),
    ],
)
def test_errors(error, message, op, shape):
    with pytest.raises(error, match=message):
        op.validate(gc.TensorInfo(shape, np.float32))


@pytest.mark.parametrize(
    ("key", "copies"),
    [
        (np.s_[:, -1], False),
        (np.s_[..., 1:], False),
        (np.s_[::-1, 0, :8], False),
        (np.s_[1, 2, 3:], False),
        (np.s_[:, 1:], True),
        (np.s_[..., ::2], True),
    ],
)
def test_argmax_reads_evenly_spaced_rows_in_place(rng, steps, key, copies):
    x = rng.integers(0, 9, (3, 4, 12), np.int32)
    rows = gc.asarray(x)[key]
    assert ("copy" in steps(gc.argmax, rows, -1)) == copies
    assert gc.argmax(rows, -1).numpy().tolist() == x[key].argmax(-1).tolist()
