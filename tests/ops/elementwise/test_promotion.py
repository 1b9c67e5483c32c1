"""Mixed dtypes give what NumPy 2 does, but float64 only where an input is."""

import itertools
import operator
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gcops as gc
from gcops.core.dtypes import ALL
from gcops.core.promotion import promote_types, strict_dtypes
from gcops.testing.compare import assert_same

BINARY = """add subtract multiply divide floor_divide remainder fmod pow maximum minimum hypot atan2
copysign logaddexp equal less greater_equal logical_and logical_xor bitwise_or bitwise_left_shift
bitwise_right_shift"""
UNARY = "sqrt exp sin square abs negative sign signbit logical_not isnan"
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def sample(dtype):
    return np.array([1, 2, 3, 7, 1], dtype)


def numpys(function, *inputs):
    """NumPy's result, as float32 if no array is float64."""
    with np.errstate(all="ignore"):
        result = np.asarray(function(*inputs))
    has_float64 = any(isinstance(x, np.ndarray) and x.dtype == np.float64 for x in inputs)
    return result.astype(np.float32) if result.dtype == np.float64 and not has_float64 else result


def check(module, name, *inputs):
    try:
        want = numpys(getattr(np, name), *inputs)
    except TypeError:
        with pytest.raises(gc.DTypeError):
            getattr(module, name)(*inputs)
    else:
        assert_same(getattr(module, name)(*inputs), want)


@pytest.mark.parametrize("name", BINARY.split())
def test_every_pair_of_dtypes_in_the_reference(name):
    for a, b in itertools.product(ALL, repeat=2):
        check(gc.reference, name, sample(a), sample(b)[::-1])


@pytest.mark.parametrize("name", UNARY.split())
def test_every_dtype_in_the_reference(name):
    for dtype in ALL:
        check(gc.reference, name, sample(dtype))


@pytest.mark.extended
@given(st.sampled_from(BINARY.split()), st.sampled_from(ALL), st.sampled_from(ALL))
def test_pairs_of_dtypes_on_the_device(name, a, b):
    check(gc, name, sample(a), sample(b)[::-1])


@pytest.mark.parametrize(
    ("a", "b", "want"),
    [
        (gc.bfloat16, gc.uint8, gc.bfloat16),
        (gc.bfloat16, gc.int16, gc.float32),
        (gc.bfloat16, gc.float16, gc.float32),
        (gc.bfloat16, gc.float64, gc.float64),
        (gc.int64, gc.float16, gc.float32),
    ],
)
def test_the_table_by_hand(a, b, want):
    assert promote_types("add", np.dtype(a), np.dtype(b)) == want


@pytest.mark.parametrize(
    ("dtype", "number", "want"),
    [
        ("u1", 0.5, "f4"),
        ("u1", 3, "u1"),
        ("u1", 3.0, "u1"),  # a whole number that the dtype holds
        ("u1", 300.0, "f4"),
        ("u1", np.float64(3), "f4"),
        ("u1", np.int64(3), "i8"),
        ("?", 3, "i8"),
        ("?", 1.0, "f4"),
        ("f2", np.float64(0.5), "f2"),
        ("f2", np.float32(0.5), "f4"),
        ("f4", np.array(0.5), "f8"),
    ],
)
def test_numbers(dtype, number, want):
    x = sample(dtype)
    assert_same(gc.reference.multiply(x, number), (x.astype(want) * number).astype(want))
    if isinstance(number, np.float64):  # which a program gets as an array
        assert_same(gc.compile(gc.multiply)(gc.asarray(x), number), gc.multiply(x, number).numpy())


def test_a_programs_number_promotes_as_it_does_eagerly():
    traces = []
    program = gc.compile(lambda x, n: traces.append(n) or x * n)
    x = gc.asarray(sample("u1"))
    for number in (0.5, 2.0, 1.5, 3.0, 256.0, np.inf):
        assert_same(program(x, number), (x * number).numpy())
    assert len(traces) == 2


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_64_bit_integers_round_once_as_they_load(dtype):
    near_ties = [
        2**n + k * 2 ** (n - 24) + d for n in range(25, 63) for k in (1, 3) for d in (-1, 0, 1)
    ]
    values = np.array([0, 1, 2**32, 2**63, 2**64 - 1, *near_ties], "u8")
    x = np.concatenate([values, -values]).view(dtype)
    assert (x * gc.ones(())).numpy().tolist() == x.astype("f4").tolist()


