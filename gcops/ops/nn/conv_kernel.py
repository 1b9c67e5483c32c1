"""Lowers a convolution to an implicit GEMM, a plain one, or the direct kernel."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from gcops.core.dims import divisible, same, typical
from gcops.core.shapes import Shape
from gcops.core.tensor_info import is_symbolic
from gcops.lowering.ir import View, transposed
from gcops.lowering.plan import Plan
from gcops.ops.linalg.blockings import VECTOR_HALVES
from gcops.ops.linalg.epilogue import Epilogue
from gcops.ops.linalg.gemm_kernel import (
    GemmOperands,
    as_epilogue_input,
    dispatch_gemm,
    swapped,
)
from gcops.ops.linalg.operands import (
    can_pad,
    repays_padding,
    vector_width,
    whole_vectors,
    zero_padded,
)
from gcops.ops.linalg.tiles import SMALL_EXTENT
from gcops.ops.nn import direct_conv
from gcops.ops.nn.window import Window

# With fewer channels in a group, as in a network's first layer, an image is read in any layout.
MIN_CHANNELS_TO_REPACK = 4
MANY_GROUPS = 8
MIN_TAPS_TO_CUT = 64  # a smaller patch is gathered in less time than a dispatch takes
MIN_PIXELS_TO_BATCH = 128  # with fewer in each image, a GEMM's tiles have to span images


class ConvOperands(NamedTuple):
    """The operands of a convolution, or of one part of a split one."""

    x: View
    weights: View
    output: View
    epilogue: Epilogue  # adds the bias; its inputs have the output's shape
    window: Window
    groups: int


def channels_last(rank: int) -> Shape:
    return (0, *range(2, rank), 1)


def _pixels(image: View) -> View:
    """As (image, ..., channel)."""
    return image.permuted(channels_last(image.ndim))


def _by_group(plan: Plan, pixels: View, images: int, groups: int) -> View:
    """(image, ..., channel) as (image, group, pixel, channel). One image takes all the pixels."""
    *outer, channels = pixels.shape
    count = math.prod(outer if same(images, 1) else outer[1:])
    return plan.reshape(pixels, (images, count, groups, channels // groups)).permuted((0, 2, 1, 3))


def is_planar(plan: Plan, image: View) -> bool:
    """Whether each channel of each image is a dense plane of several pixels."""
    images, channels, *extents = image.shape
    planes = image.info.reshaped((images, channels, math.prod(extents)))
    if planes is None or not plan.fits(image):
        return False
    return planes.shape[-1] > 1 and same(planes.strides[-1], 1)


def as_image(plan: Plan, operands: ConvOperands, repack: bool = True) -> View:
    """`x` as (image, group, pixel, channel). With `repack`, many channels are made contiguous."""
    x, groups = operands.x, operands.groups
    pixels = _pixels(x)
    is_worthwhile = pixels.strides[-1] != 1 and x.shape[1] // groups >= MIN_CHANNELS_TO_REPACK
    if (repack and is_worthwhile) or not plan.fits(pixels):
        pixels = plan.contiguous(pixels)
    return _by_group(plan, pixels, x.shape[0], groups)


def grouped_filters(plan: Plan, operands: ConvOperands) -> View:
    """The weights as (1, group, output, input, tap)."""
    (outputs, inputs, *_), groups = operands.weights.shape, operands.groups
    shape = (1, groups, outputs // groups, inputs, operands.window.taps)
    return plan.reshape(operands.weights, shape)


@contextmanager
def gemm_operands(
    plan: Plan, operands: ConvOperands, a: View | None, b: View, planar: bool
) -> Iterator[GemmOperands]:
    """For a kernel to fill the output: its planes, its pixels, or scratch that is then copied."""
    _, _, output, epilogue, window, groups = operands
    images, channels, *extents = output.shape
    inputs = (_by_group(plan, _pixels(view), 1, groups) for view in epilogue.inputs)
    epilogue = epilogue._replace(inputs=tuple(as_epilogue_input(plan, view) for view in inputs))

    pixels = _pixels(output)
    is_matrix = pixels.info.reshaped((images * math.prod(extents), channels)) is not None
    is_rows = is_matrix and (channels == 1 or pixels.strides[-1] == 1) and plan.fits(pixels)
    if not (planar or is_rows):
        pixels = plan.empty(pixels.shape, output.dtype)
    c = _by_group(plan, pixels, images if planar else 1, groups)
    yield GemmOperands(a, b, c, epilogue, window, tuple(extents), column_major_c=planar)
    if pixels.buffer is not output.buffer:
        plan.copy(pixels, _pixels(output))


def stores_planes(plan: Plan, output: View) -> bool:
    """Whether a kernel that has several channels in a thread should write planes itself."""
    return plan.tuning.tiled_gemm and output.shape[1] > 1 and is_planar(plan, output)


def _is_pointwise(window: Window, output_size: Shape) -> bool:
    return window.taps == 1 and window.is_unpadded and window.extents == output_size


def _as_matrix(image: View) -> View | None:
    """An image as (1, group, pixel of any image, channel), if its strides allow."""
    images, groups, pixels, channels = image.shape
    info = image.info.permuted((1, 0, 2, 3)).reshaped((1, groups, images * pixels, channels))
    return None if info is None else image.seen_as(info)


def without_idle_window(gemm: GemmOperands) -> GemmOperands:
    """A pointwise convolution as a plain GEMM, if its strides allow."""
    assert gemm.a is not None
    assert gemm.window is not None
    if gemm.column_major_c or not _is_pointwise(gemm.window, gemm.output_size):
        return gemm
    matrix = _as_matrix(gemm.a)
    return gemm if matrix is None else replace(gemm, a=matrix, window=None)


def dispatch_conv(plan: Plan, operands: ConvOperands) -> None:
    _, weights, output, _, window, groups = operands
    if direct_conv.suits(plan.capabilities, weights, output, groups):
        _dispatch_direct(plan, operands)
    elif _cuts_patches(plan, operands):
        dispatch_conv(plan, _on_patches(plan, operands))
    elif _is_pointwise(window, output.shape[2:]) and _multiplies_planes(plan, operands):
        _dispatch_on_planes(plan, operands)
    else:
        a, b = _matrices(plan, operands)
        with gemm_operands(plan, operands, a, b, stores_planes(plan, output)) as gemm:
            dispatch_gemm(plan, without_idle_window(gemm))


def _cuts_patches(plan: Plan, operands: ConvOperands) -> bool:
    """Whether windows tile an image of few channels, as in a vision transformer's first layer."""
    x, _, _, _, window, groups = operands
    is_tiling = window.is_unpadded and window.kernel == window.reach == window.strides
    has_few_channels = groups == 1 and x.shape[1] < vector_width(x.dtype)
    is_long = window.taps >= MIN_TAPS_TO_CUT and not is_symbolic(x.info)
    return plan.tuning.tiled_gemm and is_tiling and has_few_channels and is_long


