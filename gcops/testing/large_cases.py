"""Cases for the fast paths, which a GPU's plans take only for tensors of some size.

Which size takes which kernel depends on the device. So the tables offer many sizes, and a device
gets the smallest that reaches each series of pipelines.
"""

import itertools
import math
import zlib
from collections.abc import Callable, Container, Hashable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import gcops
from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT32, INT64, DType, NumpyArray
from gcops.core.shapes import Shape, ceil_div
from gcops.core.tensor_info import dense_info
from gcops.lowering.ir import dispatches
from gcops.lowering.plan import Plan
from gcops.testing.cases import Case
from gcops.testing.cases.linalg import SUMS, weights
from gcops.testing.cases.reduction import terms
from gcops.testing.compare import EXACT, Tolerance
from gcops.testing.inputs import SEED, ties, values

FLOATS = FLOAT32, FLOAT16
MAX_WORK_PER_UNIT = 1 << 26  # multiply-adds for each compute unit: a fraction of a second anywhere
# Multiples of 8, which take vector loads, and of no tile, so that each has a ragged edge.
GEMM_SIDES = 40, 72, 136, 200, 264, 376, 504, 760, 1016, 1400, 2040, 2808
GEMM_DEPTHS = 16, 24, 56, 120, 248, 1016
MATRIX_DEPTH = 4088  # the largest tile on matrix units repays its start only along a long K
MATRIX_SPEEDUP = 4
FEW_ROWS = 1, 3, 16, 24  # against any number of columns
FEW_COLUMNS = 16, 24  # against any number of rows


class Input(NamedTuple):
    """An array that is drawn only if its case is chosen."""

    shape: Shape
    dtype: DType = FLOAT32
    draw: Callable[[np.random.Generator, Shape, DType], NumpyArray] = values


def large_cases(
    device: Capabilities, seed: int = SEED, functions: Container[str] | None = None
) -> Iterator[Case]:
    """A function's cases are the same whichever other `functions` are asked for."""
    reached: set[Hashable] = set()
    for case in itertools.chain(
        _gemms(device), _quantized(device), _networks(device), _rows(), _sorting(), _streaming()
    ):
        if functions is not None and case.function not in functions:
            continue
        if (path := (case.function, _pipelines(case, device))) not in reached:
            reached.add(path)
            yield _drawn(case, seed)


def _pipelines(case: Case, device: Capabilities) -> Hashable:
    """Those that `case` would run, or else the kind of error."""
    plan = Plan(device)
    stand_ins = _with_inputs(case, lambda x: plan.external(dense_info(x.shape, x.dtype)))
    try:
        with plan.active():
            getattr(gcops, case.function)(*stand_ins.arguments, **case.options)
    except Exception as error:
        return type(error).__name__  # so one such case is kept, and its run reports the error
    return tuple((x.shader, x.specialization) for x in dispatches(plan.steps))


def _drawn(case: Case, seed: int) -> Case:
    rng = np.random.default_rng([seed, zlib.crc32(case.function.encode())])
    return _with_inputs(case, lambda x: x.draw(rng, x.shape, x.dtype))


def _with_inputs(case: Case, replace: Callable[[Input], object]) -> Case:
    def visit(x: Any) -> Any:
        if isinstance(x, list):
            return [*map(visit, x)]
        return replace(x) if isinstance(x, Input) else x

    arguments = map(visit, case.arguments)
    return Case(case.function, *arguments, tolerance=case.tolerance, **case.options)


def _weights(shape: Shape, dtype: DType, terms: int) -> Input:
    return Input(shape, dtype, partial(weights, terms=terms))


def _gemm_sizes(device: Capabilities, dtype: DType) -> list[Shape]:
    """M, N and K, the least work first."""
    depths, most_work = [*GEMM_DEPTHS], MAX_WORK_PER_UNIT * device.compute_units
    if dtype == FLOAT16 and "cooperative_matrix" in device.features:
        depths.append(MATRIX_DEPTH)
        most_work *= MATRIX_SPEEDUP
    sizes = [
        (m, n, k)
        for m, n, k in itertools.product(
            (*FEW_ROWS, *GEMM_SIDES), (*FEW_COLUMNS, *GEMM_SIDES), depths
        )
        if (m in FEW_ROWS or n in FEW_COLUMNS or n / 2 <= m <= 2 * n) and m * n * k <= most_work
    ]
    return sorted(sizes, key=math.prod)


