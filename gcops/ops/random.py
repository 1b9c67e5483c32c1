"""Random tensors and dropout, from the counter-based generator Philox 4x32-10.

Its state is four uint32: a 64-bit key and a 64-bit draw counter. It is an input of each operator.
"""

import math
import random
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from ml_dtypes import finfo
from numpy.typing import DTypeLike

from gcops.core.arguments import as_finite
from gcops.core.array import Array, ArrayLike, HostArray
from gcops.core.backend import apply, current
from gcops.core.dtypes import (
    FLOAT32,
    FLOAT64,
    DType,
    NumpyArray,
    as_dtype,
    check_kind,
    compute_dtype,
    value_type,
)
from gcops.core.errors import ArgumentError, LimitError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import Shape, ShapeLike, as_int, as_ints, ceil_div
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import split_views
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.converting import as_floats
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.ufunc import fn, in_float64
from gcops.runtime.device import Device
from gcops.runtime.memoization import memoized

__all__ = ["Dropout", "RandomNormal", "RandomUniform", "dropout", "random_normal", "random_uniform"]

STATE = TensorInfo(4, np.uint32)
MAX_ELEMENTS = 4 * 2**32  # one 32-bit word of the counter numbers the vec4s


def philox(counter: Sequence[ArrayLike], key: Sequence[int]) -> NumpyArray:
    """The four random words of each counter, along a last axis."""
    words: list[NumpyArray] = [np.asarray(word, np.uint64) for word in counter]
    a, b, c, d = words
    for n in range(10):
        first, second = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a = (second >> 32) ^ b ^ (key[0] + n * 0x9E3779B9) % 2**32
        c = (first >> 32) ^ d ^ (key[1] + n * 0xBB67AE85) % 2**32
        b, d = second % 2**32, first % 2**32
    return np.stack([a, b, c, d], axis=-1)


class Parameters(NamedTuple):
    """A sample x of the standard distribution becomes min(offset + scale * x, limit)."""

    offset: float
    scale: float
    limit: float


class Random(Operator):
    shape: Shape
    dtype: DType

    normal: ClassVar[bool]
    foldable = False

    def parameters(self) -> Parameters:
        raise NotImplementedError

    def infer(self, state: TensorInfo) -> TensorInfo:
        if state.dense() != STATE:
            raise ArgumentError(f"{self.name}: needs a state like {STATE}, got {state}")
        info = TensorInfo(as_ints(self.name, "each extent", self.shape), self.dtype)
        check_kind(self.name, info.dtype, "f")
        if info.size > MAX_ELEMENTS:
            raise LimitError(f"{self.name}: draws {MAX_ELEMENTS:,} at most, got {info.shape}")
        self.parameters()
        return info

    def reference(self, state: NumpyArray) -> NumpyArray:
        info, (*key, low, high) = self.infer(STATE), state.tolist()
        vectors = np.arange(ceil_div(info.size, 4))
        u = (philox([vectors, 0, low, high], key) >> 8) / 2**24
        if info.dtype == FLOAT64:
            u += (philox([vectors, 1, low, high], key) >> 3) / 2**53
        if self.normal:
            pairs = np.sqrt(-2 * np.log1p(-u[:, ::2])) * np.exp(2j * np.pi * u[:, 1::2])
            u = np.ascontiguousarray(pairs).view(float)
        offset, scale, limit = self.parameters()
        drawn: NumpyArray = np.minimum(offset + scale * u.ravel()[: info.size], limit)
        return drawn.reshape(info.shape)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        _dispatch_philox(plan, inputs[0], self.parameters(), outputs[0], normal=self.normal)


