"""One trace serves a class of shapes. A shape outside it traces again, and is still right."""

import functools
import gc as collector
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from random_programs.writes import add_by_kernel

import gcops as gc
from gcops.core.tensor_info import _interned_info
from gcops.graph.trace_cache import MAX_COMPILATIONS
from gcops.testing.compare import assert_same


def ramp(*shape):
    return (np.arange(np.prod(shape), dtype=np.float32) % 17).reshape(shape)


def traces(program):
    return [x for x in program.describe()["compilations"] if x["work"] == "trace"]


def check(program, reference, *shapes):
    """Calls both on arrays of these shapes. Returns why the program was traced, or None."""
    arrays, before = [ramp(*shape) for shape in shapes], len(traces(program))
    assert_same(program(*arrays).numpy(), reference(*arrays))
    return next((x["reason"] for x in reversed(traces(program)[before:])), None)


def generalized(function, *calls):
    """A program that has been called with each list of shapes."""
    program = gc.compile(function)
    for shapes in calls:
        program(*(ramp(*shape) for shape in shapes))
    assert traces(program)[-1]["symbolic"]
    return program


def test_the_second_shape_is_the_last_to_be_traced():
    def function(x):
        return x * 2 + 1

    program = gc.compile(function)
    reasons = [check(program, function, (n, 3)) for n in (5, 6, 7, 2, 300, 5)]
    assert reasons == [
        "the first call with such arguments",
        "its extents have changed",
        *[None] * 4,
    ]
    assert [(x["shapes"], x["symbolic"]) for x in traces(program)] == [
        ([[5, 3]], False),
        ([[6, 3]], True),
    ]


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.float32])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_range_that_starts_at_an_extent(sign, dtype):
    def ranged(xp):
        return lambda x: xp.arange(sign * x.shape[0], 3 * x.shape[0], 2, dtype=dtype)

    program = generalized(ranged(gc), [(5,)], [(6,)])
    assert [check(program, ranged(np), (n,)) for n in (7, 40)] == [None, None]


def test_a_diagonal_that_follows_the_extents():
    def lower(xp):
        return lambda x: xp.tril(x, x.shape[1] - x.shape[0])

    program = generalized(lower(gc), [(3, 5)], [(4, 7)])
    assert [check(program, lower(np), shape) for shape in [(5, 9), (3, 8)]] == [None, None]


@pytest.mark.needs_tools
def test_a_kernel_takes_extents_as_push_constants_and_group_counts():
    def function(x):
        doubled = x * 2
        add_by_kernel(doubled, x + 1)
        return doubled

    program = generalized(function, [(5, 3)], [(6, 3)])
    assert [check(program, lambda x: 3 * x + 1, (n, 3)) for n in (7, 100)] == [None, None]
    json.dumps(program.describe())


def test_the_filled_part_of_a_cache():
    cache = ramp(1, 40, 4)
    on_device, program = gc.asarray(cache), gc.compile(lambda x: x + 1)
    for n in (5, 6, 7, 30):
        assert_same(program(on_device[:, :n]).numpy(), cache[:, :n] + 1)
    assert len(traces(program)) == 2


def test_a_slice_of_a_constant_before_a_read_back():
    table = ramp(40)

    def function(x):
        y = x + gc.index(table, slice(x.shape[0]))
        return y if gc.max(x) > 6 else -y

    program = generalized(function, [(5,)], [(6,)])
    reasons = [check(program, lambda x: 2 * x, (n,)) for n in (9, 10)]
    assert reasons == ["a new value was read back", None]


def scan_by_extent(x):
    n = x.shape[1]
    positions = gc.arange(n, dtype=gc.float32)
    return gc.scan(lambda c, row: (c + row * n + positions, c), gc.zeros(n), x)[1]


def while_below_extent(x):
    return gc.while_loop(lambda y: gc.min(y) < x.shape[1], lambda y: y + 3, x)


@pytest.mark.parametrize("function", [scan_by_extent, while_below_extent])
def test_a_loop_whose_body_uses_an_extent(function):
    def eager(x):
        return function(gc.asarray(x)).numpy()

    program = generalized(function, [(5, 6)], [(6, 7)])
    assert [check(program, eager, shape) for shape in [(7, 8), (9, 5)]] == [None, None]


def test_a_loop_whose_body_can_tell_an_extent_from_an_int():
    def function(x):
        return gc.scan(lambda c, row: (c + (type(x.shape[0]) is int), c), gc.zeros(()), x)[1]

    program = gc.compile(function)
    for n in (5, 6, 7):
        check(program, lambda x: np.arange(len(x), dtype=np.float32), (n,))


# Shapes outside a class


