"""Compiled means eager, for random programs. tests/random_programs draws and checks them."""

import collections
import functools

import numpy as np
import pytest
from random_programs import NumpyBackend, check, check_on_numpy, draw
from random_programs.drawing import RULES
from random_programs.pattern_rules import HALF_PRECISION
from random_programs.value_rules import DTYPES

import gcops as gc
from gcops.core.tuning import GPU

QUICK_SEEDS, EXTENDED_SEEDS, SLOW_SEEDS = 6, 200, 2000
SEEDS = [
    *range(QUICK_SEEDS),
    *(pytest.param(n, marks=pytest.mark.extended) for n in range(QUICK_SEEDS, EXTENDED_SEEDS)),
    *(pytest.param(n, marks=pytest.mark.slow) for n in range(EXTENDED_SEEDS, SLOW_SEEDS)),
]
ORIGINS = ("intermediate", "argument", "closed-over tensor")
KINDS = {
    *(rule.__name__.replace("_", " ") for rule in RULES + HALF_PRECISION),
    *(f"write to {origin}" for origin in (*ORIGINS, "constant")),
    *(f"read-back of {origin}" for origin in ORIGINS),
    *("write through a view", "write inside a pattern", "copy_into", "add_into", "add_by_kernel"),
    "read-backs differ between calls",
    *("one tensor behind both arguments", "overlapping arguments", "closed-over argument"),
    *("result aliases the caller's tensor", "results alias each other"),
    *("NaN", "infinity", "negative zero", "largest float", "subnormal"),
    *("fp32", "fp16"),
    *DTYPES,
}


@pytest.mark.parametrize("seed", SEEDS)
def test_compiled_agrees_with_eager(seed, pretend, request):
    if seed % 2:
        pretend(tuning=GPU)
    check(draw(seed), kernels=not request.config.getoption("--no-tools"))


@pytest.mark.parametrize(
    "seeds",
    [
        range(100),
        (8621, 11885, 13819, 13969, 14858, 18951, 409211),  # kinds that are rarely drawn
        pytest.param(range(100, 1000), marks=pytest.mark.extended),
        *(
            pytest.param(range(n, n + 1000), marks=pytest.mark.slow)
            for n in range(1000, 20000, 1000)
        ),
    ],
    ids=str,
)
def test_the_passes_agree_with_eager_on_numpy(seeds):
    for seed in seeds:
        check_on_numpy(seed)


@pytest.fixture(scope="module")
def programs():
    """Those of the quick and extended tiers."""
    return [draw(seed) for seed in range(EXTENDED_SEEDS)]


def test_a_seed_gives_one_program():
    assert draw(7).listing() == draw(7).listing() != draw(8).listing()


@pytest.mark.extended
def test_each_kind_is_drawn_often(programs):
    counts = collections.Counter(kind for program in programs for kind in program.kinds)
    assert {kind: counts[kind] for kind in KINDS if counts[kind] < 3} == {}


# Compilers that each make one classic mistake, as variants of the NumPy backend.


class MergesSubexpressions(NumpyBackend):
    """Reuses a result, whatever has been written since."""

    def __init__(self):
        self.apply_once = functools.cache(super().apply)

    def apply(self, op, inputs, device=None):
        return (super().apply if op.writes else self.apply_once)(op, tuple(inputs))


class CopiesViews(NumpyBackend):
    def apply(self, op, inputs, device=None):
        outputs = super().apply(op, inputs)
        return super().apply(gc.ops.Copy(), outputs) if op.name == "slice" else outputs


class FoldsTimesZero(NumpyBackend):
    def compute(self, op, inputs, targets):
        super().compute(op, inputs, targets)
        if op.name == "multiply" and not inputs[1].elements.any():
            targets[0].elements[np.isnan(targets[0].elements)] = 0


class NarrowsEverything(NumpyBackend):
    def compute(self, op, inputs, targets):
        super().compute(op, inputs, targets)
        if targets[0].dtype == np.float32 and not op.writes:
            targets[0].elements[...] = targets[0].elements.astype(np.float16)


def running_on(backend):
    def call(function, *arguments):
        with backend().active():
            return function(*arguments)

    return lambda function, *examples, precision: functools.partial(call, function)


def count_failures(programs, compile):
    failures = 0
    with NumpyBackend().active():
        for program in programs:
            try:
                check(program, compile=compile)
            except AssertionError:
                failures += 1
    return failures


@pytest.mark.extended
def test_a_faithful_compiler_passes(programs):
    assert count_failures(programs, running_on(NumpyBackend)) == 0


@pytest.mark.extended
@pytest.mark.parametrize(
    ("backend", "precision"),
    [
        (MergesSubexpressions, "fp32"),
        (CopiesViews, "fp32"),
        (FoldsTimesZero, "fp32"),
        (NarrowsEverything, "fp16"),
    ],
)
def test_a_faulty_compiler_is_caught(programs, backend, precision):
    chosen = [program for program in programs if program.precision == precision]
    assert count_failures(chosen, running_on(backend)) >= 2
