"""Draws a program's lines from templates, and keeps those that work at two sizes.

In a template, {a}, {b} and {c} are earlier values, {i} and {j} are axes of {a}, {n} is a small
positive number, and {k} and {l} are slice bounds, which may be negative or out of range.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from random_shapes.series import AXES, CHANNELS, FEATURES, VOCABULARY, Sizes, arguments, probes

MAX_ATTEMPTS = 20  # to find operands that suit a template
MAX_MAGNITUDE = 16  # keeps rounding errors small beside the tolerance
MAX_SIZE = 4000  # of a value at the probes, so that long inputs still run quickly

_rng = np.random.default_rng(0)
WEIGHTS = {
    name: _rng.uniform(-0.5, 0.5, shape).astype(np.float32)
    for name, shape in {
        "MATRIX": (FEATURES, FEATURES),
        "VECTOR": (FEATURES,),
        "TABLE": (VOCABULARY, FEATURES),
        "POSITIONS": (40, FEATURES),
        "FILTERS": (CHANNELS, CHANNELS, 3, 3),
        "POINTWISE": (CHANNELS, CHANNELS, 1, 1),
        "DEPTHWISE": (CHANNELS, 1, 3, 3),
        "FILTERS_1D": (FEATURES, FEATURES, 3),
    }.items()
}


class Line(NamedTuple):
    kind: str
    name: str
    expression: str

    def __str__(self):
        return f"{self.name} = {self.expression}"


class Case(NamedTuple):
    """`open()` compiles anew. It gives a function of a dict of arguments, and its `describe`."""

    open: Callable
    lines: list[Line]
    results: list[str]
    precision: str
    series: list[Sizes]
    forms: dict[str, str]  # in which each parameter is passed

    def listing(self):
        header = f"{self.precision}, of {self.forms}:"
        return "\n    ".join([header, *map(str, self.lines), f"return {', '.join(self.results)}"])


def draw_lines(rng, templates, tied, evaluate):
    """`evaluate(lines, arguments)` gives the last line's value, or None if it is an error."""
    examples = [arguments(sizes) for sizes in probes(tied)]
    ranks = {name: len(axes) for name, axes in AXES.items() if name != "ids"}
    lines, count = [], rng.randint(2, 6)
    while len(lines) < count:
        kind = rng.choice(list(templates))
        for _ in range(MAX_ATTEMPTS):
            line = Line(kind, f"v{len(lines)}", _filled(rng, templates[kind], ranks))
            values = (evaluate([*lines, line], example) for example in examples)
            if _is_tame(first := next(values)) and all(map(_is_tame, values)):
                lines.append(line)
                ranks[line.name] = first.ndim
                break
    return lines


def _filled(rng, template, ranks):
    names = list(ranks)
    a, b, c = (names[-1] if rng.random() < 0.4 else rng.choice(names) for _ in range(3))
    i, j = (rng.randrange(max(ranks[a], 1)) for _ in range(2))
    bounds = {name: rng.choice([-1000, -9, -3, -1, 0, 1, 2, 8, 1000]) for name in "kl"}
    return template.format(a=a, b=b, c=c, i=i, j=j, n=rng.randint(1, 4), **bounds)


def _is_tame(value):
    if value is None or value.dtype != np.float32 or not 0 < value.size <= MAX_SIZE:
        return False
    return value.ndim <= 5 and bool(np.all(abs(value) <= MAX_MAGNITUDE))


def names_in(lines):
    return {name for line in lines for name in re.findall(r"\w+", line.expression)}


def parameters_and_results(rng, lines):
    used = names_in(lines)
    results = [line.name for line in lines if line.name not in used or rng.random() < 0.2]
    return [name for name in AXES if name in used], results
