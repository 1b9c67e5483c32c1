"""Dispatches the kernels that read packed weights, through shaders/linalg/quantized.glsl."""

from dataclasses import replace
from enum import IntEnum
from math import gcd
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dims import hint
from gcops.core.dtypes import FLOAT16
from gcops.core.shapes import ceil_div, power_of_two_up_to, round_up
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.linalg import tiles
from gcops.ops.linalg.blockings import VECTOR_HALVES
from gcops.ops.linalg.epilogue import Epilogue
from gcops.ops.linalg.gemm_kernel import (
    GemmOperands,
    Packing,
    dispatch_gemm,
    dispatch_kernel,
    dispatch_tiles,
)

MAX_CHUNK, MAX_CHUNK_BITS = 32, 128  # what a thread takes of one column at a time
MAX_GEMV_THREADS = 256
MAX_GEMV_PARTS = 64  # of each sum, which pass through shared memory
GEMV_GROUPS_PER_UNIT = 6  # a workgroup takes more batches only while this many remain
GEMV_REGISTERS = 128  # that several rows, or whole chunks of four columns, take in a thread
SMALL_GEMV_WEIGHTS = 1 << 22  # up to here latency decides, so each thread gets little work
PANEL_BYTES = 64 << 20  # of weights that are unpacked at once


class Encoding(IntEnum):
    """How levels become numbers, as in quantized.glsl."""

    SYMMETRIC = 0
    PACKED_ZERO_POINTS = 1
    FLOAT_ZERO_POINTS = 2
    CODEBOOK = 3


