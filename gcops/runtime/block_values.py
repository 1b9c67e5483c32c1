"""Packs a call's values into a kernel's push constants and uniform blocks."""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gcops.core.array import Argument, Array
from gcops.core.dims import is_dim
from gcops.core.errors import ArgumentError
from gcops.core.shapes import round_up
from gcops.lowering.ir import AddressField
from gcops.spirv.blocks import Field, Layouts, is_readonly
from gcops.spirv.descriptors import Binding, DescriptorType, element_type
from gcops.spirv.opcodes import Capability
from gcops.spirv.requirements import UNIFORM_ALIGNMENT
from gcops.spirv.shader import Shader

WORD_BYTES = 4


class Address(NamedTuple):
    """A tensor that was given for a field."""

    field: AddressField
    pointee: int  # the type that the shader sees there, or 0 if the field is a plain integer
    tensor: Any


class Reference(NamedTuple):
    """A field that is a single buffer reference."""

    keyword: str  # of a call that takes it: "push" or "uniforms"
    name: str
    readonly: bool


class Member(NamedTuple):
    """Of a uniform block, or of each block in an array of them."""

    binding: Binding
    field: Field


class PackedValues(NamedTuple):
    push: tuple[int, ...]  # as 32-bit words, which may be Dims
    uniforms: dict[int, bytes]  # by descriptor
    addresses: list[Address]


