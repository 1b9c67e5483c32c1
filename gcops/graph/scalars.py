"""Python numbers among a compiled function's arguments. A new value needs no new trace.

Arithmetic among them stays Python's: it is recorded, and repeated on the host in each call.
"""

import math
import numbers
import operator
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias, cast

import numpy as np

from gcops.core.array import Array, HostArray, WeakScalar, is_number, operand_of
from gcops.core.dtypes import DType, NumpyArray
from gcops.core.tensor_info import dense_info

Number: TypeAlias = bool | int | float | complex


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
    finished: bool

    def host_scalar(self, function: Callable[..., Any], *arguments: Any) -> Any: ...

    def host_array(self, function: Callable[..., HostArray], *arguments: Any) -> Array: ...

    def read_back(self, array: Array) -> NumpyArray: ...


class Scalar(WeakScalar):
    """Passes for a Python number. Whatever needs its value reads it back, and so picks a branch.

    Where nothing gives it a dtype, it is a bool, an int64, a float64 or a complex128.
    """

    __slots__ = ("_value", "is_read", "register", "tracer")

    def __init__(self, tracer: Host, register: int, value: Number) -> None:
        self.tracer, self.register, self._value, self.is_read = tracer, register, value, False
        self.info = dense_info((), np.dtype(type(value)))

    @staticmethod
    def of(tracer: Host, register: int, value: Any) -> Any:
        return (IntegerScalar if isinstance(value, int) else Scalar)(tracer, register, value)

    def typed(self, name: str, dtype: DType) -> Array:
        return self.tracer.host_array(operand_of, name, self, dtype)  # type: ignore[arg-type]

    def mapped(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.tracer.host_scalar(function, self, *arguments)

    def item(self) -> Any:
        if not self.is_read or self.tracer.finished:
            self.tracer.read_back(self.tracer.host_array(_as_bytes, "item", self))
            self.is_read = True
        return self._value

    def numpy(self) -> NumpyArray:
        return np.asarray(self.item())

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance`. C code checks the real type, and so is not misled."""
        return type(self._value)

    def __getattr__(self, name: str) -> Any:
        """The number's own attributes, such as `bit_length`."""
        if name.startswith("_") or not hasattr(self._value, name):
            raise AttributeError(f"a Python number has no attribute {name!r}")
        return getattr(self.item(), name)

    @property
    def real(self) -> Any:  # type: ignore[override]
        return self.mapped(getattr, "real")

    @property
    def imag(self) -> Any:  # type: ignore[override]
        return self.mapped(getattr, "imag")

    def conjugate(self) -> Any:
        return self.mapped(_conjugate)

    def __hash__(self) -> int:
        return hash(self.item())

    def __repr__(self) -> str:
        return super().__repr__() if self.tracer.finished else repr(self.item())

    def __format__(self, specification: str) -> str:
        return repr(self) if self.tracer.finished else format(self.item(), specification)

    def __deepcopy__(self, memo: object = None) -> "Scalar":
        return self

    __copy__ = __deepcopy__
    __iter__ = __len__ = None  # type: ignore[assignment]

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self


class IntegerScalar(Scalar):
    __slots__ = ()

    def __index__(self) -> int:
        return int(self.item())


def _conjugate(number: Number) -> Number:
    return number.conjugate()


def _as_bytes(name: str, number: Number) -> HostArray:
    """Tells any two numbers apart, though no dtype may hold them."""
    return HostArray(np.frombuffer(pickle.dumps(number), np.uint8))


def _on_host(method: str, function: Callable[..., Any], reflected: bool = False) -> None:
    """Has `method` run on the host, unless an operand is an array."""

    def call(self: Scalar, *others: Any) -> Any:
        arguments = (*others, self) if reflected else (self, *others)
        if all(map(is_number, arguments)):
            if function is pow and all(isinstance(x, numbers.Integral) for x in arguments):
                bool(arguments[1] < 0)  # a branch, since a negative exponent gives a float
            result = self.tracer.host_scalar(function, *arguments)
            if isinstance(result, complex) and not any(isinstance(x, complex) for x in arguments):
                return cast(Scalar, result).item()  # (-1) ** 0.5, whose type depends on the values
            if isinstance(result, Scalar) and all(map(_is_known, arguments)):
                result.is_read = True
            return result
        if any(isinstance(x, Array | np.ndarray | np.generic) and not is_number(x) for x in others):
            return getattr(Array, method)(self, *others)
        if function in (operator.eq, operator.ne) and isinstance(others[0], str | None):
            return NotImplemented  # no value would change the answer
        return function(*(x.item() if isinstance(x, Scalar) else x for x in arguments))

    setattr(Scalar, method, call)


def _is_known(number: Any) -> bool:
    """Whether it has one value in all calls that take this branch."""
    return not isinstance(number, Scalar) or number.is_read


_on_host("__pow__", pow)
_on_host("__rpow__", pow, reflected=True)
for _function in (round, math.trunc, math.floor, math.ceil):
    _on_host(f"__{_function.__name__}__", _function)
for _name in ("abs", "neg", "pos", "invert", "eq", "ne", "lt", "le", "gt", "ge"):
    _on_host(f"__{_name}__", getattr(operator, f"__{_name}__"))
for _name in (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
):
    _on_host(f"__{_name}__", getattr(operator, f"__{_name}__"))
    _on_host(f"__r{_name}__", getattr(operator, f"__{_name}__"), reflected=True)