def _on_patches(plan: Plan, operands: ConvOperands) -> ConvOperands:
    """A pointwise convolution of a copy that has each patch in the channels of one pixel."""
    x, weights, output, _, window, _ = operands
    (images, _, *extents), depth = output.shape, math.prod(weights.shape[1:])
    steps = [step * stride for step, stride in zip(window.strides, x.strides[2:], strict=True)]
    shape, strides = (images, *extents, *weights.shape[1:]), (x.strides[0], *steps, *x.strides[1:])
    patches = plan.contiguous(x.seen_as(x.info.strided(shape, strides)))
    pixels = patches.reshaped(images, *extents, depth)
    return operands._replace(
        x=pixels.permuted((0, x.ndim - 1, *range(1, x.ndim - 1))),
        weights=plan.reshape(weights, (weights.shape[0], depth, *[1] * len(extents))),
        window=Window.of(plan.name, tuple(extents), kernel=1, strides=1, pads=0, dilations=1),
    )


def _matrices(plan: Plan, operands: ConvOperands) -> tuple[View, View]:
    """The implicit GEMM's operands. Odd numbers of channels are padded, where that pays."""
    filters = grouped_filters(plan, operands).permuted((0, 1, 4, 3, 2))
    _, groups, taps, inputs, outputs = filters.shape
    images, _, *extents = operands.x.shape
    pixels = plan.reshape(operands.x, (images, groups, inputs, *extents))
    pixels = pixels.permuted((0, *range(3, pixels.ndim), 1, 2))
    padded_pixels, padded_filters = whole_vectors(pixels, -1), whole_vectors(filters, -2, -1)
    uses = taps * outputs // math.prod(operands.window.strides)
    if (
        padded_filters != filters.shape
        and repays_padding(plan, pixels, uses)
        and can_pad(plan, pixels, padded_pixels)
        and can_pad(plan, filters, padded_filters)
    ):
        filters = zero_padded(plan, filters, padded_filters)
        pixels = zero_padded(plan, pixels, padded_pixels)
        a = pixels.reshaped(images, math.prod(extents), *pixels.shape[-2:]).permuted((0, 2, 1, 3))
    else:
        filters, a = plan.contiguous(filters), as_image(plan, operands)
    return a, filters.reshaped(1, groups, taps * filters.shape[-2], filters.shape[-1])


