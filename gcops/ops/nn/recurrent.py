"""Long short-term memory: one GEMM projects all the inputs, then each timestep is a dispatch."""

from collections.abc import Sequence

import numpy as np

from gcops.core.array import Array, ArrayLike, HostArray, operand
from gcops.core.backend import apply_all
from gcops.core.dtypes import NumpyArray, check_kind, common_dtype, compute_dtype, value_type
from gcops.core.errors import ShapeError
from gcops.core.operator import Operator
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.linalg.matmul import Linear

__all__ = ["Lstm", "lstm"]


class Lstm(Operator):
    """Takes all six inputs of `lstm`: none is optional here."""

    def infer(
        self,
        x: TensorInfo,
        weights: TensorInfo,
        recurrence: TensorInfo,
        bias: TensorInfo,
        hidden: TensorInfo,
        cell: TensorInfo,
    ) -> list[TensorInfo]:
        dtype = common_dtype(
            self.name, *(y.dtype for y in (x, weights, recurrence, bias, hidden, cell))
        )
        check_kind(self.name, dtype, "f")
        state = directions, _, units = _state_shape(x, recurrence)
        wanted = {
            "weights": (weights, (directions, 4 * units, x.shape[2])),
            "recurrence": (recurrence, (directions, 4 * units, units)),
            "bias": (bias, (directions, 4 * units)),
            "hidden": (hidden, state),
            "cell": (cell, state),
        }
        for name, (info, shape) in wanted.items():
            if info.shape != shape:
                raise ShapeError(f"lstm: needs {name} of shape {shape}, got {info.shape}")
        return [dense_info(shape, dtype) for shape in ((x.shape[0], *state), state, state)]

    def reference(self, *inputs: NumpyArray) -> tuple[NumpyArray, ...]:
        x, weights, recurrence, bias, hidden, cell = (y.astype(np.float64) for y in inputs)
        sequence = np.empty((len(x), *hidden.shape))
        for n in range(len(hidden)):
            times = range(len(x))
            for time in reversed(times) if n == 1 else times:
                sums = x[time] @ weights[n].T + hidden[n] @ recurrence[n].T + bias[n]
                *gates, candidate = np.split(sums, 4, axis=1)
                input_gate, output_gate, forget_gate = (1 / (1 + np.exp(-gate)) for gate in gates)
                cell[n] = forget_gate * cell[n] + input_gate * np.tanh(candidate)
                sequence[time, n] = hidden[n] = output_gate * np.tanh(cell[n])
        return sequence, hidden, cell

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        x, weights, recurrence, bias, *state = inputs
        sequence, *final = outputs
        timesteps, directions, batch, units = sequence.shape
        if timesteps == 0:
            for source, target in zip(state, final, strict=True):
                plan.copy(source, target)
            return
        gates = bias.size
        (projected,) = plan.call(
            Linear(), x, weights.reshaped(gates, x.shape[2]), bias.reshaped(gates)
        )
        # Between timesteps the state stays in the compute dtype, in two ping-pong buffers.
        ping_pong = [[plan.empty(y.shape, compute_dtype(x.dtype)) for y in state] for _ in range(2)]
        lanes = plan.tuning.lstm_lanes
        sizes = {"timesteps": timesteps, "directions": directions, "batch": batch, "units": units}
        shared = {"projected": projected, "recurrence": recurrence, "sequence": sequence}
        for timestep in range(timesteps):
            next_state = final if timestep == timesteps - 1 else ping_pong[timestep % 2]
            states = zip(
                ("hidden", "cell", "next_hidden", "next_cell"), state + next_state, strict=True
            )
            plan.dispatch(
                "nn/lstm",
                {**shared, **dict(states)},
                threads=next_state[0].size * lanes,
                variant={"VALUE": value_type(x.dtype)},
                constants={"LANES": lanes, "VECTORIZED": units % 4 == 0},
                push={"timestep": timestep, **sizes},
                flops=2 * batch * recurrence.size,
            )
            plan.barrier()  # else the schedule compares each dispatch with all earlier ones
            state = next_state


def _state_shape(x: TensorInfo, recurrence: TensorInfo) -> tuple[int, int, int]:
    if x.ndim != 3 or recurrence.ndim != 3 or recurrence.shape[0] not in (1, 2):
        raise ShapeError(
            "lstm: needs x of (steps, batch, inputs) and recurrence of (1 or 2, 4 * units, units), "
            f"got {x.shape} and {recurrence.shape}"
        )
    return recurrence.shape[0], x.shape[1], recurrence.shape[2]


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
    inputs = [operand(y) for y in (x, weights, recurrence)]
    state = _state_shape(inputs[0].info, inputs[2].info)
    for y, shape in ((bias, inputs[2].shape[:2]), (hidden, state), (cell, state)):
        inputs.append(HostArray(np.zeros(shape, inputs[0].dtype)) if y is None else operand(y))
    sequence, last_hidden, last_cell = apply_all(Lstm(), *inputs)
    return sequence, last_hidden, last_cell