def _gemms(device: Capabilities) -> Iterator[Case]:
    """Each tile, with and without split-K, and the matrix-vector kernels."""
    for dtype in FLOATS:
        for m, n, k in _gemm_sizes(device, dtype):
            a, b = Input((m, k), dtype), _weights((k, n), dtype, k)
            yield Case("matmul", a, b, tolerance=SUMS[dtype])
        # No row of these is aligned.
        a, b = Input((3, 261, 131), dtype), _weights((131, 259), dtype, 131)
        yield Case("matmul", a, b, tolerance=SUMS[dtype])
        # These are worth padding.
        a, b = Input((517, 515), dtype), _weights((515, 519), dtype, 515)
        yield Case("matmul", a, b, tolerance=SUMS[dtype])
        # Column-major weights.
        for m, k in itertools.product((1, 3, 72), (56, 248, 4088)):
            x, w = Input((m, k), dtype), _weights((264, k), dtype, k)
            yield Case("linear", x, w, tolerance=SUMS[dtype])
    yield Case("matmul", Input((72, 136), BFLOAT16), _weights((136, 72), BFLOAT16, 136))
    yield Case("matmul", Input((264, 136), INT32), Input((136, 264), INT32))


def _quantized(device: Capabilities) -> Iterator[Case]:
    """The tiles that decode packed weights, and a matrix-vector kernel of several subgroups."""
    sizes = _gemm_sizes(device, FLOAT16) if "cooperative_matrix" in device.features else []
    for m, n, k in ((1, 264, 8448), *(x for x in sizes if x[2] == GEMM_DEPTHS[-1])):
        blocks = ceil_div(k, 32)
        levels, scales = (
            Input((n, blocks, 16), np.dtype("u1")),
            _weights((n, blocks), FLOAT16, 32 * k),
        )
        yield Case(
            "quantized_matmul", Input((m, k), FLOAT16), levels, scales, tolerance=SUMS[FLOAT16]
        )


def _networks(device: Capabilities) -> Iterator[Case]:
    for dtype in FLOATS:
        sums = SUMS[dtype]
        for channels, side, window, groups in ((32, 40, 3, 1), (128, 7, 3, 1), (96, 40, 3, 96)):
            filters = max(channels, 64), channels // groups, window, window
            x, bias = Input((1, channels, side, side), dtype), Input(filters[:1], dtype)
            w = _weights(filters, dtype, math.prod(filters[1:]))
            yield Case("conv", x, w, bias, pads=1, groups=groups, tolerance=sums)

        # The direct kernel's largest block, and then sub-pixel convolution.
        x = Input((1, 1, 64 * device.compute_units, 68), dtype)
        yield Case("conv", x, _weights((1, 1, 5, 5), dtype, 25), pads=2, tolerance=sums)
        x, w = Input((2, 16, 12, 12), dtype), _weights((16, 8, 4, 4), dtype, 64)
        yield Case("conv_transpose", x, w, strides=2, pads=1, tolerance=sums)

        # Patches, as a vision transformer cuts them.
        x, w = Input((1, 3, 112, 120), dtype), _weights((72, 3, 8, 8), dtype, 192)
        yield Case("conv", x, w, strides=8, tolerance=sums)

        # Several blocks of keys, and then enough heads to fill the device.
        for heads, (size, causal) in itertools.product(
            (2, device.compute_units), ((64, False), (128, True))
        ):
            q, kv = Input((heads, 72, size), dtype), Input((heads, 136, size), dtype)
            yield Case("attention", q, kv, kv, causal=causal, tolerance=sums)
        # Too few queries to fill the device, so that their keys are split.
        q, kv = Input((20, 40), dtype), Input((3000, 40), dtype)
        yield Case("attention", q, kv, kv, tolerance=sums)
        # A token and a prompt, over a cache that is not full.
        for queries, size in itertools.product((1, 72), (80, 128, 256)):
            q, kv = Input((1, 8, queries, size), dtype), Input((1, 2, 1100, size), dtype)
            yield Case("attention", q, kv, kv, causal=True, offset=1000, tolerance=sums)
    q, kv = Input((2, 72, 40), BFLOAT16), Input((2, 136, 40), BFLOAT16)
    # The composed form rounds each weight to bfloat16.
    yield Case("attention", q, kv, kv, causal=True, tolerance=Tolerance(1.6e-2, 8e-3))
    yield Case("max_pool", Input((1, 32, 112, 112)), 3, 2, 1, tolerance=EXACT)
    yield Case("average_pool", Input((1, 32, 111, 113)), 3, 1, 1)


