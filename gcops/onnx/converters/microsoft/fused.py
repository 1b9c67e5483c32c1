"""Products and convolutions that ONNX Runtime has fused. They come apart, for gcops to fuse."""

from collections.abc import Callable
from typing import Literal, TypeAlias, Unpack

import gcops as gc
from gcops.core.array import Array
from gcops.core.dtypes import ALL_FLOATS
from gcops.core.errors import ShapeError
from gcops.onnx.converters import elementwise
from gcops.onnx.converters.linalg import gemm
from gcops.onnx.converters.microsoft.elementwise import fast_gelu
from gcops.onnx.converters.nn.conv import ConvAttributes, conv
from gcops.onnx.registry import converter

CONV_DEFAULTS: ConvAttributes = {"auto_pad": "NOTSET", "group": 1}

# After its input, each takes the attributes of the node that was fused, in their usual order.
ACTIVATIONS: dict[str, Callable[..., Array]] = {
    "": lambda x: x,
    "Clip": gc.clip,
    "Elu": lambda x, alpha=1.0: gc.elu(x, alpha),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: gc.clip(x * alpha + beta, 0, 1),
    "HardSwish": lambda x, *_: elementwise.hard_swish(x),
    "LeakyRelu": lambda x, alpha=0.01: gc.leaky_relu(x, alpha),
    "ParametricSoftplus": lambda x, alpha, beta: gc.softplus(x * beta) * alpha,
    "Relu": gc.relu,
    "ScaledTanh": lambda x, alpha, beta: gc.tanh(x * beta) * alpha,
    "Selu": lambda x, alpha, gamma: elementwise.selu(x, alpha=alpha, gamma=gamma),
    "Sigmoid": gc.sigmoid,
    "Softplus": gc.softplus,
    "Softsign": elementwise.softsign,
    "Tanh": gc.tanh,
    "ThresholdedRelu": lambda x, alpha=1.0: elementwise.thresholded_relu(x, alpha=alpha),
}
Activation: TypeAlias = Literal[*ACTIVATIONS]  # type: ignore[valid-type]


@converter("com.microsoft.FusedMatMul", "com.microsoft.TransposeMatMul", dtypes=ALL_FLOATS)
def fused_matmul(
    a: Array,
    b: Array,
    *,
    alpha: float = 1.0,
    transA: bool = False,  # noqa: N803
    transB: bool = False,  # noqa: N803
    transBatchA: bool = False,  # noqa: N803
    transBatchB: bool = False,  # noqa: N803
) -> Array:
    if (transBatchA or transBatchB) and not a.ndim == b.ndim >= 3:
        raise ShapeError(f"needs batches of one rank to transpose, got {a.shape} and {b.shape}")
    product = _transposed(a, transBatchA, transA) @ _transposed(b, transBatchB, transB)
    return product if alpha == 1 else product * alpha


def _transposed(x: Array, rows_come_first: bool, matrices: bool) -> Array:
    if rows_come_first:
        x = gc.permute_dims(x, (*range(1, x.ndim - 1), 0, x.ndim - 1))
    return gc.matrix_transpose(x) if matrices and x.ndim > 1 else x


@converter("com.microsoft.FusedGemm", dtypes=ALL_FLOATS)
def fused_gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: bool = False,  # noqa: N803
    transB: bool = False,  # noqa: N803
    activation: Activation = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
) -> Array:
    given = [x for x in (activation_alpha, activation_beta, activation_gamma) if x is not None]
    y = gemm(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)
    return ACTIVATIONS[activation](y, *given)


@converter("com.microsoft.GemmFastGelu", dtypes=ALL_FLOATS)
def gemm_fast_gelu(x: Array, weights: Array, bias: Array | None = None) -> Array:
    return fast_gelu(x @ weights, bias)


@converter("com.microsoft.FusedConv", dtypes=ALL_FLOATS)
def fused_conv(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    residual: Array | None = None,
    *,
    activation: Activation = "",
    activation_params: tuple[float, ...] = (),
    **attributes: Unpack[ConvAttributes],
) -> Array:
    y = conv(x, weights, bias, **CONV_DEFAULTS | attributes)
    return ACTIVATIONS[activation](y if residual is None else y + residual, *activation_params)


@converter("com.microsoft.NhwcConv", dtypes=ALL_FLOATS)
def nhwc_conv(
    x: Array, weights: Array, bias: Array | None = None, **attributes: Unpack[ConvAttributes]
) -> Array:
    y = conv(channels_first(x), channels_first(weights), bias, **CONV_DEFAULTS | attributes)
    return channels_last(y)


def channels_first(x: Array) -> Array:
    return gc.permute_dims(x, (0, x.ndim - 1, *range(1, x.ndim - 1)))


def channels_last(x: Array) -> Array:
    return gc.permute_dims(x, (0, *range(2, x.ndim), 1))