def _multiplies_planes(plan: Plan, operands: ConvOperands) -> bool:
    x, output = operands.x, operands.output
    if not (stores_planes(plan, output) and is_planar(plan, x)):
        return False
    planes = x.reshaped(*x.shape[:2], math.prod(x.shape[2:]))
    is_large = typical(planes.shape[-1], SMALL_EXTENT) >= MIN_PIXELS_TO_BATCH
    weights = operands.weights.broadcast_to((x.shape[0], *operands.weights.shape))
    return is_large and planes.vectorizable(VECTOR_HALVES) and plan.fits(weights)


def _dispatch_on_planes(plan: Plan, operands: ConvOperands) -> None:
    """A pointwise convolution as the weights times each image's planes, which stay in place."""
    x, _, output, epilogue, _, groups = operands
    a, c, *inputs = (
        _by_group(plan, _pixels(view), x.shape[0], groups) for view in (x, output, *epilogue.inputs)
    )
    filters = grouped_filters(plan, operands)
    b = transposed(filters.reshaped(*filters.shape[:-1]))
    b = b.broadcast_to((x.shape[0], *b.shape[1:]))
    gemm = GemmOperands(a, b, c, epilogue._replace(inputs=tuple(inputs)))
    dispatch_gemm(plan, swapped(plan, gemm))


def _dispatch_direct(plan: Plan, operands: ConvOperands) -> None:
    filters = grouped_filters(plan, operands)
    _, groups, outputs, inputs, taps = filters.shape
    b = transposed(plan.reshape(filters, (1, groups, outputs, inputs * taps)))
    a, planar = as_image(plan, operands, repack=False), is_planar(plan, operands.output)
    # With one channel in each group, a thread takes the neighbouring groups of a pixel together.
    channels = a.permuted((0, 3, 2, 1))
    depthwise = inputs == outputs == 1 and channels.vectorizable(4)
    interleaved = not same(a.strides[2], 1) and (depthwise or groups >= MANY_GROUPS)
    if interleaved and planar and not (depthwise and divisible(operands.output.shape[-1], 4)):
        # Threads that load neighbouring groups would scatter single elements over the planes.
        a = as_image(plan, operands._replace(x=plan.contiguous(operands.x)), repack=False)
        depthwise = interleaved = False
    if depthwise:
        a, b, operands = channels, b.permuted((0, 3, 2, 1)), operands._replace(groups=1)
    if interleaved or b.buffer.constant is not None:
        # Neighbouring threads then load neighbouring weights.
        b = plan.contiguous(b.permuted((0, 2, 1, 3))).permuted((0, 2, 1, 3))
    with gemm_operands(plan, operands, a, b, planar) as gemm:
        direct_conv.dispatch(plan, gemm, depthwise)
