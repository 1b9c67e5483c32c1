"""What a traced function did, in a form that two traces of one call can be compared by."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from gcops.core.array import Array, DimArray, HostArray
from gcops.core.constant import interned
from gcops.core.dim_substitution import substituted
from gcops.core.dims import hint
from gcops.core.dtypes import NumpyArray
from gcops.core.operator import Operator
from gcops.graph import trees
from gcops.graph.aliasing import Traced, TracedStorage


class TraceLog:
    """Dims are logged as their present values. Folding differs with Dims, so it is not logged."""

    def __init__(self) -> None:
        self.entries: list[Any] = []
        self.reads: list[NumpyArray] = []
        self._numbers: dict[TracedStorage, int] = {}
        self._named: dict[int, tuple[int, Array]] = {}  # by id: the entry that made it, and itself
        self._in_step = False

    def add(self, event: Any, arrays: Sequence[Array] = ()) -> None:
        if not (self._in_step and isinstance(event, Operator)):
            self.entries.append((substituted(event, hint), *map(self._key, arrays)))

    def step(
        self, event: Any, inputs: Sequence[Array], make: Callable[[], Sequence[Array]]
    ) -> Sequence[Array]:
        """Logs `event` in the place of the operators that `make` applies, and returns its arrays.

        It is for loops, where what is folded, hoisted or captured differs with Dims.
        """
        if self._in_step:
            return make()
        self.add(event, inputs)
        self._in_step = True
        try:
            outputs = make()
        finally:
            self._in_step = False
        for array in outputs:
            self._named[id(array)] = len(self.entries), array
            self.add(array.shape)
        return outputs

    def add_result(self, structure: Any, arrays: Sequence[Array]) -> None:
        is_flat = structure is trees.FLAT
        self.add(is_flat or repr(trees.unflatten(structure, itertools.repeat(None))), arrays)

    def _key(self, array: Array) -> object:
        if id(array) in self._named:
            return self._named[id(array)][0]
        if isinstance(array, DimArray):
            array = array.with_values([*map(hint, array.items)])
        if isinstance(array, HostArray):
            return _Identity(interned(array))
        if isinstance(array, Traced):
            number = self._numbers.setdefault(array.storage, len(self._numbers))
            return number, substituted(array.info, hint)
        return array.info  # a closed-over Tensor or a number, which is logged as it comes in


class _Identity:
    def __init__(self, item: object) -> None:
        self.item = item

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.item is other.item
