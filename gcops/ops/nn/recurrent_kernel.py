"""Dispatches the timesteps of a recurrent layer, by one of the methods in recurrent.glsl."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gcops.core.capabilities import Capabilities
from gcops.core.dims import hint, typical
from gcops.core.dtypes import DType, compute_dtype, value_type
from gcops.core.shapes import ceil_div, next_power_of_two, power_of_two_up_to
from gcops.core.tuning import Tuning
from gcops.lowering.builder import WORD_BYTES
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import stand_in
from gcops.ops.creation import fill
from gcops.ops.elementwise.cast import Astype
from gcops.ops.linalg.matmul import MatMul
from gcops.ops.linalg.operands import can_pad, whole_vectors, zero_padded
from gcops.spirv.shader import ITERATION

THREADS = 128
# In one persistent dispatch. Mesa 22's lavapipe stops a thread after 65,535 iterations in all.
PERSISTENT_TIMESTEPS = 256
MAX_WAVES = 3  # of persistent workgroups on each compute unit; past that a GEMM is faster
MAX_ITEMS = 8  # sequences that share a load of the weights
RUN = 4  # the columns in a vector load


class Method(IntEnum):
    STEPWISE = 0
    PERSISTENT = 1
    AFTER_GEMM = 2


class Launch(NamedTuple):
    method: Method
    threads: int = THREADS
    lanes: int = 1  # that share a unit
    items: int = 1
    loads: int = 1  # of each gate's weights, in flight together


class Sizes(NamedTuple):
    directions: int
    batch: int
    units: int
    gates: int


class Pass(NamedTuple):
    """A part of a timestep that needs the results of all units from the part before."""

    gates: range  # whose recurrence it multiplies by
    constants: Mapping[str, bool] = {}  # that leave the other passes out of a dispatch


class Cell(NamedTuple):
    """What a cell's shader has beyond recurrent.glsl."""

    passes: Sequence[Pass]
    constants: Mapping[str, Any] = {}
    tensors: Mapping[str, View | None] = {}


def choose_launch(sizes: Sizes, dtype: DType, device: Capabilities) -> Launch:
    sizes = sizes._replace(batch=typical(sizes.batch))
    if persistent := _persistent_launch(sizes, dtype, device):
        return persistent
    products = sizes.directions * sizes.batch * sizes.gates * sizes.units**2
    # A GEMM costs one or two more dispatches, and is the faster the narrower its dtype.
    if sizes.batch > MAX_ITEMS and products >= device.tuning.recurrent_gemm_work * dtype.itemsize:
        return Launch(Method.AFTER_GEMM)
    return _stepwise_launch(sizes, device.tuning)


