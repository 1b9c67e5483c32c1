"""Constant folding: nodes whose outputs are known before the graph runs become constants."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, Final, TypeVar

import numpy as np

from gcops.core.array import ArrayLike, HostArray, operand
from gcops.core.backend import Reference
from gcops.core.constant import SMALL_BYTES, Constant, interned
from gcops.core.dim_substitution import contains_dims
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.core.operator import Operator
from gcops.core.tensor_info import TensorInfo, is_symbolic
from gcops.graph.ir import Value
from gcops.ops.elementwise.cast import Astype
from gcops.ops.elementwise.compare import Where
from gcops.ops.metadata import MetadataOperator


class NotChanged(Enum):
    NOT_CHANGED = "NOT_CHANGED"


NOT_CHANGED: Final = NotChanged.NOT_CHANGED

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

_kernels: dict[type[Operator], list[Callable[..., Any]]] = {}


def register_folding(operator_type: type[Operator]) -> Callable[[Kernel], Kernel]:
    """Registers `kernel(op, *inputs)` for an operator type and its subclasses.

    Each input has `.shape`, `.dtype`, `.info`, and `.constant`, which is None unless its values are
    known. The kernel returns one array for each output, or NOT_CHANGED. The newest is asked first.
    """
    if not (isinstance(operator_type, type) and issubclass(operator_type, Operator)):
        raise ArgumentError(f"register_folding: needs an operator type, got {operator_type!r}")

    def register(kernel: Kernel) -> Kernel:
        _kernels.setdefault(operator_type, []).insert(0, kernel)
        return kernel

    return register


@register_folding(MetadataOperator)
def _fold_metadata(op: MetadataOperator, *inputs: Value) -> Any:
    if len(inputs) != 1 or not inputs[0].info.known:
        return NOT_CHANGED
    return op.answer(inputs[0].info)


@register_folding(Where)
def _fold_uniform_choice(op: Where, *inputs: Value) -> Any:
    """A mask that hides nothing stays one broadcast number, and so folds at any size."""
    constants = [x.constant for x in inputs if x.constant is not None]
    if len(constants) != 3 or [x.size for x in constants[1:]] != [1, 1] or not constants[0].size:
        return NOT_CHANGED
    (result,) = op.validate(*(x.info for x in constants))
    low, high = constants[0].extremes
    if low != high:
        return NOT_CHANGED
    return np.broadcast_to(constants[1 if high else 2].values.astype(result.dtype), result.shape)


def fold(op: Operator, *inputs: TensorInfo | ArrayLike) -> tuple[Any, ...] | NotChanged:
    """What a graph would make of `op`: constant outputs, or NOT_CHANGED.

    A TensorInfo stands for an input whose values are unknown, and an array for a constant.
    """
    values = [_as_value(x) for x in inputs]
    folded = fold_by_kernel(op, values)
    if folded is None and op.reads_values:
        folded = fold_by_reference(op, values)
    return NOT_CHANGED if folded is None else tuple(x.values.copy() for x in folded)


def _as_value(x: TensorInfo | ArrayLike) -> Value:
    if isinstance(x, TensorInfo):
        return Value(x)
    array = operand(x)
    return Value.of(interned(array)) if isinstance(array, HostArray) else Value(array.info)


def fold_by_kernel(op: Operator, inputs: Sequence[Value]) -> list[Constant] | None:
    """Asks the registered kernels."""
    for kernel in (kernel for base in type(op).__mro__ for kernel in _kernels.get(base, ())):
        results = kernel(op, *inputs)
        if results is not NOT_CHANGED:
            several = isinstance(results, tuple | list)
            return _checked(op, inputs, [interned(x) for x in (results if several else [results])])
    return None


def _checked(op: Operator, inputs: Sequence[Value], results: list[Constant]) -> list[Constant]:
    wanted = op.validate(*(x.info for x in inputs))
    for error, field in ((ShapeError, "shape"), (DTypeError, "dtype")):
        if [getattr(x, field) for x in results] != [getattr(x, field) for x in wanted]:
            raise error(f"{op.name}: its folding kernel must give {list(wanted)}, got {results}")
    return results


def fold_by_reference(op: Operator, inputs: Sequence[Value]) -> list[Constant] | None:
    """Folds a node whose inputs are all constants, unless its outputs would take more memory."""
    constants = [x.constant for x in inputs if x.constant is not None]
    if not op.foldable or op.writes or len(constants) < len(inputs):
        return None
    infos = op.validate(*(x.info for x in constants))
    if any(map(is_symbolic, infos)) or contains_dims(op):
        return None
    if constants and (view := op.view(*(x.info for x in constants))) is not None:
        return [constants[0].viewed(view)]
    if isinstance(op, Astype) and op.depends_on_device(constants[0].compact()):
        return None
    distinct = {id(x): x for x in constants}.values()
    budget = max(sum(x.stored_bytes for x in distinct), SMALL_BYTES)
    if sum(info.nbytes for info in infos) > budget or any(info.padding for info in infos):
        return None
    if not constants or len(infos) > 1:
        return [interned(x) for x in Reference().apply(op, constants, None)]

    def compute() -> NumpyArray:
        return Reference().apply(op, constants, None)[0].values

    largest = max(constants, key=lambda x: x.stored_bytes)  # it decides where the result is kept
    return [largest.derive(op, infos[0], compute, constants)]
