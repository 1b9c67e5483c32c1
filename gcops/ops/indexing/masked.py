"""`x[mask]` in two calls. The device idles while the host works, since the length is read back."""

from gcops.core.array import Array, HostArray
from gcops.core.backend import apply
from gcops.core.dtypes import BOOL, NumpyArray
from gcops.lowering.composite import Composite
from gcops.ops.indexing.gather import Take
from gcops.ops.indexing.nonzero import NonzeroFromCounts, counted
from gcops.ops.indexing.rows import TakeRows
from gcops.ops.movement.reshape import reshape


class Masked(Composite):
    """The `count` slices that a mask of the leading axes selects, given its `NonzeroCounts`."""

    count: int
    name = "index"
    takes_storage_dtypes = True
    takes_complex = True

    def compose(self, x: Array, mask: Array, counts: Array) -> Array:
        rows = apply(NonzeroFromCounts(self.count), reshape(mask, -1), counts)[0]
        return apply(Take() if mask.ndim == 1 else TakeRows(0, mask.ndim), x, rows)

    def reference(self, x: NumpyArray, mask: NumpyArray, counts: NumpyArray) -> NumpyArray:
        return x[mask]


def is_leading_mask(key: object, x: Array) -> bool:
    """Whether `key` is a mask on a device, for one or more leading axes of `x`."""
    if not isinstance(key, Array) or isinstance(key, HostArray) or key.dtype != BOOL:
        return False
    return key.ndim > 0 and key.shape == x.shape[: key.ndim]


def masked(x: Array, mask: Array) -> Array:
    count, counts = counted(mask)
    return apply(Masked(count), x, mask, counts)
