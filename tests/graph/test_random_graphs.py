"""Random graphs, rich in what the passes rewrite: compiled, eager and reference must agree."""

import math
from typing import NamedTuple

import numpy as np
import pytest

import gcops as gc
from gcops.core.tuning import GPU

SHAPES = [(2, 4, 6, 6), (1, 3, 5, 8), (2, 8, 8), (4, 12), (1, 8, 4, 4)]
STEPS = 12


class Draw:
    """Attributes and constants. Constants are quarters, so that sums and products stay exact."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def one(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def array(self, *shape):
        return np.asarray(self.rng.integers(-6, 7, shape) / 4, np.float32)

    def axis(self, x):
        return int(self.rng.integers(-x.ndim, max(x.ndim, 1)))

    def beside(self, x):
        """A number, or an array that broadcasts with `x`."""
        channels = (*x.shape[1:2], *[1] * (x.ndim - 2))
        shape = self.one((), (), x.shape[-1:], channels, x.shape, (1,) * (x.ndim + 1))
        return self.array(*shape) if shape else self.one(0.5, 2.0, -1.0, 0.0, 1.0)

    def key(self, x):
        parts = (
            slice(None),
            slice(None),
            slice(1, None),
            slice(None, None, 2),
            slice(None, None, -1),
        )
        return tuple(self.one(*parts) for _ in x.shape)


def convolution(o, d, x, y):
    groups, side = d.one(1, 1, x.shape[1]), d.one(1, 3)
    count = groups * d.one(1, 2, 4)
    weights = d.array(count, x.shape[1] // groups, *[side] * (x.ndim - 2))
    bias = d.one(None, d.array(count))
    return o.conv(x, weights, bias, d.one(1, 1, 2), side // 2, groups=groups)


def dense_block(o, d, x, y):
    parts = [o.relu(x)]
    for _ in range(2):
        joined = o.concat(parts, axis=1)
        parts.append(o.conv(joined, d.array(2, joined.shape[1], *[1] * (x.ndim - 2))))
    return o.concat(parts, axis=1)


def gelu_spelled_out(o, d, x, y):
    rise = o.add(o.erf(o.divide(x, d.one(math.sqrt(2), math.sqrt(2), 1.5))), 1.0)
    return o.multiply(o.multiply(d.one(x, x, y), rise), 0.5)


def layer_norm_spelled_out(o, d, x, y):
    centred = o.subtract(x, o.mean(d.one(x, x, y), d.one(-1, -1, 0), keepdims=True))
    variance = o.mean(o.multiply(centred, centred), d.one(-1, -1, 0), keepdims=True)
    normed = o.divide(centred, o.sqrt(o.add(variance, 0.125)))
    return o.add(o.multiply(normed, d.beside(x)), d.beside(x))


def attention_spelled_out(o, d, x, y):
    scores = o.matmul(o.multiply(x, d.one(0.5, 1.0)), o.matrix_transpose(y))
    scores = o.divide(scores, d.one(4.0, -8.0))
    scores = o.add(d.beside(scores), scores) if d.one(True, False) else scores
    return o.matmul(o.softmax(scores, d.one(-1, -1, -2)), y)


def normalization(o, d, x, y):
    mean, variance, scale, bias = (d.array(x.shape[1]) for _ in range(4))
    return o.batch_norm(x, mean, abs(variance) + 1, scale, bias)


# Each takes the functions (gc or gc.reference), a Draw, and two earlier values.
EXACT = [
    lambda o, d, x, y: d.one(o.add, o.subtract, o.multiply, o.maximum)(x, y),
    lambda o, d, x, y: d.one(o.add, o.subtract, o.multiply)(
        *d.one(list, reversed)([x, d.beside(x)])
    ),
    lambda o, d, x, y: d.one(o.relu, o.negative, o.abs, o.copy)(x),
    lambda o, d, x, y: o.clip(x, -1.0, 1.5),
    lambda o, d, x, y: o.concat(d.one([x, y], [y, x, y], [o.relu(x), o.abs(y)]), axis=d.axis(x)),
    lambda o, d, x, y: o.depth_concat([o.negative(x), y]),
    lambda o, d, x, y: o.index(x, d.key(x)),
    lambda o, d, x, y: o.permute_dims(x, tuple(d.rng.permutation(x.ndim).tolist())),
    lambda o, d, x, y: o.reshape(x, d.one((-1, x.shape[-1]), (x.shape[0], 2, -1), y.shape)),
    lambda o, d, x, y: o.broadcast_to(x, (2, *x.shape)),
    lambda o, d, x, y: o.pad(x, 1, d.one("constant", "edge")),
    lambda o, d, x, y: o.asarray(x, padding=1),
    lambda o, d, x, y: o.take(x, np.int32([1, 0, 0]), axis=d.axis(x)),
    lambda o, d, x, y: d.one(o.sum, o.max)(x, d.axis(x), keepdims=d.one(True, False)),
    lambda o, d, x, y: o.cumulative_sum(x, axis=d.axis(x)),
    lambda o, d, x, y: o.max_pool(x, (2, 2)),
    lambda o, d, x, y: o.matmul(x, d.one(d.array(x.shape[-1], x.shape[-1]), o.matrix_transpose(y))),
    lambda o, d, x, y: o.linear(x, d.array(8, x.shape[-1]), d.array(8)),
    convolution,
    convolution,
    dense_block,
]
ROUNDING = [
    lambda o, d, x, y: d.one(o.sigmoid, o.tanh, o.gelu, o.softmax)(x),
    lambda o, d, x, y: o.average_pool(x, (3, 3), pads=1),
    gelu_spelled_out,
    layer_norm_spelled_out,
    attention_spelled_out,
    normalization,
]
# A last bit would change these results by far, so they take only exact values.
JUMPING = [
    lambda o, d, x, y: o.where(o.less(x, y), x, d.beside(x)),
    lambda o, d, x, y: o.add(o.astype(o.astype(x, d.one("i4", "?", "f2")), x.dtype), y),
    lambda o, d, x, y: o.top_k(x, 2, d.axis(x))[0],
    lambda o, d, x, y: o.astype(o.argmax(x, d.axis(x), keepdims=True), x.dtype),
    lambda o, d, x, y: o.negative(y) if float(o.sum(x)) > 0 else o.relu(y),
]


class Step(NamedTuple):
    function: object
    seed: int
    operands: tuple[int, int]

    def __call__(self, ops, values):
        return self.function(ops, Draw(self.seed), *(values[n] for n in self.operands))

    def __repr__(self):
        return f"line {self.function.__code__.co_firstlineno} on {self.operands}"


def random_steps(draw, inputs):
    """Tries steps on the reference, and keeps those that it takes and whose values stay modest."""
    steps, values, exact = [], list(inputs), [True] * len(inputs)
    while len(steps) < STEPS:
        last = len(values) - 1
        first = draw.one(last, last, int(draw.rng.integers(len(values))))
        second = draw.one(*(n for n, x in enumerate(values) if x.ndim == values[first].ndim))
        are_exact = exact[first] and exact[second]
        function = draw.one(*EXACT, *EXACT[:3] * 3, *ROUNDING, *JUMPING * are_exact)
        step = Step(function, int(draw.rng.integers(1 << 30)), (first, second))
        try:
            result = step(gc.reference, values)
        except (gc.GcopsError, IndexError):
            continue
        if result.ndim >= 2 and 4 <= result.size <= 4096 and abs(result).max() < 200:
            steps.append(step)
            values.append(result)
            exact.append(are_exact and function not in ROUNDING and not (result * 64 % 1).any())
    return steps


def check_graph(seed):
    draw = Draw(seed)
    shape = draw.one(*SHAPES)
    inputs = [draw.array(*shape) for _ in range(2)]
    steps = random_steps(draw, inputs)
    # Most ends of the graph are returned, and now and then a value that is also read.
    read = {n for step in steps for n in step.operands}
    chances = [0.1 if n in read else 0.8 for n in range(STEPS + 1)]
    returned = [*np.flatnonzero(draw.rng.random(STEPS + 1) < chances), -1]

    def graph(ops, *values):
        for step in steps:
            values += (step(ops, values),)
        return [values[n] for n in returned]

    given = [inputs[0], gc.asarray(inputs[1], padding=draw.one(None, 1))]
    program = gc.compile(lambda *values: graph(gc, *values), *given)
    runs = {"eager": graph(gc, *given), "compiled": program(*given), "again": program(*given)}
    for how, results in runs.items():
        for n, got, want in zip(returned, results, graph(gc.reference, *inputs), strict=True):
            margin = 1e-4 * max(abs(want).max(), 1)
            message = f"value {n}, {how}, of {dict(enumerate(steps, 2))}"
            np.testing.assert_allclose(got, want, 0, margin, err_msg=message, strict=True)


@pytest.mark.parametrize(
    "seed", [n if n < 6 else pytest.param(n, marks=pytest.mark.slow) for n in range(300)]
)
def test_compiled_eager_and_reference_agree(seed, pretend):
    if seed % 2:
        pretend(tuning=GPU)
    check_graph(seed)
