"""Recurrent layers: LSTM, GRU and RNN."""

from collections.abc import Sequence

import numpy as np

from gcops.core.arguments import as_bool, check_choice
from gcops.core.array import Array, ArrayLike, HostArray, operand
from gcops.core.backend import apply_all
from gcops.core.dims import has_dims
from gcops.core.dtypes import DType, NumpyArray, compute_dtype
from gcops.core.shapes import Shape
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.creation import zeros
from gcops.ops.nn.gate_activations import Activation
from gcops.ops.nn.recurrent_base import Recurrent
from gcops.ops.nn.recurrent_kernel import Cell, Pass
from gcops.runtime.memoization import memoized

__all__ = ["Gru", "Lstm", "Rnn", "gru", "lstm", "rnn"]


class Lstm(Recurrent):
    """Takes all six inputs of `lstm`, and then perhaps `lengths` and `peepholes` of (D, 3H)."""

    gates = 4
    default_activations = ("sigmoid", "tanh", "tanh")

    input_forget: bool = False  # the forget gate is 1 minus the input gate

    def infer(
        self,
        x: TensorInfo,
        weights: TensorInfo,
        recurrence: TensorInfo,
        bias: TensorInfo,
        hidden: TensorInfo,
        cell: TensorInfo,
        lengths: TensorInfo | None = None,
        peepholes: TensorInfo | None = None,
    ) -> list[TensorInfo]:
        states = {"hidden": hidden, "cell": cell}
        return self.infer_layer(
            x, weights, recurrence, bias, states, lengths, peepholes=(peepholes, 3)
        )

    def reference(
        self,
        x: NumpyArray,
        weights: NumpyArray,
        recurrence: NumpyArray,
        bias: NumpyArray,
        hidden: NumpyArray,
        cell: NumpyArray,
        lengths: NumpyArray | None = None,
        peepholes: NumpyArray | None = None,
    ) -> tuple[NumpyArray, ...]:
        def update(n: int, projected: NumpyArray, h: NumpyArray, c: NumpyArray) -> list[NumpyArray]:
            sums = np.split(projected + h @ recurrence[n].T, 4, axis=1)

            def gate(number: int, seen: NumpyArray) -> NumpyArray:
                peek = 0 if peepholes is None else np.split(peepholes[n], 3)[number] * seen
                return np.asarray(self.reference_gate(n, 0, sums[number] + peek))

            input_gate = gate(0, c)
            forget_gate = 1 - input_gate if self.input_forget else gate(2, c)
            c = forget_gate * c + input_gate * self.reference_gate(n, 1, sums[3])
            return [gate(1, c) * self.activations_of(n)[2].reference(c), c]

        return self.reference_layer(update, x, weights, bias, [hidden, cell], lengths)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        lengths, peepholes = _optional(inputs, 6), _optional(inputs, 7)
        constants = {"HAS_PEEPHOLES": peepholes is not None, "INPUT_FORGET": self.input_forget}
        cell = Cell([Pass(range(self.gates))], constants, {"peepholes": peepholes})
        self.lower_layer(plan, inputs, outputs, lengths, cell)


class Gru(Recurrent):
    """Takes all six inputs of `gru`, and then perhaps `lengths`."""

    gates = 3
    default_activations = ("sigmoid", "tanh")

    linear_before_reset: bool = False

    def infer(
        self,
        x: TensorInfo,
        weights: TensorInfo,
        recurrence: TensorInfo,
        bias: TensorInfo,
        hidden: TensorInfo,
        recurrent_bias: TensorInfo,
        lengths: TensorInfo | None = None,
    ) -> list[TensorInfo]:
        states = {"hidden": hidden}
        return self.infer_layer(
            x, weights, recurrence, bias, states, lengths, recurrent_bias=(recurrent_bias, 3)
        )

    def reference(
        self,
        x: NumpyArray,
        weights: NumpyArray,
        recurrence: NumpyArray,
        bias: NumpyArray,
        hidden: NumpyArray,
        recurrent_bias: NumpyArray,
        lengths: NumpyArray | None = None,
    ) -> tuple[NumpyArray, ...]:
        def update(n: int, projected: NumpyArray, h: NumpyArray) -> list[NumpyArray]:
            def linear(state: NumpyArray) -> list[NumpyArray]:
                return np.split(state @ recurrence[n].T + recurrent_bias[n], 3, axis=1)

            from_x, from_h = np.split(projected, 3, axis=1), linear(h)
            keep, reset = (self.reference_gate(n, 0, from_x[k] + from_h[k]) for k in (0, 1))
            recurrent = reset * from_h[2] if self.linear_before_reset else linear(reset * h)[2]
            return [(1 - keep) * self.reference_gate(n, 1, from_x[2] + recurrent) + keep * h]

        return self.reference_layer(update, x, weights, bias, [hidden], lengths)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        passes, tensors = [Pass(range(self.gates))], {"recurrent_bias": inputs[5]}
        if not self.linear_before_reset:
            passes = [
                Pass(range(2), {"WITH_CANDIDATE": False}),
                Pass(range(2, 3), {"WITH_GATES": False}),
            ]
            tensors["update_gates"] = plan.empty(inputs[4].shape, compute_dtype(inputs[4].dtype))
        cell = Cell(passes, {"LINEAR_BEFORE_RESET": self.linear_before_reset}, tensors)
        self.lower_layer(plan, inputs, outputs, _optional(inputs, 6), cell)


