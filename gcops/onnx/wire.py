"""Reads a model's protobuf without its large tensors, whose bytes stay in the file."""

import os
from collections.abc import Mapping
from typing import Any, BinaryIO, TypeAlias

from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto

from gcops.core.constant import SMALL_BYTES

EMBEDDED = "#embedded"  # the location of "external" data that lie in the model's own file

VARINT, LENGTH_DELIMITED = 0, 2  # wire types
FIXED_BYTES = {1: 8, 5: 4}
MAX_DEPTH = 100  # as in protobuf

Message: TypeAlias = Any  # a message's class

# The fields that lead to tensors, by their numbers.
CHILDREN: Mapping[Message, Mapping[int, Message]] = {
    ModelProto: {ModelProto.GRAPH_FIELD_NUMBER: GraphProto},
    GraphProto: {
        GraphProto.NODE_FIELD_NUMBER: NodeProto,
        GraphProto.INITIALIZER_FIELD_NUMBER: TensorProto,
    },
    NodeProto: {NodeProto.ATTRIBUTE_FIELD_NUMBER: AttributeProto},
    AttributeProto: {
        AttributeProto.T_FIELD_NUMBER: TensorProto,
        AttributeProto.G_FIELD_NUMBER: GraphProto,
    },
    TensorProto: {},
}


def parse_without_data(file: BinaryIO) -> ModelProto:
    """The model, in which each large `raw_data` has become external data at EMBEDDED."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    data = file.read() if size <= SMALL_BYTES else _without_data(file, size, ModelProto, 0)
    model: ModelProto = ModelProto.FromString(data)
    return model


def _without_data(file: BinaryIO, end: int, message: Message, depth: int) -> bytes:
    """The fields from the file's position up to `end`."""
    if depth > MAX_DEPTH:
        raise DecodeError("it nests too deeply")
    parts: list[bytes] = []
    copied, reference = file.tell(), b""
    while (start := file.tell()) < end:
        tag = _read_varint(file)
        number, wire_type = divmod(tag, 8)
        length = _payload_bytes(file, wire_type)
        stop = file.tell() + length
        if number == 0 or stop > end:
            raise DecodeError(f"the field at byte {start:,} is cut short")
        is_data = message is TensorProto and number == TensorProto.RAW_DATA_FIELD_NUMBER
        if length > SMALL_BYTES and (is_data or number in CHILDREN[message]):
            if is_data:
                field, reference = b"", _reference(file.tell(), length)
            else:
                child = _without_data(file, stop, CHILDREN[message][number], depth + 1)
                field = _varint(tag) + _varint(len(child)) + child
            parts += _read_range(file, copied, start), field
            copied = stop
        file.seek(stop)
    fields = b"".join([*parts, _read_range(file, copied, end)])
    if reference and TensorProto.FromString(fields).data_location != TensorProto.EXTERNAL:
        return fields + reference  # last, so as to override a data_location that says DEFAULT
    return fields


def _payload_bytes(file: BinaryIO, wire_type: int) -> int:
    """What is left of a field after this has read its length, or its number."""
    if wire_type in FIXED_BYTES:
        return FIXED_BYTES[wire_type]
    if wire_type not in (VARINT, LENGTH_DELIMITED):
        raise DecodeError(f"the field before byte {file.tell():,} has no known type")
    number = _read_varint(file)
    return 0 if wire_type == VARINT else number


def _reference(offset: int, length: int) -> bytes:
    tensor = TensorProto(data_location=TensorProto.EXTERNAL)
    for key, value in ("location", EMBEDDED), ("offset", offset), ("length", length):
        tensor.external_data.add(key=key, value=str(value))
    return bytes(tensor.SerializeToString())


def _read_range(file: BinaryIO, begin: int, end: int) -> bytes:
    file.seek(begin)
    return file.read(end - begin)


def _read_varint(file: BinaryIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return number
    raise DecodeError(f"the number before byte {file.tell():,} has no end")


def _varint(number: int) -> bytes:
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
    )
