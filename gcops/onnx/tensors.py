"""ONNX's types, and their dtypes.

A type is the specification's text for it, such as "tensor(float)".
"""

from onnx import TensorProto, TypeProto, helper

from gcops.core.dtypes import SUPPORTED, DType

_ELEMENTS = {code: name.lower() for name, code in TensorProto.DataType.items()}


def tensor_type(code: int) -> str:
    return f"tensor({_ELEMENTS.get(code, code)})"


DTYPES: dict[str, DType] = {tensor_type(helper.np_dtype_to_tensor_dtype(x)): x for x in SUPPORTED}


def declared_type(declared: TypeProto) -> str | None:
    kind: str | None = declared.WhichOneof("value")
    if kind != "tensor_type":
        return kind and kind.removesuffix("_type")
    return tensor_type(code) if (code := declared.tensor_type.elem_type) else None


def type_name(type_: str) -> str:
    """The type as messages and docs spell it, which for a dtype is NumPy's name."""
    return str(DTYPES.get(type_, type_.removeprefix("tensor(").removesuffix(")")))
