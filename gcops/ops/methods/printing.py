"""Tensors as text, under NumPy's print options."""

from typing import Any

import numpy as np

from gcops.core.array import Array
from gcops.core.backend import current
from gcops.ops.movement.concat import concat
from gcops.ops.movement.views import slice_axis


def to_str(x: Array) -> str:
    return _values_as_text(x) if x.ndim else str(x.numpy())


def to_repr(x: Array) -> str:
    """While a function is traced, it shows no values: reading them would end the program there."""
    return str(current().run_or_inline(lambda: _repr_with_values(x), lambda: Array.__repr__(x)))


def to_formatted(x: Array, specification: str) -> str:
    return format(x.item(), specification) if specification else str(x)


def _repr_with_values(x: Array) -> str:
    prefix = f"{type(x).__name__}("
    fields = [_values_as_text(x, separator=", ", prefix=prefix, suffix=",")]
    if _is_summarized(x) or (x.size == 0 and x.ndim > 1):
        fields.append(f"shape={x.shape}")
    fields.append(f"dtype={x.dtype}")
    if x.padding:
        fields.append(f"padding={x.padding}")
    return f"{prefix}{', '.join(fields)})"


def _is_summarized(x: Array) -> bool:
    return bool(x.size > np.get_printoptions()["threshold"])


def _values_as_text(x: Array, **options: Any) -> str:
    if _is_summarized(x) and x.ndim and not x.dtype.names:
        x, options["threshold"] = _corners(x, np.get_printoptions()["edgeitems"]), 0
    return np.array2string(x.numpy(), **options)


def _corners(x: Array, count: int) -> Array:
    """`count` elements at both ends of each axis, around one that stands for all the rest."""
    long_axes = [axis for axis in range(x.ndim) if x.shape[axis] > 2 * count + 1]
    # Broadcast axes shrink with no copy. Then the longest axis leaves the least to copy.
    for axis in sorted(long_axes, key=lambda n: (x.info.strides[n] != 0, -x.shape[n])):
        if x.info.strides[axis] == 0:
            x = slice_axis(x, axis, slice(2 * count + 1))
        else:
            ends = slice(count + 1), slice(x.shape[axis] - count, None)
            x = concat([slice_axis(x, axis, end) for end in ends], axis)
    return x