@pytest.mark.parametrize("compare", [operator.eq, operator.lt, operator.ge])
def test_signed_integers_compare_exactly_with_uint64(compare):
    signed = np.int64([-(2**63), -1, 0, 2**62 + 1, 2**63 - 1])[:, None]
    unsigned = np.uint64([0, 2**62, 2**62 + 1, 2**63, 2**64 - 1])
    assert_same(compare(gc.asarray(signed), unsigned), compare(signed, unsigned))
    assert_same(compare(gc.asarray(unsigned), signed), compare(unsigned, signed))


@pytest.mark.extended
@pytest.mark.parametrize("compare", COMPARISONS)
def test_integers_compare_exactly_with_any_number(compare):
    values = [-(2**31), -1, 0, 2, 3, 2**24, 2**24 + 1, 2**31 - 1]
    x, traces = gc.asarray(np.int32(values)), []
    program = gc.compile(lambda x, n: traces.append(n) or compare(n, x))
    for number in (2, 2.0, 2.5, -0.5, 2**24 + 0.5, 2**31, -(10**30), np.inf, np.nan):
        assert compare(x, number).numpy().tolist() == [compare(v, number) for v in values]
        assert program(x, number).numpy().tolist() == [compare(number, v) for v in values]
    assert len(traces) == 2  # for an int, and for a float


@pytest.mark.parametrize(
    "function",
    [
        lambda xp, u, x: u / 255,
        lambda xp, u, x: x * u,
        lambda xp, u, x: xp.where(u, u, x),
        lambda xp, u, x: xp.clip(u, x, 2.5),
        lambda xp, u, x: xp.clip(u, -5, 300),
        lambda xp, u, x: xp.logical_or(u, x),
    ],
)
def test_promotion_takes_no_pass_of_its_own(function):
    inputs = np.uint8([0, 0, 2, 200]), np.float32([0, 0.5, -1, np.nan])
    tensors = [*map(gc.asarray, inputs)]
    with gc.trace() as trace:
        result = function(gc, *tensors)
    assert [event.kind for event in trace].count("dispatch") == 1
    assert_same(result, numpys(lambda *x: function(np, *x), *inputs))


def test_a_promoted_chain_fuses():
    program = gc.compile(lambda u, n, x: (u / 255 + n) * (x > 0))
    inputs = sample("u1"), sample("i8"), np.float32([1, -1, 2, 0, 3])
    assert_same(program(*inputs), numpys(lambda u, n, x: (u / 255 + n) * (x > 0), *inputs))
    assert len(program.describe()["segments"][0]["dispatches"]) == 1


@pytest.mark.extended
def test_a_product_plus_64_bit_integers():
    a, n = np.ones((5, 5), "f4"), sample("i8") << 32
    assert_same(gc.compile(lambda a, n: a @ a + n)(a, n), (a @ a + n).astype("f4"))


def test_concat_converts_into_its_output():
    parts = [sample("u1"), sample("f2"), sample("i8")]
    with gc.trace() as trace:
        assert_same(gc.concat(parts), np.concatenate(parts).astype("f4"))
    assert [event.kind for event in trace].count("dispatch") == len(parts)
    assert_same(gc.compile(lambda *x: gc.stack(x, 1))(*parts), np.stack(parts, 1).astype("f4"))


IMAGE = np.arange(24, dtype=np.uint8).reshape(1, 2, 3, 4)
PAIR = np.float32([1, 2])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("softmax", [IMAGE]),
        ("log_softmax", [IMAGE]),
        ("layer_norm", [IMAGE.astype("f2"), np.float32(2)]),
        ("rms_norm", [IMAGE]),
        ("instance_norm", [IMAGE, PAIR.astype("i4"), PAIR.astype("f2")]),
        ("group_norm", [IMAGE, 2, None, PAIR]),
        ("batch_norm", [IMAGE, PAIR, PAIR.astype("f2")]),
        ("normalize_planar_yuv", [IMAGE, PAIR, PAIR]),
        ("local_response_norm", [IMAGE, 3]),
        ("stft", [IMAGE, 4, 1]),
        ("average_pool", [IMAGE, 2]),
        ("resize", [IMAGE, (5, 2)]),
        ("rotary_embedding", [IMAGE, PAIR, PAIR.astype("f2")]),
        ("grid_sample", [IMAGE.astype("i4"), IMAGE[..., :2] % 2]),
        ("dropout", [IMAGE, 0.5, 1]),
    ],
)
def test_other_functions_of_floats(name, arguments):
    floats = [x.astype("f4") if hasattr(x, "dtype") else x for x in arguments]
    function = getattr(gc.reference, name)
    assert_same(function(*arguments), function(*floats))
    with strict_dtypes(), pytest.raises(gc.DTypeError):
        function(*arguments)


