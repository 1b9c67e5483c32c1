"""Draws a program from a seed, with no device."""

import random
import re
from typing import NamedTuple

import numpy as np

import gcops as gc
from random_programs.bounds import BoundingBackend, UndefinedError, is_writable
from random_programs.draft import DATA_SETS, Draft
from random_programs.memory_rules import READ_BACKS, VIEWS, WRITES
from random_programs.pattern_rules import HALF_PRECISION, PATTERNS
from random_programs.program import Call, Expected, Program, run
from random_programs.value_rules import ARITHMETIC, DTYPES, FLOATS, OTHERS, ROUNDING

# Few shapes, so that programs share pipelines.
SHAPES = [(4, 4), (2, 4, 4), (3, 5), (1, 4, 4, 4)]
IMAGE_SHAPES = [(2, 4, 4), (1, 4, 4, 4), (2, 2, 3, 3)]
RULES = [*VIEWS, *WRITES, *READ_BACKS, *ARITHMETIC, *ROUNDING, *OTHERS, *PATTERNS]


class Theme(NamedTuple):
    """Short programs reach a fault only if related rules meet, so each favours a few."""

    rules: list
    dtypes: tuple[str, ...]
    data: tuple[str, ...]
    shapes: list = SHAPES
    precision: str = "fp32"


MOSTLY_SINGLE = (*FLOATS, "float16", "float32", "float32", "float32")
THEMES = [
    Theme(VIEWS + WRITES * 2, DTYPES + ("float32",) * 10, ("quarters",)),
    Theme(WRITES + READ_BACKS * 2, DTYPES + ("float32",) * 10, ("quarters",)),
    Theme(ARITHMETIC + OTHERS + VIEWS, DTYPES, ("special", "special", "fractions")),
    Theme(ARITHMETIC + ROUNDING * 2, (*FLOATS, "float16"), ("special", "special", "fractions")),
    Theme(PATTERNS, MOSTLY_SINGLE, ("quarters", "fractions"), IMAGE_SHAPES),
    Theme(PATTERNS, MOSTLY_SINGLE, ("quarters", "fractions", "special"), IMAGE_SHAPES),
    Theme(PATTERNS + HALF_PRECISION * 5, ("float32",), ("fractions",), IMAGE_SHAPES, "fp16"),
]


class Layout(NamedTuple):
    """How the two arguments are made from the caller's tensors."""

    first: str = ""
    second: str = ""
    extra_rows: int = 0
    padding: int | None = None


LAYOUTS = [
    *[Layout()] * 3,
    Layout("[:-1]", "[1:]", extra_rows=1),
    Layout("", "[..., ::-1]"),
    Layout(padding=1),
]
# The tensors behind the two arguments. The function closes over `state`.
ALIASING = {
    ("x", "x"): "one tensor behind both arguments",
    ("state", "y"): "closed-over argument",
    ("x", "state"): "closed-over argument",
}


def draw(seed):
    """A program that is well defined in all its calls, with what NumPy gives for each."""
    choices = random.Random(seed)
    theme = choices.choice(THEMES)
    while True:
        try:
            program = _draw(seed, theme, choices)
            _add_expected(program)
        except (UndefinedError, gc.GcopsError):
            continue  # the statements were tried on the first call's data and branches only
        return program


