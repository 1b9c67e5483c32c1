"""LSTM, GRU and RNN. The usual LSTM is one operator; the rest are unrolled, a step at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.errors import ArgumentError, ShapeError
from gcops.onnx.registry import converter

Activation: TypeAlias = Callable[[Array], Array]
Direction: TypeAlias = Literal["forward", "reverse", "bidirectional"]

# Each function of x, and the defaults of the alpha and beta that it takes.
ACTIVATIONS: dict[str, tuple[Callable[..., Array], tuple[float, ...]]] = {
    "relu": (gc.relu, ()),
    "tanh": (gc.tanh, ()),
    "sigmoid": (gc.sigmoid, ()),
    "affine": (lambda x, alpha, beta: x * alpha + beta, (1, 0)),
    "leakyrelu": (gc.leaky_relu, (0.01,)),
    "thresholdedrelu": (lambda x, alpha: gc.where(x > alpha, x, 0), (1,)),
    "scaledtanh": (lambda x, alpha, beta: gc.tanh(x * beta) * alpha, (1, 1)),
    "hardsigmoid": (lambda x, alpha, beta: gc.clip(x * alpha + beta, 0, 1), (0.2, 0.5)),
    "elu": (gc.elu, (1,)),
    "softsign": (lambda x: x / (abs(x) + 1), ()),
    "softplus": (gc.softplus, ()),
}
USUAL_ACTIVATIONS = {
    "LSTM": ("sigmoid", "tanh", "tanh"),
    "GRU": ("sigmoid", "tanh"),
    "RNN": ("tanh",),
}
GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


@dataclass
class Cell:
    """One direction's step. Each takes what the input gives the gates, and the states."""

    recurrence: Array
    bias: Array
    activations: Sequence[Activation]
    clip: float | None
    peepholes: Array | None
    input_forget: bool
    linear_before_reset: bool

    def gate(self, activation: int, x: Array) -> Array:
        clipped = x if self.clip is None else gc.clip(x, -self.clip, self.clip)
        return self.activations[activation](clipped)

    def rnn(self, given: Array, hidden: Array) -> list[Array]:
        return [self.gate(0, given + gc.linear(hidden, self.recurrence, self.bias))]

    def gru(self, given: Array, hidden: Array) -> list[Array]:
        first, last = slice(2 * hidden.shape[1]), slice(2 * hidden.shape[1], None)
        sums = given[:, first] + gc.linear(hidden, self.recurrence[first], self.bias[first])
        update, reset = gc.split(self.gate(0, sums), 2, axis=1)
        recall = partial(gc.linear, weights=self.recurrence[last], bias=self.bias[last])
        recalled = reset * recall(hidden) if self.linear_before_reset else recall(reset * hidden)
        candidate = self.gate(1, given[:, last] + recalled)
        return [(1 - update) * candidate + update * hidden]

    def lstm(self, given: Array, hidden: Array, cell: Array) -> list[Array]:
        sums = gc.split(given + gc.linear(hidden, self.recurrence, self.bias), 4, axis=1)

        def peeping(n: int, seen: Array) -> Array:
            if self.peepholes is None:
                return self.gate(0, sums[n])
            return self.gate(0, sums[n] + gc.split(self.peepholes, 3)[n] * seen)

        admitted = peeping(0, cell)
        kept = 1 - admitted if self.input_forget else peeping(2, cell)
        cell = kept * cell + admitted * self.gate(1, sums[3])
        return [peeping(1, cell) * self.activations[2](cell), cell]


