"""Matrix multiplication and Einsum."""

import math

import gcops as gc
from gcops.core.array import Array
from gcops.onnx.registry import converter


@converter("MatMul")
def matmul(a: Array, b: Array) -> Array:
    return gc.matmul(a, b)


@converter("Gemm")
def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float,
    beta: float,
    transA: bool,  # noqa: N803
    transB: bool,  # noqa: N803
) -> Array:
    if a.ndim == 2:
        return gc.gemm(a, b, c, alpha, beta, transA, transB)
    # From opset 29 on, `a` is any number of rows along its last axis.
    a = gc.matrix_transpose(a) if transA and a.ndim > 1 else a
    shape = (*a.shape[:-1], b.shape[0 if transB else 1])
    if c is not None and c.ndim > 1:
        c = _as_rows(gc.broadcast_to(c, shape))
    return gc.reshape(gc.gemm(_as_rows(a), b, c, alpha, beta, False, transB), shape)


def _as_rows(x: Array) -> Array:
    return gc.reshape(x, (math.prod(x.shape[:-1]), x.shape[-1]))


@converter("Einsum")
def einsum(*inputs: Array, equation: str) -> Array:
    return gc.einsum(equation, *inputs)
