"""The operands of attention, which its operator, its kernels and a decoder's step share."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from gcops.core.shapes import Shape, broadcast

T = TypeVar("T")
U = TypeVar("U")


class Operands(NamedTuple, Generic[T]):
    """Arrays, their infos or their views."""

    q: T
    k: T
    v: T
    mask: T | None = None
    offset: T | None = None
    lengths: T | None = None
    sinks: T | None = None

    @property
    def is_bounded(self) -> bool:
        """Whether only the device knows which keys are seen."""
        return self.offset is not None or self.lengths is not None

    def map(self, function: Callable[[T], U]) -> "Operands[U]":
        optional = (None if x is None else function(x) for x in self[3:])
        return Operands(function(self.q), function(self.k), function(self.v), *optional)


class Scoring(NamedTuple):
    scale: float | None
    causal: bool
    window: int | None
    softcap: float | None
    safe_softmax: bool

    def factor(self, head_size: int) -> float:
        return 1 / math.sqrt(max(head_size, 1)) if self.scale is None else float(self.scale)


def group_size(q: Shape, k: Shape, v: Shape) -> int:
    """How many heads of q share one of k and v. It is 1 where the heads broadcast instead."""
    (heads,), (shared,) = _heads(q), broadcast("attention", _heads(k), _heads(v))
    return heads // shared if 1 < shared < heads and heads % shared == 0 else 1


def _heads(shape: Shape) -> Shape:
    return shape[-3:-2] or (1,)


def with_query_heads(shape: Shape, group: int) -> Shape:
    """The shape of k or v, as if each head were repeated for its group."""
    if group == 1 or _heads(shape) == (1,):
        return shape
    return (*shape[:-3], shape[-3] * group, *shape[-2:])


def varies_by_sample(bounds: Sequence[Any]) -> bool:
    """Whether an offset or a length is given for each sample, and not one for all."""
    return any(x is not None and x.size != 1 for x in bounds)
