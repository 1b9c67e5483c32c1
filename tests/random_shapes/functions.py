"""Random Python functions that use shapes as users do."""

import functools
import math
import random

import numpy as np
from random_programs import NumpyBackend
from random_programs.writes import add_into

import gcops as gc
from random_shapes.drawing import WEIGHTS, Case, draw_lines, parameters_and_results
from random_shapes.series import draw_forms, draw_series

# Only the arguments' own values are compared or sorted by, so rounding never decides anything.
TEMPLATES = {
    "elementwise": "gc.tanh({a}) * 2 + 1",
    "broadcast": "{a} + {b}",
    "residual": "gc.gelu({a}) * {b} - {c}",
    "x and past": "x * past",
    "outer sum": "gc.expand_dims({a}, {i}) + gc.expand_dims({a}, {j} + 1)",
    "broadcast_to": "gc.broadcast_to({a}, (x.shape[0], *{a}.shape))",
    "where": "gc.where(gc.expand_dims(ids, -1) > {n}, {a}, 0.5)",
    "flatten": "gc.reshape({a}, (-1,))",
    "reshape with -1": "gc.reshape({a}, ({a}.shape[{i}], -1))",
    "reshape in pairs": "gc.reshape({a}, (-1, 2))",
    "reshape by product": "gc.reshape({a}, ({a}.shape[0] * {a}.shape[1], *{a}.shape[2:]))",
    "reshape like": "gc.reshape({a}, {b}.shape)",
    "split heads": "heads({a})",
    "transpose": "swapped({a}, {i}, {j})",
    "slice": "sliced({a}, {i}, {k}, {l})",
    "slice from": "sliced({a}, {i}, {k}, None)",
    "slice with a step": "sliced({a}, {i}, None, None, {n})",
    "slice backwards": "sliced({a}, {i}, {k}, None, -{n})",
    "slice by an extent": "sliced({a}, {i}, None, {b}.shape[-2] - {n})",
    "second half": "sliced({a}, {i}, {a}.shape[{i}] // 2, None)",
    "differences": "sliced({a}, {i}, 1, None) - sliced({a}, {i}, None, -1)",
    "last row": "{a}[:, -1]",
    "fixed row": "{a}[:, {n}]",
    "positions": "{a} + gc.index(POSITIONS, slice({a}.shape[-2]))",
    "split": "gc.split({a}, [{n}], {i})[1]",
    "concat": "gc.concat([{a}, {b}], {i})",
    "past plus new": "gc.concat([past, {a}], 1)",
    "stack": "gc.stack([{a}, {b}], {i})",
    "flip": "gc.flip({a}, {i})",
    "tile": "gc.tile({a}, ({n}, 1))",
    "pad": "gc.pad({a}, widths({a}, {i}, {n}, 1))",
    "pad by reflection": "gc.pad({a}, widths({a}, {i}, 1, {n}), 'reflect')",
    "pad to a multiple": "gc.pad({a}, widths({a}, {i}, 0, -{a}.shape[{i}] % 4))",
    "triangle": "gc.tril({a}, {a}.shape[-1] - {a}.shape[-2])",
    "arange": "{a} + gc.astype(gc.arange({a}.shape[-1]) % 5, gc.float32)",
    "arange from an extent": "gc.astype(gc.arange(past.shape[1], {a}.size, {n}) % 7, gc.float32)",
    "zeros": "gc.concat([gc.zeros({a}.shape), {a}], {i})",
    "full": "gc.full(({a}.shape[{i}] + 1, {n}), {b}.shape[-1] % 9)",
    "times an extent": "{a} * ({b}.shape[-1] % 3)",
    "square root of an extent": "{a} / math.sqrt({a}.shape[-1] + 1)",
    "shape as a tensor": "gc.astype(gc.shape({a}) % 13, gc.float32)",
    "sum over an extent": "gc.sum({a}, {i}) / {a}.shape[{i}]",
    "mean": "{a} - gc.mean({a}, {i}, keepdims=True)",
    "mean of all": "gc.mean({a})",
    "max": "gc.max({a}, tuple({{{i}, {j}}}))",
    "argmax": "gc.astype(gc.argmax(x, {i} % 3) % 5, gc.float32)",
    "cumulative sum": "gc.cumulative_sum({a}, {i}) / {a}.shape[{i}]",
    "sort": "gc.sort({a}, {i})",
    "top_k": "gc.top_k({a}, {n}, {i})[0]",
    "softmax": "gc.softmax({a}, {i})",
    "log_softmax": "gc.log_softmax({a})",
    "layer_norm": "gc.layer_norm({a}, epsilon=0.1)",
    "rms_norm": "gc.rms_norm({a} + {b}, VECTOR, epsilon=0.1)",
    "group_norm": "gc.group_norm({a}, 2, epsilon=0.1)",
    "linear": "gc.relu({a} @ MATRIX + VECTOR)",
    "scores": "{a} @ gc.matrix_transpose({b}) / {a}.shape[-1]",
    "matmul over a length": "gc.matrix_transpose({a}) @ {b} / {a}.shape[-2]",
    "attention": "gc.attention(heads({a}), heads({b}), heads({b}))",
    "causal attention": "gc.attention({a}, {a}, {b}, causal=True)",
    "masked attention": "gc.attention({a}, x, x, mask=gc.astype(ids[:, None] % 3, gc.float32))",
    "spelled-out attention": "gc.softmax({a} @ gc.matrix_transpose({b}) * 0.1) @ {b}",
    "conv": "gc.relu(gc.conv({a}, FILTERS, pads=1))",
    "strided conv": "gc.conv({a}, FILTERS, strides=2)",
    "pointwise conv": "gc.conv({a}, POINTWISE) + {a}",
    "depthwise conv": "gc.conv({a}, DEPTHWISE, pads=1, groups=4)",
    "conv over a length": "gc.conv(gc.matrix_transpose({a}), FILTERS_1D, pads=1)",
    "conv_transpose": "gc.conv_transpose({a}, FILTERS, strides=2)",
    "max_pool": "gc.max_pool({a}, (2, 2), ceil_mode={n} > 2)",
    "average_pool": "gc.average_pool({a}, (3, 3), strides={n}, pads=1)",
    "resize": "gc.resize({a}, sizes=({a}.shape[2] * 2, {a}.shape[3] + 1), axes=(2, 3))",
    "embedding": "gc.take(TABLE, ids, 0)",
    "take": "gc.take({a}, gc.arange(0, {a}.shape[{i}], 2), {i})",
    "nonzero": "gc.take(gc.reshape({a}, (-1,)), gc.nonzero(gc.reshape(ids, (-1,)) > 3)[0])",
    "rows by nonzero": "gc.take({a}, gc.nonzero(ids[0] > {n})[0], 1)",
    "count read back": "sliced({a}, {i}, None, int(gc.sum(ids % 2)))",
    "branch on a value": "{a} * 2 if gc.sum(ids) % 2 == 0 else gc.flip({a})",
    "branch on a size": "{a} + 1 if {a}.shape[{i}] > 8 else -{a}",
    "branch on parity": "{a} if {a}.shape[{i}] % 2 else sliced({a}, {i}, 1, None)",
    "branch on equality": "{a} * 2 if x.shape[1] == past.shape[1] else {a} - 1",
    "smaller extent": "sliced({a}, {i}, None, min(x.shape[1], past.shape[1]))",
    "loop over the batch": "gc.stack([row * 2 for row in x])",
    "scan": "gc.scan(lambda c, row: (gc.tanh(c + row) / 2, c), gc.zeros({a}.shape[1:]), {a})[1]",
    "while_loop": "repeated(lambda y: gc.tanh(y + {b}) / 2, {a}, x.shape[1] % 5)",
    "write to a copy": "added(gc.copy({a}), {i})",
    "write to an argument": "added(past, 1)",
}


