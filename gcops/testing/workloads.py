"""The operator benchmarks, and how they are timed."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import gcops as gc
from gcops.core.dtypes import NumpyArray
from gcops.core.shapes import Shape

ROUNDS = 5
WARM_UP_SECONDS = 0.2


class Workload(NamedTuple):
    operator: str
    detail: str
    make: Callable[[], list[NumpyArray]]
    call: Callable[..., Any]

    @property
    def name(self) -> str:
        return f"{self.operator} {self.detail}"


def seconds_per_call(call: Callable[[], object], sync: Callable[[], object], calls: int) -> float:
    """By the wall clock: `calls` calls and then one sync; the median of five such rounds."""
    call()
    sync()
    # Without a CUDA context, an idle NVIDIA GPU drops to a fraction of its clock.
    warm = time.perf_counter() + WARM_UP_SECONDS
    while time.perf_counter() < warm:
        for _ in range(calls):
            call()
        sync()
    rounds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for _ in range(calls):
            call()
        sync()
        rounds.append((time.perf_counter() - start) / calls)
    return statistics.median(rounds)


def _floats(*shapes: Shape, dtype: Any = np.float32) -> list[NumpyArray]:
    rng = np.random.default_rng(0)
    return [rng.standard_normal(x, np.float32).astype(dtype, copy=False) for x in shapes]


def _ordered(shape: Shape, order: str) -> list[NumpyArray]:
    if order == "all equal":
        return [np.ones(shape, np.float32)]
    (x,) = _floats(shape)
    if order == "random":
        return [x]
    rising = np.sort(x)
    return [rising if order == "rising" else np.flip(rising, -1).copy()]


def _shift_inputs(shape: Shape, dtype: Any) -> list[NumpyArray]:
    rng = np.random.default_rng(0)
    return [rng.integers(0, top, shape, dtype) for top in (100, 8)]


def workloads(shrink: int = 1) -> Iterator[Workload]:
    """With `shrink`, a power of two up to 64, each has that many times fewer elements."""

    def shrunk(*shape: int) -> Shape:
        longest = shape.index(max(shape))
        return tuple(n // shrink if axis == longest else n for axis, n in enumerate(shape))

    def on_floats(
        operator: str, call: Callable[..., Any], *shapes: Shape, how: str = ""
    ) -> Workload:
        return Workload(operator, f"{shapes[0]}{how}", partial(_floats, *shapes), call)

    flat = shrunk(1 << 26)
    yield on_floats("copy", gc.copy, flat)

    for detail, sides in (("equal planes", (56,) * 4), ("centred", (56, 52, 48, 54))):
        shapes = [(64 // shrink, c, n, n) for c, n in zip((64, 128, 32, 32), sides, strict=True)]
        yield Workload(
            "depth_concat", detail, partial(_floats, *shapes), lambda *x: gc.depth_concat(x)
        )
        if detail == "equal planes":
            program = gc.Program(lambda *x: gc.depth_concat(x))
            yield Workload("depth_concat", "compiled", partial(_floats, *shapes), program)

    for dtype in ("int8", "int16", "int32"):
        yield Workload(
            "shift_left", f"{flat} {dtype}", partial(_shift_inputs, flat, dtype), gc.shift_left
        )

    for shape in (shrunk(4096, 16384), shrunk(1, 1 << 26), shrunk(8, 21, 512, 512)):
        yield on_floats("argmax", partial(gc.argmax, axis=1), shape)

    for shape, k in (
        ((65536, 1000), 5),
        ((256, 131072), 50),
        ((1, 131072), 50),
        ((1, 1 << 26), 1024),
    ):
        for order in ("random", "rising", "falling", "all equal"):
            make = partial(_ordered, shrunk(*shape), order)
            yield Workload("top_k", f"{shrunk(*shape)} k={k} {order}", make, partial(gc.top_k, k=k))

    matrix = shrunk(16384, 4096)
    yield on_floats("add", gc.add, flat, flat)
    yield on_floats("gelu", gc.gelu, flat)
    yield on_floats("transpose", lambda x: gc.copy(gc.matrix_transpose(x)), matrix)
    yield on_floats("softmax", gc.softmax, matrix)
    yield on_floats("layer_norm", gc.layer_norm, matrix, matrix[1:], matrix[1:])
    for axis in (1, 0, None):
        yield on_floats("sum", partial(gc.sum, axis=axis), matrix, how=f" axis={axis}")

    side = 4096 // int(shrink**0.5)
    for dtype in ("float32", "float16"):
        make = partial(_floats, (side, side), (side, side), dtype=dtype)
        yield Workload("matmul", f"{side}^3 {dtype}", make, gc.matmul)
