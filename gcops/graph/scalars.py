"""Python numbers among a compiled function's arguments. A new value needs no new trace.

Arithmetic among them stays Python's: it is recorded, and repeated on the host in each call.
"""

import numbers
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from gcops.core.array import Array, HostArray, WeakScalar, operand_of
from gcops.core.dims import Dim
from gcops.core.dtypes import DType, NumpyArray
from gcops.core.tensor_info import dense_info

Number: TypeAlias = bool | int | float


class Register(NamedTuple):
    number: int


SYMBOL_VALUES = Register(-2)  # holds those of the present call


class HostCall(NamedTuple):
    """Python work at the start of a block. Its result goes to a register."""

    register: int
    function: Callable[..., Any]
    arguments: tuple[Any, ...]  # a Register stands for what it holds

    def run(self, registers: dict[int, Any]) -> None:
        values = (registers[x.number] if isinstance(x, Register) else x for x in self.arguments)
        registers[self.register] = self.function(*values)


class Host(Protocol):
    def host_scalar(self, function: Callable[..., Any], *arguments: Any) -> "Scalar": ...

    def host_array(self, function: Callable[..., HostArray], *arguments: Any) -> Array: ...

    def read_back(self, array: Array) -> NumpyArray: ...


class Scalar(WeakScalar):
    """Where nothing gives it a dtype, it is a bool, an int64 or a float64."""

    __slots__ = ("register", "tracer")

    def __init__(self, tracer: Host, register: int, example: Number) -> None:
        self.tracer, self.register = tracer, register
        self.info = dense_info((), np.dtype(type(example)))

    @staticmethod
    def of(tracer: Host, register: int, example: Number) -> "Scalar":
        return (Scalar if isinstance(example, float) else IntegerScalar)(tracer, register, example)

    def typed(self, name: str, dtype: DType) -> Array:
        return self.tracer.host_array(operand_of, name, self, dtype)  # type: ignore[arg-type]

    def numpy(self) -> NumpyArray:
        return self.tracer.read_back(self)

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification)

    def __round__(self, digits: int | None = None) -> "Scalar":
        return self.tracer.host_scalar(round, self, digits)


class IntegerScalar(Scalar):
    __slots__ = ()

    def __index__(self) -> int:
        return int(self.item())


numbers.Real.register(Scalar)
numbers.Integral.register(IntegerScalar)


def _on_host(method: str, function: Callable[..., Any], reflected: bool = False) -> None:
    """Has `method` run on the host where every operand is a Python number."""

    def call(self: Scalar, *others: Any) -> Any:
        if not all(type(x) in (bool, int, float, Dim) or isinstance(x, Scalar) for x in others):
            return getattr(Array, method)(self, *others)
        return self.tracer.host_scalar(
            function, *((*others, self) if reflected else (self, *others))
        )

    setattr(Scalar, method, call)


for _name in ("abs", "neg", "pos", "invert", "eq", "ne", "lt", "le", "gt", "ge"):
    _on_host(f"__{_name}__", getattr(operator, f"__{_name}__"))
for _name in (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
):
    _on_host(f"__{_name}__", getattr(operator, f"__{_name}__"))
    _on_host(f"__r{_name}__", getattr(operator, f"__{_name}__"), reflected=True)
