"""Element-wise operators on mixed dtypes. Inputs convert as they load, so that adds no pass."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from gcops.core.array import Argument, Array, ArrayLike, SharedScalar, WeakList, operand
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
    if len(inputs) == 2:
        first, second = inputs
        if beside := _beside_number(op, first, second):
            return apply(beside[0], first, beside[1])  # type: ignore[arg-type]
        if beside := _beside_number(op, second, first):
            return apply(*beside, second)  # type: ignore[arg-type]
    if all(map(_is_plain_array, inputs)):
        mixed: tuple[Any, ...] = inputs
        return apply(_operator_for(op, tuple([x.dtype for x in mixed]), promotes()), *mixed)
    dtype, arrays = promoted_operands(op, inputs)
    return apply(operator_in(op, dtype, arrays), *arrays)


def _is_plain_array(x: object) -> bool:
    return isinstance(x, Array) and not isinstance(x, (Argument, WeakList))


@lru_cache(maxsize=256)
def _operator_for(op: Elementwise, dtypes: tuple[DType, ...], _promotes: bool) -> Elementwise:
    stand_ins = [Meta.stand_in(dense_info((), dtype)) for dtype in dtypes]
    return operator_in(op, *promoted_operands(op, stand_ins))


def _beside_number(op: Elementwise, x: Any, number: Any) -> tuple[Elementwise, Array] | None:
    """For calls like `x * 2`, which loops repeat: the operator, and the number as an operand."""
    if type(number) not in (int, float) or not _is_plain_array(x):
        return None
    # 0.0 equals -0.0, and the rules depend on the context.
    return _resolved(op, x.info.dtype, number, (not number and str(number), promotes()))


@lru_cache(maxsize=256, typed=True)
def _resolved(
    op: Elementwise, dtype: DType, number: float, _key: object
) -> tuple[Elementwise, Array]:
    working, arrays = promoted_operands(op, [Meta.stand_in(dense_info((), dtype)), number])
    return operator_in(op, working, arrays), SharedScalar(arrays[1].numpy())


def needs_no_promotion(inputs: Sequence[Any], kinds: str) -> bool:
    """Whether all are arrays of the same dtype, of one of `kinds`. Most eager calls end here."""
    for x in inputs:
        if not isinstance(x, Array) or isinstance(x, Argument):
            return False
        if x.info.dtype is not inputs[0].info.dtype:
            return False
    return kind_of(inputs[0].info.dtype) in kinds


def promoted_operands(op: Elementwise, inputs: Sequence[ArrayLike]) -> tuple[DType, list[Array]]:
    """The dtype that `op` works in, and the inputs as operands."""
    if needs_no_promotion(inputs, op.kinds):
        return inputs[0].dtype, [*inputs]  # type: ignore[union-attr,list-item]
    values = promotable(op.name, inputs)
    dtypes = [*dict.fromkeys(operand(x).dtype for x in values if not is_weak(x))]
    for dtype in () if op.takes_storage_dtypes else dtypes:
        check_has_arithmetic(op.name, dtype)
    dtype = result_type(op.name, *values, absorbing=op.kinds)
    if kind_of(dtype) not in f"{op.kinds}V" and promotes():
        dtype = op.promoted_dtype(dtypes if len(dtypes) > 1 else [dtype])
    return dtype, typed_operands(op.name, values, dtype)


def operator_in(op: Elementwise, dtype: DType, inputs: Sequence[Array]) -> Elementwise:
    """`op`, such that it works in `dtype`."""
    is_plain = kind_of(dtype) in f"{op.kinds}V" and all(x.dtype == dtype for x in inputs)
    return op if is_plain or not promotes() else Promoted(op, dtype)