def _draw(seed, theme, choices):
    d = Draft(choices, theme.precision, choices.choice(theme.data))
    layout, dtype = d.one(*LAYOUTS), d.one(*theme.dtypes)
    rows, *inner = d.one(*theme.shapes)

    def data():
        return d.array(d.sample((rows + layout.extra_rows, *inner), dtype))

    def tensor():
        return f"tensor({data()}, padding=1)" if layout.padding else f"tensor({data()})"

    d.closed_over += [f"state = {tensor()}", f"part = state{d.one('[0]', '[..., 1:]', '[::-1]')}"]
    preparations = [[f"x = {tensor()}", f"y = {tensor()}"] for _ in range(DATA_SETS)]
    with d.backend.active():
        first_call = [*preparations[0], f"a = x{layout.first}", f"b = y{layout.second}"]
        exec("\n".join(d.closed_over + first_call), d.names)
        for name in ("part", "state", "b", "a"):
            d.names[name].memory.origin = "argument" if name in ("a", "b") else "closed-over tensor"
            d.offer(name)
        operations = choices.randint(5, 9)
        while d.backend.operations < operations:
            _try_rule(d, d.one(*theme.rules) if d.chance(0.75) else d.one(*RULES))
    results = _choose_results(d)
    d.body.append(f"return [{', '.join(results)}]")

    calls = []
    # The last call repeats the first one's arguments, and so mostly replays its branches.
    for n in (*range(DATA_SETS), 0):
        first, second = bases = d.one(*ALIASING) if d.chance(0.35) else ("x", "y")
        if bases in ALIASING:
            d.kinds.add(ALIASING[bases])
        if first == second and layout.extra_rows:
            d.kinds.add("overlapping arguments")
        arguments = [first + layout.first, second + layout.second]
        arguments += [sets[n] for sets in d.extra_arguments.values()]
        update = [f"copy_into(state, {data()})"] if calls and d.chance(0.5) else []
        overwritten = d.random.randrange(len(results))
        can_write = results[overwritten] in d.host_results or is_writable(
            results[overwritten].tensor
        )
        if not (can_write and d.chance(0.4)):
            overwritten = None
        calls.append(Call(preparations[n] + update, ", ".join(arguments), overwritten))

    parameters = ["a", "b", *d.extra_arguments]
    program = Program(seed, theme.precision, {}, d.closed_over, parameters, d.body, calls, d.kinds)
    named = set(re.findall(r"\bk\d+", str(program)))
    program.arrays = {name: x for name, x in d.arrays.items() if name in named}
    program.kinds.add(theme.precision)
    for x in d.values:
        program.kinds |= _kinds_of_values(x.tensor.elements)
    return program


def _kinds_of_values(x):
    if x.dtype.kind != "f":
        return {str(x.dtype)}
    finfo = np.finfo(x.dtype)
    found = {
        "NaN": np.isnan(x),
        "infinity": np.isinf(x),
        "negative zero": (x == 0) & np.signbit(x),
        "largest float": abs(x) == finfo.max,
        "subnormal": (x != 0) & (abs(x) < finfo.smallest_normal),
    }
    return {str(x.dtype), *(kind for kind, where in found.items() if where.any())}


def _try_rule(d, rule):
    """Takes the rule's statements back if one of them is refused, or is not well defined."""
    statements, values, operations = len(d.body), len(d.values), d.backend.operations
    kinds, extra_arguments = set(d.kinds), dict(d.extra_arguments)
    try:
        rule(d)
        d.kinds.add(rule.__name__.replace("_", " "))
    except (UndefinedError, gc.GcopsError):
        del d.body[statements:], d.values[values:]
        d.kinds, d.extra_arguments, d.backend.operations = kinds, extra_arguments, operations


def _choose_results(d):
    """Most ends of the graph, and now and then a value that is also read, or the caller's own."""
    mentions = re.findall(r"\w+", "\n".join(d.body))
    ends = [x for x in d.values if x.startswith("v") and mentions.count(x) == 1]
    results = [x for x in d.values if d.chance(0.9 if x in ends else 0.08)] or d.values[-1:]
    if d.chance(0.1):
        results.append(d.one(*results))
    if any(x.origin in ("argument", "closed-over tensor") for x in results):
        d.kinds.add("result aliases the caller's tensor")
    if len({id(x.tensor.memory) for x in results}) < len(results):
        d.kinds.add("results alias each other")
    return results + d.host_results


def _add_expected(program):
    backend, paths = BoundingBackend(program.precision), set()
    with backend.active():
        for label, x in run(program):
            program.expected[label] = _expected(x)
            if backend.read_backs:
                paths.add(tuple(backend.read_backs))
                backend.read_backs.clear()
    if len(paths) > 1:
        program.kinds.add("read-backs differ between calls")


def _expected(x):
    if isinstance(x, np.ndarray):
        return Expected(x.copy(), np.zeros(x.shape), padded=False)
    padded = bool(x.padding) and np.isfinite(x.with_padding().bounds).all()
    x = x.with_padding() if padded else x
    return Expected(x.elements.copy(), x.bounds.copy(), padded)
