"""Optimum, and with it sentence-transformers, looks up dtypes here."""

import importlib
from typing import Any

from gcops.onnx.tensors import DTYPES
from gcops.onnxruntime import errors


class TypeHelper:
    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> type:
        if ort_type not in DTYPES:
            raise errors.InvalidArgument(f"gcops lacks the type {ort_type}")
        return DTYPES[ort_type].type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        name = TypeHelper.ort_type_to_numpy_type(ort_type).__name__
        return getattr(importlib.import_module("torch"), name)
