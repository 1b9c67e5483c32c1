"""Random tensors and dropout."""

import hashlib

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.backend import apply
from gcops.core.dtypes import BOOL, DType, compute_dtype
from gcops.core.shapes import Shape
from gcops.onnx.interpreter import CallPath
from gcops.onnx.registry import Number, converter, number
from gcops.ops.random import Drop, Dropout, state_of


def _seed(seed: float | None, call_path: CallPath) -> int | None:
    """A 128-bit seed: ONNX's own is the generator's key, and the call path sets its counter.

    A node thus draws anew in each iteration and each function call, and alike in every run.
    """
    if seed is None:
        return None
    key = np.array(seed, "<f8").tobytes()
    counter = hashlib.blake2b(repr(call_path).encode(), digest_size=8).digest()
    return int.from_bytes(key + counter if call_path else key, "little")


@converter("RandomUniform")
def random_uniform(
    *,
    call_path: CallPath,
    dtype: DType,
    high: float,
    low: float,
    seed: float | None = None,
    shape: Shape,
) -> Array:
    return gc.random_uniform(shape, low, high, dtype, _seed(seed, call_path))


@converter("RandomUniformLike")
def random_uniform_like(
    x: Array,
    *,
    call_path: CallPath,
    dtype: DType | None = None,
    high: float,
    low: float,
    seed: float | None = None,
) -> Array:
    return gc.random_uniform(
        x.shape, low, high, x.dtype if dtype is None else dtype, _seed(seed, call_path)
    )


@converter("RandomNormal")
def random_normal(
    *,
    call_path: CallPath,
    dtype: DType,
    mean: float,
    scale: float,
    seed: float | None = None,
    shape: Shape,
) -> Array:
    return gc.random_normal(shape, mean, scale, dtype, _seed(seed, call_path))


@converter("RandomNormalLike")
def random_normal_like(
    x: Array,
    *,
    call_path: CallPath,
    dtype: DType | None = None,
    mean: float,
    scale: float,
    seed: float | None = None,
) -> Array:
    return gc.random_normal(
        x.shape, mean, scale, x.dtype if dtype is None else dtype, _seed(seed, call_path)
    )


@converter("Bernoulli")
def bernoulli(
    x: Array, *, call_path: CallPath, dtype: DType | None = None, seed: float | None = None
) -> Array:
    """1 with probability `x`, as specified. ONNX's function body gives it with 1 - `x`."""
    chances = gc.astype(x, compute_dtype(x.dtype))
    draws = gc.random_uniform(x.shape, 0, 1, chances.dtype, _seed(seed, call_path))
    return gc.astype(draws < chances, x.dtype if dtype is None else dtype)


@converter("Dropout")
def dropout(
    x: Array,
    ratio: Number | None = None,
    training_mode: Array | None = None,
    *,
    seed: int | None = None,
    opset: int,
    call_path: CallPath,
) -> tuple[Array, Array]:
    if training_mode is None or not number(training_mode):
        return x, gc.broadcast_to(gc.ones((), BOOL if opset >= 10 else x.dtype), x.shape)
    op = Dropout() if ratio is None else Dropout(number(ratio))
    chances = op.chances(x, state_of(op.name, _seed(seed, call_path)))
    return apply(Drop(op.ratio), x, chances), chances >= op.ratio
