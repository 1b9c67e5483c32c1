"""A tensor's values: in its message, elsewhere in the model's file, or in a file beside that."""

import io
import math
import os
import sys
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np
import onnx
from onnx import external_data_helper, numpy_helper

from gcops.core.constant import SMALL_BYTES
from gcops.core.dtypes import NIBBLES, DType, NumpyArray
from gcops.core.errors import ModelError
from gcops.core.nibbles import packed_bytes, unpack_nibbles
from gcops.core.shapes import Shape
from gcops.onnx.tensors import DTYPES, tensor_type
from gcops.onnx.wire import EMBEDDED

LFS_POINTER = b"version https://git-lfs"
LFS_ADVICE = "a Git LFS pointer, not the data; fetch it with `git lfs pull`"

Contents: TypeAlias = Path | bytes  # a file, or what one would hold


def opened(contents: Contents) -> BinaryIO:
    return io.BytesIO(contents) if isinstance(contents, bytes) else contents.open("rb")


class DataFile(NamedTuple):
    what: str  # for messages
    contents: Contents
    size: int

    def read_into(self, start: int, target: NumpyArray) -> None:
        try:
            with opened(self.contents) as file:
                file.seek(start)
                count = file.readinto(target.data)  # type: ignore[attr-defined]
        except OSError as error:
            raise ModelError(f"{self.what} can't be read: {error.strerror}") from None
        if count < target.nbytes:
            raise ModelError(f"{self.what} was truncated while it was read")


class UnreadTensor(NamedTuple):
    """A large tensor whose bytes in a file are those that a device needs, or packed nibbles."""

    shape: Shape
    dtype: DType
    file: DataFile
    offset: int

    def read_into(self, start: int, target: NumpyArray) -> None:
        self.file.read_into(self.offset + start, target)

    def read(self) -> NumpyArray:
        data = np.empty(stored_bytes(self.shape, self.dtype), np.uint8)
        self.read_into(0, data)
        if self.dtype in NIBBLES:
            return unpack_nibbles(data, self.shape, self.dtype)
        return data.view(self.dtype).reshape(self.shape)


def stored_bytes(shape: Shape, dtype: DType) -> int:
    """What a tensor takes in a file."""
    return packed_bytes(shape) if dtype in NIBBLES else math.prod(shape) * dtype.itemsize


def decode(tensor: onnx.TensorProto) -> NumpyArray:
    """The values of a tensor that holds its own."""
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError("an extent is negative")
        if external_data_helper.uses_external_data(tensor):
            raise ValueError("it can't have external data here")
        return numpy_helper.to_array(tensor)
    except (TypeError, ValueError) as error:
        raise _damaged(tensor, error) from None


def _damaged(tensor: onnx.TensorProto, error: Exception) -> ModelError:
    return ModelError(f"the tensor {tensor.name!r} is damaged: {error}")


class DataFiles:
    """Those of one model."""

    def __init__(self, model: Contents, path: Path | None) -> None:
        self._path = path
        size = len(model) if isinstance(model, bytes) else model.stat().st_size
        self._files = {EMBEDDED: DataFile("it", model, size)}

    def values_of(self, tensor: onnx.TensorProto) -> NumpyArray | UnreadTensor:
        if not external_data_helper.uses_external_data(tensor):
            return decode(tensor)
        file, start, length = self._locate(tensor)
        shape, dtype = tuple(tensor.dims), DTYPES[tensor_type(tensor.data_type)]
        needs_decoding = dtype.kind == "b" or sys.byteorder != "little"
        is_plain = length == stored_bytes(shape, dtype) and min(shape, default=0) > 0
        if length > SMALL_BYTES and is_plain and not needs_decoding:
            return UnreadTensor(shape, dtype, file, start)
        data = np.empty(length, np.uint8)
        file.read_into(start, data)
        whole = onnx.TensorProto(name=tensor.name, data_type=tensor.data_type, dims=shape)
        whole.raw_data = data.tobytes()
        return decode(whole)

    def _locate(self, tensor: onnx.TensorProto) -> tuple[DataFile, int, int]:
        """Its file, and its offset and length there."""
        try:
            where = external_data_helper.ExternalDataInfo(tensor)
            if where.location not in self._files:
                self._files[where.location] = self._find(where.location)
        except ValueError as error:
            raise _damaged(tensor, error) from None
        file, start = self._files[where.location], where.offset or 0
        if (end := start + (where.length or 0)) > file.size:
            raise ModelError(
                f"{file.what} is truncated: it has {file.size:,} bytes, and needs {end:,}"
            )
        return file, start, file.size - start if where.length is None else where.length

    def _find(self, location: str) -> DataFile:
        what, model_path = f"its external data {location!r}", self._path
        if model_path is None:
            raise ModelError(f"{what} can be found only if the model is opened by its path")
        # In the Hugging Face cache, the model and its data are both links into one other folder.
        folders = model_path.parent.resolve(), model_path.resolve().parent
        if Path(location).drive:  # on Windows, resolving \\host\share would log in to the host
            raise ModelError(f"{what} lies outside the model's folder")
        path = Path(os.path.realpath(model_path.parent / location))
        if not any(path.is_relative_to(folder) for folder in folders):
            raise ModelError(f"{what} lies outside the model's folder")
        if not path.is_file():
            raise ModelError(f"{what} is missing")
        with path.open("rb") as file:
            if file.read(len(LFS_POINTER)) == LFS_POINTER:
                raise ModelError(f"{what} is {LFS_ADVICE}")
        return DataFile(what, path, path.stat().st_size)
