"""Convolutions."""

from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import gcops as gc
from gcops.core.array import Array
from gcops.core.errors import ShapeError
from gcops.core.shapes import Shape
from gcops.onnx.registry import converter

AutoPad: TypeAlias = Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"]


class ConvAttributes(TypedDict, total=False):
    """Those of Conv, ConvTranspose, ConvInteger and QLinearConv."""

    auto_pad: AutoPad
    dilations: Shape
    group: int
    kernel_shape: Shape
    pads: Shape
    strides: Shape


def _check_kernel(attributes: ConvAttributes, weights: Array) -> None:
    if (kernel_shape := attributes.get("kernel_shape")) not in (None, weights.shape[2:]):
        raise ShapeError(f"kernel_shape is {kernel_shape}, but the weights are {weights.shape}")


def conv_options(attributes: ConvAttributes, weights: Array) -> dict[str, Any]:
    """The keywords of `gc.conv`."""
    _check_kernel(attributes, weights)
    auto_pad = attributes["auto_pad"]
    return {
        "strides": attributes.get("strides") or 1,
        "pads": (attributes.get("pads") or 0) if auto_pad == "NOTSET" else auto_pad.lower(),
        "dilations": attributes.get("dilations") or 1,
        "groups": attributes["group"],
    }


@converter("Conv")
def conv(
    x: Array, weights: Array, bias: Array | None = None, **attributes: Unpack[ConvAttributes]
) -> Array:
    return gc.conv(x, weights, bias, **conv_options(attributes, weights))


@converter("ConvTranspose")
def conv_transpose(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    output_padding: Shape = (),
    output_shape: Shape = (),
    **attributes: Unpack[ConvAttributes],
) -> Array:
    _check_kernel(attributes, weights)
    rank, auto_pad, pads = x.ndim - 2, attributes["auto_pad"], attributes.get("pads")
    strides = attributes.get("strides") or (1,) * rank
    dilations = attributes.get("dilations") or (1,) * rank
    output_padding = output_padding or (0,) * rank
    if not output_shape and auto_pad.startswith("SAME"):
        output_shape = tuple(n * stride for n, stride in zip(x.shape[2:], strides, strict=True))
    if output_shape:
        axes = x.shape[2:], strides, weights.shape[2:], dilations, output_padding
        excess = [
            (n - 1) * stride + (size - 1) * dilation + 1 + extra - wanted
            for n, stride, size, dilation, extra, wanted in zip(
                *axes, output_shape[-rank:], strict=True
            )
        ]
        # An output that is too long is cropped at both ends; a short one is padded at its end.
        output_padding = tuple(
            extra + max(-n, 0) for extra, n in zip(output_padding, excess, strict=True)
        )
        smaller = [max(n, 0) // 2 for n in excess]
        larger = [max(n + 1, 0) // 2 for n in excess]
        pads = (*smaller, *larger) if auto_pad == "SAME_UPPER" else (*larger, *smaller)
    groups = attributes["group"]
    return gc.conv_transpose(
        x, weights, bias, strides, pads or 0, dilations, groups, output_padding
    )
