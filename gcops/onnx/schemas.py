"""What the specification says of an operator at one opset."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from onnx import AttributeProto, defs

from gcops.core.errors import ModelError, UnsupportedError
from gcops.onnx.registry import CONTEXT, CONVERTERS, NEWEST_OPSET, OLDEST_OPSET, Converter
from gcops.onnx.tensors import tensor_type

# Attributes that give the type of an output which no input shares.
TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")

# ONNX Runtime takes these in any opset, with the meaning that ONNX gave them in this one.
ADOPTED_IN = {"LayerNormalization": 17, "ThresholdedRelu": 10}

KINDS: dict[type, int] = {float: AttributeProto.FLOAT, str: AttributeProto.STRING}
LIST_KINDS: dict[int, int] = {
    AttributeProto.INT: AttributeProto.INTS,
    AttributeProto.FLOAT: AttributeProto.FLOATS,
    AttributeProto.STRING: AttributeProto.STRINGS,
}


class Schema:
    """An `onnx.defs.OpSchema`, read once: each access builds its Python objects anew."""

    def __init__(self, native: Any) -> None:
        self.native, self.since = native, native.since_version
        self.has_body = native.has_function or native.has_context_dependent_function
        attributes = native.attributes
        self._kinds = {name: int(x.type) for name, x in attributes.items()}
        self._required = {name for name, x in attributes.items() if x.required}
        self.defaults = {
            name: x.default_value for name, x in attributes.items() if x.default_value.type
        }
        self._counts = {
            "input": (native.min_input, native.max_input),
            "output": (native.min_output, native.max_output),
        }
        self.fewest_inputs = native.min_input
        self._optional = [x.option == x.option.Optional for x in native.inputs]
        self.allowed = {x.type_param_str: x.allowed_type_strs for x in native.type_constraints}
        self.inputs = [_type_parameter(x) for x in native.inputs]
        self.outputs = [_type_parameter(x) for x in native.outputs]

    def check(
        self, inputs: Sequence[str], outputs: int, attributes: Mapping[str, AttributeProto]
    ) -> None:
        for what, count in (("input", len(inputs)), ("output", outputs)):
            fewest, most = self._counts[what]
            if not fewest <= count <= most:
                bound = f"at least {fewest}" if count < fewest else f"at most {most}"
                raise ModelError(f"needs {bound} {what}(s), got {count}")
        _check_inputs(inputs, self._optional)
        for name in attributes.keys() - self._kinds.keys():
            raise ModelError(f"has no attribute {name!r} in this opset")
        _check_attributes(attributes, self._required, self._kinds)

    def output_types(
        self, inputs: Sequence[str | None], outputs: int, attributes: Mapping[str, AttributeProto]
    ) -> list[str | None]:
        """None where the type constraints don't tell."""
        bound = {_nth(self.inputs, n): type_ for n, type_ in enumerate(inputs) if type_}
        codes = [attributes[name].i for name in TYPE_ATTRIBUTES if name in attributes]
        codes += [attributes["value"].t.data_type] if "value" in attributes else []
        stated = tensor_type(codes[0]) if codes and codes[0] else None

        def type_of(parameter: str | None) -> str | None:
            if parameter is None:
                return None
            allowed = self.allowed.get(parameter, [parameter])
            return bound.get(parameter) or (allowed[0] if len(allowed) == 1 else stated)

        return [type_of(_nth(self.outputs, n)) for n in range(outputs)]


class SignatureSchema:
    """Stands in for the schema of an operator that ONNX lacks. Its converter's signature tells."""

    defaults: Mapping[str, AttributeProto] = {}

    def __init__(self, converter: Converter) -> None:
        declared = inspect.getfullargspec(converter.function)
        self.fewest_inputs = len(declared.args) - len(declared.defaults or ())
        inputs = [*declared.args, *filter(None, [declared.varargs])]
        self._optional = [NoneType in converter.annotations[name] for name in inputs]
        self._required = set(declared.kwonlyargs) - set(declared.kwonlydefaults or ()) - CONTEXT
        self._kinds = {
            name: _attribute_kind(hints[0])
            for name, hints in converter.annotations.items()
            if name not in (*inputs, *CONTEXT)
        }

    def check(
        self, inputs: Sequence[str], outputs: int, attributes: Mapping[str, AttributeProto]
    ) -> None:
        if len(inputs) < self.fewest_inputs:
            raise ModelError(f"needs at least {self.fewest_inputs} input(s), got {len(inputs)}")
        _check_inputs(inputs, self._optional)
        _check_attributes(attributes, self._required, self._kinds)

    def output_types(
        self, inputs: Sequence[str | None], outputs: int, attributes: Mapping[str, AttributeProto]
    ) -> list[str | None]:
        return [None] * outputs


def _attribute_kind(hint: Any) -> int:
    if get_origin(hint) is Literal:
        return _attribute_kind(type(get_args(hint)[0]))
    if get_origin(hint) is tuple:
        return LIST_KINDS[_attribute_kind(get_args(hint)[0])]
    return KINDS.get(hint, AttributeProto.INT)  # which also holds a bool or a dtype


def _check_inputs(inputs: Sequence[str], optional: Sequence[bool]) -> None:
    for n, name in enumerate(inputs):
        if not name and not _nth(optional, n):
            raise ModelError(f"needs input {n}, which is left out")


def _check_attributes(
    attributes: Mapping[str, AttributeProto], required: set[str], kinds: Mapping[str, int]
) -> None:
    for name in required - attributes.keys():
        raise ModelError(f"needs the attribute {name!r}")
    for name, attribute in attributes.items():
        if name in kinds and attribute.type != kinds[name]:
            kind = AttributeProto.AttributeType.Name(kinds[name])
            raise ModelError(f"the attribute {name!r} must be of type {kind}")


def _type_parameter(formal: defs.OpSchema.FormalParameter) -> str | None:
    return formal.type_str if formal.is_homogeneous else None


def _nth(formals: Sequence[Any], n: int) -> Any:
    """The last formal parameter may be variadic."""
    return formals[min(n, len(formals) - 1)]


@lru_cache(maxsize=4096)
def find_schema(operator: str, opset: int) -> Schema | None:
    try:
        return Schema(defs.get_schema(operator, opset))
    except (defs.SchemaError, TypeError):
        return None


@cache
def _signature_schema(operator: str) -> SignatureSchema | None:
    """For an operator that has a converter. None if ONNX specifies it."""
    return None if find_schema(operator, NEWEST_OPSET) else SignatureSchema(CONVERTERS[operator])


def schema_of(operator: str, opset: int) -> Schema | SignatureSchema:
    """Raises if gcops does not know `operator`, which is named with its domain, in `opset`."""
    if operator in CONVERTERS and (declared := _signature_schema(operator)):
        return declared
    opset = max(opset, ADOPTED_IN.get(operator, opset))
    schema = find_schema(operator, opset)
    if schema is None:
        raise UnsupportedError("gcops lacks this operator")
    # An old model is fine where the operator has not changed since.
    same = find_schema(operator, min(max(opset, OLDEST_OPSET), NEWEST_OPSET))
    if same is None or same.since != schema.since or opset > defs.onnx_opset_version():
        raise UnsupportedError(f"gcops knows opsets {OLDEST_OPSET} to {NEWEST_OPSET}")
    return schema
