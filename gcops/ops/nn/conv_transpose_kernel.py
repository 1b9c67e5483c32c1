"""Lowers a transposed convolution to a convolution, which makes patches, and col2im."""

import math
from dataclasses import replace
from itertools import chain
from operator import sub

from gcops.core.dims import is_dim
from gcops.core.dtypes import compute_dtype
from gcops.core.tensor_info import dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.linalg.epilogue import Epilogue
from gcops.ops.linalg.gemm_kernel import dispatch_per_vec4
from gcops.ops.nn.conv_kernel import (
    ConvOperands,
    as_image,
    channels_last,
    dispatch_conv,
    gemm_operands,
    stores_planes,
)
from gcops.ops.nn.direct_conv import FEW_INPUTS
from gcops.ops.nn.window import Window


def stages(window: Window) -> tuple[Window, Window]:
    """The windows of the convolution and of col2im.

    In general a patch is one input pixel times every tap, and col2im adds up the overlaps. Where
    the stride divides the kernel, the convolution adds the taps that land together, so that a patch
    is one stride wide and col2im only interleaves them. That is sub-pixel convolution.
    """
    axes = list(zip(window.kernel, window.strides, window.dilations, strict=True))
    kernel = tuple(k // s if k % s == 0 and 1 in (s, d) else 1 for k, s, d in axes)
    patch = tuple(k // folded for k, folded in zip(window.kernel, kernel, strict=True))
    pads = tuple((k - 1) * d for k, d in zip(kernel, window.dilations, strict=True))
    extents = tuple(n + pad for n, pad in zip(window.extents, pads, strict=True))
    first = Window(window.extents, kernel, (1,) * len(axes), window.dilations, pads, pads)
    return first, replace(window, extents=extents, kernel=patch)


def _patch_filters(plan: Plan, weights: View, groups: int, first: Window, col2im: Window) -> View:
    """The convolution's weights. Its output channels count groups, a patch's taps, and outputs."""
    inputs, outputs, *_ = weights.shape
    pairs = zip(first.kernel, col2im.kernel, strict=True)
    weights = plan.reshape(weights, (inputs, outputs, *chain.from_iterable(pairs)))
    folded, in_patch = range(2, weights.ndim, 2), range(3, weights.ndim, 2)
    for axis in folded:
        weights = weights.sliced(axis, weights.shape[axis] - 1, weights.shape[axis], -1)
    # This is the order in which a GEMM wants them, so it needs no second copy.
    packed = plan.contiguous(weights.permuted((*folded, 0, *in_patch, 1)))
    packed = packed.reshaped(first.taps, groups, inputs // groups, col2im.taps * outputs)
    shape = (groups * col2im.taps * outputs, inputs // groups, *first.kernel)
    return plan.reshape(packed.permuted((1, 3, 2, 0)), shape)


def dispatch_conv_transpose(plan: Plan, operands: ConvOperands) -> None:
    x, weights, _, _, window, groups = operands
    if all(stride == 1 for stride in window.strides):
        _dispatch_unstrided(plan, operands)
    elif not is_dim(x.shape[1]) and 0 < x.shape[1] // groups <= FEW_INPUTS:
        inputs, outputs = x.shape[1] // groups, weights.shape[1]
        filters = plan.reshape(weights, (1, groups, inputs, outputs, window.taps))
        filters = plan.contiguous(filters.permuted((0, 1, 4, 2, 3)))
        b = filters.reshaped(1, groups, window.taps * inputs, outputs)
        _col2im(plan, operands, as_image(plan, operands, repack=False), b)
    else:
        _dispatch_by_patches(plan, operands)


def _dispatch_unstrided(plan: Plan, operands: ConvOperands) -> None:
    """It is a convolution with the filters reversed."""
    _, weights, _, _, window, groups = operands
    inputs, outputs, *kernel = weights.shape
    weights = plan.reshape(weights, (groups, inputs // groups, outputs, window.taps))
    weights = weights.sliced(3, window.taps - 1, window.taps, -1).permuted((0, 2, 1, 3))
    weights = plan.reshape(weights, (groups * outputs, inputs // groups, *kernel))
    full, _ = stages(window)
    window = replace(full, before=tuple(map(sub, full.before, window.before)))
    dispatch_conv(plan, operands._replace(weights=weights, window=window))


def _dispatch_by_patches(plan: Plan, operands: ConvOperands) -> None:
    x, weights, output, _, window, groups = operands
    first, col2im = stages(window)
    filters = _patch_filters(plan, weights, groups, first, col2im)
    info = dense_info((x.shape[0], filters.shape[0], *col2im.extents), compute_dtype(x.dtype))
    # Either way, the pixels of all images are evenly spaced.
    order = (1, 0, *range(2, x.ndim)) if stores_planes(plan, output) else channels_last(x.ndim)
    patches = plan.allocate(info.stored_in_order(order))
    dispatch_conv(plan, ConvOperands(x, filters, patches, Epilogue(), first, groups))

    shape = (x.shape[0] * math.prod(col2im.extents), groups, col2im.taps, weights.shape[1])
    b = patches.permuted(channels_last(x.ndim)).reshaped(*shape)
    _col2im(plan, operands._replace(window=col2im), None, b)


def _col2im(plan: Plan, operands: ConvOperands, image: View | None, b: View) -> None:
    """`b` holds the patches, or the weights that `image` is to be multiplied by."""
    output = operands.output
    with gemm_operands(plan, operands, image, b, stores_planes(plan, output)) as gemm:
        dispatch_per_vec4(
            plan,
            "nn/col2im",
            gemm,
            {"INPUT_CHANNELS": 0 if image is None else image.shape[-1]},
            name=f"{plan.name}.col2im" if image is None else plan.name,
            loads=output.size * gemm.k // 4,
        )
