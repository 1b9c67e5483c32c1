"""Element-wise operators on mixed dtypes. Inputs convert as they load, so that adds no pass."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from gcops.core.array import Argument, Array, ArrayLike, NumberKey, WeakList, number_key, operand
from gcops.core.backend import Meta, apply
from gcops.core.dtypes import DType, NumpyArray, check_has_arithmetic, kind_of
from gcops.core.promotion import is_weak, promotable, promotes, result_type, typed_operands
from gcops.core.shapes import broadcast
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.core.wrapper import Wrapper
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.expression import Expression


class Promoted(Wrapper, Elementwise):
    """`base` on inputs that are all converted to `dtype`."""

    base: Elementwise
    dtype: DType

    def expression_on(self, inputs: Sequence[Expression], dtypes: Sequence[DType]) -> Expression:
        return self.base.expression_on(inputs, [self.dtype] * len(inputs))

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        return self.dtype

    def infer(self, *inputs: TensorInfo, **_: Any) -> TensorInfo:
        shape = broadcast(self.name, *(x.shape for x in inputs))
        return dense_info(shape, self.base.result_dtype(self.dtype))

    def reference(self, *inputs: NumpyArray, **_: Any) -> Any:
        return self.base.reference(*(x.astype(self.dtype) for x in inputs))


def apply_promoted(op: Elementwise, *inputs: ArrayLike) -> Array:
    """Applies `op` to arrays of any dtypes, and to numbers."""
    if needs_no_promotion(inputs, op.kinds):
        return apply(op, *inputs)  # type: ignore[arg-type]
    op, _, operands = promotion(op, inputs)
    return apply(op, *operands)


def promotion(op: Elementwise, inputs: Sequence[Any]) -> tuple[Elementwise, DType, list[Array]]:
    """The operator that takes these inputs, the dtype that it works in, and its operands."""
    keys: list[DType | NumberKey] = []
    for x in inputs:
        if isinstance(x, Array) and not isinstance(x, (Argument, WeakList)):
            keys.append(x.info.dtype)
        elif key := number_key(x):
            keys.append(key)
        else:
            return _promotion(op, inputs)
    op, dtype, numbers = _known_promotion(op, promotes(), *keys)
    operands = [*inputs]
    for place, number in numbers:
        operands[place] = number
    return op, dtype, operands


@lru_cache(maxsize=256)
def _known_promotion(
    op: Elementwise, _promotes: bool, *keys: DType | NumberKey
) -> tuple[Elementwise, DType, list[tuple[int, Array]]]:
    """Loops repeat calls like `x * 2`, and the rules take longer than the rest of such a call."""
    inputs = [x[0] if isinstance(x, tuple) else Meta.stand_in(dense_info((), x)) for x in keys]
    op, dtype, operands = _promotion(op, inputs)
    return op, dtype, [(n, x) for n, x in enumerate(operands) if isinstance(keys[n], tuple)]


def _promotion(op: Elementwise, inputs: Sequence[Any]) -> tuple[Elementwise, DType, list[Array]]:
    values = promotable(op.name, inputs)
    dtypes = [*dict.fromkeys(operand(x).dtype for x in values if not is_weak(x))]
    for dtype in () if op.takes_storage_dtypes else dtypes:
        check_has_arithmetic(op.name, dtype)
    dtype = result_type(op.name, *values, absorbing=op.kinds)
    if kind_of(dtype) not in f"{op.kinds}V" and promotes():
        dtype = op.promoted_dtype(dtypes if len(dtypes) > 1 else [dtype])
    operands = typed_operands(op.name, values, dtype)
    return operator_in(op, dtype, operands), dtype, operands


def needs_no_promotion(inputs: Sequence[Any], kinds: str) -> bool:
    """Whether all are arrays of the same dtype, of one of `kinds`. Most eager calls end here."""
    last = inputs[-1]  # where a number usually stands
    if not isinstance(last, Array):
        return False
    dtype = last.info.dtype
    for x in inputs:
        if not isinstance(x, Array) or isinstance(x, Argument) or x.info.dtype is not dtype:
            return False
    return kind_of(dtype) in kinds


def operator_in(op: Elementwise, dtype: DType, inputs: Sequence[Array]) -> Elementwise:
    """`op`, such that it works in `dtype`."""
    is_plain = kind_of(dtype) in f"{op.kinds}V" and all(x.dtype == dtype for x in inputs)
    return op if is_plain or not promotes() else Promoted(op, dtype)
