"""The base of all operators."""

from __future__ import annotations

import dataclasses
import inspect
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from functools import cache, cached_property
from operator import attrgetter
from types import NoneType
from typing import Any, ClassVar, Protocol, TypeAlias, cast, dataclass_transform

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.dims import is_dim
from gcops.core.dtypes import check_has_arithmetic, is_complex
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.core.tensor_info import TensorInfo

# For each input, then each output: the axis along which it is sliced, or None to use it whole.
SplitAxes: TypeAlias = tuple[int | None, ...]


class Layout(Enum):
    """The operands that `lower` takes. The plan provides them by copies and by `split_axes`."""

    DENSE = auto()  # row-major, and aligned so that element 0 starts its binding
    STRIDED = auto()  # any strides and offset
    ANY = auto()  # as they come, of any size: `lower` copies and splits for itself


def in_memory_order_of(x: TensorInfo, output: TensorInfo) -> TensorInfo:
    """`output` with its axes stored like those of `x`. A broadcast has no order."""
    return output.stored_in_order(x.memory_order) if all(x.strides) else output


class Binder(Protocol):
    """The runtime's side of `Operator.workspace` and `Operator.configure`."""

    def workspace(self, op: Operator, inputs: Sequence[TensorInfo], device: Any) -> int: ...

    def configure(
        self, op: Operator, inputs: Sequence[Array], outputs: Sequence[Array] | None
    ) -> Any: ...


def set_binder(binder: Binder) -> None:
    Operator._binder = binder


