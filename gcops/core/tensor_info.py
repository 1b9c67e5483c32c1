"""Tensor info: a tensor's shape, dtype and layout, without its data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from numpy.typing import DTypeLike

from gcops.core.dims import Dim, is_dim, is_live, key_of
from gcops.core.dtypes import DType, as_element_dtype, is_complex, real_dtype
from gcops.core.errors import LimitError, ShapeError
from gcops.core.shapes import (
    MAX_RANK,
    Shape,
    ShapeLike,
    as_int,
    as_ints,
    dense_strides,
    merge_axes,
    replaced,
)

MAX_NUMPY_BYTES = 2**63 - 1


@dataclass(frozen=True)
class Border:
    """Widths around each plane (the last two axes), in elements."""

    top: int = 0
    right: int = 0
    bottom: int = 0
    left: int = 0

    def __post_init__(self) -> None:
        for side, width in vars(self).items():
            object.__setattr__(self, side, as_int("Border", side, width, minimum=0))

    def __bool__(self) -> bool:
        return bool(self.top or self.right or self.bottom or self.left)

    @staticmethod
    def of(width: int | Border | None) -> Border:
        if width is None:
            return NO_BORDER
        return width if isinstance(width, Border) else Border(width, width, width, width)

    def covers(self, other: Border) -> bool:
        return all(width >= getattr(other, side) for side, width in vars(self).items())

    def around(self, shape: Shape) -> Shape:
        """`shape` with this border added to its planes."""
        if not self:
            return shape
        if len(shape) < 2:
            raise ShapeError(f"a border needs planes, so at least 2 dimensions, got shape {shape}")
        *outer, height, width = shape
        return (*outer, self.top + height + self.bottom, self.left + width + self.right)


NO_BORDER = Border()


class TensorInfo:
    """A shape, a dtype and a layout. Immutable. `TensorInfo(None, dtype)` has an unknown rank.

    Strides and the offset count elements. Padding, slices, transposes and broadcasts are all cases
    of them; `padding` says how much room around each plane belongs to the tensor.
    """

    __slots__ = (
        "_hash",
        "_row_major",
        "_symbolic",
        "dtype",
        "known",
        "offset",
        "padding",
        "shape",
        "strides",
    )

    shape: Shape
    dtype: DType
    strides: Shape
    offset: int
    padding: Border
    known: bool

    def __init__(
        self, shape: ShapeLike | None, dtype: DTypeLike, padding: int | Border | None = None
    ) -> None:
        extents = () if shape is None else as_ints("TensorInfo", "each extent", shape)
        if any(extent < 0 for extent in extents):
            raise ShapeError(f"a shape has no negative extents, got {extents}")
        dtype = as_element_dtype(dtype)
        if 0 in extents:
            check_addressable("TensorInfo", extents, dtype)
        border = Border.of(padding)
        strides = dense_strides(border.around(extents))
        offset = border.top * strides[-2] + border.left if border else 0
        self._set(None if shape is None else extents, dtype, strides, offset, border)
        self._row_major = not border

    def _set(
        self, shape: Shape | None, dtype: DType, strides: Shape, offset: int, padding: Border
    ) -> TensorInfo:
        if len(strides) > MAX_RANK:
            raise LimitError(f"a tensor has at most {MAX_RANK} dimensions, got shape {shape}")
        # Only Rank, Shape and Size ever see an unknown shape, and they check `known` first.
        self.shape = shape  # type: ignore[assignment]
        self.known = shape is not None
        self.dtype, self.strides, self.offset, self.padding = dtype, strides, offset, padding
        numbers = (*(shape or ()), *strides, offset)
        self._row_major = False  # True where that is known without a look at the strides
        self._symbolic = Dim in map(type, numbers)
        self._hash = hash((dtype, *(map(key_of, numbers) if self._symbolic else numbers)))
        return self

    def _key(self) -> tuple[object, ...]:
        return self.shape, self.dtype, self.strides, self.offset, self.padding

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorInfo) and self._key() == other._key()

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        layout = "" if self.is_dense else f", strides={self.strides}"
        layout = f", padding={self.padding}" if self.padding else layout
        return f"TensorInfo({self.shape}, {self.dtype}{layout})"

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_dense(self) -> bool:
        """Whether the elements follow one another in row-major order."""
        if self._row_major or not self.known:
            return True
        if self.strides == dense_strides(self.shape) or self.size == 0:
            return True
        return merge_axes(self.shape, [self.strides])[1] == [(1,)]

    @property
    def span(self) -> tuple[int, int]:
        """The first byte that holds an element, and the byte after the last."""
        if self._row_major:
            return 0, self.nbytes
        if self.size == 0:
            return 0, 0
        first = last = self.offset
        for extent, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                first += (extent - 1) * stride
            else:
                last += (extent - 1) * stride
        return first * self.dtype.itemsize, (last + 1) * self.dtype.itemsize

    @property
    def storage_bytes(self) -> int:
        """What a buffer of its own must hold, padding included."""
        return (self.bordered(self.padding) if self.padding else self).span[1]

    @property
    def memory_order(self) -> Shape:
        """The axes from the outermost in memory to the innermost."""
        return tuple(sorted(range(self.ndim), key=lambda axis: -abs(self.strides[axis])))

    def may_overlap(self, other: TensorInfo) -> bool:
        """Whether the spans of two views of one buffer have a byte in common."""
        (begin, end), (other_begin, other_end) = self.span, other.span
        return begin < other_end and other_begin < end

    def dense(self, dtype: DType | None = None) -> TensorInfo:
        """The info of a new row-major tensor of this shape."""
        return dense_info(self.shape, self.dtype if dtype is None else dtype)

    def stored_in_order(self, order: Sequence[int]) -> TensorInfo:
        """The info of a new tensor of this shape, with its axes in `order`, outermost first."""
        strides = dense_strides(tuple(self.shape[axis] for axis in order))
        return self.strided(self.shape, [strides[order.index(n)] for n in range(self.ndim)], 0)

    # The rest are other views of the same memory.

    def strided(
        self, shape: Sequence[int], strides: Sequence[int], offset: int | None = None
    ) -> TensorInfo:
        start = self.offset if offset is None else offset
        return object.__new__(TensorInfo)._set(
            tuple(shape), self.dtype, tuple(strides), start, NO_BORDER
        )

    def moved(self, elements: int) -> TensorInfo:
        return object.__new__(TensorInfo)._set(
            self.shape, self.dtype, self.strides, self.offset + elements, self.padding
        )

    def reinterpreted(self, dtype: DType) -> TensorInfo:
        """The same bits as another dtype of the same size."""
        return object.__new__(TensorInfo)._set(
            self.shape, dtype, self.strides, self.offset, self.padding
        )

    def part(self, index: int) -> TensorInfo:
        """The real (0) or the imaginary (1) parts of complex elements."""
        strides = [2 * stride for stride in self.strides]
        offset = 0 if self.size == 0 else 2 * self.offset + index
        return self.strided(self.shape, strides, offset).reinterpreted(real_dtype(self.dtype))

    def parts(self) -> TensorInfo:
        """With one more axis: both parts of a complex element, or the one of a real element."""
        real, count = (self.part(0), 2) if is_complex(self.dtype) else (self, 1)
        return real.strided((*self.shape, count), (*real.strides, 1))

    def sliced(self, axis: int, start: int, count: int, step: int = 1) -> TensorInfo:
        stride = self.strides[axis]
        return self.strided(
            replaced(self.shape, axis, count),
            replaced(self.strides, axis, stride * step),
            self.offset + start * stride if count else 0,
        )

    def permuted(self, axes: Sequence[int]) -> TensorInfo:
        return self.strided([self.shape[n] for n in axes], [self.strides[n] for n in axes])

    def broadcast_to(self, shape: Shape) -> TensorInfo:
        kept = [0 if n == 1 else s for n, s in zip(self.shape, self.strides, strict=True)]
        return self.strided(shape, [0] * (len(shape) - self.ndim) + kept)

    def bordered(self, border: Border) -> TensorInfo:
        """These elements and the `border` around each plane."""
        if not border:
            return self
        corner = self.offset - border.top * self.strides[-2] - border.left * self.strides[-1]
        return self.strided(border.around(self.shape), self.strides, corner)

    def reshaped(self, shape: Shape) -> TensorInfo | None:
        """The same elements in another shape, or None where strides can't express that."""
        if self._row_major:
            return dense_info(tuple(shape), self.dtype)
        if self.is_dense:
            return self.strided(shape, dense_strides(shape))
        extents, (merged_strides,) = merge_axes(self.shape, [self.strides])
        runs = list(zip(extents, merged_strides, strict=True))
        strides, left, stride = [], 1, 1
        for extent in reversed(shape):
            if left == 1 and extent > 1:
                left, stride = runs.pop()
            if left % extent:
                return None
            strides.append(stride)
            left, stride = left // extent, stride * extent
        return self.strided(shape, strides[::-1])


