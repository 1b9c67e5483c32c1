"""The geometry of a window that slides over spatial axes, as in convolution and pooling."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from gcops.core.dims import has_dims, maximum, same
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.shapes import Shape, ShapeLike, as_ints, ceil_div
from gcops.lowering.split import Part

# One width for all sides, one for each axis, all the starts and then all the ends, or a PAD_MODE.
Pads: TypeAlias = ShapeLike | str

PAD_MODES = ("valid", "same_upper", "same_lower")  # in the order of window.glsl
MAX_SPATIAL_AXES = 3


def per_axis(name: str, what: str, values: ShapeLike, axes: int, minimum: int) -> Shape:
    """`values` with one entry for each axis. A single value is repeated."""
    numbers = as_ints(name, what, values, minimum)
    if len(numbers) not in (1, axes):
        raise ArgumentError(f"{name}: {what} needs 1 or {axes} values, got {numbers}")
    return numbers * axes if len(numbers) == 1 else numbers


def frozen(name: str, what: str, values: Pads) -> Pads:
    """An attribute as a hashable value: lists become tuples."""
    return values if isinstance(values, str) else as_ints(name, what, values)


@dataclass(frozen=True)
class Window:
    """Every field has one entry for each spatial axis."""

    extents: Shape  # of the input
    kernel: Shape
    strides: Shape
    dilations: Shape
    before: Shape  # the padding at the start; negative where `for_outputs` skips input
    after: Shape  # and at the end
    pad_mode: str | None = None  # that gave the padding, if one did

    @staticmethod
    def of(
        name: str,
        extents: Shape,
        kernel: ShapeLike,
        strides: ShapeLike,
        pads: Pads,
        dilations: ShapeLike,
    ) -> "Window":
        axes = len(extents)
        if not 1 <= axes <= MAX_SPATIAL_AXES:
            raise ShapeError(f"{name}: needs (N, C) and 1 to 3 spatial axes, got {axes} of those")
        kernel = per_axis(name, "the kernel's extent", kernel, axes, 1)
        strides = per_axis(name, "strides", strides, axes, 1)
        dilations = per_axis(name, "dilations", dilations, axes, 1)
        if not isinstance(pads, str):
            widths = as_ints(name, "pads", pads, 0)
            if len(widths) != 2 * axes:
                widths = per_axis(name, f"pads, unless it has {2 * axes},", widths, axes, 0) * 2
            return Window(extents, kernel, strides, dilations, widths[:axes], widths[axes:])

        if pads not in PAD_MODES:
            raise ArgumentError(f"{name}: pads takes widths or one of {PAD_MODES}, got {pads!r}")
        totals = [
            0 if pads == "valid" else _same_padding(n, (k - 1) * d + 1, s)
            for n, k, s, d in zip(extents, kernel, strides, dilations, strict=True)
        ]
        less, more = tuple(n // 2 for n in totals), tuple(n - n // 2 for n in totals)
        before, after = (more, less) if pads == "same_lower" else (less, more)
        return Window(extents, kernel, strides, dilations, before, after, pads)

    @property
    def taps(self) -> int:
        """The number of positions in the kernel."""
        return math.prod(self.kernel)

    @property
    def reach(self) -> Shape:
        """The extents that the dilated kernel covers."""
        return tuple((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations, strict=True))

    @property
    def padded(self) -> Shape:
        return tuple(map(sum, zip(self.before, self.extents, self.after, strict=True)))

    @property
    def is_unpadded(self) -> bool:
        return all(same(width, 0) for width in self.before + self.after)

    def output(self, name: str) -> Shape:
        """How many whole windows fit along each axis."""
        room = [n - reach for n, reach in zip(self.padded, self.reach, strict=True)]
        if any(n < 0 for n in room):
            raise ShapeError(
                f"{name}: the window covers {self.reach}, more than the padded input, {self.padded}"
            )
        return tuple(n // stride + 1 for n, stride in zip(room, self.strides, strict=True))

    def for_outputs(
        self, outputs: Part, output_extents: Shape, transposed: bool = False
    ) -> tuple[Part, "Window"]:
        """The inputs that a box of outputs needs, halo included, and the window over those alone.

        Outputs that see only padding still get one input, since the kernels need one to bind.
        """
        starts, extents, before = [], [], []
        for axis, (start, count) in enumerate(zip(outputs.starts, outputs.shape, strict=True)):
            extent, stride, reach = self.extents[axis], self.strides[axis], self.reach[axis]
            if transposed:
                uncropped = start + self.before[axis]
                low = ceil_div(uncropped - reach + 1, stride)
                high = (uncropped + count - 1) // stride + 1
            else:
                low = start * stride - self.before[axis]
                high = low + (count - 1) * stride + reach
            first, end = 0, extent
            if count < output_extents[axis]:
                first = max(min(low, extent - 1), 0)
                end = min(max(high, first + 1), extent)
            starts.append(first)
            extents.append(end - first)
            before.append(uncropped - first * stride if transposed else first - low)
        inputs = Part(tuple(starts), tuple(extents))
        pad_mode = self.pad_mode if outputs.shape == output_extents else None
        return inputs, replace(self, extents=inputs.shape, before=tuple(before), pad_mode=pad_mode)

    def tap_slices(self, counts: Shape) -> Iterator[tuple[Any, Any]]:
        """For references: the index of each tap, and of the padded input under it."""
        for tap in itertools.product(*map(range, self.kernel)):
            axes = zip(tap, self.dilations, self.strides, counts, strict=True)
            yield (..., *tap), (..., *(slice(k * d, k * d + n * s, s) for k, d, s, n in axes))

    def constants(self) -> dict[str, int]:
        """The specialization constants of shaders/include/window.glsl."""
        fields = {
            "KERNEL": self.kernel,
            "STRIDE": self.strides,
            "DILATION": self.dilations,
            "PAD": self.before,
        }
        constants = {"SPATIAL_AXES": len(self.extents)}
        if self.pad_mode and has_dims(self.before):
            # The padding follows the input's extents, so the shader works it out from those.
            constants["SAME_PADS"] = PAD_MODES.index(self.pad_mode)
            del fields["PAD"]
        return constants | {
            f"{field}_{axis}": value
            for field, values in fields.items()
            for axis, value in zip("XYZ", reversed(values), strict=False)
        }


def _same_padding(extent: int, reach: int, stride: int) -> int:
    """What both sides need together, for an output of `extent / stride`, rounded up."""
    missing = (ceil_div(extent, stride) - 1) * stride + reach - extent
    if reach >= stride:
        return missing
    return maximum(missing, 0) if reach > 1 else 0


def xyz(extents: Shape) -> Shape:
    """Spatial extents as a shader's uvec3: innermost first, and 1 for an absent axis."""
    return (*reversed(extents), 1, 1)[:3]