class Weights(NamedTuple):
    levels: View  # (N, blocks, bytes in a block)
    scales: View
    zero_points: View | None  # or the codebook
    bits: int
    encoding: Encoding

    @property
    def block_size(self) -> int:
        return int(self.levels.shape[-1]) * 8 // self.bits

    @property
    def chunk(self) -> int:
        """The most levels that one load can take."""
        return gcd(self.block_size, MAX_CHUNK, MAX_CHUNK_BITS // self.bits)

    def columns(self, start: int, count: int) -> "Weights":
        levels, scales, zero_points = self[:3]
        if zero_points is not None and self.encoding is not Encoding.CODEBOOK:
            zero_points = zero_points.sliced(0, start, count)
        levels, scales = levels.sliced(0, start, count), scales.sliced(0, start, count)
        return Weights(levels, scales, zero_points, self.bits, self.encoding)

    def bound(self, plan: Plan, *names: str) -> dict[str, View]:
        """Its tensors under these names, each dense and at the start of its binding."""
        named = zip(names, self[:3], strict=True)
        return {name: plan.contiguous(view) for name, view in named if view is not None}

    def packing(self, plan: Plan, chunk: int) -> Packing:
        constants = {"BITS": self.bits, "BLOCK_SIZE": self.block_size, "CHUNK": chunk}
        tensors = self.bound(plan, "b", "scales", "zero_points")
        return Packing(tensors, {**constants, "ENCODING": int(self.encoding)})


class Norm(NamedTuple):
    """An RMS norm of each row."""

    weight: View
    epsilon: float


class GemvTile(NamedTuple):
    threads: int
    rows: int
    columns: int  # in a batch
    chunk: int
    batches: int = 1


def takes_gemv(rows: int, device: Capabilities) -> bool:
    return rows <= device.tuning.quantized_gemv_rows


def dispatch_quantized(plan: Plan, gemm: GemmOperands, weights: Weights) -> None:
    """`gemm.b` stands for the matrix that `weights` hold."""
    (*_, rows, columns), k = gemm.c.shape, gemm.b.shape[-2]
    if k == 0 or takes_gemv(rows, plan.capabilities):
        dispatch_gemv(plan, gemm, weights)
        return
    if gemm.b.dtype != FLOAT16 or not tiles.packed_tiles(plan.capabilities):
        dispatch_by_panels(plan, gemm, weights)
        return
    problem = tiles.Problem(1, rows, columns, k, FLOAT16, packed=True)
    tile, splits = tiles.choose(problem, plan.capabilities)
    # All threads decode equally many chunks of a K slice.
    packing = weights.packing(
        plan, gcd(weights.chunk, tile.k, tile.columns * tile.k // tile.threads)
    )
    dispatch_tiles(plan, replace(gemm, packing=packing), problem, tile, splits)


def dispatch_by_panels(plan: Plan, gemm: GemmOperands, weights: Weights) -> None:
    """Unpacks a panel of columns at a time into scratch memory, for the ordinary GEMM."""
    *_, k, columns = gemm.b.shape
    room = min(PANEL_BYTES, plan.capabilities.binding_bytes) // (k * gemm.b.dtype.itemsize)
    width = min(power_of_two_up_to(room), round_up(columns, VECTOR_HALVES))
    scratch = plan.empty((1, 1, k, width), gemm.b.dtype)
    for start in range(0, columns, width):
        count = min(width, columns - start)
        panel, c, *inputs = (
            scratch.sliced(3, 0, count),
            *(x.sliced(3, start, count) for x in (gemm.c, *gemm.epilogue.inputs)),
        )
        packing = weights.columns(start, count).packing(plan, weights.chunk)
        # It binds `a` only to wait for it. Else a whole model would be unpacked in the first step.
        dispatch_kernel(
            plan,
            "linalg/dequantize",
            GemmOperands(gemm.a, panel, panel, Epilogue(), packing=packing),
            {},
            batches=1,
            threads=ceil_div(count, 4) * ceil_div(k, weights.chunk),
            name=f"{plan.name}.dequantize",
        )
        epilogue = gemm.epilogue._replace(inputs=tuple(inputs))
        dispatch_gemm(plan, GemmOperands(gemm.a, panel, c, epilogue))


def gemv_tile(rows: int, k: int, weights: Weights, paired: bool, device: Capabilities) -> GemvTile:
    """From a sweep of Llamas' layers on an H200."""
    tuning, columns = device.tuning, hint(weights.levels.shape[0])
    has_registers = tuning.thread_registers >= GEMV_REGISTERS
    tile_rows = tiles.MAX_GEMV_ROWS if has_registers and rows > 1 else 1
    is_large = tuning.workgroup_reductions and columns * hint(k) > SMALL_GEMV_WEIGHTS
    is_wide = has_registers and is_large
    chunk = weights.chunk if is_wide and tile_rows == 1 else min(weights.chunk, MAX_CHUNK // 2)
    batch = (4 if is_wide else 2) // (2 if paired else 1)
    spare = columns // (batch * device.compute_units * GEMV_GROUPS_PER_UNIT)
    batches = power_of_two_up_to(min(spare, 4 if tile_rows == 1 else 2))
    chunks = ceil_div(hint(k), chunk) if tuning.workgroup_reductions else 1
    threads = _gemv_threads(chunks, tile_rows * batch * batches, device)
    return GemvTile(threads, tile_rows, batch, chunk, batches)


def _gemv_threads(chunks: int, outputs: int, device: Capabilities) -> int:
    """Enough for all the chunks of a row in a few equal steps, and one for each output."""
    most = min(MAX_GEMV_THREADS, device.max_threads)
    if not device.has_full_subgroups(most):
        most = MAX_GEMV_PARTS
    steps = ceil_div(chunks, most) or 1
    return round_up(max(ceil_div(chunks, steps), outputs), min(device.subgroup_size, most))


def dispatch_gemv(
    plan: Plan,
    gemm: GemmOperands,
    weights: Weights,
    norm: Norm | None = None,
    twin: Weights | None = None,
) -> None:
    """With a `twin`, its product is the epilogue's second operand, before `epilogue.inputs`."""
    a, device = gemm.a, plan.capabilities
    (*_, rows, columns), k = gemm.c.shape, gemm.b.shape[-2]
    assert a is not None
    tile = gemv_tile(rows, k, weights, twin is not None, device)
    tensors, constants = weights.packing(plan, tile.chunk)
    if norm is not None:
        tensors["norm_weight"] = plan.contiguous(norm.weight)
        constants |= {"NORMALIZED": True, "EPSILON": norm.epsilon}
    if twin is not None:
        tensors |= twin.bound(plan, "twin", "twin_scales", "twin_zero_points")
        constants["PAIRED"] = True
    lanes = device.subgroup_size if device.has_full_subgroups(tile.threads) else 1
    dispatch_kernel(
        plan,
        "linalg/quantized_gemv",
        replace(gemm, packing=Packing(tensors, constants)),
        {
            "THREADS": tile.threads,
            "ROWS": tile.rows,
            "COLUMNS": tile.columns,
            "BATCHES": tile.batches,
            "LANES": lanes,
            "ONE_STEP": 0 < k <= tile.threads * tile.chunk,
            "VECTORIZED_A": a.vectorizable(VECTOR_HALVES),
        },
        batches=1,
        variant={"FUSED": int(norm is not None or twin is not None)},
        input_names="ef" if twin is None else "f",
        groups=ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns * tile.batches),
        flops=2 * gemm.c.size * k * (1 if twin is None else 2),
    )