def check_addressable(name: str, shape: Shape, dtype: DType) -> None:
    """NumPy's limit, for broadcasts and empty tensors, whose shapes no allocation bounds."""
    if math.prod(filter(None, shape)) * dtype.itemsize > MAX_NUMPY_BYTES:
        raise LimitError(
            f"{name}: the nonzero extents may describe {MAX_NUMPY_BYTES:,} bytes at most, "
            f"got shape {shape} of {dtype}"
        )


def dense_info(shape: Shape, dtype: DType) -> TensorInfo:
    """`TensorInfo(shape, dtype)`, interned: the caches then compare it by identity."""
    if Dim not in map(type, shape):
        return _interned_info(shape, dtype)
    dims: list[Any] = [*filter(is_dim, shape)]
    if not all(is_live(x) and x.least >= 1 for x in dims):
        return TensorInfo(shape, dtype)  # a lookup would skip the guards that this leaves
    known: dict[object, TensorInfo] = dims[0].symbols.memo
    key = dtype, *map(key_of, shape)
    return known.get(key) or known.setdefault(key, TensorInfo(shape, dtype))


_interned_info = lru_cache(maxsize=4096)(TensorInfo)


def is_broadcast(info: TensorInfo) -> bool:
    """Whether some of its elements share memory, so that it can't be written."""
    axes = zip(info.strides, info.shape, strict=True)
    return bool(info.size) and any(stride == 0 and extent > 1 for stride, extent in axes)


def is_symbolic(info: TensorInfo) -> bool:
    """Whether its shape or layout has Dims."""
    return info._symbolic


def with_layout(info: TensorInfo, shape: Shape, strides: Shape, offset: int) -> TensorInfo:
    """Like `info.strided`, but it keeps the padding."""
    return object.__new__(TensorInfo)._set(shape, info.dtype, strides, offset, info.padding)