class BlockValues:
    """For one kernel. `uniforms` has each member by its shortest name that is not ambiguous."""

    def __init__(self, name: str, shader: Shader, layouts: Layouts) -> None:
        self._name, self._shader = name, shader
        self.uniforms: dict[str, Member] = {}
        self._other_names: dict[str, str] = {}
        self._sizes: dict[tuple[int, int], int] = {}  # by set and binding

        module, members = shader.module, []
        for binding in shader.interface.bindings:
            if binding.type is DescriptorType.UNIFORM_BLOCK:
                block = element_type(module, binding.variables[0])
                size = round_up(layouts.size(block), UNIFORM_ALIGNMENT)
                self._sizes[binding.set, binding.number] = size
                names = (module.names.get(x) for x in (binding.variables[0], block))
                prefixes = [*filter(None, names)] or [f"{binding.set}.{binding.number}"]
                for key, field in layouts.fields(block).items():
                    members.append((key, prefixes, Member(binding, field)))
        uses = Counter(key for key, _, _ in members)
        for key, prefixes, member in members:
            shortest = key if uses[key] == 1 else f"{prefixes[0]}.{key}"
            self.uniforms[shortest] = member
            self._other_names |= {f"{prefix}.{key}": shortest for prefix in prefixes}

    def _shortest_name(self, uniform: str) -> str:
        return uniform if uniform in self.uniforms else self._other_names.get(uniform, uniform)

    def missing_references(
        self, push: Iterable[str], uniforms: Iterable[str]
    ) -> Iterator[Reference]:
        """Those that are not among these names."""
        members = {key: x.field for key, x in self.uniforms.items()}
        for keyword, fields, given in (
            ("push", self._shader.interface.push, set(push)),
            ("uniforms", members, set(map(self._shortest_name, uniforms))),
        ):
            for key, (_, offsets, pointee) in fields.items():
                if pointee and len(offsets) == 1 and key not in given:
                    yield Reference(keyword, key, is_readonly(self._shader.module, pointee))

    def pack(
        self, sized: Shader, push: Mapping[str, Any], uniforms: Mapping[str, Any]
    ) -> PackedValues:
        """`sized` is the kernel's shader, with a length for each array of descriptors."""
        addresses: list[Address] = []
        words = self._push_words(push, addresses)
        return PackedValues(words, self._uniform_blocks(sized, uniforms, addresses), addresses)

    def _push_words(self, values: Mapping[str, Any], addresses: list[Address]) -> tuple[int, ...]:
        fields = self._shader.interface.push
        self._check_names("push constant", values, fields)
        scalars = {
            key: self._scalars(f"push constant '{key}'", values[key], field, [None], addresses)
            for key, field in fields.items()
        }
        holes: list[tuple[int, Any]] = []
        words = memoryview(self._shader.pack(scalars, holes)).cast("I").tolist()
        for byte, dim in holes:
            words[byte // WORD_BYTES] = dim
        return tuple(words)

    def _uniform_blocks(
        self, sized: Shader, given: Mapping[str, Any], addresses: list[Address]
    ) -> dict[int, bytes]:
        if not given and not self.uniforms:
            return {}
        values = {self._shortest_name(key): value for key, value in given.items()}
        if len(values) < len(given):
            raise ArgumentError(f"{self._name}: got a uniform by two names, among {listed(given)}")
        self._check_names("uniform", values, self.uniforms)

        descriptors = enumerate(sized.interface.descriptors)
        owners = {n: (x.set, x.number) for n, x in descriptors if (x.set, x.number) in self._sizes}
        blocks = {n: bytearray(self._sizes[owner]) for n, owner in owners.items()}
        for key, (binding, field) in self.uniforms.items():
            places = [n for n, owner in owners.items() if owner == (binding.set, binding.number)]
            scalars = iter(self._scalars(f"uniform '{key}'", values[key], field, places, addresses))
            for place in places:
                for offset in field.offsets:
                    struct.pack_into(field.format, blocks[place], offset, next(scalars))
        return {n: bytes(block) for n, block in blocks.items()}

    def _check_names(self, what: str, values: Mapping[str, Any], fields: Mapping[str, Any]) -> None:
        if unknown := values.keys() - fields.keys():
            raise ArgumentError(
                f"{self._name}: has no {what} {listed(unknown)}; it has {listed(fields)}"
            )
        if missing := fields.keys() - values.keys():
            raise ArgumentError(f"{self._name}: needs a value for {what} {listed(missing)}")

    def _scalars(
        self,
        what: str,
        value: Any,
        field: Field,
        blocks: Sequence[int | None],
        addresses: list[Address],
    ) -> list[Any]:
        """Tensors are added to `addresses`, and stand as zeros until the dispatch is recorded."""
        if not field.pointee and not self._is_address_as_integer(field, value):
            count = len(blocks) * len(field.offsets)
            return scalars_of(f"{self._name}: {what}", value, field.format, count)
        places = [(block, offset) for block in blocks for offset in field.offsets]
        items = _items(value)
        if len(items) != len(places):
            raise ArgumentError(
                f"{self._name}: {what} takes {len(places)} tensor(s), got {len(items)}"
            )
        written = not (field.pointee and is_readonly(self._shader.module, field.pointee))
        for (block, byte), item in zip(places, items, strict=True):
            if item is not None:
                place = AddressField(what, block, byte, written)
                addresses.append(Address(place, field.pointee, item))
        return [0] * len(places)

    def _is_address_as_integer(self, field: Field, value: Any) -> bool:
        """A shader may take a uint64_t, and cast it to a buffer reference."""
        return (
            field.format == "Q"
            and Capability.PHYSICAL_STORAGE_BUFFER_ADDRESSES in self._shader.interface.capabilities
            and any(isinstance(x, Array) and not isinstance(x, Argument) for x in _items(value))
        )


def _items(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def scalars_of(what: str, value: Any, code: str, count: int) -> list[Any]:
    """`count` numbers that `struct` packs as `code`, from one number or from nested sequences."""
    try:
        flat = [value] if is_dim(value) else np.asarray(value, dtype=object).ravel()
        scalars = [x.item() if isinstance(x, np.generic) else x for x in flat]
        # A Dim stays one where it suits an int and a uint alike.
        scalars = [
            int(x) if is_dim(x) and not (code in "iI" and 0 <= x < 2**31) else x for x in scalars
        ]
        struct.pack(f"<{count}{code}", *(0 if is_dim(x) else x for x in scalars))
    except (struct.error, OverflowError, ValueError):
        wanted = f"{count} values" if count > 1 else "one value"
        raise ArgumentError(f"{what} takes {wanted} of {np.dtype(code)}, got {value!r}") from None
    return scalars


def listed(names: Iterable[object]) -> str:
    return ", ".join(sorted(map(repr, names))) or "none"
