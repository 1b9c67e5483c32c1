"""What a plan is made of: memory that is not yet allocated, views of it, and steps on those."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from gcops.core.array import Array, HostArray
from gcops.core.axes import Shape
from gcops.core.info import TensorInfo
from gcops.core.shader import Shader, Specialization


@dataclass(eq=False, slots=True)
class Slot:
    """A buffer that the executor will provide."""

    nbytes: int
    given: bool = False  # the caller brings it
    on_host: bool = False
    constant: HostArray | None = None
    written_once: bool = False  # no two steps write one element, however their ranges interleave
    home: tuple[Slot, int] | None = None  # it lies inside another slot, at this byte

    @property
    def temporary(self) -> bool:
        return not (self.given or self.on_host) and self.constant is None

    def resolve(self) -> tuple[Slot, int]:
        """The outermost slot that holds this one, and where."""
        slot, offset = self, 0
        while slot.home:
            slot, start = slot.home
            offset += start
        return slot, offset


class View(Array):
    """A tensor in a plan."""

    __slots__ = ("slot",)

    def __init__(self, slot: Slot, info: TensorInfo) -> None:
        self.slot, self.info = slot, info

    @property
    def strides(self) -> Shape:
        return self.info.strides

    def seen_as(self, info: TensorInfo) -> View:
        return View(self.slot, info)

    def sliced(self, axis: int, start: int, count: int, step: int = 1) -> View:
        return self.seen_as(self.info.sliced(axis, start, count, step))

    def permuted(self, axes: Sequence[int]) -> View:
        return self.seen_as(self.info.permuted(axes))

    def broadcast_to(self, shape: Shape) -> View:
        return self.seen_as(self.info.broadcast_to(shape))

    def reshaped(self, *shape: int) -> View:
        """For views whose strides allow it, as every dense one's do."""
        info = self.info.reshaped(shape)
        assert info is not None, f"{self} can't be viewed as {shape}"
        return self.seen_as(info)


class Range(NamedTuple):
    """The bytes of a slot that a step binds."""

    slot: Slot
    begin: int
    end: int
    written: bool


class Dispatch(NamedTuple):
    name: str
    shader: Shader
    specialization: Specialization
    ranges: tuple[Range | None, ...]  # by binding; None where the shader leaves one unused
    push: bytes
    groups: tuple[int, int, int]
    subgroup_size: int = 0  # 0 leaves it to the driver
    flops: int = 0


class Transfer(NamedTuple):
    ranges: tuple[Range, Range]  # source, target


class Fence(Enum):
    BARRIER = auto()
    IDLE_BARRIER = auto()  # one that turned out to order nothing
    FLUSH = auto()


Step: TypeAlias = Dispatch | Transfer | Fence
