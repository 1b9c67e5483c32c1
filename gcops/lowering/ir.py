"""The IR of a plan: virtual buffers, views of them, and the steps that use those."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

from gcops.core.array import Array
from gcops.core.constant import Constant
from gcops.core.dims import divisible, same
from gcops.core.shapes import Shape
from gcops.core.tensor_info import TensorInfo
from gcops.sanitizer.sites import Kind
from gcops.spirv.shader import Shader, Specialization


@dataclass(eq=False, slots=True)
class VirtualBuffer:
    """A buffer that the executor will provide."""

    nbytes: int
    external: bool = False  # the caller provides it
    on_host: bool = False
    constant: Constant | None = None
    written_once: bool = False  # no two steps write one element, however their ranges interleave
    alias_of: tuple[VirtualBuffer, int] | None = None  # it lies inside another buffer, at this byte

    @property
    def temporary(self) -> bool:
        return not (self.external or self.on_host) and self.constant is None

    def resolve(self) -> tuple[VirtualBuffer, int]:
        """Follows `alias_of` to the root buffer. Returns it, and this one's byte offset in it."""
        buffer, offset = self, 0
        while buffer.alias_of:
            buffer, start = buffer.alias_of
            offset += start
        return buffer, offset


class View(Array):
    """A tensor in a plan."""

    __slots__ = ("buffer",)

    def __init__(self, buffer: VirtualBuffer, info: TensorInfo) -> None:
        self.buffer, self.info = buffer, info

    @property
    def strides(self) -> Shape:
        return self.info.strides

    def rows_aligned(self, width: int) -> bool:
        """Whether each row is contiguous, and starts at a multiple of `width` elements."""
        outer = (s for n, s in zip(self.shape[:-1], self.strides, strict=False) if n > 1)
        starts = self.info.offset, *outer
        return same(self.strides[-1], 1) and all(divisible(x, width) for x in starts)

    def vectorizable(self, width: int) -> bool:
        """Whether each row divides into whole, aligned vectors of `width` elements."""
        return self.rows_aligned(width) and divisible(self.shape[-1], width)

    def is_same_as(self, other: View) -> bool:
        return self.buffer is other.buffer and self.info == other.info

    def seen_as(self, info: TensorInfo) -> View:
        return View(self.buffer, info)

    def sliced(self, axis: int, start: int, count: int, step: int = 1) -> View:
        return self.seen_as(self.info.sliced(axis, start, count, step))

    def permuted(self, axes: Sequence[int]) -> View:
        return self.seen_as(self.info.permuted(axes))

    def broadcast_to(self, shape: Shape) -> View:
        return self.seen_as(self.info.broadcast_to(shape))

    def reshaped(self, *shape: int) -> View:
        """Needs strides that can express `shape`, as a dense view's always can."""
        info = self.info.reshaped(shape)
        assert info is not None, f"{self} can't be viewed as {shape}"
        return self.seen_as(info)


def transposed(view: View) -> View:
    return view.permuted((*range(view.ndim - 2), view.ndim - 1, view.ndim - 2))


class Range(NamedTuple):
    """The bytes of a buffer that a step binds."""

    buffer: VirtualBuffer
    begin: int
    end: int
    written: bool


class DescriptorValue(NamedTuple):
    """What a descriptor holds besides memory."""

    format: str = ""  # of an image or a texel buffer, by its name in GLSL
    filter: str = ""  # this and the next are a sampler's
    address: str = ""
    uniforms: bytes = b""


class AddressField(NamedTuple):
    """Where a buffer's device address is written when the dispatch is recorded."""

    name: str
    block: int | None  # the descriptor of a uniform block, or None for the push constants
    byte: int
    written: bool


class Resources(NamedTuple):
    """What a user's kernel has beyond storage buffers in set 0.

    Its dispatch has a range for each descriptor, then for each address, then for any group counts.
    """

    descriptors: tuple[DescriptorValue, ...]
    addresses: tuple[AddressField, ...]
    indirect: bool


class Dispatch(NamedTuple):
    name: str
    shader: Shader
    specialization: Specialization
    ranges: tuple[Range | None, ...]  # by binding; None where the shader leaves one unused
    push: bytes
    groups: tuple[int, int, int]
    subgroup_size: int = 0  # 0 leaves it to the driver
    flops: int = 0
    dynamic_push: tuple[tuple[int, Any], ...] = ()  # (byte, Dim or ITERATION); `push` has 0 there
    loads: int = 0  # of a kernel with no `flops` that reads each element many times
    divisible: bool = False  # its workgroups, numbered by grid.glsl, may run in several dispatches
    ignored: frozenset[Kind] = frozenset()  # findings of the sanitizer that its author accepts
    resources: Resources | None = None


class Transfer(NamedTuple):
    ranges: tuple[Range, Range]  # source, target


class SyncOp(Enum):
    BARRIER = auto()
    REDUNDANT_BARRIER = auto()  # guards no hazard, so it is traced but not recorded
    FLUSH = auto()


class Repeat(NamedTuple):
    """A loop that is unrolled natively, when its commands are recorded."""

    count: int  # type: ignore[assignment]
    body: tuple[Step, ...]

    @property
    def ranges(self) -> list[Range | None]:
        return [x for step in self.body if not isinstance(step, SyncOp) for x in step.ranges]


Work: TypeAlias = Dispatch | Transfer | Repeat
Step: TypeAlias = Work | SyncOp


def dispatches(steps: Iterable[Step]) -> Iterator[Dispatch]:
    """Those in a loop come once."""
    for step in steps:
        if isinstance(step, Repeat):
            yield from dispatches(step.body)
        elif isinstance(step, Dispatch):
            yield step
