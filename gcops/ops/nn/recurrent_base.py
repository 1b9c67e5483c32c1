"""What LSTM, GRU and RNN share: one GEMM projects all the inputs, then a loop runs the cell."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from gcops.core.arguments import check_choice
from gcops.core.dtypes import NumpyArray, check_kind, common_dtype, compute_dtype
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.core.operator import Operator
from gcops.core.shapes import Shape
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.linalg.matmul import Linear
from gcops.ops.nn.gate_activations import ACTIVATIONS, Activation
from gcops.ops.nn.recurrent_kernel import Cell, convert, dispatch_timesteps


class Recurrent(Operator):
    """A layer in one or two directions. A subclass gives the cell.

    The inputs start with x, weights, recurrence, bias and the initial states. With `lengths`, an
    int32 for each sequence, a sequence that has ended keeps its state and gives zeros.
    """

    gates: ClassVar[int]
    default_activations: ClassVar[tuple[str, ...]]

    reverse: bool = False  # the first direction runs backwards; a second one always does
    activations: tuple[Activation, ...] = ()  # the cell's, for one direction after the other
    clip: float | None = None  # bounds each gate's sum, before its activation

    @classmethod
    def state_shape(cls, x: TensorInfo, recurrence: TensorInfo) -> tuple[int, int, int]:
        if x.ndim != 3 or recurrence.ndim != 3 or recurrence.shape[0] not in (1, 2):
            raise ShapeError(
                f"{cls.name}: needs x of (steps, batch, inputs) and recurrence of "
                f"(1 or 2, {cls.gates} * units, units), got {x.shape} and {recurrence.shape}"
            )
        return recurrence.shape[0], x.shape[1], recurrence.shape[2]

    def infer_layer(
        self,
        x: TensorInfo,
        weights: TensorInfo,
        recurrence: TensorInfo,
        bias: TensorInfo,
        states: Mapping[str, TensorInfo],
        lengths: TensorInfo | None,
        **per_unit: tuple[TensorInfo | None, int],
    ) -> list[TensorInfo]:
        """`per_unit` has the cell's own inputs, each with its number of values for a unit."""
        state = directions, batch, units = self.state_shape(x, recurrence)
        rows = directions, self.gates * units
        wanted: dict[str, tuple[TensorInfo, Shape]] = {
            "weights": (weights, (*rows, x.shape[2])),
            "recurrence": (recurrence, (*rows, units)),
            "bias": (bias, rows),
            **{name: (info, state) for name, info in states.items()},
        }
        for name, (given, count) in per_unit.items():
            if given is not None:
                wanted[name] = given, (directions, count * units)
        dtype = common_dtype(self.name, x.dtype, *(info.dtype for info, _ in wanted.values()))
        check_kind(self.name, dtype, "f")
        if lengths is not None:
            if lengths.dtype != np.int32:
                raise DTypeError(f"{self.name}: needs lengths of int32, got {lengths.dtype}")
            wanted["lengths"] = lengths, (batch,)
        for name, (info, shape) in wanted.items():
            if info.shape != shape:
                raise ShapeError(f"{self.name}: needs {name} of shape {shape}, got {info.shape}")
        self._check_activations(directions)
        return [
            dense_info((x.shape[0], *state), dtype),
            *(dense_info(state, dtype) for _ in states),
        ]

    def _check_activations(self, directions: int) -> None:
        names = [activation.name for activation in self.activations]
        count = directions * len(self.default_activations)
        if names and len(names) != count:
            raise ArgumentError(f"{self.name}: needs {count} activation(s), got {names}")
        for name in names:
            check_choice(self.name, "an activation", name, list(ACTIVATIONS))

    def activations_of(self, direction: int) -> tuple[Activation, ...]:
        count = len(self.default_activations)
        given = self.activations[direction * count : (direction + 1) * count]
        return given or tuple(map(Activation, self.default_activations))

    def reference_gate(self, direction: int, activation: int, sums: NumpyArray) -> Any:
        clipped = sums if self.clip is None else np.clip(sums, -self.clip, self.clip)
        return self.activations_of(direction)[activation].reference(clipped)

    def reference_layer(
        self,
        update: Callable[..., Sequence[NumpyArray]],
        x: NumpyArray,
        weights: NumpyArray,
        bias: NumpyArray,
        initial: Sequence[NumpyArray],
        lengths: NumpyArray | None,
    ) -> tuple[NumpyArray, ...]:
        """`update` takes a direction, its projected input and its states, and gives new states."""
        states = np.array(initial, np.float64)
        sequence = np.zeros((len(x), *states.shape[1:]))
        for n in range(len(weights)):
            times = range(len(x))
            for time in reversed(times) if n == 1 or self.reverse else times:
                projected = x[time].astype(np.float64) @ weights[n].T + bias[n]
                updated = np.array(update(n, projected, *states[:, n]))
                running = slice(None) if lengths is None else time < lengths
                states[:, n, running] = updated[:, running]
                sequence[time, n, running] = updated[0, running]
        return sequence, *states

    def lower_layer(
        self,
        plan: Plan,
        inputs: Sequence[View],
        outputs: Sequence[View],
        lengths: View | None,
        cell: Cell,
    ) -> None:
        x, weights, recurrence, bias = inputs[:4]
        sequence, *final = outputs
        initial = inputs[4 : 4 + len(final)]
        if sequence.size == 0:
            for source, target in zip(initial, final, strict=True):
                plan.copy(source, target)
            return
        (projected,) = plan.call(
            Linear(), x, weights.reshaped(bias.size, x.shape[2]), bias.reshaped(bias.size)
        )
        # The states are updated in place, and float16 ones stay in float32 until the end.
        dtype = compute_dtype(x.dtype)
        states = [y if y.dtype == dtype else plan.empty(y.shape, dtype) for y in final]
        for source, state in zip(initial, states, strict=True):
            convert(plan, source, state)

        first, second = self.activations_of(0), self.activations_of(weights.shape[0] - 1)
        interleaved = [function for pair in zip(first, second, strict=True) for function in pair]
        constants = {
            "HAS_LENGTHS": lengths is not None,
            "CLIPPED": self.clip is not None,
            "FIRST_ACTIVATIONS": _packed(first),
            "SECOND_ACTIVATIONS": _packed(second),
        }
        dispatch_timesteps(
            plan,
            f"nn/{self.name}",
            cell._replace(constants={**constants, **cell.constants}),
            {
                "projected": projected,
                "lengths": lengths,
                **dict(zip(("hidden_state", "cell_state"), states, strict=False)),
            },
            recurrence=recurrence,
            hidden=initial[0],
            sequence=sequence,
            push={
                "first_backward": 0 if self.reverse else 1,
                "clip": self.clip or 0.0,
                "alphas": [function.alpha for function in interleaved],
                "betas": [function.beta for function in interleaved],
            },
        )
        for state, target in zip(states, final, strict=True):
            convert(plan, state, target)


def _packed(activations: Sequence[Activation]) -> int:
    return int.from_bytes(bytes(activation.code for activation in activations), "little")
