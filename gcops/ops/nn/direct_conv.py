"""Dispatches shaders/nn/direct_conv.comp, and chooses how much of the work each thread takes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dims import divisible, has_dims, same, typical
from gcops.core.dtypes import compute_dtype, is_float
from gcops.core.shapes import Shape, ceil_div
from gcops.lowering.ir import View, transposed
from gcops.lowering.plan import Plan
from gcops.ops.linalg.blockings import REGISTER_BYTES
from gcops.ops.linalg.gemm_kernel import GemmOperands, dispatch_kernel
from gcops.ops.linalg.tiles import MAX_K_PER_THREAD, SMALL_EXTENT
from gcops.ops.nn.window import xyz

# A GEMM wastes most of its tile on so few channels in a group.
FEW_OUTPUTS = 8
FEW_INPUTS, MAX_OUTPUTS_OF_FEW_INPUTS = 7, 32
# The terms of one output's sum.
SHORT_SUM = 16  # less than one slice of a GEMM
STORE_BOUND_SUM = 32  # up to here, storing an output costs more than computing it
LONG_SUM = 256  # a GEMM splits it, where the pixels alone would not fill the device

MAX_CHUNK = 8  # taps along an axis
MAX_SPAN = 24  # of the inputs that a thread takes along an axis
MAX_REGISTERS = 168  # past that, too few threads fit a compute unit
THREADS_TO_FILL = 256  # each compute unit


class Block(NamedTuple):
    """A thread's outputs, and the taps that it takes at a time."""

    x: int
    y: int
    channels: int
    chunk_x: int
    chunk_y: int

    def blocks_in(self, images: int, output_size: Shape, outputs: int) -> int:
        """How many blocks cover one group."""
        width, height, depth = xyz(output_size)
        counts = map(ceil_div, (width, height, outputs), (self.x, self.y, self.channels))
        return images * depth * math.prod(counts)


def suits(device: Capabilities, weights: View, output: View, groups: int) -> bool:
    outputs, inputs, *kernel = weights.shape[0] // groups, *weights.shape[1:]
    terms = inputs * math.prod(kernel)
    if has_dims(weights.shape) or not is_float(weights.dtype) or not 0 < terms <= MAX_K_PER_THREAD:
        return False
    if not device.tuning.tiled_gemm:  # on a CPU, the others take long to compile
        return inputs == outputs == 1
    pixels = _typical_size((output.shape[0], groups, *output.shape[2:]))
    if terms > LONG_SUM and pixels < THREADS_TO_FILL * device.compute_units:
        return False
    if inputs <= FEW_INPUTS:
        return outputs <= MAX_OUTPUTS_OF_FEW_INPUTS or terms <= SHORT_SUM
    return outputs <= FEW_OUTPUTS and (terms > inputs or groups > 1)


def _typical_size(shape: Shape) -> int:
    return typical(math.prod(shape), SMALL_EXTENT**2)


def _has_ragged_planes(gemm: GemmOperands) -> bool:
    aligned = divisible(gemm.output_size[-1], 4) and transposed(gemm.c).vectorizable(4)
    return gemm.column_major_c and not aligned


def _blocks(gemm: GemmOperands, depthwise: bool) -> Iterator[tuple[int, int, int]]:
    """Each block's x, y and channels, the largest first."""
    outer = gemm.output_size[:-1]
    channels = min(gemm.shape[-1], 4)
    if _has_ragged_planes(gemm) and gemm.k <= STORE_BOUND_SUM and (outer or channels == 4):
        # Stores of single elements coalesce only if neighbouring threads take neighbouring pixels.
        if outer:
            yield from ((1, y, channels) for y in (8, 4) if y * channels <= 16)
        elif gemm.shape[-1] > 4 and not depthwise:  # a depthwise thread loads four channels
            yield 1, 1, 8
        yield 1, 1, channels
        return
    if outer and not depthwise:
        yield from ((4, y, channels) for y in (4, 2) if y * channels <= 12)
    elif gemm.k > 3 ** len(gemm.output_size):  # a wide kernel, whose windows overlap most
        yield from ((x, 1, channels) for x in (8, 4, 2))
        return
    yield from ((x, 1, channels) for x in (4, 2, 1))


