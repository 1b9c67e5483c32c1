"""Checks that a Python function does with Dims just what it does with ints.

It was promised ints, and `type(n)` or `json.dumps` can tell the difference.
"""

from collections.abc import Sequence
from typing import Any

from gcops.core.array import Array
from gcops.core.dim_substitution import substituted
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import UnsupportedError
from gcops.core.guards import Guards
from gcops.core.operator import HostOperator
from gcops.graph.aliasing import Traced
from gcops.graph.ir import Value
from gcops.graph.run import NO_SYMBOLS, Run
from gcops.graph.trace_log import TraceLog
from gcops.graph.tracer import Tracer


class PlainCheck(Tracer):
    """Traces with ints, and runs nothing: it reads back what the symbolic trace did."""

    def __init__(self, run: Run, to_host: bool, symbolic: TraceLog) -> None:
        super().__init__(run, to_host, TraceLog())
        self._symbolic, self._reads = symbolic, iter(symbolic.reads)
        # A Dim that the function has kept from an earlier call must not follow this one's extents.
        self._guards = Guards(NO_SYMBOLS, ())

    def _argument_infos(self) -> list[Any]:
        # Not the arguments' own: they may differ in strides that don't matter, as of a unit axis.
        with (guards := self._run.guards(self._run.values)).active():
            return substituted(super()._argument_infos(), guards.value)

    def _read_back(self, array: Traced, as_extents: bool) -> NumpyArray:
        values = next(self._reads, None)
        if values is None or (values.shape, values.dtype) != (array.shape, array.dtype):
            raise _differs()
        return values

    def _extents(self, array: Traced) -> tuple[int, ...]:
        return tuple(map(int, self._read_back(array, as_extents=True).ravel()))

    def _run_between_blocks(self, op: HostOperator, inputs: list[Value]) -> Sequence[Array]:
        return self._host_op_results(op, inputs)

    def _end_function(self, structure: Any, results: list[Traced]) -> Any:
        if self._guards.met_stale_dim:
            raise UnsupportedError("it keeps an extent from one call to the next")
        if self.log is None or self.log.entries != self._symbolic.entries:
            raise _differs()


def _differs() -> UnsupportedError:
    return UnsupportedError("it does other things with symbolic extents than with ints")