def _rows() -> Iterator[Case]:
    """Rows for a subgroup, a workgroup and several passes, contiguous and strided."""
    for shape, axis in (((300, 768), 1), ((9, 16388), 1), ((1, 1 << 20), 1), ((2052, 260), 0)):
        yield Case("sum", Input(shape, FLOAT32, terms), axis)
        yield Case("max", Input(shape, FLOAT16), axis, tolerance=EXACT)
        yield Case("cumulative_sum", Input(shape, INT32), axis)
        yield Case("argmax", Input(shape, FLOAT32, ties), axis=axis)
        if shape[0] > 1:
            yield Case("softmax", Input(shape), axis=axis)
    for shape, axis in (((3, 50257), 1), ((8200, 33), 0)):
        yield Case("sum", Input(shape, FLOAT32, terms), axis)
        yield Case("log_softmax", Input(shape), axis=axis)
    yield Case("group_norm", Input((2, 20, 64, 64), FLOAT16), 2, Input((20,), FLOAT16))
    yield Case("cumulative_sum", Input((9, 4100), FLOAT32, terms), 1)
    for dtype, length in itertools.product(FLOATS, (768, 4096)):
        row = Input((length,), dtype)
        yield Case("layer_norm", Input((70, length), dtype), row, row)


def _sorting() -> Iterator[Case]:
    """Selections down trees of each fan-out, radix select, and radix sorts of several parts."""
    for k in (5, 300, 1500, 5000):
        rows = Input((2, 150_001), FLOAT32, ties if k < 10 else values)
        yield Case("top_k", rows, k, tolerance=EXACT)
    yield Case("top_k", Input((2, 70_000), INT64), 100)
    # Many rows take smaller workgroups, of one subgroup and more.
    for extent, dtype in itertools.product((500, 1376, 2240), (FLOAT32, INT64)):
        yield Case("top_k", Input((600, extent), dtype, ties), 6, tolerance=EXACT)
    for dtype in (FLOAT16, INT64):
        yield Case("argsort", Input((3, 20_001), dtype))


def _streaming() -> Iterator[Case]:
    """Tiled transposes, and vector loads and stores, aligned and not."""
    for dtype in (np.dtype("u1"), FLOAT16, FLOAT32):
        matrices = Input((2, 261, 516), dtype)
        yield Case("copy", matrices, tolerance=EXACT)
        yield Case("concat", [matrices, Input((2, 261, 3), dtype)], axis=2, tolerance=EXACT)
        yield Case("take", matrices, Input((300,), INT32, _positions), axis=1, tolerance=EXACT)
        yield Case("tril", matrices, 7, tolerance=EXACT)
        yield Case("einsum", "bij->bji", matrices, tolerance=EXACT)
    for dtype in FLOATS:
        yield Case("add", Input((515, 1024), dtype), Input((1024,), dtype))
        yield Case("add", Input((515, 1023), dtype), Input((1023,), dtype))
        yield Case("resize", Input((3, 137, 141), dtype), (375, 383))
        yield Case("resize", Input((37, 41, 8), dtype), (75, 83), axes=(0, 1))
        yield Case("gelu", Input((500_003,), dtype))
    yield Case("shift_left", Input((500_003,), np.dtype("i1")), 3)


def _positions(rng: np.random.Generator, shape: Shape, dtype: DType) -> NumpyArray:
    return rng.integers(-256, 256, shape).astype(dtype)
