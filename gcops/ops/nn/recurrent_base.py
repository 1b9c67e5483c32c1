"""What LSTM, GRU and RNN share: one GEMM projects all the inputs, then a loop runs the cell."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from gcops.core.arguments import check_choice
from gcops.core.dtypes import NumpyArray, check_kind, common_dtype, compute_dtype, value_type
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.core.operator import Operator
from gcops.core.shapes import Shape
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.cast import Astype
from gcops.ops.linalg.matmul import Linear
from gcops.ops.nn.gate_activations import ACTIVATIONS, Activation
from gcops.spirv.shader import ITERATION

HIDDEN_PLANES = 2  # of the state in shaders/include/recurrent.glsl; the cell's own come after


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
        *,
        tensors: Mapping[str, View | None] = {},
        passes: Sequence[Mapping[str, bool]] = ({},),
        own_planes: int = 0,
    ) -> None:
        """A timestep dispatches the cell's shader once for each of `passes`, with those constants.

        `tensors` are the shader's own bindings, and `own_planes` its own planes of the state.
        """
        x, weights, recurrence, bias = inputs[:4]
        sequence, *final = outputs
        initial = inputs[4 : 4 + len(final)]
        timesteps, directions, batch, units = sequence.shape
        if timesteps == 0:
            for source, target in zip(initial, final, strict=True):
                plan.copy(source, target)
            return
        (projected,) = plan.call(
            Linear(), x, weights.reshaped(bias.size, x.shape[2]), bias.reshaped(bias.size)
        )
        state = _initial_state(plan, initial, HIDDEN_PLANES + own_planes)

        first, second = self.activations_of(0), self.activations_of(directions - 1)
        interleaved = [function for pair in zip(first, second, strict=True) for function in pair]
        lanes = plan.tuning.recurrent_lanes
        constants = {
            "LANES": lanes,
            "VECTORIZED": units % 4 == 0,
            "HAS_LENGTHS": lengths is not None,
            "CLIPPED": self.clip is not None,
            "FIRST_ACTIVATIONS": _packed(first),
            "SECOND_ACTIVATIONS": _packed(second),
        }
        dispatch = partial(
            plan.dispatch,
            f"nn/{self.name}",
            {
                "projected": projected,
                "recurrence": recurrence,
                "lengths": lengths,
                "state": state,
                "last_hidden": final[0],
                "sequence": sequence,
                **tensors,
            },
            threads=final[0].size * lanes,
            variant={"VALUE": value_type(x.dtype)},
            push={
                "timestep": ITERATION,
                "timesteps": timesteps,
                "directions": directions,
                "batch": batch,
                "units": units,
                "first_backward": 0 if self.reverse else 1,
                "clip": self.clip or 0.0,
                "alphas": [function.alpha for function in interleaved],
                "betas": [function.beta for function in interleaved],
            },
            flops=batch * (2 * recurrence.size // len(passes)),
        )

        def add_timestep() -> None:
            for own_constants in passes:
                dispatch(constants={**constants, **own_constants})

        plan.repeat(timesteps, add_timestep)


def _initial_state(plan: Plan, initial: Sequence[View], planes: int) -> View:
    """The state, in the compute dtype. The hidden state starts in plane 0, and a cell after it."""
    hidden = initial[0]
    state = plan.empty((planes, *hidden.shape), compute_dtype(hidden.dtype))
    plane = dense_info(hidden.shape, state.dtype)
    for source, number in zip(initial, (0, HIDDEN_PLANES), strict=False):
        target = state.seen_as(plane.moved(number * plane.size))
        if source.dtype == state.dtype:
            plan.copy(source, target)
        else:
            plan.call(Astype(state.dtype), source, outputs=[target])
    return state


def _packed(activations: Sequence[Activation]) -> int:
    return int.from_bytes(bytes(activation.code for activation in activations), "little")