@dataclass_transform(frozen_default=True, eq_default=False)
class Operator:
    """An immutable value: attributes, and no tensors. Subclasses are frozen dataclasses.

    A subclass gives `infer`, `reference` and `lower`. The rest has defaults.
    """

    name: ClassVar[str]
    layout: ClassVar[Layout] = Layout.DENSE
    foldable: ClassVar[bool] = True  # False where the reference can't stand in for the shader
    reads_values: ClassVar[bool] = True  # False where the tensor infos alone decide the result
    holds_weights: ClassVar[bool] = False  # True where a cached plan would keep large arrays alive
    orders_itself: ClassVar[bool] = False  # True where `lower` places every barrier
    takes_records: ClassVar[bool] = False  # True where inputs may have structured dtypes
    takes_storage_dtypes: ClassVar[bool] = False  # True where they may be int4, float8 and so on
    takes_complex: ClassVar[bool] = False  # True where it needs no entry in COMPLEX_FORMS
    writes: ClassVar[tuple[int, ...]] = ()  # inputs written in place, which are then the outputs
    # By output: an input that `lower` lets it replace in memory.
    may_replace: ClassVar[Mapping[int, int]] = {}

    _binder: ClassVar[Binder]
    _compared: ClassVar[tuple[str, ...]] = ()  # the fields that tell two operators apart

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, eq=False)(cls)
        cls._compared = tuple(x.name for x in dataclasses.fields(cast(Any, cls)) if x.compare)
        if "name" not in vars(cls) and not isinstance(getattr(cls, "name", None), property):
            cls.name = re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    def input_signature(cls) -> Callable[..., Any]:
        """The method whose parameters say how many inputs the operator takes."""
        return cls.infer

    def input_name(self, index: int) -> str:
        """How an error names an input."""
        return f"input {index}"

    def infer(self, *inputs: Any, **_: Any) -> TensorInfo | Sequence[TensorInfo]:
        """The outputs' tensor infos, or a typed error for bad inputs and attributes."""
        raise NotImplementedError

    def reference(self, *inputs: Any, **_: Any) -> Any:
        """The result in NumPy, written independently of the shader."""
        raise NotImplementedError

    def lower(self, plan: Any, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        """Adds the steps that compute `outputs` to a `Plan`. Pure: it sees `View`s, and no data."""
        raise NotImplementedError

    def view(self, *inputs: Any, **_: Any) -> TensorInfo | None:
        """The output as a view of the first input's memory, where no work is needed."""
        return None

    def split_axes(self, *inputs: Any, **_: Any) -> Iterable[SplitAxes]:
        """The axes along which the work has independent parts, for operands past one binding."""
        return ()

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        """The fastest layout for an output that only other operators will see."""
        return output

    def form_for(self, inputs: Iterable[TensorInfo]) -> Operator:
        """This operator, or if an input is complex, the one that takes its place."""
        dtype = next((x.dtype for x in inputs if is_complex(x.dtype)), None)
        if dtype is None or self.takes_complex:
            return self
        for kind in type(self).__mro__:
            if kind in COMPLEX_FORMS:
                return COMPLEX_FORMS[kind](self)
        raise DTypeError(f"{self.name}: needs real inputs, got {dtype}")

    def validate(self, *inputs: TensorInfo) -> tuple[TensorInfo, ...]:
        """The outputs' tensor infos, or a typed error. Needs no device."""
        fewest, most = _input_counts(cast(Any, type(self)))
        if not fewest <= len(inputs) <= most:
            several = f"{fewest} or more" if math.isinf(most) else f"{fewest} to {most}"
            wanted = fewest if fewest == most else several
            raise ArgumentError(f"{self.name}: takes {wanted} input(s), got {len(inputs)}")
        for info in inputs:
            if not isinstance(info, TensorInfo):
                raise ArgumentError(f"{self.name}: needs TensorInfo, got {type(info).__name__}")
            if self.reads_values and not info.known:
                raise ShapeError(f"{self.name}: needs known shapes, got {info}")
            if info.dtype.names and not self.takes_records:
                raise DTypeError(
                    f"{self.name}: a structured dtype is for a gcops.Kernel, got {info}"
                )
            if not self.takes_storage_dtypes:
                check_has_arithmetic(self.name, info.dtype)
        outputs = self.form_for(inputs).infer(*inputs)
        return (outputs,) if isinstance(outputs, TensorInfo) else tuple(outputs)

    def workspace(self, *inputs: TensorInfo, device: Any = None) -> int:
        """Scratch bytes on `device`, or with none, on a typical large GPU."""
        self.validate(*inputs)
        if unknown := [info for info in inputs if not info.known]:
            raise ShapeError(f"{self.name}: needs known shapes, got {unknown[0]}")
        return Operator._binder.workspace(self, inputs, device)

    def describe(self, *inputs: TensorInfo) -> dict[str, Any]:
        """The attributes and tensor infos, as a dict that `json.dumps` takes."""
        outputs = self.validate(*inputs)
        return {
            "operator": self.name,
            "attributes": self.attributes(),
            "inputs": [describe_info(info) for info in inputs],
            "outputs": [describe_info(info) for info in outputs],
        }

    def configure(self, *inputs: ArrayLike, outputs: Sequence[Array] | None = None) -> Any:
        """A `gcops.Layer`: this operator bound to tensors, with its outputs and scratch."""
        return Operator._binder.configure(self, [operand(x) for x in inputs], outputs)

    def attributes(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {field.name: _plain(getattr(self, field.name)) for field in fields}

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        identity: list[object] = [type(self)]
        for name in self._compared:  # some eager calls make an operator, so this must be quick
            value = getattr(self, name)
            identity.append(value if type(value) in _EXACT_TYPES else _exact(value))
        return tuple(identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Operator) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)


# By base class. gcops/ops/complex/forms.py fills it.
COMPLEX_FORMS: dict[type, Callable[[Any], Operator]] = {}


# Equal for equal operators. As a key, it is hashed and compared with no call of Python's.
identity_of: Callable[[Operator], tuple[object, ...]] = attrgetter("_identity")


class HostOperator(Operator):
    """Work that the host steers, such as a loop that reads a flag. It has no plan of its own.

    A program runs it between two blocks.
    """

    foldable = False

    def run(self, *inputs: Any, **_: Any) -> Sequence[Array]:
        """Computes on Tensors. The results are contiguous, and share memory with nothing."""
        raise NotImplementedError


_EXACT_TYPES = {int, str, NoneType}


def _exact(value: Any) -> object:
    """A key that tells apart what == confuses: 0.0 and -0.0, 1 and True, a NaN and itself."""
    kind = type(value)
    if kind in _EXACT_TYPES:
        return value
    if kind is bool:
        return kind, value
    if kind is tuple:
        return tuple(map(_exact, value))
    if isinstance(value, np.dtype):
        return kind, value
    if isinstance(value, Operator):
        return value._identity
    if isinstance(value, np.ndarray | Array):  # its text rounds its values or leaves them out
        return kind, repr(value), np.asarray(value).tobytes()
    return kind, repr(value)


@cache
def _input_counts(op: Any) -> tuple[int, float]:
    """The fewest and the most inputs that an operator class takes."""
    _, *parameters = inspect.signature(op.input_signature()).parameters.values()
    named = [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    unbounded = any(p.kind is p.VAR_POSITIONAL for p in parameters)
    return sum(p.default is p.empty for p in named), float("inf") if unbounded else len(named)


def unwritable(op: Operator, index: int) -> ArgumentError:
    """The error for a NumPy array that `op` would write in place."""
    return ArgumentError(
        f"{op.name}: {op.input_name(index)} is written, so it needs a Tensor to write to: "
        "gcops.asarray(...)"
    )


def describe_info(info: TensorInfo) -> dict[str, Any]:
    return {"shape": _plain(info.shape) if info.known else None, "dtype": str(info.dtype)}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, type):
        return value.__name__
    if is_dim(value):
        return repr(value)
    if isinstance(value, np.generic):
        value = value.item()
    return value if value is None or isinstance(value, bool | int | float | str) else str(value)
