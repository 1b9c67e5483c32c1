"""Reads a model and its external data."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import onnx
from google.protobuf.message import DecodeError, EncodeError  # type: ignore[import-untyped]
from onnx import external_data_helper, numpy_helper

from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError, ModelError, host_memory
from gcops.onnx.tensors import DTYPES, tensor_type

LFS_POINTER = b"version https://git-lfs"
LFS_ADVICE = "a Git LFS pointer, not the data; fetch it with `git lfs pull`"
ORT_IDENTIFIER = b"ORTM"  # follows the 4-byte root offset of a FlatBuffers file
ORT_ADVICE = "it is in ONNX Runtime's ORT format, not ONNX; open the .onnx file instead"


class Model(NamedTuple):
    """All that a session is made of. The weights are separate, so that they are held only once."""

    name: str
    structure: bytes  # a ModelProto whose main graph's initializers have no data
    weights: dict[str, NumpyArray]


Source: TypeAlias = str | os.PathLike[str] | bytes | onnx.ModelProto | Model


@host_memory("reading a model")
def read_model(source: Source) -> Model:
    if isinstance(source, Model):
        return source
    if not isinstance(source, str | os.PathLike | bytes | onnx.ModelProto):
        raise ArgumentError(f"needs a path, bytes or an onnx.ModelProto, got {type(source)}")
    path = None if isinstance(source, bytes | onnx.ModelProto) else Path(source)
    name = "the model" if path is None else str(path)
    try:
        model = _parse(_contents(source), path)
        weights = {x.name: _take_values(x, path) for x in _supported(model.graph.initializer)}
        for tensor in _supported(_inner_tensors(model)):
            if external_data_helper.uses_external_data(tensor):
                tensor.CopyFrom(numpy_helper.from_array(decode(tensor, path), tensor.name))
    except OSError as error:
        raise ModelError(f"{name}: {error.strerror}") from None
    except ModelError as error:
        raise ModelError(f"{name}: {error}") from None
    return Model(name, model.SerializeToString(), weights)


def _contents(source: str | os.PathLike[str] | bytes | onnx.ModelProto) -> bytes:
    try:
        if isinstance(source, onnx.ModelProto):
            return bytes(source.SerializeToString())
        return source if isinstance(source, bytes) else Path(source).read_bytes()
    except (EncodeError, ValueError) as error:  # a proto past 2 GiB, or a NUL in a path
        raise ModelError(f"it can't be read ({error})") from None


def _parse(data: bytes, path: Path | None) -> onnx.ModelProto:
    if not data:
        raise ModelError("it is empty")
    if data.startswith(LFS_POINTER):
        raise ModelError(f"it is {LFS_ADVICE}")
    try:
        model: onnx.ModelProto = onnx.ModelProto.FromString(data)
    except DecodeError as error:
        fault = f"it is truncated, damaged or not an ONNX model ({error})"
    else:
        if model.graph.output and model.opset_import:
            return model
        fault = "it is truncated or not an ONNX model: it names no outputs or no opset"
    is_ort = data[4:8] == ORT_IDENTIFIER or (path is not None and path.suffix.lower() == ".ort")
    raise ModelError(ORT_ADVICE if is_ort else fault)


def decode(tensor: onnx.TensorProto, model_path: Path | None = None) -> NumpyArray:
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError("an extent is negative")
        if not external_data_helper.uses_external_data(tensor):
            return numpy_helper.to_array(tensor)
        dtype = DTYPES[tensor_type(tensor.data_type)].newbyteorder("<")
        return np.frombuffer(_external_bytes(tensor, model_path), dtype).reshape(tensor.dims)
    except (TypeError, ValueError) as error:
        raise ModelError(f"the tensor {tensor.name!r} is damaged: {error}") from None


def _supported(tensors: Iterable[onnx.TensorProto]) -> Iterator[onnx.TensorProto]:
    """The loader refuses the others."""
    return (x for x in tensors if tensor_type(x.data_type) in DTYPES)


def _take_values(tensor: onnx.TensorProto, model_path: Path | None) -> NumpyArray:
    values = decode(tensor, model_path)
    tensor.CopyFrom(onnx.TensorProto(name=tensor.name, data_type=tensor.data_type))
    return values


def _external_bytes(tensor: onnx.TensorProto, model_path: Path | None) -> bytes:
    where = external_data_helper.ExternalDataInfo(tensor)
    what = f"its external data {where.location!r}"
    if model_path is None:
        raise ModelError(f"{what} can be found only if the model is opened by its path")
    # In the Hugging Face cache, the model and its data are both links into one other folder.
    folders = model_path.parent.resolve(), model_path.resolve().parent
    if Path(where.location).drive:  # on Windows, resolving \\host\share would log in to the host
        raise ModelError(f"{what} lies outside the model's folder")
    path = Path(os.path.realpath(model_path.parent / where.location))
    if not any(path.is_relative_to(folder) for folder in folders):
        raise ModelError(f"{what} lies outside the model's folder")
    if not path.is_file():
        raise ModelError(f"{what} is missing")
    with path.open("rb") as file:
        if file.read(len(LFS_POINTER)) == LFS_POINTER:
            raise ModelError(f"{what} is {LFS_ADVICE}")
        size, start = path.stat().st_size, where.offset or 0
        if (end := start + (where.length or 0)) > size:
            raise ModelError(f"{what} is truncated: it has {size:,} bytes, and needs {end:,}")
        file.seek(start)
        return file.read(where.length)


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