def heads(x):
    batch, length, features = x.shape
    return gc.permute_dims(gc.reshape(x, (batch, length, 2, features // 2)), (0, 2, 1, 3))


def swapped(x, i, j):
    axes = list(range(x.ndim))
    axes[i], axes[j] = axes[j], axes[i]
    return gc.permute_dims(x, axes)


def sliced(x, axis, *bounds):
    return x[(slice(None),) * axis + (slice(*bounds),)]


def widths(x, axis, before, after):
    return [(before, after) if n == axis else (0, 0) for n in range(x.ndim)]


def repeated(function, x, count):
    start = gc.zeros((), gc.int32), x
    return gc.while_loop(lambda c: c[0] < count, lambda c: (c[0] + 1, function(c[1])), start)[1]


def added(x, axis):
    """Adds 1 in place to all of `x` but its first row."""
    rest = sliced(x, axis, 1, None)
    add_into(rest, gc.ones(rest.shape))
    return x


HELPERS = {x.__name__: x for x in (heads, swapped, sliced, widths, repeated, added, math)}


def as_function(lines, parameters, results):
    body = "\n    ".join([*map(str, lines), f"return [{', '.join(results)}]"])
    namespace = {"gc": gc, **HELPERS, **WEIGHTS}
    exec(f"def function({', '.join(parameters)}):\n    {body}", namespace)
    return namespace["function"]


def _evaluate(lines, arguments):
    function = as_function(lines, arguments, [lines[-1].name])
    with NumpyBackend().active(), np.errstate(all="ignore"):
        try:
            return function(*map(gc.asarray, arguments.values()))[0].numpy()
        except (gc.GcopsError, IndexError, ValueError):
            return None


def _open(function, precision):
    program = gc.compile(function, precision=precision)
    return lambda arguments: program(*arguments.values()), program.describe


def draw_function(seed, templates=TEMPLATES):
    rng = random.Random(seed)
    tied, precision = rng.random() < 0.3, "fp16" if rng.random() < 0.2 else "fp32"
    lines = draw_lines(rng, templates, tied, _evaluate)
    parameters, results = parameters_and_results(rng, lines)
    forms = draw_forms(rng, parameters)
    opener = functools.partial(_open, as_function(lines, parameters, results), precision)
    return Case(opener, lines, results, precision, draw_series(rng, tied), forms)
