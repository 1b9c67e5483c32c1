"""What the specification says of an operator at one opset."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from onnx import AttributeProto, defs

from gcops.core.errors import ModelError
from gcops.onnx.tensors import tensor_type

# Attributes that give the type of an output which no input shares.
TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")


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
        for n, name in enumerate(inputs):
            if not name and not _nth(self._optional, n):
                raise ModelError(f"needs input {n}, which is left out")
        for name in self._required - attributes.keys():
            raise ModelError(f"needs the attribute {name!r}")
        for name, attribute in attributes.items():
            if name not in self._kinds:
                raise ModelError(f"has no attribute {name!r} in this opset")
            if attribute.type != self._kinds[name]:
                kind = AttributeProto.AttributeType.Name(self._kinds[name])
                raise ModelError(f"the attribute {name!r} must be of type {kind}")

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
