"""A model's inputs and outputs, and the checks on what a caller feeds it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from gcops.core.array import Array, HostArray
from gcops.core.dtypes import FLOAT8S, DType, NumpyArray, is_float
from gcops.core.errors import DTypeError, GcopsError, ShapeError
from gcops.onnx.tensors import DTYPES, declared_type

_PYTHON_VALUES = list, tuple, int, float


@dataclass(frozen=True)
class NodeArg:
    """An input or output. A free extent is its name or None, and so is an unknown shape or type."""

    name: str
    shape: list[int | str | None] | None
    type: str | None

    @staticmethod
    def of(value: onnx.ValueInfoProto) -> NodeArg:
        tensor = value.type.tensor_type
        shape = [
            x.dim_value if x.HasField("dim_value") and x.dim_value >= 0 else x.dim_param or None
            for x in tensor.shape.dim
        ]
        known = tensor.HasField("shape")
        return NodeArg(value.name, shape if known else None, declared_type(value.type))

    @property
    def dtype(self) -> DType | None:
        return DTYPES.get(self.type or "")

    def __str__(self) -> str:
        dtype = "any dtype" if self.dtype is None else self.dtype
        return f"{self.name!r} ({dtype}, {'any shape' if self.shape is None else self.shape})"

    def as_array(self, feed: Any) -> Array:
        """Python's numbers and lists take the input's dtype, if it holds their values."""
        if isinstance(feed, Array):
            return feed
        try:
            array = HostArray(feed)
            if not isinstance(feed, _PYTHON_VALUES) or self.dtype is None:
                return array
            return HostArray(_converted(array.numpy(), self.dtype))
        except GcopsError as error:
            raise type(error)(f"the model expects {self}: {error}") from None

    def check(self, feed: Array) -> None:
        if self.dtype is not None and feed.dtype != self.dtype:
            raise DTypeError(f"the model expects {self}, got {feed.dtype}")
        if self.shape is not None and (
            feed.ndim != len(self.shape)
            or any(
                isinstance(x, int) and x != y for x, y in zip(self.shape, feed.shape, strict=True)
            )
        ):
            raise ShapeError(f"the model expects {self}, got shape {list(feed.shape)}")


def _converted(values: NumpyArray, dtype: DType) -> NumpyArray:
    """A float dtype may round the values, but not to infinity. Any other must hold them exactly."""
    rounds = is_float(dtype) or dtype in FLOAT8S
    if values.size and is_float(values.dtype) and not rounds:
        raise DTypeError(f"got {values.dtype}")
    with np.errstate(all="ignore"):
        converted = values.astype(dtype)
    lost = np.isfinite(values) > np.isfinite(converted) if rounds else converted != values
    if lost.any():
        raise DTypeError(f"{dtype} can't hold the value {values[lost][0]}")
    return converted


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]
    graph_description: str = ""

    @staticmethod
    def of(model: onnx.ModelProto) -> ModelMetadata:
        return ModelMetadata(
            model.producer_name,
            model.graph.name,
            model.domain,
            model.doc_string,
            model.model_version,
            {x.key: x.value for x in model.metadata_props},
            model.graph.doc_string,
        )