@pytest.mark.parametrize("length", [0, 1])
def test_sizes_0_and_1(length):
    program = generalized(lambda x: x + 1, [(5, 3)], [(6, 3)])
    assert check(program, lambda x: x + 1, (length, 3)) == "needed x0.shape[0] >= 2"
    assert check(program, lambda x: x + 1, (7, 3)) is None


def test_an_extent_that_starts_to_vary():
    program = generalized(lambda x: x + 1, [(5, 3)], [(6, 3)])
    assert check(program, lambda x: x + 1, (6, 4)) == "needed x0.shape[1] == 3"
    assert check(program, lambda x: x + 1, (9, 7)) is None


def test_a_broadcast_that_appears():
    program = generalized(gc.add, [(5, 3), (5, 3)], [(6, 3), (6, 3)])
    assert check(program, np.add, (7, 3), (1, 3)) == "needed x1.shape[0] == x0.shape[0]"
    assert check(program, np.add, (8, 3), (1, 3)) is None
    assert check(program, np.add, (8, 3), (8, 3)) is None


def test_two_extents_that_happened_to_be_equal():
    def joined(a, b):
        return np.concatenate([a, b])

    program = generalized(lambda a, b: gc.concat([a, b]), [(5, 4), (5, 4)], [(6, 4), (6, 4)])
    assert check(program, joined, (6, 4), (7, 4)) == "needed x1.shape[0] == x0.shape[0]"
    assert check(program, joined, (9, 4), (5, 4)) is None
    assert check(program, joined, (8, 4), (8, 4)) is None


def test_python_that_branches_on_a_size():
    def function(x):
        return x + 1 if x.shape[0] > 10 else x - 1

    program = generalized(function, [(5,)], [(6,)])
    assert check(program, function, (10,)) is None
    reason, line = check(program, function, (11,)), function.__code__.co_firstlineno + 1
    assert reason.startswith("needed ")
    assert reason.endswith(f"x0.shape[0] <= 10 ({__name__}:{line})")
    assert [check(program, function, (n,)) for n in (40, 3)] == [None, None]


def test_a_slice_whose_bound_comes_into_range():
    def function(x):
        return x[-8:20] + 1

    program = generalized(function, [(5,)], [(6,)])
    for n in (7, 8, 9, 19, 20, 21, 27, 28, 29, 4):
        check(program, function, (n,))


def test_an_extent_that_is_read_back():
    program = gc.compile(lambda x: gc.nonzero(x)[0] * 2)
    for count in (3, 4, 5, 0, 1, 9, 6, 7):
        x = np.arange(12) < count
        assert_same(program(x).numpy(), np.arange(count) * 2)
    assert [x["symbolic"] for x in traces(program)] == [False, True, True, True]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: gc.shape(x) * 10**18 > 0,
        lambda x: gc.astype(gc.shape(x), gc.int32) * 3 * 10**8,
        lambda x: gc.signbit((gc.astype(gc.shape(x), gc.float32) - 10) * -1),
        lambda x: 30 // (gc.shape(x) - 10),
    ],
    ids=["int64 overflow", "int32 overflow", "negative zero", "division by zero"],
)
def test_arithmetic_on_a_shape_stays_that_of_its_dtype(function):
    program = generalized(function, [(5,)], [(6,)])
    check(program, lambda x: function(gc.asarray(x)).numpy(), (10,))


