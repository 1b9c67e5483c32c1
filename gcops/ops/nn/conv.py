"""Convolution and its transpose: their rules, their references, and splitting past one binding."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from gcops.core.array import Array, ArrayLike
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray, check_kind, common_dtype, compute_dtype
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.shapes import Shape, ShapeLike, as_int
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import Part, split, stand_in
from gcops.ops.linalg.epilogue import Epilogue, EpilogueOperator
from gcops.ops.linalg.matmul import present_operands, reference_matmul
from gcops.ops.linalg.tiles import fewest_splits
from gcops.ops.nn.conv_kernel import ConvOperands, channels_last, dispatch_conv
from gcops.ops.nn.conv_transpose_kernel import dispatch_conv_transpose, stages
from gcops.ops.nn.window import Pads, Window, frozen, per_axis
from gcops.runtime.memoization import memoized

__all__ = ["Conv", "ConvTranspose", "conv", "conv_transpose"]


class Convolution(EpilogueOperator):
    """The base of Conv and ConvTranspose. Inputs: x of (N, C, ...), weights, maybe a bias."""

    strides: ShapeLike = 1
    pads: Pads = 0
    dilations: ShapeLike = 1
    groups: int = 1

    transposed: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for field in ("strides", "pads", "dilations"):
            object.__setattr__(self, field, frozen(self.name, field, getattr(self, field)))

    def channels(self, weights: Shape) -> tuple[int, int]:
        """The input and output channels that weights of this shape stand for."""
        raise NotImplementedError

    def geometry(self, x: Shape, weights: Shape) -> tuple[Window, Shape]:
        """The window, and the output's spatial extents."""
        raise NotImplementedError

    def lower_part(self, plan: Plan, operands: ConvOperands) -> None:
        """Lowers one part, in which a dense copy of each operand fits a binding."""
        raise NotImplementedError

    def infer(
        self, x: TensorInfo, weights: TensorInfo, bias: TensorInfo | None = None
    ) -> TensorInfo:
        dtype = common_dtype(self.name, x.dtype, weights.dtype, (bias or x).dtype)
        check_kind(self.name, dtype, "f" if self.transposed else "iuf")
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

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        return output.stored_in_order(channels_last(output.ndim))

    def lower_with_epilogue(
        self, plan: Plan, inputs: Sequence[View], output: View, epilogue: Epilogue
    ) -> None:
        x, weights, *bias = inputs
        images, channels, *extents = output.shape
        if bias:
            epilogue = epilogue.with_bias(bias[0].reshaped(channels, *[1] * len(extents)))
        broadcast = tuple(view.broadcast_to(output.shape) for view in epilogue.inputs)
        window, _ = self.geometry(x.shape, weights.shape)
        whole = ConvOperands(
            x, weights, output, epilogue._replace(inputs=broadcast), window, self.groups
        )
        grid = (images, self.groups, channels // self.groups, *extents)

        def operands(part: Part) -> ConvOperands:
            return whole if part.shape == grid else self._sliced(whole, part)

        for part in split(plan, grid, lambda part: self._bound(plan, operands(part))):
            self.lower_part(plan, operands(part))

    def _sliced(self, whole: ConvOperands, part: Part) -> ConvOperands:
        """The operands of a part of (images, groups, output channels of a group, pixels...)."""
        image, group, channel, *corner = part.starts
        images, groups, channels, *extents = part.shape
        group_inputs, group_outputs = (x.shape[1] // whole.groups for x in (whole.x, whole.output))
        pixels, window = whole.window.for_outputs(
            Part(tuple(corner), tuple(extents)), whole.output.shape[2:], self.transposed
        )
        # `split` divides a group only when it is alone in its part, so these are each one range.
        first_input, inputs = group * group_inputs, groups * group_inputs
        first_output, outputs = group * group_outputs + channel, groups * channels
        read = Part((image, first_input, *pixels.starts), (images, inputs, *pixels.shape))
        written = Part((image, first_output, *corner), (images, outputs, *extents))
        filters = Part((first_output,), (outputs,))
        if self.transposed:
            filters = Part((first_input, channel), (inputs, channels))
        epilogue = whole.epilogue._replace(inputs=tuple(map(written.of, whole.epilogue.inputs)))
        x, weights, output = read.of(whole.x), filters.of(whole.weights), written.of(whole.output)
        return ConvOperands(x, weights, output, epilogue, window, groups)

    def _bound(self, plan: Plan, operands: ConvOperands) -> list[View]:
        """Stand-ins for the largest views that `lower_part` may bind, for `split` to measure."""
        x, weights, output, epilogue, window, groups = operands
        images, channels, *extents = output.shape
        # An epilogue input that the kernels can't read in place is expanded to the output's size.
        widest = max((view.dtype for view in (output, *epilogue.inputs)), key=lambda t: t.itemsize)
        bound = [
            stand_in(weights.shape, weights.dtype),
            stand_in((images, *window.extents, x.shape[1]), x.dtype),
            stand_in((images, *extents, channels), widest),
        ]
        # The GEMM's sums go to scratch memory before col2im, and under split-K.
        if self.transposed:
            window, col2im = stages(window)
            extents, channels = list(col2im.extents), col2im.taps * channels
        splits = fewest_splits(x.shape[1] // groups * window.taps, plan.capabilities)
        if self.transposed or splits > 1:
            bound.append(stand_in((splits, images, *extents, channels), compute_dtype(x.dtype)))
        return bound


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
        for tap, covered in window.tap_slices(extents):
            filters = weights[tap].reshape(self.groups, outputs // self.groups, inputs)
            pixels = padded[covered].reshape(len(x), self.groups, inputs, math.prod(extents))
            sums = sums + reference_matmul(filters, pixels)
        return _with_bias(sums.reshape(len(x), outputs, *extents), bias)

    def lower_part(self, plan: Plan, operands: ConvOperands) -> None:
        dispatch_conv(plan, operands)


class ConvTranspose(Convolution):
    """The weights are (inputs, outputs / groups, ...). `pads` are cut from the output."""

    output_padding: ShapeLike = 0

    transposed = True

    def channels(self, weights: Shape) -> tuple[int, int]:
        return weights[0], weights[1] * self.groups

    def geometry(self, x: Shape, weights: Shape) -> tuple[Window, Shape]:
        if isinstance(self.pads, str):
            raise ArgumentError(f"conv_transpose: pads takes widths, got {self.pads!r}")
        window = Window.of(self.name, x[2:], weights[2:], self.strides, self.pads, self.dilations)
        extra = per_axis(self.name, "output_padding", self.output_padding, len(x) - 2, 0)
        axes = zip(
            x[2:], window.strides, window.reach, extra, window.before, window.after, strict=True
        )
        extents = tuple((n - 1) * s + reach + m - p - q for n, s, reach, m, p, q in axes)
        if any(n < 1 for n in (*extents, *x[2:])):
            raise ShapeError(f"conv_transpose: {x} gives an output of extents {extents}")
        return window, extents

    def reference(
        self, x: NumpyArray, weights: NumpyArray, bias: NumpyArray | None = None
    ) -> NumpyArray:
        window, extents = self.geometry(x.shape, weights.shape)
        inputs, outputs = weights.shape[0] // self.groups, weights.shape[1]
        uncropped = np.add(extents, window.before) + window.after
        sums = np.zeros((len(x), self.groups * outputs, *uncropped))
        pixels = x.reshape(len(x), self.groups, inputs, math.prod(x.shape[2:]))
        for tap, covered in window.tap_slices(x.shape[2:]):
            filters = weights[tap].reshape(self.groups, inputs, outputs).swapaxes(1, 2)
            sums[covered] += reference_matmul(filters, pixels).reshape(sums.shape[:2] + x.shape[2:])
        crop = (slice(start, start + n) for start, n in zip(window.before, extents, strict=True))
        return _with_bias(sums[(slice(None), slice(None), *crop)], bias)

    def lower_part(self, plan: Plan, operands: ConvOperands) -> None:
        dispatch_conv_transpose(plan, operands)


@memoized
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
    return apply(Conv(strides, pads, dilations, groups), *present_operands(x, weights, bias))


@memoized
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
    return apply(op, *present_operands(x, weights, bias))
