"""Creation functions. In the standard, `dtype=None` stands for a default, or is inferred."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gcops import ops
from gcops.array_api.dtypes import float32, result_type
from gcops.array_api.numbers import default_dtype, in_default_width
from gcops.core.array import Array, HostArray, is_number
from gcops.core.dtypes import DType, as_dtype, is_complex, kind_of
from gcops.core.errors import ArgumentError, DTypeError
from gcops.core.promotion import DEFAULT_WIDTHS, is_weak
from gcops.core.shapes import ShapeLike
from gcops.ops.conversion import converted
from gcops.runtime.device import Device
from gcops.runtime.tensor import Tensor

_PYTHON_NUMBERS = {bool, int, float, complex}


def asarray(
    obj: Any,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: Device | None = None,
    copy: bool | None = None,
) -> Array:
    """A Tensor of `obj`. Python's floats become float32, and NumPy's arrays keep their dtype."""
    target = None if dtype is None else as_dtype(dtype)
    if isinstance(obj, Array) and not is_number(obj):
        if target is None:
            if obj.ndim:  # which in a trace may stand for a list
                (obj,) = in_default_width("asarray", obj)
            target = obj.dtype
        if copy is False and not (target == obj.dtype and _is_on(obj, device)):
            raise ArgumentError("asarray: another dtype or device needs a copy, got copy=False")
        return astype(obj, target, copy=bool(copy), device=device)
    if copy is False:
        raise ArgumentError(
            f"asarray: a {type(obj).__name__} reaches a device only as a copy, got copy=False"
        )
    if any(issubclass(kind, Array) for kind in _item_types(obj)) and not is_number(obj):
        return _stacked(obj, target, device)
    return ops.asarray(_on_host(obj, target), device)


def _is_on(x: Array, device: Device | None) -> bool:
    return device is None or not isinstance(x, Tensor) or x.device is device


def _item_types(obj: Any) -> set[type]:
    """The types of what nested lists and tuples hold."""
    if not isinstance(obj, list | tuple):
        return {type(obj)}
    types = set(map(type, obj))
    is_nested = any(issubclass(kind, list | tuple) for kind in types)
    return set().union(*map(_item_types, obj)) if is_nested else types


def _stacked(items: Any, dtype: DType | None, device: Device | None) -> Array:
    """A list that holds Tensors, joined without reading them back."""
    device = device or next((x.device for x in items if isinstance(x, Tensor)), None)
    parts = [x if is_number(x) else asarray(x, dtype=dtype, device=device) for x in items]
    if dtype is None:
        dtype = default_dtype(parts) if all(map(is_number, parts)) else result_type(*parts)
    return ops.stack([asarray(x, dtype=dtype, device=device) for x in parts])


def _on_host(obj: Any, dtype: DType | None) -> Array:
    """What is uploaded. It is converted first, since the device may lack its dtype."""
    if is_number(obj) and type(obj) not in _PYTHON_NUMBERS:  # a trace's stand-in for one
        return converted("asarray", obj, default_dtype([obj]) if dtype is None else dtype)
    is_python = _item_types(obj) <= _PYTHON_NUMBERS
    source = obj if is_python and dtype is not None else HostArray(obj).values
    if dtype is None:
        dtype = DEFAULT_WIDTHS.get(source.dtype, source.dtype) if is_python else source.dtype
    if not is_python and is_complex(source.dtype) and kind_of(dtype) not in "bc":
        raise DTypeError(f"asarray: {dtype} can't hold {source.dtype}; take its real part first")
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            return HostArray(np.asarray(source, dtype))
    except (OverflowError, TypeError, ValueError) as error:
        raise DTypeError(f"asarray: can't make an array of {dtype}: {error}") from None


def astype(
    x: Array, dtype: DTypeLike, /, *, copy: bool = True, device: Device | None = None
) -> Array:
    """`x` in `dtype`. Unlike `gcops.astype`, it copies by default where the dtype is the same."""
    converted = ops.asarray(ops.astype(x, dtype), device)
    return ops.copy(x) if copy and converted is x else converted


def from_dlpack(x: Any, /, *, device: Device | None = None, copy: bool | None = None) -> Array:
    """A Tensor of another library's array, by way of the host. A Tensor stays on its device."""
    if not hasattr(x, "__dlpack__") and not isinstance(x, Array):
        raise AttributeError(f"from_dlpack: needs an array with __dlpack__, got {type(x).__name__}")
    if copy is False and not (isinstance(x, Array) and _is_on(x, device)):
        raise BufferError("from_dlpack: an array reaches a device only as a copy, got copy=False")
    source = x if isinstance(x, Array) else np.from_dlpack(x)
    return asarray(source, device=device, copy=copy)


def _or_float32(dtype: DTypeLike | None) -> DTypeLike:
    return float32 if dtype is None else dtype


def empty(
    shape: ShapeLike, *, dtype: DTypeLike | None = None, device: Device | None = None
) -> Array:
    """A tensor whose elements are not set."""
    return ops.empty(shape, _or_float32(dtype), device)


def zeros(
    shape: ShapeLike, *, dtype: DTypeLike | None = None, device: Device | None = None
) -> Array:
    """A tensor of zeros."""
    return ops.zeros(shape, _or_float32(dtype), device)


def ones(
    shape: ShapeLike, *, dtype: DTypeLike | None = None, device: Device | None = None
) -> Array:
    """A tensor of ones."""
    return ops.ones(shape, _or_float32(dtype), device)


def full(
    shape: ShapeLike,
    fill_value: Any,
    *,
    dtype: DTypeLike | None = None,
    device: Device | None = None,
) -> Array:
    """A tensor with `fill_value` in every element. By default, the value decides the dtype."""
    if dtype is None and is_weak(fill_value):
        dtype = default_dtype([fill_value])
    value = asarray(fill_value, dtype=dtype, device=device)
    return ops.copy(ops.broadcast_to(value, shape))
