"""GELU and its relatives, with the bias before them."""

import gcops as gc
from gcops.core.array import Array
from gcops.core.dtypes import ALL_FLOATS
from gcops.onnx.registry import converter


@converter("com.microsoft.Gelu", "com.microsoft.BiasGelu", dtypes=ALL_FLOATS)
def bias_gelu(x: Array, bias: Array | None = None) -> Array:
    return gc.gelu(x if bias is None else x + bias)


@converter("com.microsoft.FastGelu", dtypes=ALL_FLOATS)
def fast_gelu(x: Array, bias: Array | None = None) -> Array:
    return gc.gelu(x if bias is None else x + bias, "tanh")


@converter("com.microsoft.QuickGelu", dtypes=ALL_FLOATS)
def quick_gelu(x: Array, *, alpha: float = 1.702) -> Array:
    return x * gc.sigmoid(x if alpha == 1 else x * alpha)


@converter("com.microsoft.BiasSplitGelu", dtypes=ALL_FLOATS)
def bias_split_gelu(x: Array, bias: Array) -> Array:
    values, gates = gc.split(x + bias, 2, axis=-1)
    return values * gc.gelu(gates)


@converter("com.microsoft.BiasAdd", dtypes=ALL_FLOATS)
def bias_add(x: Array, bias: Array, skip: Array) -> Array:
    return x + bias + skip