WEIGHTS = np.float16([1, 2, 3, 4, 5, 6, 7, 8])
CONVERTING = {
    "softmax": lambda xp, x: xp.softmax(x),
    "log_softmax": lambda xp, x: xp.log_softmax(x, 1),
    "layer_norm": lambda xp, x: xp.layer_norm(x, WEIGHTS, WEIGHTS.astype("i1")),
    "layer_norm in float64": lambda xp, x: xp.layer_norm(x, WEIGHTS.astype("f8")),
    "group_norm": lambda xp, x: xp.group_norm(x, 2),
    "batch_norm": lambda xp, x: xp.batch_norm(x, WEIGHTS[:4], WEIGHTS[:4].astype("u1")),
    "normalize_planar_yuv": lambda xp, x: xp.normalize_planar_yuv(x, *np.uint8([[1, 2, 3, 7]] * 2)),
    "average_pool": lambda xp, x: xp.average_pool(x, 3, 2, 1),
    "global pool": lambda xp, x: xp.average_pool(x, (5, 8)),
    "resize": lambda xp, x: xp.resize(x, (9, 5)),
    "resize to the same size": lambda xp, x: xp.resize(x, scales=(1, 1)),
}


@pytest.mark.extended
@pytest.mark.parametrize("dtype", ["?", "u1", "f2", "i4", "i8"])
@pytest.mark.parametrize("name", CONVERTING)
def test_kernels_of_floats_convert_as_they_load(name, dtype):
    function, rng = partial(CONVERTING[name], gc), np.random.default_rng(0)

    def dispatches(x):
        with gc.trace() as trace:
            function(x)
        return [event.kind for event in trace].count("dispatch")

    program = gc.compile(function)
    for run, height in [(function, 5), (program, 5), (program, 6), (program, 7)]:
        x = rng.integers(0, 9, (2, 4, height, 8)).astype(dtype)
        assert_same(run(gc.asarray(x)), CONVERTING[name](gc.reference, x))
    if dtype != "i8":
        assert dispatches(x) == dispatches(x.astype("f4"))


@pytest.mark.extended
@pytest.mark.parametrize("shape", [(2, 3000), (40, 201)])
def test_a_softmax_of_integers_past_one_binding(pretend, rng, shape):
    pretend(binding_bytes=4096)
    x = rng.integers(0, 9, shape, np.uint8)
    assert_same(gc.softmax(x), gc.reference.softmax(x))


def test_sums_of_bools():
    mask = sample("u1") > 1
    assert_same(gc.reference.sum(mask), np.int64(3))
    assert_same(gc.reference.mean(mask), np.float32(0.6))
    assert_same(gc.reference.cumulative_prod(~mask), np.int64([1, 0, 0, 0, 0]))


def test_scattered_values_take_the_tensors_dtype():
    assert_same(gc.reference.put_along_axis(PAIR, [0], [0.5]), np.float32([0.5, 2]))
    assert_same(gc.reference.scatter_nd(PAIR, [[1]], [7], "add"), np.float32([1, 9]))


@pytest.mark.parametrize(
    "call",
    [
        lambda: gc.add(sample("f4"), sample("f2")),
        lambda: gc.multiply(sample("i4"), 0.5),
        lambda: gc.sqrt(sample("i4")),
        lambda: gc.less(sample("i8"), sample("u8")),
        lambda: gc.where(sample("u1"), 1, 2),
        lambda: gc.concat([sample("f4"), sample("f2")]),
    ],
)
def test_strict_dtypes(call):
    with strict_dtypes(), pytest.raises(gc.DTypeError):
        call()


def test_a_model_promotes_nothing():
    parser = pytest.importorskip("onnx.parser")
    from gcops.onnx import InferenceSession

    model = parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> '
        "g (float[5] a, int32[5] b) => (float[5] y) { y = Add(a, b) }"
    )
    with pytest.raises(gc.DTypeError, match="float32 and int32"):
        InferenceSession(model).run(None, {"a": sample("f4"), "b": sample("i4")})