class Rnn(Recurrent):
    """Takes all five inputs of `rnn`, and then perhaps `lengths`."""

    gates = 1
    default_activations = ("tanh",)

    def infer(
        self,
        x: TensorInfo,
        weights: TensorInfo,
        recurrence: TensorInfo,
        bias: TensorInfo,
        hidden: TensorInfo,
        lengths: TensorInfo | None = None,
    ) -> list[TensorInfo]:
        return self.infer_layer(x, weights, recurrence, bias, {"hidden": hidden}, lengths)

    def reference(
        self,
        x: NumpyArray,
        weights: NumpyArray,
        recurrence: NumpyArray,
        bias: NumpyArray,
        hidden: NumpyArray,
        lengths: NumpyArray | None = None,
    ) -> tuple[NumpyArray, ...]:
        def update(n: int, projected: NumpyArray, h: NumpyArray) -> list[NumpyArray]:
            return [self.reference_gate(n, 0, projected + h @ recurrence[n].T)]

        return self.reference_layer(update, x, weights, bias, [hidden], lengths)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        self.lower_layer(
            plan, inputs, outputs, _optional(inputs, 5), Cell([Pass(range(self.gates))])
        )


def _optional(inputs: Sequence[View], index: int) -> View | None:
    return inputs[index] if index < len(inputs) else None


def _or_zeros(given: ArrayLike | None, shape: Shape, dtype: DType) -> Array:
    if given is not None:
        return operand(given)
    # A host array goes to whichever device the other inputs are on, but would pin a Dim.
    return zeros(shape, dtype) if has_dims(shape) else HostArray(np.zeros(shape, dtype))


def _operands(
    layer: type[Recurrent],
    x: ArrayLike,
    weights: ArrayLike,
    recurrence: ArrayLike,
    bias: ArrayLike | None,
    *states: ArrayLike | None,
) -> list[Array]:
    x, weights, recurrence = operand(x), operand(weights), operand(recurrence)
    shape = layer.state_shape(x.info, recurrence.info)
    initial = [_or_zeros(state, shape, x.dtype) for state in states]
    return [x, weights, recurrence, _or_zeros(bias, recurrence.shape[:2], x.dtype), *initial]


@memoized
def lstm(
    x: ArrayLike,
    weights: ArrayLike,
    recurrence: ArrayLike,
    bias: ArrayLike | None = None,
    hidden: ArrayLike | None = None,
    cell: ArrayLike | None = None,
) -> tuple[Array, Array, Array]:
    """An LSTM layer over x of (T, N, I): its outputs, then the last hidden and cell states.

    For H units in D directions, of which the second runs backwards, `weights` is (D, 4H, I),
    `recurrence` (D, 4H, H) and `bias` (D, 4H). The gates are in ONNX's order: input, output,
    forget, cell. The states are (D, N, H), zeros by default, and the outputs (T, D, N, H).
    """
    inputs = _operands(Lstm, x, weights, recurrence, bias, hidden, cell)
    sequence, last_hidden, last_cell = apply_all(Lstm(), *inputs)
    return sequence, last_hidden, last_cell


@memoized
def gru(
    x: ArrayLike,
    weights: ArrayLike,
    recurrence: ArrayLike,
    bias: ArrayLike | None = None,
    hidden: ArrayLike | None = None,
    recurrent_bias: ArrayLike | None = None,
    *,
    linear_before_reset: bool = False,
) -> tuple[Array, Array]:
    """A GRU layer over x of (T, N, I): its outputs, then the last hidden state.

    The shapes are those of `lstm`, with 3H for 4H. The gates are in ONNX's order: update, reset,
    candidate. `recurrent_bias`, of (D, 3H), is added to the product with `recurrence`. The reset
    gate scales the hidden state before that product, or with `linear_before_reset`, the result,
    as in PyTorch and cuDNN. The latter takes one pass for a timestep, and the former two.
    """
    op = Gru(linear_before_reset=as_bool("gru", "linear_before_reset", linear_before_reset))
    inputs = _operands(Gru, x, weights, recurrence, bias, hidden)
    inputs.append(_or_zeros(recurrent_bias, inputs[2].shape[:2], inputs[0].dtype))
    sequence, last_hidden = apply_all(op, *inputs)
    return sequence, last_hidden


@memoized
def rnn(
    x: ArrayLike,
    weights: ArrayLike,
    recurrence: ArrayLike,
    bias: ArrayLike | None = None,
    hidden: ArrayLike | None = None,
    *,
    activation: str = "tanh",
) -> tuple[Array, Array]:
    """An Elman RNN layer over x of (T, N, I): its outputs, then the last hidden state.

    The shapes are those of `lstm`, with H for 4H. `activation` is "tanh" or "relu".
    """
    check_choice("rnn", "activation", activation, ("tanh", "relu"))
    inputs = _operands(Rnn, x, weights, recurrence, bias, hidden)
    op = Rnn(activations=(Activation(activation),) * inputs[2].shape[0])
    sequence, last_hidden = apply_all(op, *inputs)
    return sequence, last_hidden
