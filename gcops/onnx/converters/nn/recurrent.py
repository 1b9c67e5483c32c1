"""LSTM, GRU and RNN. The default LSTM is one operator; the rest are unrolled, in time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.errors import ArgumentError, ShapeError
from gcops.onnx.registry import converter

Activation: TypeAlias = Callable[[Array], Array]
Direction: TypeAlias = Literal["forward", "reverse", "bidirectional"]


class ActivationFunction(NamedTuple):
    function: Callable[..., Array]
    defaults: tuple[float, ...] = ()  # of the alpha and the beta that it takes after x


ACTIVATIONS = {
    "relu": ActivationFunction(gc.relu),
    "tanh": ActivationFunction(gc.tanh),
    "sigmoid": ActivationFunction(gc.sigmoid),
    "affine": ActivationFunction(lambda x, alpha, beta: x * alpha + beta, (1, 0)),
    "leakyrelu": ActivationFunction(gc.leaky_relu, (0.01,)),
    "thresholdedrelu": ActivationFunction(lambda x, alpha: gc.where(x > alpha, x, 0), (1,)),
    "scaledtanh": ActivationFunction(lambda x, alpha, beta: gc.tanh(x * beta) * alpha, (1, 1)),
    "hardsigmoid": ActivationFunction(
        lambda x, alpha, beta: gc.clip(x * alpha + beta, 0, 1), (0.2, 0.5)
    ),
    "elu": ActivationFunction(gc.elu, (1,)),
    "softsign": ActivationFunction(lambda x: x / (abs(x) + 1)),
    "softplus": ActivationFunction(gc.softplus),
}
DEFAULT_ACTIVATIONS = {
    "LSTM": ("sigmoid", "tanh", "tanh"),
    "GRU": ("sigmoid", "tanh"),
    "RNN": ("tanh",),
}
GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


@dataclass
class Cell:
    """The update of one direction. Each method takes the projected input and the states."""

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

    def rnn(self, projected: Array, hidden: Array) -> list[Array]:
        return [self.gate(0, projected + gc.linear(hidden, self.recurrence, self.bias))]

    def gru(self, projected: Array, hidden: Array) -> list[Array]:
        first, last = slice(2 * hidden.shape[1]), slice(2 * hidden.shape[1], None)
        sums = projected[:, first] + gc.linear(hidden, self.recurrence[first], self.bias[first])
        update, reset = gc.split(self.gate(0, sums), 2, axis=1)
        linear = partial(gc.linear, weights=self.recurrence[last], bias=self.bias[last])
        recurrent = reset * linear(hidden) if self.linear_before_reset else linear(reset * hidden)
        candidate = self.gate(1, projected[:, last] + recurrent)
        return [(1 - update) * candidate + update * hidden]

    def lstm(self, projected: Array, hidden: Array, cell: Array) -> list[Array]:
        sums = gc.split(projected + gc.linear(hidden, self.recurrence, self.bias), 4, axis=1)

        def with_peephole(n: int, cell_state: Array) -> Array:
            if self.peepholes is None:
                return self.gate(0, sums[n])
            return self.gate(0, sums[n] + gc.split(self.peepholes, 3)[n] * cell_state)

        input_gate = with_peephole(0, cell)
        forget_gate = 1 - input_gate if self.input_forget else with_peephole(2, cell)
        cell = forget_gate * cell + input_gate * self.gate(1, sums[3])
        output_gate = with_peephole(1, cell)
        return [output_gate * self.activations[2](cell), cell]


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
    directions = 2 if direction == "bidirectional" else 1
    units = hidden_size or recurrence.shape[-1]
    gates = (directions, GATES[operator] * units)
    x = _swapped(x, layout)
    _check_shape("W", weights, (*gates, x.shape[2]))
    _check_shape("R", recurrence, (*gates, units))
    biases = gc.split(_or_zeros("B", bias, (directions, 2 * gates[1]), x), 2, axis=1)
    state = (directions, x.shape[1], units)
    states = [
        _or_zeros("a state", None if initial is None else _swapped(initial, layout), state, x)
        for initial in ((hidden, cell) if operator == "LSTM" else (hidden,))
    ]
    default = DEFAULT_ACTIVATIONS[operator]
    names = tuple(name.lower() for name in activations) or default * directions
    plain = lengths is None and peepholes is None and clip is None and not input_forget
    if operator == "LSTM" and plain and names == default * directions:
        order = slice(None, None, -1 if direction == "reverse" else 1)
        sequence, *states = gc.lstm(x[order], weights, recurrence, gc.add(*biases), *states)
        sequence = sequence[order]
    else:
        functions = _activations(names, activation_alpha, activation_beta)
        results = []
        for n in range(directions):
            own = functions[n * len(default) : (n + 1) * len(default)]
            peephole = None if peepholes is None else peepholes[n]
            unit = Cell(
                recurrence[n], biases[1][n], own, clip, peephole, input_forget, linear_before_reset
            )
            projected = gc.linear(x, weights[n], biases[0][n])
            backwards = n == 1 or direction == "reverse"
            first = [y[n] for y in states]
            results.append(
                _unroll(getattr(unit, operator.lower()), projected, first, lengths, backwards)
            )
        sequence, *states = (gc.stack(column) for column in zip(*results, strict=True))
        sequence = _swapped(sequence, True)
    sequence = gc.permute_dims(sequence, (2, 0, 1, 3)) if layout else sequence
    return [sequence, *(_swapped(y, layout) for y in states)]


def _unroll(
    update: Callable[..., list[Array]],
    projected: Array,
    states: list[Array],
    lengths: Array | None,
    backwards: bool,
) -> list[Array]:
    """The outputs, then the last states. Past its length, a row keeps its state and gives 0."""
    time_steps, order = len(projected), slice(None, None, -1 if backwards else 1)
    if time_steps == 0:
        return [gc.zeros((0, *states[0].shape), projected.dtype), *states]
    times = np.arange(time_steps, dtype=np.int32).reshape(-1, 1, 1)
    within = None if lengths is None else gc.less(times, lengths[:, None])
    outputs = []
    for time in range(time_steps)[order]:
        updated = update(projected[time], *states)
        outputs.append(updated[0])
        if within is not None:
            updated = [gc.where(within[time], *pair) for pair in zip(updated, states, strict=True)]
        states = updated
    sequence = gc.stack(outputs[order])
    return [sequence if within is None else gc.where(within, sequence, 0), *states]


def _activations(
    names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> list[Activation]:
    """The alphas and betas go, in order, to the functions that take one."""
    remaining = iter(alphas), iter(betas)

    def bound(name: str) -> Activation:
        if name not in ACTIVATIONS:
            raise ArgumentError(f"an activation must be among {list(ACTIVATIONS)}, got {name!r}")
        function, defaults = ACTIVATIONS[name]
        factors: list[Any] = [next(*pair) for pair in zip(remaining, defaults, strict=False)]
        return lambda x: function(x, *factors)

    return [bound(name) for name in names]


def _swapped(x: Array, swap: bool) -> Array:
    return gc.permute_dims(x, (1, 0, *range(2, x.ndim))) if swap else x


def _check_shape(name: str, x: Array, shape: tuple[int, ...]) -> None:
    if x.shape != shape:
        raise ShapeError(f"needs {name} of shape {shape}, got {x.shape}")


def _or_zeros(name: str, optional: Array | None, shape: tuple[int, ...], like: Array) -> Array:
    if optional is None:
        return gc.zeros(shape, like.dtype)
    _check_shape(name, optional, shape)
    return optional
