"""A traced loop body, and the base of the operators that hold one."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from gcops.core.array import Array
from gcops.core.backend import apply_all
from gcops.core.constant import Constant
from gcops.core.dims import is_dim, key_of
from gcops.core.operator import Operator
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.options import Options

T = TypeVar("T")


class Instruction(NamedTuple):
    op: Operator
    inputs: tuple[int, ...]


class Body(NamedTuple):
    """One iteration. It is plain data, so it compares by structure and suits any input layouts.

    It takes the carries, a row of each scanned input, and the arrays that it closes over. It gives
    the next carries, and a row of each stacked output. Values are numbered: the inputs, then the
    constants, then each instruction's results.
    """

    carries: int
    scanned: int
    constants: tuple[Constant, ...]
    instructions: tuple[Instruction, ...]
    outputs: tuple[int, ...]
    rows: tuple[TensorInfo, ...]  # of the stacked outputs
    options: Options  # of the program around the loop

    def split(self, inputs: Sequence[T]) -> tuple[Sequence[T], Sequence[T], Sequence[T]]:
        """The carried, the scanned and the captured ones."""
        end = self.carries + self.scanned
        return inputs[: self.carries], inputs[self.carries : end], inputs[end:]

    def call(self, *inputs: Array) -> list[Array]:
        """Runs one iteration on the active backend."""
        return self.evaluate([*inputs, *self.constants], lambda op, xs: apply_all(op, *xs))

    def graph(self, inputs: Sequence[Value]) -> Graph:
        nodes: list[Node] = []

        def add(op: Operator, operands: list[Value]) -> list[Value]:
            nodes.append(Node.of(op, operands))
            return nodes[-1].outputs

        return Graph(nodes, self.evaluate([*inputs, *map(Value.of, self.constants)], add))

    def evaluate(
        self, values: list[T], apply: Callable[[Operator, list[T]], Sequence[T]]
    ) -> list[T]:
        """The outputs. `values` holds the inputs and the constants, and gets all the others."""
        for op, inputs in self.instructions:
            values += apply(op, [values[n] for n in inputs])
        return [values[n] for n in self.outputs]


class LoopOperator(Operator):
    """Takes the carries, the scanned inputs and the captured arrays.

    It gives the last carries and the stacked outputs, which have `count` rows.
    """

    body: Body
    count: int

    foldable = False
    takes_storage_dtypes = True
    takes_complex = True
    holds_weights = True

    def infer(self, *inputs: TensorInfo, **_: Any) -> list[TensorInfo]:
        stacked = (dense_info((self.count, *row.shape), row.dtype) for row in self.body.rows)
        return [*(x.dense() for x in inputs[: self.body.carries]), *stacked]

    def attributes(self) -> dict[str, Any]:
        return {
            "count": repr(self.count) if is_dim(self.count) else self.count,
            "body": [x.op.name for x in self.body.instructions],
        }

    @cached_property
    def _structure(self) -> tuple[object, ...]:
        # An operator's text, by which others compare, leaves out the values of constants.
        # Constants are interned, and the body keeps them alive, so their ids stand for them.
        body = self.body
        return type(self), key_of(self.count), body._replace(constants=()), *map(id, body.constants)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LoopOperator) and self._structure == other._structure

    def __hash__(self) -> int:
        return hash(self._structure)
