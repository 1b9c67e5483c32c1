"""Python's and NumPy's protocols, and the installing of every method on `Array`."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gcops.core.array import Array, TensorLike
from gcops.core.backend import apply
from gcops.core.errors import ArgumentError
from gcops.lowering.copy import Copy
from gcops.ops.creation import asarray
from gcops.ops.indexing.setitem import assign
from gcops.ops.methods import printing
from gcops.ops.methods.layout import LayoutMethods
from gcops.ops.methods.numerical import NumericalMethods
from gcops.ops.methods.operators import METHODS, REFLECTABLE_METHODS
from gcops.ops.methods.reductions import ReductionMethods
from gcops.ops.methods.selecting import SelectingMethods

# Those classes only hold them. `Array` is defined before the operators that they call.
NUMPY_ATTRIBUTES: dict[str, Any] = {
    name: attribute
    for holder in (LayoutMethods, NumericalMethods, ReductionMethods, SelectingMethods)
    for name, attribute in vars(holder).items()
    if not name.startswith("_")
}


def _contains(x: Array, value: Any) -> bool:
    return bool((x == value).any())


def _delete(x: Array, key: Any) -> None:
    raise ArgumentError(f"del: a tensor keeps its shape, {x.shape}; index the elements to keep")


def _round(x: Array, digits: int | None = None) -> Any:
    """With no digits it gives an int, as it does for a NumPy scalar."""
    return round(x.item()) if digits is None else x.round(digits)


def _copy(x: Array, memo: object = None) -> Array:
    return apply(Copy(x.padding), x)


def _reduce(x: Array) -> tuple[Any, ...]:
    """A pickle holds the values and no device, so it loads onto the default one."""
    return asarray, (x.numpy(), None, x.padding or None)


# NumPy's functions that would call a method of another name, or of their own. `np.put` has to.
_DELEGATING = {"amax", "amin", "around", "moveaxis", "rollaxis", *NUMPY_ATTRIBUTES} - {"put"}


def _array_function(
    x: Array, function: Any, types: Any, arguments: tuple[Any, ...], keywords: Mapping[str, Any]
) -> Any:
    """NumPy's functions compute on the host, though `np.sum(x)` would find `x.sum`."""
    if not all(issubclass(kind, Array | np.ndarray) for kind in types):
        return NotImplemented  # another library's array may know better
    if function.__name__ in _DELEGATING:
        arguments = tuple(map(_on_host, arguments))
        keywords = {key: y if key == "out" else _on_host(y) for key, y in keywords.items()}
    return np.empty(0).__array_function__(function, (np.ndarray,), arguments, keywords)


def _on_host(x: Any) -> Any:
    return x.numpy() if isinstance(x, Array) else x


_PROTOCOLS: dict[str, Callable[..., Any]] = {
    "setitem": assign,
    "delitem": _delete,
    "contains": _contains,
    "round": _round,
    "array_function": _array_function,
}
# Not for constants and the views of a plan, which stay ordinary Python objects.
_TENSOR_PROTOCOLS: dict[str, Callable[..., Any]] = {
    "str": printing.to_str,
    "repr": printing.to_repr,
    "format": printing.to_formatted,
    "copy": _copy,
    "deepcopy": _copy,
    "reduce": _reduce,
}


def install_methods() -> None:
    for name, attribute in NUMPY_ATTRIBUTES.items():
        setattr(Array, name, attribute)
    for name, function in (METHODS | REFLECTABLE_METHODS | _PROTOCOLS).items():
        setattr(Array, f"__{name}__", function)
    for name, function in REFLECTABLE_METHODS.items():
        setattr(Array, f"__r{name}__", _reflected(function))
    for name, function in _TENSOR_PROTOCOLS.items():
        setattr(TensorLike, f"__{name}__", function)


def _reflected(function: Callable[[Any, Any], Any]) -> Callable[[Array, Any], Any]:
    return lambda self, other: function(other, self)
