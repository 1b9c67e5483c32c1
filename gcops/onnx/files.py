"""Reads a model's structure, and finds its weights."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

import onnx
from google.protobuf.message import DecodeError, EncodeError  # type: ignore[import-untyped]
from onnx import external_data_helper, helper, numpy_helper

from gcops.core.constant import SMALL_BYTES
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError, ModelError, host_memory
from gcops.onnx.tensor_data import (
    LFS_ADVICE,
    LFS_POINTER,
    Contents,
    DataFiles,
    UnreadTensor,
    opened,
)
from gcops.onnx.tensors import DTYPES, tensor_type
from gcops.onnx.wire import parse_without_data

ORT_IDENTIFIER = b"ORTM"  # follows the 4-byte root offset of a FlatBuffers file
ORT_ADVICE = "it is in ONNX Runtime's ORT format, not ONNX; open the .onnx file instead"


class Model(NamedTuple):
    """All that a session is made of. Pickles hold one, so its name and fields must stay."""

    name: str
    structure: bytes  # a ModelProto whose main graph's initializers have no data
    weights: dict[str, NumpyArray | UnreadTensor]


Source: TypeAlias = str | os.PathLike[str] | bytes | onnx.ModelProto | Model


@host_memory("reading a model")
def read_model(
    source: Source, given: Mapping[str, NumpyArray] = {}, data_folder: Path | None = None
) -> Model:
    """The arrays in `given` take the place of the initializers of those names.

    With `data_folder`, external data is found as if the model's file were there.
    """
    if isinstance(source, Model):
        return source
    if not isinstance(source, str | os.PathLike | bytes | onnx.ModelProto):
        raise ArgumentError(f"needs a path, bytes or an onnx.ModelProto, got {type(source)}")
    path = None if isinstance(source, bytes | onnx.ModelProto) else Path(source)
    name = "the model" if path is None else str(path)
    try:
        contents = _contents(source)
        with opened(contents) as file:
            model = _parse(file, path)
        _hoist_large_tensors(model.graph)
        files = DataFiles(contents, data_folder / Path(name).name if data_folder else path)
        initializers = _supported(model.graph.initializer)
        weights = {x.name: _take_values(x, files, given.get(x.name)) for x in initializers}
        for tensor in _supported(_inner_tensors(model)):
            if external_data_helper.uses_external_data(tensor):
                values = files.values_of(tensor)
                values = values.read() if isinstance(values, UnreadTensor) else values
                tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    except OSError as error:
        raise ModelError(f"{name}: {error.strerror}") from None
    except ModelError as error:
        raise ModelError(f"{name}: {error}") from None
    return Model(name, model.SerializeToString(), weights)


def _contents(source: str | os.PathLike[str] | bytes | onnx.ModelProto) -> Contents:
    try:
        if isinstance(source, onnx.ModelProto):
            return bytes(source.SerializeToString())
        if isinstance(source, bytes):
            return source
        path = Path(source)
        return path if path.is_file() else path.read_bytes()  # a pipe can be read only once
    except (EncodeError, ValueError) as error:  # a proto past 2 GiB, or a NUL in a path
        raise ModelError(f"it can't be read ({error})") from None


def _parse(file: BinaryIO, path: Path | None) -> onnx.ModelProto:
    head = file.read(len(LFS_POINTER))
    if not head:
        raise ModelError("it is empty")
    if head == LFS_POINTER:
        raise ModelError(f"it is {LFS_ADVICE}")
    try:
        model = parse_without_data(file)
    except DecodeError as error:
        fault = f"it is truncated, damaged or not an ONNX model ({error})"
    else:
        if model.graph.output and model.opset_import:
            return model
        fault = "it is truncated or not an ONNX model: it names no outputs or no opset"
    is_ort = head[4:8] == ORT_IDENTIFIER or (path is not None and path.suffix.lower() == ".ort")
    raise ModelError(ORT_ADVICE if is_ort else fault)


def _hoist_large_tensors(main: onnx.GraphProto) -> None:
    """Makes initializers of the main graph of the weights in Constant nodes and in subgraphs."""
    names = (f"gcops.weight.{n}" for n in itertools.count(len(main.initializer)))

    def hoisted(tensor: onnx.TensorProto) -> str:
        main.initializer.append(tensor)
        name = main.initializer[-1].name = next(names)
        return name

    for node in list(all_nodes(main.node)):
        is_constant = node.op_type == "Constant" and node.domain in ("", "ai.onnx")
        if is_constant and len(node.attribute) == 1 and _is_large(node.attribute[0].t):
            node.input.append(hoisted(node.attribute.pop().t))
            node.op_type = "Identity"
        for graph in (x.g for x in node.attribute if x.HasField("g")):
            inputs = {x.name for x in graph.input}
            for n in reversed(range(len(graph.initializer))):
                if _is_large(graph.initializer[n]) and graph.initializer[n].name not in inputs:
                    tensor = graph.initializer.pop(n)
                    graph.node.insert(
                        0, helper.make_node("Identity", [hoisted(tensor)], [tensor.name])
                    )


def _is_large(tensor: onnx.TensorProto) -> bool:
    dtype = DTYPES.get(tensor_type(tensor.data_type))
    return dtype is not None and math.prod(tensor.dims) * dtype.itemsize > SMALL_BYTES


def _supported(tensors: Iterable[onnx.TensorProto]) -> Iterator[onnx.TensorProto]:
    """The loader refuses the others."""
    return (x for x in tensors if tensor_type(x.data_type) in DTYPES)


def _take_values(
    tensor: onnx.TensorProto, files: DataFiles, given: NumpyArray | None
) -> NumpyArray | UnreadTensor:
    dtype, shape = DTYPES[tensor_type(tensor.data_type)], tuple(tensor.dims)
    if given is not None and (given.dtype, given.shape) != (dtype, shape):
        raise ArgumentError(
            f"the initializer {tensor.name!r} is {dtype} of shape {shape}, "
            f"got {given.dtype} of shape {given.shape}"
        )
    values = files.values_of(tensor) if given is None else given.copy()
    tensor.CopyFrom(onnx.TensorProto(name=tensor.name, data_type=tensor.data_type))
    return values


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """`nodes`, and those of their subgraphs at any depth."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g.node)


def _inner_tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    for nodes in (model.graph.node, *(function.node for function in model.functions)):
        for attribute in (x for node in all_nodes(nodes) for x in node.attribute):
            if attribute.HasField("t"):
                yield attribute.t
            elif attribute.HasField("g"):
                yield from attribute.g.initializer