def _stepwise_launch(sizes: Sizes, tuning: Tuning) -> Launch:
    """The loads in flight take half of a thread's registers at most."""
    width = RUN if sizes.units % RUN == 0 else 1
    row_loads = next_power_of_two(sizes.units // width)
    lanes = min(tuning.recurrent_lanes, row_loads)
    vectors = tuning.thread_registers // (2 * RUN)
    items = power_of_two_up_to(min(MAX_ITEMS, lanes, vectors // 2, ceil_div(sizes.batch, 2)))
    loads = min(tuning.recurrent_loads, vectors // (sizes.gates + items)) * RUN // width
    loads = power_of_two_up_to(min(loads, row_loads // lanes))
    return Launch(Method.STEPWISE, THREADS, lanes, items, loads)


def _persistent_launch(sizes: Sizes, dtype: DType, device: Capabilities) -> Launch | None:
    """With the fewest lanes whose registers hold the weights, since all lanes repeat the gates."""
    tuning, units = device.tuning, max(next_power_of_two(sizes.units), RUN)
    registers = sizes.gates * units * compute_dtype(dtype).itemsize // WORD_BYTES
    lanes = next_power_of_two(ceil_div(registers, ceil_div(tuning.thread_registers, 2)))
    threads = units * lanes
    if threads > min(tuning.persistent_threads, device.max_threads) or lanes * RUN > units:
        return None
    waves = sizes.directions * sizes.batch * threads // tuning.persistent_threads
    if waves > MAX_WAVES * device.compute_units:
        return None
    return Launch(Method.PERSISTENT, threads, lanes)


def convert(plan: Plan, source: View, target: View) -> None:
    if source.dtype == target.dtype:
        plan.copy(source, target)
    else:
        plan.call(Astype(target.dtype), source, outputs=[target])


def _gemm_weights(plan: Plan, recurrence: View, sizes: Sizes) -> View:
    """As (directions, pitch, gates * pitch). Padding them here saves that in every timestep."""
    directions, batch, units, gates = sizes
    by_gate = recurrence.reshaped(directions, gates, units, units).permuted((0, 3, 1, 2))
    shape = whole_vectors(by_gate, 1, 3)
    products = stand_in((directions, batch, gates, shape[-1]), recurrence.dtype)
    if not (plan.tuning.tiled_gemm and can_pad(plan, by_gate, shape) and plan.fits(products)):
        shape = by_gate.shape
    return zero_padded(plan, by_gate, shape).reshaped(*shape[:2], gates * shape[-1])


def dispatch_timesteps(
    plan: Plan,
    shader: str,
    cell: Cell,
    tensors: Mapping[str, View | None],
    *,
    recurrence: View,
    hidden: View,  # the initial state
    sequence: View,
    push: Mapping[str, Any],
) -> None:
    timesteps, directions, batch, units = sequence.shape
    sizes = Sizes(directions, batch, units, cell.passes[-1].gates.stop)
    launch = choose_launch(sizes, recurrence.dtype, plan.capabilities)
    persistent, after_gemm = launch.method is Method.PERSISTENT, launch.method is Method.AFTER_GEMM

    operand, pitch = None, units
    if after_gemm:
        transposed = _gemm_weights(plan, recurrence, sizes)
        pitch = transposed.shape[1]
        products = plan.empty((directions, batch, sizes.gates * pitch), recurrence.dtype)
    if not persistent:
        slots, dtype = (1, recurrence.dtype) if after_gemm else (2, compute_dtype(recurrence.dtype))
        operand = plan.empty((slots, directions, batch, pitch), dtype)
        fill(plan, operand.sliced(3, units, pitch - units), np.zeros((), dtype))
        convert(plan, hidden, operand.sliced(0, 0, 1).sliced(3, 0, units).reshaped(*hidden.shape))

    per_dispatch = PERSISTENT_TIMESTEPS if persistent else 1
    threads_per_block = launch.threads if persistent else units * launch.lanes
    dispatch = partial(
        plan.dispatch,
        shader,
        {
            "recurrence": products if after_gemm else recurrence,
            "operand": operand,
            "sequence": sequence,
            **tensors,
            **cell.tensors,
        },
        threads=directions * ceil_div(batch, launch.items) * threads_per_block,
        variant={"VALUE": value_type(recurrence.dtype)},
        push={
            "iteration": ITERATION,
            "timesteps_per_iteration": per_dispatch,
            "timesteps": timesteps,
            "directions": directions,
            "batch": batch,
            "units": units,
            "pitch": pitch,
            **push,
        },
    )
    constants = {
        "METHOD": launch.method.value,
        "THREADS": launch.threads,
        "THREADS_PER_ROW": launch.lanes,
        "ITEMS": launch.items,
        "LOADS": launch.loads,
        "VECTORIZED": units % RUN == 0,
        **cell.constants,
    }
    gate_flops = 2 * directions * batch * units * units * min(hint(timesteps), per_dispatch)

    def add_iteration() -> None:
        for gates, own_constants in [Pass(range(sizes.gates))] if persistent else cell.passes:
            if operand is not None and after_gemm:
                columns = 2, gates.start * pitch, len(gates) * pitch
                factors = operand.reshaped(*operand.shape[1:]), transposed.sliced(*columns)
                plan.call(MatMul(), *factors, outputs=[products.sliced(*columns)])
            flops = 0 if after_gemm else len(gates) * gate_flops
            dispatch(constants={**constants, **own_constants}, flops=flops)

    plan.repeat(ceil_div(timesteps, per_dispatch), add_iteration)
