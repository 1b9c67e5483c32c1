"""Random tensors and dropout."""

import functools
import hashlib

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.backend import apply
from gcops.core.dtypes import BOOL, FLOAT32, DType, compute_dtype
from gcops.core.shapes import Shape
from gcops.graph.loops.tracing import fold_in
from gcops.onnx.interpreter import CallPath
from gcops.onnx.registry import Number, converter, number
from gcops.ops.random import STATE, Drop, Dropout, Random, RandomNormal, RandomUniform, state_of


def _state(name: str, seed: float | None, call_path: CallPath) -> Array:
    """ONNX's seed is the generator's key. The call path sets its counter, and varies the key.

    A node thus draws anew in each iteration and each function call, and alike in every run.
    """
    if seed is None:
        return state_of(name, None)
    key = np.array(seed, "<f8").tobytes()
    place = [x for x in call_path if not isinstance(x, Array)]
    counter = hashlib.blake2b(repr(place).encode(), digest_size=8).digest()
    state = state_of(name, int.from_bytes(key + counter if call_path else key, "little"))
    return functools.reduce(fold_in, (x for x in call_path if isinstance(x, Array)), state)


def _draw(op: Random, seed: float | None, call_path: CallPath) -> Array:
    return apply(op, _state(op.name, seed, call_path))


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
    return _draw(RandomUniform(shape, dtype, low, high), seed, call_path)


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
    op = RandomUniform(x.shape, x.dtype if dtype is None else dtype, low, high)
    return _draw(op, seed, call_path)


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
    return _draw(RandomNormal(shape, dtype, mean, scale), seed, call_path)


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
    op = RandomNormal(x.shape, x.dtype if dtype is None else dtype, mean, scale)
    return _draw(op, seed, call_path)


@converter("Bernoulli")
def bernoulli(
    x: Array, *, call_path: CallPath, dtype: DType | None = None, seed: float | None = None
) -> Array:
    """1 with probability `x`, as specified. ONNX's function body gives it with 1 - `x`."""
    chances = gc.astype(x, compute_dtype(x.dtype))
    draws = _draw(RandomUniform(x.shape, chances.dtype), seed, call_path)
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
    op.validate(x.info, STATE)
    chances = _draw(RandomUniform(x.shape, FLOAT32), seed, call_path)  # the mask needs them too
    return apply(Drop(op.ratio), x, chances), chances >= op.ratio
