"""Checks the indices of a pointer, and works out where in its variable it points."""

from collections.abc import Mapping
from typing import NamedTuple

from gcops.sanitizer.emitter import Emitter
from gcops.sanitizer.pointers import Pointer
from gcops.sanitizer.sites import Kind
from gcops.sanitizer.types import Laid
from gcops.spirv.opcodes import Op, Storage


class Location(NamedTuple):
    pointer: Pointer
    in_bounds: int | None  # a bool, or None if it always is
    laid: Laid
    binding: int  # these two are uints, and 0 outside a storage buffer
    byte: int


def locate(out: Emitter, pointer: Pointer, bindings: Mapping[int, int], what: str) -> Location:
    """Checks each index. `bindings` gives a buffer variable's place among the buffers."""
    types, is_buffer = out.types, pointer.storage == Storage.STORAGE_BUFFER
    binding, byte = out.uint(bindings[pointer.root] if is_buffer else 0), out.uint(0)
    laid, in_bounds = Laid(pointer.root_type), None
    for depth, index in enumerate(pointer.indices):
        op, known = types.op(laid.type), out.known(index)
        if op == Op.TYPE_STRUCT:
            assert known is not None
            if is_buffer:
                offset, laid = types.member(laid.type, known)
                byte = out.plus(byte, out.uint(offset))
            else:
                laid = Laid(types.part(laid.type, known))
            continue
        is_descriptor = is_buffer and depth == 0
        has_layout = is_buffer and not is_descriptor
        stride, part = types.element(laid) if has_layout else (0, Laid(types.part(laid.type)))
        number, fixed = out.as_uint(index), types.length(laid.type)
        length = None if fixed is None else out.uint(fixed)
        if op == Op.TYPE_RUNTIME_ARRAY and has_layout:
            length = out.call("runtime_length", binding, byte, out.uint(stride))
        if length is not None and (known is None or fixed is None or known >= fixed):
            site = out.site(Kind.OUT_OF_BOUNDS, f"{what} at index {{0}}, of {{1}}")
            in_bounds = out.both(in_bounds, out.call("check_index", site, number, length))
        if is_descriptor:
            if in_bounds is not None:
                number = out.value(Op.SELECT, out.uint_type, in_bounds, number, out.uint(0))
            binding = out.plus(binding, number)
        elif has_layout:
            byte = out.plus(byte, out.times(number, stride))
        laid = part
    return Location(pointer, in_bounds, laid, binding, byte)


def clamped(out: Emitter, pointer: Pointer, in_bounds: int) -> Pointer:
    """Out of bounds, every index but a struct's becomes 0."""
    indices, type_id = [], pointer.root_type
    for index in pointer.indices:
        if out.types.op(type_id) == Op.TYPE_STRUCT:
            type_id = out.types.part(type_id, out.known(index) or 0)
            indices.append(index)
        else:
            type_id = out.types.part(type_id)
            kind = out.type_of[index]
            indices.append(out.value(Op.SELECT, kind, in_bounds, index, out.null(kind)))
    return pointer._replace(indices=tuple(indices))


def check_component(out: Emitter, vector: int, index: int) -> None:
    """For an index into a vector that is a value, and not in memory."""
    site = out.site(Kind.OUT_OF_BOUNDS, "indexes a vector at {0}, of {1}")
    length = out.uint(out.types.components(out.type_of[vector]))
    out.call("check_index", site, out.as_uint(index), length)


def scalar_offset(out: Emitter, pointer: Pointer) -> int:
    """A uint: how many scalars of its variable come before it."""
    types = out.types
    offset, type_id = out.uint(0), pointer.root_type
    for index in pointer.indices:
        if (known := out.known(index)) is None:
            before = out.times(out.as_uint(index), types.scalars_before(type_id, 1))
        else:
            before = out.uint(types.scalars_before(type_id, known) % 2**32)
        offset, type_id = out.plus(offset, before), types.part(type_id, known or 0)
    return offset
