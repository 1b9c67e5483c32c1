"""NumPy's `out` argument."""

from gcops.core.array import Array
from gcops.core.errors import ArgumentError, ShapeError


def delivered(name: str, result: Array, out: Array | None) -> Array:
    """`result`, or `out` once it is assigned that."""
    if out is None:
        return result
    if not isinstance(out, Array):
        raise ArgumentError(f"{name}: out must be a Tensor, got {type(out).__name__}")
    if out.shape != result.shape:
        raise ShapeError(f"{name}: out needs shape {result.shape}, got {out.shape}")
    out[...] = result
    return out
