"""LSTM, GRU and RNN."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.backend import apply_all
from gcops.core.errors import ArgumentError, ShapeError
from gcops.onnx.registry import converter
from gcops.ops.nn.gate_activations import ACTIVATIONS, Activation
from gcops.ops.nn.recurrent import Gru, Lstm, Rnn
from gcops.ops.nn.recurrent_base import Recurrent

Direction: TypeAlias = Literal["forward", "reverse", "bidirectional"]

LAYERS: dict[str, type[Recurrent]] = {"LSTM": Lstm, "GRU": Gru, "RNN": Rnn}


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
    layer = LAYERS[operator]
    directions = 2 if direction == "bidirectional" else 1
    units = hidden_size or recurrence.shape[-1]
    gates = (directions, layer.gates * units)
    x = _swapped(x, layout)
    _check_shape("W", weights, (*gates, x.shape[2]))
    _check_shape("R", recurrence, (*gates, units))
    biases = gc.split(_or_zeros("B", bias, (directions, 2 * gates[1]), x), 2, axis=1)
    state = (directions, x.shape[1], units)
    states = [
        _or_zeros("a state", None if initial is None else _swapped(initial, layout), state, x)
        for initial in ((hidden, cell) if layer is Lstm else (hidden,))
    ]
    # RNN's default names two activations, even for one direction.
    names = activations[: directions * len(layer.default_activations)]
    options: dict[str, Any] = {
        "reverse": direction == "reverse",
        "activations": _activations(names, activation_alpha, activation_beta),
        "clip": clip,
    }
    if layer is Gru:
        options["linear_before_reset"] = linear_before_reset
        inputs = [x, weights, recurrence, biases[0], *states, biases[1]]
    else:
        inputs = [x, weights, recurrence, gc.add(*biases), *states]
    if layer is Lstm:
        options["input_forget"] = input_forget
    if lengths is not None:
        inputs.append(gc.astype(lengths, np.int32))
    if peepholes is not None:
        if lengths is None:  # they come first
            inputs.append(gc.full((x.shape[1],), np.iinfo(np.int32).max, np.int32))
        inputs.append(peepholes)
    sequence, *states = apply_all(layer(**options), *inputs)
    # ONNX leaves the state of a row with no steps open, and ONNX Runtime clears it.
    if x.shape[0] == 0:
        states = [gc.zeros(state, x.dtype) for _ in states]
    elif lengths is not None:
        states = [gc.where(lengths[:, None] == 0, 0, y) for y in states]
    sequence = gc.permute_dims(sequence, (2, 0, 1, 3)) if layout else sequence
    return [sequence, *(_swapped(y, layout) for y in states)]


def _activations(
    names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> tuple[Activation, ...]:
    """The alphas and betas go, in order, to the functions that take one."""
    remaining = iter(alphas), iter(betas)

    def bound(name: str) -> Activation:
        if name not in ACTIVATIONS:
            raise ArgumentError(f"an activation must be among {list(ACTIVATIONS)}, got {name!r}")
        pairs = zip(remaining, ACTIVATIONS[name].defaults, strict=False)
        return Activation(name, *(next(given, default) for given, default in pairs))

    return tuple(bound(name.lower()) for name in names)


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