def test_a_divisor_that_becomes_zero():
    program = generalized(lambda x: x * ((3 * x.size - 21) // (x.size - 7)), [(9,)], [(10,)])
    with pytest.raises(ZeroDivisionError):
        program(ramp(7))


def test_a_shape_that_is_an_error():
    program = generalized(gc.add, [(5,), (5,)], [(6,), (6,)])
    with pytest.raises(gc.ShapeError, match=r"add: .*\(7,\).*\(8,\)"):
        program(ramp(7), ramp(8))
    assert check(program, np.add, (9,), (9,)) is None


def test_an_error_of_the_function_on_a_new_shape():
    def function(x):
        if x.shape[0] == 9:
            raise KeyError(f"no entry for {x.shape}")
        return x + 1

    program = generalized(function, [(5,)], [(6,)])
    with pytest.raises(KeyError, match=r"no entry for \(9,\)") as raised:
        program(ramp(9))
    assert raised.value.__context__ is None
    assert check(program, function, (10,)) is None


def test_an_index_out_of_range_in_an_earlier_call_is_not_lost():
    program = generalized(lambda x: gc.nonzero(x)[0], [(5,)], [(6,)])
    gc.take(gc.asarray(ramp(4)), gc.asarray([9]))
    with pytest.raises(gc.ArgumentError, match="out of range"):
        program(ramp(7)).numpy()
    assert check(program, np.flatnonzero, (8,)) is None


# Functions that can tell a symbolic extent from an int


@pytest.mark.parametrize(
    "number",
    [
        lambda n: n if isinstance(n, int) else 0,
        lambda n: n if type(n) is int else 0,
        lambda n: len(json.dumps([n])),
        lambda n: len(f"{n}"),
        lambda n: len(f"{(n, n)}"),
        lambda n: float(np.sqrt(n)),
        lambda n: {5: 1, 9: 2}.get(n, 3),
        lambda n: n >> 1 & 3,
        lambda n: sum(range(n)),
    ],
    ids=["isinstance", "type", "json", "f-string", "repr", "NumPy", "dict", "bits", "range"],
)
def test_a_function_gets_what_ints_would_give(number):
    def function(x):
        return x + number(x.shape[0])

    program = gc.compile(function)
    for n in (5, 6, 9, 10, 100, 6):
        check(program, function, (n,))


def test_describe_says_why_each_shape_is_traced():
    def function(x):
        return x + len(json.dumps(x.shape))

    program = gc.compile(function)
    reasons = [check(program, function, (n,)) for n in (5, 6, 7, 6)]
    assert "symbolic extents failed (TypeError: " in reasons[1]
    assert reasons[2:] == [reasons[1], None]


def test_a_shape_that_is_kept_in_an_outer_list():
    kept = []

    def function(x):
        kept.append(x.shape)
        return x + 1 if x.shape[0] < 10 else x - 1

    program = gc.compile(function)
    for n in (5, 6, 20):
        program(ramp(n))
        assert json.dumps(kept[-1]) == f"[{n}]"


def test_a_table_that_is_rebuilt_when_the_length_changes():
    class Scaler:
        length = scale = None

        def __call__(self, x):
            if self.length != x.shape[0]:
                self.length, self.scale = x.shape[0], 1 / x.shape[0]
            return x * self.scale

    program = gc.compile(Scaler())
    for n in (5, 6, 7, 8, 6, 9, 5):
        check(program, Scaler(), (n,))


def test_shapes_among_the_results_are_ints():
    program = gc.compile(lambda x: {"y": x + 1, "shape": x.shape, "half": x.size // 2})
    for n in (5, 6, 7, 30):
        result = program(ramp(n, 3))
        assert json.dumps([result["shape"], result["half"]]) == f"[[{n}, 3], {n * 3 // 2}]"
        assert json.dumps(result["y"].shape) == f"[{n}, 3]"
    assert len(traces(program)) == 2


def test_text_among_the_results():
    program = gc.compile(lambda x: (x + 1, f"{x.shape[0]} rows", str(x.shape)))
    for n in (5, 6, 7):
        assert program(ramp(n, 3))[1:] == (f"{n} rows", f"({n}, 3)")


def test_describe_is_json():
    def function(x):
        rows = gc.reshape(gc.concat([x, x[1:]]), (-1, 2))
        return gc.softmax(rows, 0) + gc.zeros(rows.shape), gc.arange(x.shape[0])

    program = generalized(function, [(5, 4)], [(6, 4)])
    (segment,) = json.loads(json.dumps(program.describe()))["segments"]
    assert "x0.shape[0]" in json.dumps(segment["nodes"])
    assert segment["arena bytes"] >= segment["live bytes"] > 0


# Memory and threads


def host_blocks():
    _interned_info.cache_clear()  # bounded, but too large to fill here
    collector.collect()
    return sys.getallocatedblocks()


@pytest.mark.parametrize(
    "function",
    [
        pytest.param(lambda x: gc.tanh(x[1:] + x[:-1]), id="one class"),
        pytest.param(
            lambda x: x[: x.shape[0] - int(x.shape[0]) // 2] + 1,
            id="a trace for each shape",
            marks=pytest.mark.extended,
        ),
        pytest.param(
            lambda x: x + (type(x.shape[0]) is int), id="ints", marks=pytest.mark.extended
        ),
    ],
)
def test_memory_is_bounded_over_a_stream_of_shapes(function, device):
    program = gc.compile(function)

    def after(lengths):
        for n in lengths:
            program(ramp(n)).numpy()
        device.release_memory()
        return device.memory(), host_blocks()

    # Long enough to fill every cache. A class starts anew at intervals, and both end at one phase.
    end = 2 + 2 * MAX_COMPILATIONS
    early, early_blocks = after(range(2, end, 2))
    late, late_blocks = after(range(3, end, 2))
    assert late.buffers <= early.buffers
    assert late.used_bytes <= early.used_bytes + 4096
    assert late_blocks - early_blocks < MAX_COMPILATIONS  # under one object for each shape


def test_weights_are_held_once_for_all_classes(device, rng):
    weights = rng.standard_normal((512, 512), np.float32)
    program = gc.compile(lambda x: x @ weights)
    before = device.memory().used_bytes
    for shape in [(5,), (6,), (1,), (70,), (2, 3), (3, 4), (1, 9)]:
        program(ramp(*shape, 512)).numpy()
    assert len(traces(program)) >= 5
    assert weights.nbytes <= device.memory().used_bytes - before < 1.5 * weights.nbytes


def test_threads_call_one_program_with_different_shapes(eager_switching):
    def function(x):
        n = x.shape[0]
        return x[n // 3 :] * 2 if n % 2 else x[: n // 5 + 1] + x[-1]

    def call_on(lengths):
        for n in lengths:
            assert_same(program(ramp(n, 3)).numpy(), function(ramp(n, 3)))

    for _ in range(3):
        program = gc.compile(function)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(call_on, [range(first, 60, 3) for first in (1, 2, 3, 4)]))


def by_pattern(x):
    match x.shape:
        case (int(n), _) if n > 8:
            return x * 2
    return x


@pytest.mark.parametrize(
    "function",
    [
        by_pattern,
        lambda x: x * 2 if isinstance(x.shape[0], int) and x.shape[0] > 8 else x,
        lambda x: x * {"(9, 3)": 2}.get(f"{x.shape}", 1),
        lambda x: gc.subtract(x.shape[0] * 2**22 + 1, np.float32(2**24)),
    ],
    ids=["match", "isinstance", "text", "past float32"],
)
def test_an_extent_acts_as_an_int_at_shapes_that_were_not_traced(function):
    program = gc.compile(function)
    for n in (2, 3, 9):
        x = gc.asarray(ramp(n, 3))
        assert_same(program(x).numpy(), function(x).numpy())


def test_a_cache_of_the_functions_own_gets_only_ints():
    half = functools.lru_cache(lambda n: n // 2)
    program = gc.compile(lambda x: x * half(x.shape[1]))
    for shape in [(2, 4), (2, 8), (6, 8), (10, 8), (20, 8)]:
        assert program(np.ones(shape, np.float32)).numpy()[0, 0] == shape[1] // 2
    assert type(half(8)) is int


def test_an_extent_that_outlives_its_trace_is_a_number():
    kept = []
    keeper = gc.compile(lambda x: kept.append(x.shape[0]) or x + 1)
    keeper(ramp(4)), keeper(ramp(6))
    program = gc.compile(lambda x: x + gc.sum(gc.ones(kept[1])) * kept[1])
    for n in (2, 3, 9):
        assert program(ramp(n)).numpy()[0] == 36
    assert (gc.ones(kept[1]) * kept[1]).numpy().tolist() == [6] * 6


def plans(program):
    return [x for x in program.describe()["compilations"] if x["work"] == "plan"]


def test_a_new_plan_takes_the_optimized_graph_of_the_last(monkeypatch):
    weights = ramp(8, 8)

    def function(x):
        return x @ weights + 1

    program = generalized(function, [(5, 8)], [(6, 8)])
    monkeypatch.delattr("gcops.graph.passes.optimize")
    assert [check(program, function, (n, 8)) for n in (2, 300, 5000)] == [None] * 3
    assert plans(program)


def test_a_plan_keeps_the_guards_of_a_graph_that_it_takes():
    """Only with 8 columns is the sum a mean, and the whole an RMS norm."""
    weights = ramp(1, 4)

    def normed(xp):
        def function(x):
            y = x / xp.sqrt(xp.sum(x * x, axis=-1, keepdims=True) / 8 + 1)
            return y[:, 1:2] @ weights + y[:, :4]

        return function

    program = generalized(normed(gc), [(5, 9)], [(6, 8)])
    for rows, columns in (6, 8), (5000, 8), (5000, 7), (6, 7), (300, 8):
        x = ramp(rows, columns)
        np.testing.assert_allclose(program(x).numpy(), normed(np)(x), rtol=1e-5)
        (segment,) = program.describe()["segments"]
        assert ("rms_norm" in segment["dispatches"]) == (columns == 8)


@pytest.mark.parametrize("enabled", [True, False])
def test_compiling_leaves_the_cycle_collector_as_it_was(enabled):
    seen = []
    program = gc.compile(lambda x: seen.append(collector.isenabled()) or x + 1)
    (collector.enable if enabled else collector.disable)()
    try:
        program(ramp(3))
        assert [*seen, collector.isenabled()] == [enabled] * 2
    finally:
        collector.enable()


def test_bitwise_operators_on_an_extent_pin_it():
    def function(x):
        n = x.shape[0]
        return x + ((n | 1) + (n & 6) + (3 ^ n) + (n >> 1) + (1 << n)) + (n << x)

    program = gc.compile(function)
    for n in 3, 4, 5, 4:
        x = np.arange(n, dtype=np.int32)
        assert program(x).numpy().tolist() == function(x).tolist()
    assert not any("failed" in x["reason"] for x in program.describe()["compilations"])
