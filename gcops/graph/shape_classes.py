"""Which extents of a function's arguments are symbols, and which are fixed."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from gcops.core.array import Array
from gcops.core.dims import Symbols
from gcops.core.shapes import Shape
from gcops.core.tensor_info import TensorInfo, dense_info, with_layout

MIN_SYMBOL = 2  # an extent of 0 or 1 changes what is empty and what broadcasts


def extents_of(infos: Iterable[TensorInfo]) -> Shape:
    return tuple(chain.from_iterable([x.shape for x in infos]))


@lru_cache(maxsize=64)  # a decoder passes dozens of caches with one info
def layout_of(info: TensorInfo) -> object:
    """All of `info` but its extents."""
    dense = info.is_dense and not info.padding
    return info.dtype, info.offset, len(info.shape) if dense else (info.strides, info.padding)


class ShapeClass:
    """Arguments like an example's, with any extents of 2 or more in the `varying` places.

    Those that are equal in the example share a symbol, as a decoder's many caches should.
    """

    def __init__(self, example: Sequence[Any], varying: set[int], names: Sequence[str]) -> None:
        self.symbols = Symbols(MIN_SYMBOL)
        extents = extents_of(x.info for x in example if isinstance(x, Array))
        firsts: dict[int, int] = {}  # by extent: the first place that has it
        for place in sorted(varying):
            if extents[place] >= MIN_SYMBOL:
                firsts.setdefault(extents[place], place)
        self._sources = list(firsts.values())
        self._fixed = extents
        # Where each extent stands in the symbols' values followed by the example's extents.
        numbers = {extent: n for n, extent in enumerate(firsts)}
        self._spread = [
            numbers[x] if place in varying and x in numbers else len(firsts) + place
            for place, x in enumerate(extents)
        ]
        self._labels = [
            f"{name}.shape[{axis}]"
            for name, x in zip(names, example, strict=True)
            if isinstance(x, Array)
            for axis in range(x.ndim)
        ]
        dims = [
            self.symbols.symbol(n, self._labels[place], extents[place])
            for n, place in enumerate(self._sources)
        ]
        self._extents = self._spread_out(dims)

    def _spread_out(self, values: Sequence[int]) -> Shape:
        pool = (*values, *self._fixed)
        return tuple([pool[n] for n in self._spread])

    def values_for(self, extents: Shape) -> tuple[int, ...] | None:
        """The symbols' values, if arguments of these extents are of this class."""
        values = tuple([extents[place] for place in self._sources])
        fits = self._spread_out(values) == extents
        return values if fits and min(values, default=MIN_SYMBOL) >= MIN_SYMBOL else None

    def failure(self, extents: Shape) -> str:
        """Why arguments of these extents are not of this class."""
        wanted = self._spread_out([max(extents[x], MIN_SYMBOL) for x in self._sources])
        place = next(n for n, x in enumerate(extents) if x != wanted[n])
        before = f">= {MIN_SYMBOL}" if place in self._sources else f"== {self._extents[place]!r}"
        return f"needed {self._labels[place]} {before}"

    def infos(self, leaves: Sequence[Any]) -> list[TensorInfo | None]:
        """What a trace sees of each array."""
        infos: list[TensorInfo | None] = []
        start = 0
        for x in leaves:
            if not isinstance(x, Array):
                infos.append(None)
                continue
            shape, start = self._extents[start : start + x.ndim], start + x.ndim
            dense = x.info.is_dense and not x.padding
            strides = dense_info(shape, x.dtype).strides if dense else x.info.strides
            infos.append(with_layout(x.info, shape, strides, x.info.offset))
        return infos
