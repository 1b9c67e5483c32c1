"""The arguments that every random program takes, and series of sizes for them."""

from typing import NamedTuple

import numpy as np

import gcops as gc
from gcops.core.shapes import round_up

FEATURES, CHANNELS, VOCABULARY = 8, 4, 11
LENGTH_THRESHOLDS = (16, 32, 64, 128, 256)
SIDE_THRESHOLDS = (16, 32)


class Sizes(NamedTuple):
    batch: int
    length: int
    past: int
    height: int
    width: int


# Each argument's axes: a field of Sizes, or a fixed extent.
AXES = {
    "x": ("batch", "length", FEATURES),
    "past": ("batch", "past", FEATURES),
    "image": ("batch", CHANNELS, "height", "width"),
    "ids": ("batch", "length"),
}


def arguments(sizes, seed=0):
    rng, arrays = np.random.default_rng([seed, *sizes]), {}
    for name, axes in AXES.items():
        shape = [getattr(sizes, axis) if isinstance(axis, str) else axis for axis in axes]
        if name == "ids":
            arrays[name] = rng.integers(0, VOCABULARY, shape)
        else:
            arrays[name] = rng.uniform(-1, 1, shape).astype(np.float32)
    return arrays


def _part_of_a_buffer(x):
    """As a cache of fixed capacity is: its strides stay the same while its extents change."""
    capacity = [n if n in (FEATURES, CHANNELS) else round_up(n + 1, 64) for n in x.shape[1:]]
    whole = np.zeros((len(x), *capacity), x.dtype)
    part = tuple(map(slice, x.shape))
    whole[part] = x
    return gc.asarray(whole)[part]


FORMS = {
    "NumPy": np.copy,
    "Tensor": gc.asarray,
    "part of a buffer": _part_of_a_buffer,
    "padded": lambda x: gc.asarray(x, padding=1),
}


def draw_forms(rng, names):
    return {name: rng.choices(list(FORMS), weights=[10, 10, 2, 1])[0] for name in names}


def probes(tied):
    """Sizes at which a program must work. In a tied one, `past` is as long as `x`."""
    return [Sizes(2, 7, 7 if tied else 5, 9, 11), Sizes(3, 10, 10 if tied else 13, 12, 6)]


def draw_series(rng, tied, calls=14):
    """Mostly steps to nearby sizes, which one trace should serve, and some that leave its class."""
    varying = ["length", "past", "height", "width", "batch"]
    varying = [name for name in varying if rng.random() < (0.5 if name == "batch" else 0.85)]
    sizes = Sizes(rng.choice([1, 2, 3]), *(rng.randint(5, 14) for _ in range(4)))
    if rng.random() < 0.3:
        sizes = sizes._replace(past=sizes.length, width=sizes.height)
    series = []
    while len(series) < calls:
        for name in varying:
            low, high = (2, 4) if name == "batch" else (5, 300)
            step = rng.choice([-1, 0, 1, 1, 2])
            sizes = sizes._replace(**{name: min(max(getattr(sizes, name) + step, low), high)})
        if tied:
            sizes = sizes._replace(past=sizes.length)
        if not series or rng.random() < 0.6:
            series.append(sizes)
        elif rng.random() < 0.2:
            sizes = _near_a_threshold(rng, sizes)
        else:
            series.append(_unusual(rng, sizes, series))
    return series


def _near_a_threshold(rng, sizes):
    length, side = (rng.choice(x) - rng.randint(0, 3) for x in (LENGTH_THRESHOLDS, SIDE_THRESHOLDS))
    return sizes._replace(**{rng.choice(["length", "past"]): length, "width": side})


def _unusual(rng, sizes, earlier):
    name = rng.choice(Sizes._fields)
    return rng.choice(
        [
            rng.choice(earlier),
            rng.choice(earlier),
            sizes._replace(**{name: 0}),
            sizes._replace(**{name: 1}),
            sizes._replace(**{name: rng.choice([2, 3, 4])}),
            sizes._replace(past=1),
            sizes._replace(past=sizes.length + 1),
            sizes._replace(past=sizes.length, height=sizes.width),
        ]
    )
