"""Convolution, as a GEMM that gathers its patches as it goes. It works on channels-last images."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray, check_kind, common_dtype, compute_dtype
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.operator import SplitAxes
from gcops.core.shapes import Shape, ShapeLike, as_int
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.linalg.epilogue import Epilogue, EpilogueOperator
from gcops.ops.linalg.gemm_kernel import Product, for_each_quad, multiply
from gcops.ops.linalg.matmul import as_extra, exact_product, present
from gcops.ops.nn.window import Pads, Window, frozen, per_axis

__all__ = ["Conv", "ConvTranspose", "conv", "conv_transpose"]

# With fewer channels in a group, as in a network's first layer, an image is read where it lies.
FEWEST_CHANNELS_TO_REPACK = 4


def channels_last(rank: int) -> Shape:
    return (0, *range(2, rank), 1)


class Convolution(EpilogueOperator):
    """What the two directions share. Inputs are x of (N, C, ...), the weights, and maybe a bias."""

    strides: ShapeLike = 1
    pads: Pads = 0
    dilations: ShapeLike = 1
    groups: int = 1

    def __post_init__(self) -> None:
        for field in ("strides", "pads", "dilations"):
            object.__setattr__(self, field, frozen(self.name, field, getattr(self, field)))

    def channels(self, weights: Shape) -> tuple[int, int]:
        """The input and output channels that weights of this shape stand for."""
        raise NotImplementedError

    def geometry(self, x: Shape, weights: Shape) -> tuple[Window, Shape]:
        """The window, and the output's spatial extents."""
        raise NotImplementedError

    def infer(
        self, x: TensorInfo, weights: TensorInfo, bias: TensorInfo | None = None
    ) -> TensorInfo:
        dtype = common_dtype(self.name, x.dtype, weights.dtype, (bias or x).dtype)
        check_kind(self.name, dtype, "iuf" if isinstance(self, Conv) else "f")
        groups = as_int(self.name, "groups", self.groups, minimum=1)
        if x.ndim < 3 or weights.ndim != x.ndim:
            raise ShapeError(
                f"{self.name}: needs x of (N, C, ...) and weights of the same rank, "
                f"got {x.shape} and {weights.shape}"
            )
        inputs, outputs = self.channels(weights.shape)
        if inputs != x.shape[1] or weights.shape[0] % groups:
            raise ShapeError(
                f"{self.name}: weights of {weights.shape} in {groups} group(s) don't suit "
                f"the {x.shape[1]} channels of {x.shape}"
            )
        if bias and bias.shape != (outputs,):
            raise ShapeError(f"{self.name}: needs a bias of shape {(outputs,)}, got {bias.shape}")
        return dense_info((x.shape[0], outputs, *self.geometry(x.shape, weights.shape)[1]), dtype)

    def split_axes(self, *inputs: TensorInfo, **_: Any) -> Iterator[SplitAxes]:
        yield (0, *[None] * (len(inputs) - 1), 0)

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        return output.stored_in_order(channels_last(output.ndim))

    @contextmanager
    def _as_rows(
        self, plan: Plan, output: View, groups: int, bias: Sequence[View], epilogue: Epilogue
    ) -> Iterator[tuple[View, Epilogue]]:
        """The output and the epilogue as (1, group, pixel, channel), through a copy if need be."""
        images, channels, *extents = output.shape
        order = channels_last(output.ndim)
        shape = (1, images * math.prod(extents), groups, channels // groups)
        if bias:
            epilogue = epilogue.with_bias(bias[0].reshaped(channels, *[1] * len(extents)))
        extras = []
        for extra in epilogue.inputs:
            rows = plan.reshape(extra.broadcast_to(output.shape).permuted(order), shape)
            rows = rows.permuted((0, 2, 1, 3))
            extras.append(as_extra(plan, rows, rows.shape))

        pixels = output.permuted(order)
        direct = pixels.info.reshaped(shape) is not None and (
            channels == 1 or pixels.strides[-1] == 1
        )
        target = pixels if direct else plan.empty(pixels.shape, output.dtype)
        yield (
            target.reshaped(*shape).permuted((0, 2, 1, 3)),
            Epilogue(epilogue.expression, (*extras,)),
        )
        if not direct:
            plan.copy(target, pixels)


def _as_image(plan: Plan, x: View, groups: int) -> View:
    """`x` as (image, group, pixel, channel)."""
    images, channels, *extents = x.shape
    pixels = x.permuted(channels_last(x.ndim))
    if pixels.strides[-1] != 1 and channels // groups >= FEWEST_CHANNELS_TO_REPACK:
        pixels = plan.contiguous(pixels)
    shape = (images, math.prod(extents), groups, channels // groups)
    return plan.reshape(pixels, shape).permuted((0, 2, 1, 3))


def _as_matrix(image: View) -> View | None:
    """An image as (1, group, pixel of any image, channel), if its strides allow."""
    images, groups, pixels, channels = image.shape
    info = image.info.permuted((1, 0, 2, 3)).reshaped((1, groups, images * pixels, channels))
    return None if info is None else image.seen_as(info)


def _with_bias(sums: NumpyArray, bias: NumpyArray | None) -> NumpyArray:
    return sums if bias is None else sums + bias.reshape(-1, *[1] * (sums.ndim - 2))


class Conv(Convolution):
    """The weights are (outputs, inputs / groups, ...)."""

    def channels(self, weights: Shape) -> tuple[int, int]:
        return weights[1] * self.groups, weights[0]

    def geometry(self, x: Shape, weights: Shape) -> tuple[Window, Shape]:
        window = Window.of(self.name, x[2:], weights[2:], self.strides, self.pads, self.dilations)
        return window, window.output(self.name)

    def reference(
        self, x: NumpyArray, weights: NumpyArray, bias: NumpyArray | None = None
    ) -> NumpyArray:
        window, extents = self.geometry(x.shape, weights.shape)
        padded = np.pad(x, [(0, 0), (0, 0), *zip(window.before, window.after, strict=True)])
        outputs, inputs = weights.shape[:2]
        sums: Any = 0
        for tap, under in window.tap_slices(extents):
            filters = weights[tap].reshape(self.groups, outputs // self.groups, inputs)
            pixels = padded[under].reshape(len(x), self.groups, inputs, math.prod(extents))
            sums = sums + exact_product(filters, pixels)
        return _with_bias(sums.reshape(len(x), outputs, *extents), bias)

    def lower_with_epilogue(
        self, plan: Plan, inputs: Sequence[View], output: View, epilogue: Epilogue
    ) -> None:
        x, weights, *bias = inputs
        window, extents = self.geometry(x.shape, weights.shape)
        outputs, depth = weights.shape[:2]
        depthwise = depth == 1 and outputs == self.groups > 1 and x.dtype.kind == "f"
        groups = 1 if depthwise else self.groups
        filters = plan.reshape(weights, (1, groups, outputs // groups, depth, window.taps))
        b = plan.contiguous(filters.permuted((0, 1, 4, 3, 2)))
        b = b.reshaped(1, groups, window.taps * depth, outputs // groups)
        a = _as_image(plan, x, groups)

        with self._as_rows(plan, output, groups, bias, epilogue) as (c, fitted):
            pointwise = window.taps == 1 and window.extents == window.padded == extents
            if depthwise:
                product = Product(a, b, c, fitted, window, extents)
                for_each_quad(plan, "depthwise", product, {}, flops=2 * c.size * window.taps)
            elif pointwise and (matrix := _as_matrix(a)) is not None:
                multiply(plan, Product(matrix, b, c, fitted))
            else:
                multiply(plan, Product(a, b, c, fitted, window, extents))


class ConvTranspose(Convolution):
    """The weights are (inputs, outputs / groups, ...). `pads` are cut from the output."""

    output_padding: ShapeLike = 0

    def channels(self, weights: Shape) -> tuple[int, int]:
        return weights[0], weights[1] * self.groups

    def geometry(self, x: Shape, weights: Shape) -> tuple[Window, Shape]:
        if isinstance(self.pads, str):
            raise ArgumentError(f"conv_transpose: pads takes widths, got {self.pads!r}")
        window = Window.of(self.name, x[2:], weights[2:], self.strides, self.pads, self.dilations)
        more = per_axis(self.name, "output_padding", self.output_padding, len(x) - 2, 0)
        axes = zip(
            x[2:], window.strides, window.reach, more, window.before, window.after, strict=True
        )
        extents = tuple((n - 1) * s + reach + m - p - q for n, s, reach, m, p, q in axes)
        if min(*extents, *x[2:]) < 1:
            raise ShapeError(f"conv_transpose: {x} gives an output of extents {extents}")
        return window, extents

    def reference(
        self, x: NumpyArray, weights: NumpyArray, bias: NumpyArray | None = None
    ) -> NumpyArray:
        window, extents = self.geometry(x.shape, weights.shape)
        inputs, outputs = weights.shape[0] // self.groups, weights.shape[1]
        uncut = np.add(extents, window.before) + window.after
        sums = np.zeros((len(x), self.groups * outputs, *uncut))
        pixels = x.reshape(len(x), self.groups, inputs, math.prod(x.shape[2:]))
        for tap, under in window.tap_slices(x.shape[2:]):
            filters = weights[tap].reshape(self.groups, inputs, outputs).swapaxes(1, 2)
            sums[under] += exact_product(filters, pixels).reshape(sums.shape[:2] + x.shape[2:])
        kept = (slice(start, start + n) for start, n in zip(window.before, extents, strict=True))
        return _with_bias(sums[(slice(None), slice(None), *kept)], bias)

    def lower_with_epilogue(
        self, plan: Plan, inputs: Sequence[View], output: View, epilogue: Epilogue
    ) -> None:
        """A GEMM finds what each input pixel gives through each tap; a second kernel adds those."""
        x, weights, *bias = inputs
        window, extents = self.geometry(x.shape, weights.shape)
        groups, taps = self.groups, window.taps
        depth, outputs = weights.shape[0] // groups, weights.shape[1]
        filters = plan.reshape(weights, (1, groups, depth, outputs, taps))
        b = plan.contiguous(filters.permuted((0, 1, 2, 4, 3))).reshaped(
            1, groups, depth, taps * outputs
        )
        image = _as_image(plan, x, groups)
        a = _as_matrix(image)
        if a is None:
            a = plan.contiguous(image.permuted((1, 0, 2, 3)))
            a = a.reshaped(1, groups, image.shape[0] * image.shape[2], depth)

        pixels = a.shape[2]
        given = plan.empty((1, groups, pixels, taps * outputs), compute_dtype(x.dtype))
        multiply(plan, Product(a, b, given, Epilogue()))
        given = given.reshaped(1, groups, pixels * taps, outputs)
        with self._as_rows(plan, output, groups, bias, epilogue) as (c, fitted):
            product = Product(None, given, c, fitted, window, extents)
            for_each_quad(plan, "overlap", product, {}, name=f"{plan.name}.overlap")


def conv(
    x: ArrayLike,
    weights: ArrayLike,
    bias: ArrayLike | None = None,
    strides: ShapeLike = 1,
    pads: Pads = 0,
    dilations: ShapeLike = 1,
    groups: int = 1,
) -> Array:
    """Convolution over 1 to 3 axes: x is (N, C, ...) and the weights (outputs, C / groups, ...).

    `pads` is one width, one for each axis, all the starts and then all the ends, or "valid",
    "same_upper" or "same_lower". With `groups=C` it is depthwise.
    """
    return apply(Conv(strides, pads, dilations, groups), *present(x, weights, bias))


def conv_transpose(
    x: ArrayLike,
    weights: ArrayLike,
    bias: ArrayLike | None = None,
    strides: ShapeLike = 1,
    pads: ShapeLike = 0,
    dilations: ShapeLike = 1,
    groups: int = 1,
    output_padding: ShapeLike = 0,
) -> Array:
    """Transposed convolution: x is (N, C, ...) and the weights (C, outputs / groups, ...)."""
    op = ConvTranspose(strides, pads, dilations, groups, output_padding)
    return apply(op, *present(x, weights, bias))