def _vector_axis(gemm: GemmOperands, block: Block) -> int:
    """The axis of (x, y, channel) on which vectors can be stored, or else a long one."""
    order = (0, 2, 1) if gemm.column_major_c else (2, 0, 1)
    return next((axis for axis in order if block[axis] >= 4), 2 if block.channels > 1 else 0)


def _reach(pixels: int, stride: int, taps: int, dilation: int) -> set[int]:
    """The inputs that so many outputs and taps need along an axis."""
    return {i * stride + j * dilation for i in range(pixels) for j in range(taps)}


def _fits(block: Block, gemm: GemmOperands, depthwise: bool, device: Capabilities) -> bool:
    assert gemm.a is not None
    assert gemm.window is not None
    strides, dilations = xyz(gemm.window.strides), xyz(gemm.window.dilations)
    across = _reach(block.x, strides[0], block.chunk_x, dilations[0])
    down = _reach(block.y, strides[1], block.chunk_y, dilations[1])
    lanes = 4 if gemm.a.vectorizable(4) else 1
    weights = block.chunk_x * block.chunk_y * (1 if depthwise else lanes)
    values = (block.x * block.y + weights) * block.channels + len(across) * len(down) * lanes
    registers = values * compute_dtype(gemm.b.dtype).itemsize // REGISTER_BYTES
    budget = min(MAX_REGISTERS, device.tuning.thread_registers)
    return max(across | down) < MAX_SPAN and registers <= budget


def choose_block(device: Capabilities, gemm: GemmOperands, depthwise: bool) -> Block:
    """The largest that fits the registers, and leaves threads enough to fill the device."""
    assert gemm.window is not None
    width, height, _ = (min(n, MAX_CHUNK) for n in xyz(gemm.window.kernel))
    pair = 2 if height > 4 else 1  # rows, which halve the wait for a tall kernel's weights
    chunks = (width, height), (width, pair), (width, 1), (ceil_div(width, 2), 1), (1, 1)
    most = _typical_size(gemm.shape) // (THREADS_TO_FILL * device.compute_units)
    *larger, smallest = _blocks(gemm, depthwise)
    sizes = [*(x for x in larger if math.prod(x) <= most), smallest]
    # A block with a whole row of taps has more reuse than a larger one with a part of it.
    for some_chunks in (chunks[:3], chunks[3:]):
        for block in (Block(*size, *chunk) for size in sizes for chunk in some_chunks):
            if _fits(block, gemm, depthwise, device):
                return block
    return Block(1, 1, smallest[-1], 1, 1)


def _loads_pixels(gemm: GemmOperands, block: Block) -> bool:
    """Whether each line of each chunk starts equally far into an aligned vector of a plane."""
    assert gemm.a is not None
    assert gemm.window is not None
    window = gemm.window
    steps = [window.extents[-1], block.x * window.strides[-1]]
    if block.chunk_x < window.kernel[-1]:
        steps.append(block.chunk_x * window.dilations[-1])
    is_regular = all(divisible(step, 4) for step in steps) and not has_dims(window.before)
    return is_regular and transposed(gemm.a).vectorizable(4)


def dispatch(plan: Plan, gemm: GemmOperands, depthwise: bool) -> None:
    """With `depthwise` there is one group, whose channels stay apart."""
    a = gemm.a
    assert a is not None
    _, groups, _, outputs = gemm.shape
    block = choose_block(plan.capabilities, gemm, depthwise)
    interleaves_groups = depthwise or (groups > 1 and not same(a.strides[2], 1))
    constants = {
        "BLOCK_X": block.x,
        "BLOCK_Y": block.y,
        "BLOCK_CHANNELS": block.channels,
        "CHUNK_X": block.chunk_x,
        "CHUNK_Y": block.chunk_y,
        "VECTOR_AXIS": _vector_axis(gemm, block),
        "DEPTHWISE": depthwise,
        "CHANNELS_LAST": interleaves_groups or not gemm.column_major_c,
    }
    if not depthwise and _loads_pixels(gemm, block):
        constants |= {"COLUMN_MAJOR_A": True, "VECTORIZED_A": True}
    if gemm.column_major_c and (_has_ragged_planes(gemm) or block.x < 4):
        constants["VECTORIZED_C"] = False
    dispatch_kernel(
        plan,
        "nn/direct_conv",
        gemm,
        constants,
        batches=groups,
        threads=groups * block.blocks_in(a.shape[0], gemm.output_size, outputs),
        flops=2 * gemm.c.size * gemm.k,
    )
