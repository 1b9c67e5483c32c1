"""Dispatches shaders/linalg/integer_gemm.comp, and chooses how its threads divide the work."""

import math
from dataclasses import replace
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dims import typical, upper_bound
from gcops.core.dtypes import FLOAT32
from gcops.core.shapes import ceil_div, next_power_of_two
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.linalg import tiles
from gcops.ops.linalg.gemm_kernel import GemmOperands, Packing, dispatch_kernel

# The inputs after the two operands. The last three are those of a scaled product.
PARAMETERS = "a_zero", "b_zero", "bias", "a_scale", "b_scale"
SCALED_BINDINGS = 11

PER_ROW_OR_COLUMN, PER_BATCH = 1, 2  # as in the shader
TEAM_COLUMNS = 4
GPU_THREADS = 128
MAX_GPU_LANES = 32
LONG_ROW = 64  # loads
# Threads on each compute unit. Each one more has its own sums to share, so few are better.
THREADS_TO_FILL = 128
THREADS_TO_SATURATE = 512  # with fewer, more teams are better than larger ones
PREFETCH_REGISTERS = 16
MAX_ITERATIONS = 1 << 11  # Mesa 22's lavapipe stops a thread after 65,535, inner loops included


class Teams(NamedTuple):
    """A team of `lanes` threads divides K for `rows` rows and four columns."""

    rows: int
    lanes: int
    down: int  # teams in a workgroup
    across: int


def _registers(rows: int) -> int:
    """For the sums, and for a uvec4 of each row and column."""
    return 5 * (rows + 1) + 4 * (rows + TEAM_COLUMNS)


def choose_teams(device: Capabilities, batches: int, m: int, n: int, loads: int) -> Teams:
    """For `batches` products of `m` by `n`, in which a row takes `loads` loads."""
    tuning, columns = device.tuning, ceil_div(n, TEAM_COLUMNS)
    rows = min(next_power_of_two(m), 8)
    if tuning.tiled_gemm:
        while rows > 1 and _registers(rows) > tuning.thread_registers:
            rows //= 2
        is_long = loads >= LONG_ROW
        fewest = 8 if is_long or rows == 1 else 4  # fewer use only a part of a memory transaction
        saturating = device.compute_units * THREADS_TO_SATURATE
        if rows == 8 and batches * ceil_div(m, rows) * columns * fewest < saturating:
            rows = 4
        enough = device.compute_units * THREADS_TO_FILL * (2 if is_long else 1)
        wanted = next_power_of_two(ceil_div(enough, batches * ceil_div(m, rows) * columns))
        lanes = min(max(wanted, fewest), MAX_GPU_LANES, next_power_of_two(loads + 1) // 2)
        threads = GPU_THREADS
    else:
        lanes, threads = 1, device.subgroup_size
    lanes = min(max(lanes, next_power_of_two(ceil_div(loads, MAX_ITERATIONS))), GPU_THREADS)
    teams = max(threads // lanes, 1)
    # A square has the most operands in common. On a CPU, loads that all lanes share are cheapest.
    square = next_power_of_two(math.isqrt(teams * rows // TEAM_COLUMNS))
    least = teams // next_power_of_two(ceil_div(m, rows))
    across = min(
        max(square, least) if tuning.tiled_gemm else teams, next_power_of_two(columns), teams
    )
    return Teams(rows, lanes, teams // across, across)


def _prefetches(device: Capabilities, teams: Teams) -> bool:
    """Larger teams come only with work enough to hide the latency of an epilogue's loads."""
    registers = _registers(teams.rows) + PREFETCH_REGISTERS
    return teams.rows <= 4 and registers <= device.tuning.thread_registers


def dispatch_integer_gemm(plan: Plan, gemm: GemmOperands, scaled: bool, symmetric: bool) -> None:
    """The epilogue's first inputs are the `PARAMETERS`, in the shape of `c`."""
    a, b, c = gemm.a, gemm.b, gemm.c
    assert a is not None
    outer, inner, m, n = c.shape
    batches, k = outer * inner, b.shape[-2]
    names = PARAMETERS if scaled else PARAMETERS[:2]
    parameters = Packing({}, {})
    for name, view in zip(names, gemm.epilogue.inputs, strict=False):
        matrices = view.reshaped(batches, m, n)
        vectors = matrices.sliced(2, 0, 1) if name.startswith("a_") else matrices.sliced(1, 0, 1)
        stored, axes = _without_repeats(vectors.reshaped(batches, math.prod(vectors.shape[1:])))
        parameters.tensors[name] = plan.contiguous(stored)
        if name != "a_scale":
            parameters.constants[f"{name.upper()}_AXES"] = axes

    columns_of_b = b.permuted((0, 1, 3, 2))
    if k > 1 and columns_of_b.strides[-1] != 1:
        columns_of_b = plan.contiguous(columns_of_b)
    width = 16 if a.vectorizable(16) and columns_of_b.vectorizable(16) else 4
    teams = choose_teams(
        plan.capabilities,
        typical(batches, tiles.SMALL_EXTENT),
        typical(m, 16),
        typical(n, tiles.SMALL_EXTENT),
        ceil_div(max(upper_bound(k, tiles.SMALL_EXTENT), 1), width),
    )
    tile_rows, tile_columns = teams.down * teams.rows, teams.across * TEAM_COLUMNS
    epilogue = gemm.epilogue._replace(inputs=gemm.epilogue.inputs[len(names) :])
    dispatch_kernel(
        plan,
        "linalg/integer_gemm",
        replace(gemm, b=columns_of_b.permuted((0, 1, 3, 2)), epilogue=epilogue, packing=parameters),
        {
            "THREADS": teams.down * teams.across * teams.lanes,
            "ROWS": teams.rows,
            "LANES": teams.lanes,
            "TEAMS_N": teams.across,
            "WORDS": width // 4,
            "SYMMETRIC": symmetric,
            "PREFETCHES": _prefetches(plan.capabilities, teams),
            "VECTORIZED_B": columns_of_b.vectorizable(width),
            "SWIZZLE_ROWS": tiles.SWIZZLE_ROWS if b.nbytes > tiles.CACHED_BYTES else 1,
        },
        variant={
            "DOT_PRODUCTS": int("integer_dot_product" in plan.capabilities.features),
            "SCALED": int(scaled),
        },
        works_in=FLOAT32,
        batches=batches,
        load_width=width,
        k_per_split=max(k, 1),
        groups=batches * ceil_div(m, tile_rows) * ceil_div(n, tile_columns),
        flops=2 * c.size * k,
    )


def _without_repeats(view: View) -> tuple[View, int]:
    """A parameter of (batch, row or column) less its broadcast axes, and the others' bits."""
    axes = 0
    for axis, bit in enumerate((PER_BATCH, PER_ROW_OR_COLUMN)):
        if view.shape[axis] > 1 and view.strides[axis] != 0:
            axes |= bit
        else:
            view = view.sliced(axis, 0, 1)
    return view, axes