@converter("LSTM", "GRU", "RNN")
def recurrent(
    x: Array,
    weights: Array,
    recurrence: Array,
    bias: Array | None = None,
    lengths: Array | None = None,
    hidden: Array | None = None,
    cell: Array | None = None,
    peepholes: Array | None = None,
    *,
    activation_alpha: tuple[float, ...] = (),
    activation_beta: tuple[float, ...] = (),
    activations: tuple[str, ...] = (),
    clip: float | None = None,
    direction: Direction,
    hidden_size: int | None = None,
    input_forget: bool = False,
    layout: bool = False,
    linear_before_reset: bool = False,
    operator: str,
) -> list[Array]:
    directions, units = 1 + (direction == "bidirectional"), hidden_size or recurrence.shape[-1]
    gates = (directions, GATES[operator] * units)
    x = _swapped(x, layout)
    _check_shape("W", weights, (*gates, x.shape[2]))
    _check_shape("R", recurrence, (*gates, units))
    biases = gc.split(_or_zeros("B", bias, (directions, 2 * gates[1]), x), 2, axis=1)
    state = (directions, x.shape[1], units)
    states = [
        _or_zeros("a state", None if given is None else _swapped(given, layout), state, x)
        for given in (hidden, cell)[: 1 + (operator == "LSTM")]
    ]
    usual = USUAL_ACTIVATIONS[operator]
    names = tuple(name.lower() for name in activations) or usual * directions
    plain = lengths is None and peepholes is None and clip is None and not input_forget
    if operator == "LSTM" and plain and names == usual * directions:
        order = slice(None, None, -1 if direction == "reverse" else 1)
        sequence, *states = gc.lstm(x[order], weights, recurrence, gc.add(*biases), *states)
        sequence = sequence[order]
    else:
        functions = _activations(names, activation_alpha, activation_beta)
        results = []
        for n in range(directions):
            own = functions[n * len(usual) : (n + 1) * len(usual)]
            peeping = None if peepholes is None else peepholes[n]
            step = Cell(
                recurrence[n], biases[1][n], own, clip, peeping, input_forget, linear_before_reset
            )
            given = gc.linear(x, weights[n], biases[0][n])
            backwards = n == 1 or direction == "reverse"
            first = [y[n] for y in states]
            results.append(
                _unroll(getattr(step, operator.lower()), given, first, lengths, backwards)
            )
        sequence, *states = (gc.stack(column) for column in zip(*results, strict=True))
        sequence = _swapped(sequence, True)
    sequence = gc.permute_dims(sequence, (2, 0, 1, 3)) if layout else sequence
    return [sequence, *(_swapped(y, layout) for y in states)]


def _unroll(
    step: Callable[..., list[Array]],
    given: Array,
    states: list[Array],
    lengths: Array | None,
    backwards: bool,
) -> list[Array]:
    """The outputs, then the last states. Past its length, a row keeps its state and gives 0."""
    steps, order = len(given), slice(None, None, -1 if backwards else 1)
    if steps == 0:
        return [gc.zeros((0, *states[0].shape), given.dtype), *states]
    times = np.arange(steps, dtype=np.int32).reshape(-1, 1, 1)
    within = None if lengths is None else gc.less(times, lengths[:, None])
    outputs = []
    for time in range(steps)[order]:
        stepped = step(given[time], *states)
        outputs.append(stepped[0])
        if within is not None:
            stepped = [gc.where(within[time], *pair) for pair in zip(stepped, states, strict=True)]
        states = stepped
    sequence = gc.stack(outputs[order])
    return [sequence if within is None else gc.where(within, sequence, 0), *states]


def _activations(
    names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> list[Activation]:
    """The alphas and betas go, in order, to the functions that take one."""
    supplies = iter(alphas), iter(betas)

    def bound(name: str) -> Activation:
        if name not in ACTIVATIONS:
            raise ArgumentError(f"an activation must be among {list(ACTIVATIONS)}, got {name!r}")
        function, defaults = ACTIVATIONS[name]
        factors: list[Any] = [next(*pair) for pair in zip(supplies, defaults, strict=False)]
        return lambda x: function(x, *factors)

    return [bound(name) for name in names]


def _swapped(x: Array, swap: bool) -> Array:
    return gc.permute_dims(x, (1, 0, *range(2, x.ndim))) if swap else x


def _check_shape(name: str, x: Array, shape: tuple[int, ...]) -> None:
    if x.shape != shape:
        raise ShapeError(f"needs {name} of shape {shape}, got {x.shape}")


def _or_zeros(name: str, given: Array | None, shape: tuple[int, ...], like: Array) -> Array:
    if given is None:
        return gc.zeros(shape, like.dtype)
    _check_shape(name, given, shape)
    return given
