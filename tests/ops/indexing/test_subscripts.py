"""`x[key]` and `x[key] = value` against NumPy, for every kind of key."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from planning import planning_only

import gcops as gc
from gcops.core.tuning import GPU
from gcops.testing.compare import assert_same

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def broadcastable(shape):
    """Shapes that broadcast to `shape`."""
    extents = st.tuples(*(st.sampled_from([extent, 1]) for extent in shape))
    return st.builds(lambda x, start: x[start:], extents, st.integers(0, len(shape)))


@st.composite
def keys(draw, shape):
    """NumPy refuses a few of them: those whose masks' counts don't broadcast."""
    common = draw(array_shapes(min_dims=0, max_dims=2, max_side=3))
    parts, axis, has_ellipsis = [], 0, False
    while axis < len(shape) and len(parts) < 4:
        extent = shape[axis]
        kinds = ["slice", "mask", *(["int", "array", "array"] if extent else []), "none", "bool"]
        kind = draw(st.sampled_from(kinds if has_ellipsis else [*kinds, "..."]))
        count = {"none": 0, "bool": 0}.get(kind, 1)
        if kind == "mask":
            count = draw(st.integers(1, len(shape) - axis))
            parts.append(draw(arrays(bool, shape[axis : axis + count], fill=st.nothing())))
        elif kind == "array":
            dtype, numbers = draw(st.sampled_from(["i8", "i1"])), st.integers(-extent, extent - 1)
            parts.append(draw(arrays(dtype, broadcastable(common), elements=numbers)))
        elif kind == "...":
            count, has_ellipsis = draw(st.integers(0, len(shape) - axis)), True
            parts.append(...)
        elif kind == "int":
            parts.append(draw(st.integers(-extent, extent - 1)))
        else:
            simple = {"slice": st.slices(extent), "none": st.none(), "bool": st.booleans()}
            parts.append(draw(simple[kind]))
        axis += count
    return (*parts, *[slice(None)] * (len(shape) - axis if has_ellipsis else 0))


@st.composite
def cases(draw):
    shape = draw(array_shapes(min_dims=1, max_dims=4, max_side=4) | st.just((2, 0, 3)))
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape), draw(keys(shape))


def on_device(key):
    return tuple(gc.asarray(x) if isinstance(x, np.ndarray) else x for x in key)


def selected(x, key):
    try:
        return np.asarray(x[key])
    except IndexError:
        return None


@settings(max_examples=300)
@given(cases())
def test_the_reference_reads_as_numpy_does(case):
    x, key = case
    if (want := selected(x, key)) is None:
        with pytest.raises(IndexError):
            gc.reference.index(x, key)
    else:
        assert_same(gc.reference.index(x, key), want)


@pytest.mark.extended
@settings(max_examples=100)
@given(cases(), st.data(), st.sampled_from(["host keys", "device keys", "compiled"]))
def test_reading_and_assigning_as_numpy_does(case, data, mode):
    x, key = case
    if (want := selected(x, key)) is None:
        return
    shape = data.draw(broadcastable(want.shape))
    values = -1 - np.arange(np.prod(shape), dtype=np.int32).reshape(shape)

    def exchange(x, key, values):
        x = x[::-1].T  # of any strides
        before = x[key].copy()
        x[key] = values
        return before

    tensor = gc.asarray(x.T[::-1].copy())
    if mode == "compiled":  # which would take a tuple of numbers for an array
        function = gc.compile(lambda x, key, values: exchange(x, tuple(key.values()), values))
        got = function(tensor, dict(enumerate(on_device(key))), gc.asarray(values))
    else:
        got = exchange(tensor, key if mode == "host keys" else on_device(key), values)
    assert_same(got, want)
    x[key] = values
    assert_same(tensor[::-1].T, x)


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (2, gc.ArgumentError, "index 2 is out of range"),
        ([0, -3], gc.ArgumentError, "-3 is out of range for an axis of 2"),
        (([0], [3]), gc.ArgumentError, "3 is out of range for an axis of 3"),
        (([0, 1], [0, 1, 2]), gc.ShapeError, r"\(2,\) and \(3,\)"),
        (X[0] > 0, gc.ShapeError, r"mask needs .* \(2, 3\), got \(3, 4\)"),
        ((0, X > 0), gc.ShapeError, "too many"),
    ],
)
def test_a_bad_key_is_an_index_error(key, error, message):
    x = gc.asarray(X)
    for use in (lambda: x[key], lambda: x.__setitem__(key, 0)):
        with pytest.raises(error, match=message) as raised:
            use()
        assert isinstance(raised.value, IndexError)
    assert_same(x, X)


@pytest.mark.parametrize("key", [(0, 3), (1, -4), (2, 0), (-3, 2), (2**62, 1)])
def test_the_device_checks_each_array_against_its_own_axis(key):
    with pytest.raises(gc.ArgumentError, match="out of range"):
        gc.asarray(X)[on_device(np.array(key)[:, None])].numpy()


@pytest.mark.parametrize(
    ("key", "value", "error", "message"),
    [
        (0, [1, 2], gc.ShapeError, r"\(3, 4\), got \(2,\)"),
        (X > 20, [1, 2], gc.ShapeError, r"\(3,\), got \(2,\)"),
        (0, np.ones((2, 3, 4)), gc.ShapeError, "must broadcast"),
        (0, 300, gc.DTypeError, "uint8 can't hold the value 300"),
        (0, [1, 2, -3, 4], gc.DTypeError, "uint8 can't hold.* -3"),
        (0, np.nan, gc.DTypeError, "can't hold"),
        (0, None, gc.DTypeError, "object"),
    ],
)
def test_a_bad_value(key, value, error, message):
    with pytest.raises(error, match=message):
        gc.asarray(X.astype(np.uint8))[key] = value


@pytest.mark.parametrize("key", [0, ..., [0], X > 0])
def test_a_broadcast_is_read_only(key):
    def write(x):
        gc.broadcast_to(x, X.shape)[key] = 1

    for function in (write, gc.compile(write)):
        with pytest.raises(gc.ArgumentError, match="read-only"):
            function(gc.asarray(X[0]))


def test_augmented_assignment_rebinds_a_name_and_writes_through_a_subscript():
    x = gc.asarray(X)
    row = x[0]
    row += 1
    assert_same(x, X)
    x[0] += 1
    assert_same(x[0], row)


def test_a_masked_fill_reads_nothing_back():
    @gc.compile
    def floor(x, lowest):
        x[x < lowest] = lowest

    for length in range(4, 9):
        x = gc.asarray(np.arange(length, dtype=np.float32))
        floor(x, length / 2)
        assert_same(x, np.arange(length, dtype=np.float32).clip(length / 2))
    described = floor.describe()
    assert len(described["segments"]) == 1
    assert [x["work"] for x in described["compilations"]].count("trace") == 2


def test_one_trace_serves_every_index():
    traces = []

    @gc.compile
    def count(x, row, column):
        traces.append(row)
        x[row, column] += 1

    x, want = gc.asarray(X), X.copy()
    for place in [(0, 1), (1, 2), (-1, -3), (0, 1)]:
        count(x, *place)
        want[place] += 1
    assert_same(x, want)
    assert len(traces) == 1


def test_a_program_knows_that_its_arguments_overlap():
    def shift(target, source):
        target[...] = source

    program = gc.compile(shift)
    x = gc.asarray(np.arange(100_000, dtype=np.float32))
    program(gc.empty(99_999), x[:-1])
    program(x[1:], x[:-1])
    assert_same(x[1:], np.arange(99_999, dtype=np.float32))


def test_keys_and_values_go_to_the_tensors_device():
    x, want = gc.asarray(X, gc.Device()), X.copy()
    for array in (x, want):
        array[[0, 1], [1, 2]] = [1, 2, 3, 4]
        array[X[..., 0] > 12] = np.ones((1, 1, 4))
    assert_same(x[[0, 1], [1, 2]], want[[0, 1], [1, 2]])
    assert_same(x, want)


def test_assignment_leaves_the_padding_alone():
    x, want = gc.asarray(X, padding=1), X.copy()
    for array in (x, want):
        array[:, [0, 2], [1, 3]] = -1
        array[array > 20] = -2
    assert_same(x.numpy(padded=True), np.pad(want, [(0, 0), (1, 1), (1, 1)]))


FEW = np.array([3, -1, 0, 3, 7, 3])
FEW_KEYS = [np.s_[FEW], np.s_[:, FEW], np.s_[FEW, :, FEW[::-1]], np.s_[:, FEW[:, None], FEW[:2]]]
VIEWS = [lambda x: x, lambda x: x.T, lambda x: x[::-1, 1:, ::2]]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("key", FEW_KEYS)
def test_a_few_indices_cost_no_pass_over_the_tensor(device, view, key):
    x = view(gc.empty((256, 256, 256), np.uint8))
    with planning_only(device) as steps:
        x[key] = 1
    selected = np.broadcast_to(False, x.shape)[key].size
    assert 0 < sum(math.prod(step.groups) for step in steps) <= 8 + selected // 32


@pytest.mark.extended
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", ["u1", "f4", "c8"])
@pytest.mark.parametrize("key", FEW_KEYS)
def test_a_few_indices_into_any_layout(view, key, dtype):
    def exchange(x, values):
        before = view(x)[key]
        view(x)[key] = values
        return before

    program = gc.compile(exchange)
    for function, length in [(exchange, 60), (program, 60), (program, 62), (program, 67)]:
        want = np.random.default_rng(0).integers(0, 200, (length, 55, 52)).astype(dtype)
        values = np.random.default_rng(1).integers(0, 200, view(want)[key].shape).astype(dtype)
        x = gc.asarray(want)
        assert_same(function(x, gc.asarray(values)), exchange(want, values))
        assert_same(x, want)


@pytest.mark.extended
@pytest.mark.parametrize("dtype", ["u1", "f4", "c8"])
def test_on_a_small_gpu(pretend, rng, dtype):
    pretend(tuning=GPU, without="narrow_storage int64", binding_bytes=4096)
    want = rng.integers(0, 200, (90, 70)).astype(dtype)
    x, mask = gc.asarray(want), rng.random((90, 69)) < 0.5
    for array in (x, want):
        array[:, 1:][mask] = 1
        array.T[FEW, FEW * 9] = np.arange(6)
        array[FEW * 3] = array[:6]
    assert_same(x.T[FEW * 9, FEW], want.T[FEW * 9, FEW])
    assert_same(x, want)


def test_the_last_of_many_scattered_values_wins():
    rng = np.random.default_rng(0)
    indices, want = rng.choice(rng.integers(-(10**5), 10**5, 4000), 5000), np.zeros(10**5, "f")
    x = gc.asarray(want)
    x[indices] = want[indices] = np.arange(5000)
    assert_same(x, want)


def test_an_index_out_of_range_writes_nothing_between_the_rows_of_a_view():
    x = gc.zeros((40, 40))

    def write():
        x[:, :20][on_device(np.array([[1], [20]]))] = 1
        x.numpy()

    with pytest.raises(gc.ArgumentError, match="out of range"):
        write()
    assert not x.numpy().any()


def test_a_masked_fill_is_one_dispatch():
    x, mask = gc.asarray(X), gc.asarray(X > 5)
    with gc.trace() as trace:
        x[mask] = 2
    assert [event.kind for event in trace].count("dispatch") == 1
    assert_same(x, np.where(X > 5, 2, X))
