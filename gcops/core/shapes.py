"""Arithmetic on shapes, axes and strides."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from gcops.core.dims import Dim, is_dim, is_live
from gcops.core.errors import ArgumentError, IndexShapeError, ShapeError

Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = int | Iterable[int]

MAX_RANK = 8


def ceil_div(count: int, divisor: int) -> int:
    return (count + divisor - 1) // divisor if divisor > 0 else -(-count // divisor)


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


def power_of_two_up_to(limit: int) -> int:
    """The largest one, and at least 1."""
    return 1 << max(limit, 1).bit_length() - 1


def next_power_of_two(count: int) -> int:
    """The smallest power of two that is at least `count`."""
    return 1 << (count - 1).bit_length()


def as_int(name: str, what: str, value: Any, minimum: int | None = None) -> int:
    try:
        number: Any = value if type(value) is Dim and is_live(value) else operator.index(value)
    except TypeError:
        raise ArgumentError(f"{name}: {what} must be an integer, got {value!r}") from None
    if minimum is not None and number < minimum:
        raise ArgumentError(f"{name}: {what} must be at least {minimum}, got {number}")
    return number  # type: ignore[no-any-return]


def is_sequence(values: Any) -> bool:
    """Whether an argument holds any number of values, and is not itself one."""
    return isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0


def as_ints(name: str, what: str, values: Any, minimum: int | None = None) -> Shape:
    """One integer or a sequence of them, as a tuple."""
    several = values if is_sequence(values) else [values]
    return tuple(as_int(name, what, value, minimum) for value in several)


def as_axis(name: str, axis: int, rank: int) -> int:
    """`axis` counted from the front."""
    if not -rank <= as_int(name, "axis", axis) < rank:
        raise IndexShapeError(f"{name}: axis {axis} is out of range for {rank} dimensions")
    return int(axis) % rank


def as_axes(name: str, axes: ShapeLike | None, rank: int) -> Shape:
    """Distinct axes counted from the front. None stands for all of them."""
    if axes is None:
        return tuple(range(rank))
    found = tuple(as_axis(name, axis, rank) for axis in as_ints(name, "axis", axes))
    if len(set(found)) < len(found):
        raise ShapeError(f"{name}: axes {axes} name one axis twice")
    return found


def replaced(shape: Shape, axis: int, *extents: int) -> Shape:
    """`shape` with any number of extents in the place of one."""
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def broadcast(name: str, *shapes: Shape) -> Shape:
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        extents = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != 1]
        if any(extent != extents[0] for extent in extents[1:]):
            raise ShapeError(f"{name}: shapes {' and '.join(map(str, shapes))} don't broadcast")
        # A number says more than a Dim that equals it.
        result.append(min(extents, key=is_dim, default=1))
    return tuple(result)


def dense_strides(shape: Shape) -> Shape:
    """Row-major strides, in elements."""
    strides, stride = [], 1
    for extent in reversed(shape):
        strides.append(stride)
        stride *= max(extent, 1)
    return tuple(reversed(strides))


def merge_axes(shape: Shape, strides: Sequence[Shape]) -> tuple[Shape, list[Shape]]:
    """Coalesces the adjacent axes that are contiguous with each other in every operand.

    Returns the new shape, which has at least one axis, and each operand's new strides.
    """
    extents: list[int] = []
    columns: list[Shape] = []
    for extent, column in zip(shape, zip(*strides, strict=True), strict=True):
        if extent == 1:
            continue
        if columns and columns[-1] == tuple(stride * extent for stride in column):
            extents[-1] *= extent
            columns[-1] = column
        else:
            extents.append(extent)
            columns.append(column)
    if not extents:
        return (1,), [(1,)] * len(strides)
    return tuple(extents), list(zip(*columns, strict=True))