def _dispatch_philox(
    plan: Plan,
    state: View,
    parameters: Sequence[float],
    output: View,
    normal: bool = False,
    dropped: View | None = None,
) -> None:
    output, dtype = output.reshaped(output.size), output.dtype
    table = plan.constant(np.array(parameters, compute_dtype(dtype)))
    for part in split_views(plan, output.shape, output):
        result = part.of(output)
        x = None if dropped is None else part.of(dropped.reshaped(output.size))
        plan.dispatch(
            "random/philox",
            {"state": state, "parameters": table, "x": x, "result": result},
            threads=ceil_div(result.size, 4),
            variant={"VALUE": value_type(dtype)},
            constants={"NORMAL": normal, "DROPS": dropped is not None},
            push={"first_vector": part.starts[0] // 4, "count": result.size},
        )


class RandomUniform(Random):
    low: float = 0.0
    high: float = 1.0
    normal = False

    def parameters(self) -> Parameters:
        dtype = as_dtype(self.dtype)
        width = as_finite(self.name, "high", self.high) - as_finite(self.name, "low", self.low)
        largest = float(finfo(dtype).max)
        if not (-largest <= self.low <= self.high <= largest and width <= largest):
            raise ArgumentError(
                f"{self.name}: needs low <= high, and a range that {dtype} holds, "
                f"got {self.low} and {self.high}"
            )
        low, high = np.array([self.low, self.high], dtype)
        limit = float(np.nextafter(high, low))  # rounding must not reach `high`
        return Parameters(self.low, width, limit)


class RandomNormal(Random):
    mean: float = 0.0
    std: float = 1.0
    normal = True

    def parameters(self) -> Parameters:
        largest = float(finfo(as_dtype(self.dtype)).max)
        mean, std = as_finite(self.name, "mean", self.mean), as_finite(self.name, "std", self.std)
        if not (abs(mean) <= largest and 0 <= std <= largest):
            raise ArgumentError(
                f"{self.name}: needs a finite mean and a finite std of 0 or more, "
                f"got {self.mean} and {self.std}"
            )
        return Parameters(mean, std, math.inf)


class NextDraw(Operator):
    """Increments a state's draw counter in place."""

    layout = Layout.ANY
    foldable = False
    writes = (0,)

    def infer(self, state: TensorInfo) -> TensorInfo:
        return state

    def reference(self, state: NumpyArray) -> NumpyArray:
        return (state.view(np.uint64) + np.array([0, 1], np.uint64)).view(np.uint32)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        plan.dispatch("random/next_draw", {"state": outputs[0]}, threads=1)


class Drop(Elementwise):
    """Drops the elements of `x` whose `chance` is below the ratio, and scales the rest."""

    ratio: float
    arity = 2
    kinds = "f"

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        return super().operand_dtype(dtypes[:1])

    def expression(self, x: Expression, chance: Expression) -> Expression:
        ratio = float(np.float32(self.ratio))
        return fn.where(fn.less(chance, ratio), 0, fn.multiply(x, 1 / (1 - self.ratio)))

    def reference(self, x: NumpyArray, chance: NumpyArray) -> NumpyArray:
        return np.where(chance < np.float32(self.ratio), 0, in_float64(x) / (1 - self.ratio))


class Dropout(Operator):
    """`Drop` with the chances of `RandomUniform`, which are never stored."""

    ratio: float = 0.5
    foldable = False

    def infer(self, x: TensorInfo, state: TensorInfo) -> TensorInfo:
        if not 0 <= as_finite(self.name, "ratio", self.ratio) < 1:
            raise ArgumentError(f"{self.name}: needs 0 <= ratio < 1, got {self.ratio}")
        check_kind(self.name, x.dtype, "f")
        return RandomUniform(x.shape, x.dtype).infer(state)

    def reference(self, x: NumpyArray, state: NumpyArray) -> NumpyArray:
        return Drop(self.ratio).reference(x, RandomUniform(x.shape, FLOAT32).reference(state))

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, state), parameters = inputs, (float(np.float32(self.ratio)), 1 / (1 - self.ratio))
        _dispatch_philox(plan, state, parameters, outputs[0], dropped=x)


def state_of(name: str, seed: int | None) -> Array:
    """The state for a seed. With none it is random, and a program advances it on every run."""
    if seed is None:
        return current().random_state(_unseeded_state, NextDraw())
    bits = as_int(name, "seed", seed, minimum=0)
    if bits >> 128:
        raise ArgumentError(f"{name}: seed must be below 2**128, got {seed}")
    return _state(bits)


_entropy: random.Random = random.SystemRandom()


def seed_the_unseeded(seed: int) -> None:
    """From now on, the states that are given no seed follow from this one."""
    global _entropy
    _entropy = random.Random(as_int("set_seed", "seed", seed))


def _unseeded_state() -> HostArray:
    return _state(_entropy.getrandbits(128))


def _state(bits: int) -> HostArray:
    return HostArray(np.frombuffer(bits.to_bytes(STATE.nbytes, "little"), "<u4"))


@memoized
def random_uniform(
    shape: ShapeLike,
    low: float = 0.0,
    high: float = 1.0,
    dtype: DTypeLike = FLOAT32,
    seed: int | None = None,
    device: Device | None = None,
) -> Array:
    """Random floats from `low` up to, but not including, `high`.

    A seed gives the same numbers on every call and, but for rounding, on every device. With none,
    each call, and each run of a compiled program, gives new ones.
    """
    name = RandomUniform.name
    bounds = as_finite(name, "low", low), as_finite(name, "high", high)
    op = RandomUniform(as_ints(name, "each extent", shape), as_dtype(dtype), *bounds)
    return apply(op, state_of(name, seed), device=device)


@memoized
def random_normal(
    shape: ShapeLike,
    mean: float = 0.0,
    std: float = 1.0,
    dtype: DTypeLike = FLOAT32,
    seed: int | None = None,
    device: Device | None = None,
) -> Array:
    """Random floats from a normal distribution. `seed` works as in `random_uniform`."""
    name = RandomNormal.name
    moments = as_finite(name, "mean", mean), as_finite(name, "std", std)
    op = RandomNormal(as_ints(name, "each extent", shape), as_dtype(dtype), *moments)
    return apply(op, state_of(name, seed), device=device)


@memoized
def dropout(x: ArrayLike, /, ratio: float = 0.5, seed: int | None = None) -> Array:
    """Zeroes each element with probability `ratio`, and divides the rest by `1 - ratio`."""
    op = Dropout(as_finite("dropout", "ratio", ratio))
    return apply(op, *as_floats(op.name, x), state_of(op.name, seed))
