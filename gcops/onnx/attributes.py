"""A node's attributes, as the arguments that its converter's signature asks for."""

from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from onnx import AttributeProto, TensorProto, helper

from gcops.core.constant import Constant
from gcops.core.dtypes import DType
from gcops.core.errors import UnsupportedError
from gcops.onnx.registry import CONTEXT, Converter
from gcops.onnx.tensor_data import decode
from gcops.onnx.tensors import DTYPES, tensor_type, type_name


def arguments(
    converter: Converter,
    given: Mapping[str, AttributeProto],
    defaults: Mapping[str, AttributeProto],
) -> dict[str, Any]:
    """All but the graphs, which the loader makes."""
    found = {}
    for name, attribute in {**defaults, **given}.items():
        if name in converter.ignores or attribute.type == AttributeProto.GRAPH:
            continue
        if name in converter.annotations and name not in CONTEXT:
            found[name] = _annotated(name, _value(attribute), converter.annotations[name])
        elif name in given and (
            name not in defaults or _value(defaults[name]) != _value(attribute)
        ):
            raise UnsupportedError(f"gcops lacks the attribute {name}")
    return found


def _value(attribute: AttributeProto) -> Any:
    return _plain(helper.get_attribute_value(attribute))


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_plain, value))
    if isinstance(value, TensorProto):
        _dtype(value.data_type)
        return Constant(decode(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _dtype(code: int) -> DType:
    if tensor_type(code) not in DTYPES:
        raise UnsupportedError(f"gcops lacks the type {type_name(tensor_type(code))}")
    return DTYPES[tensor_type(code)]


def _annotated(name: str, value: Any, hints: tuple[Any, ...]) -> Any:
    if DType in hints:
        return _dtype(value) if value else None
    if bool in hints:
        return bool(value)
    # A tuple[Literal[...], ...] limits each of its items.
    nested = [x for hint in hints if get_origin(hint) is tuple for x in get_args(hint)]
    allowed = [x for h in (*hints, *nested) if get_origin(h) is Literal for x in get_args(h)]
    if allowed and not set(value if nested else [value]) <= set(allowed):
        raise UnsupportedError(f"{name} must be among {allowed}, got {value!r}")
    return value
