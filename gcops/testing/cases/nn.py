"""Convolution, attention, softmax, norms, pooling and recurrent layers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gcops.core.dtypes import FLOAT16, FLOAT32, FLOATS, NUMBERS, DType, NumpyArray
from gcops.core.shapes import Shape
from gcops.testing.cases import Case
from gcops.testing.cases.linalg import SUMS, weights
from gcops.testing.compare import EXACT, Tolerance
from gcops.testing.inputs import extremes, values


class _Convolution(NamedTuple):
    image: Shape
    filters: Shape
    options: dict[str, Any]


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _convolutions(rng)
    yield from _attention(rng)
    yield from _caches(rng)
    yield from _softmax_and_norms(rng)
    yield from _channel_norms(rng)
    yield from _batch_norms(rng)
    yield from _pools(rng)
    yield from _lstm(rng)
    yield from _gru_and_rnn(rng)


def _convolutions(rng: np.random.Generator) -> Iterator[Case]:
    convolutions = [
        _Convolution((2, 3, 11, 9), (10, 3, 3, 3), {"strides": 2, "pads": (1, 0, 2, 1)}),
        _Convolution((1, 16, 9, 9), (24, 16, 3, 3), {"pads": "same_upper"}),
        _Convolution((2, 16, 5, 7), (8, 16, 1, 1), {}),
        _Convolution((2, 12, 9, 9), (12, 1, 3, 3), {"groups": 12, "pads": 1, "strides": (2, 1)}),
        _Convolution((1, 6, 20), (9, 2, 4), {"groups": 3, "dilations": 2, "pads": 3}),
        _Convolution((1, 4, 4, 5, 6), (5, 4, 2, 3, 2), {"pads": 1, "strides": (1, 2, 1)}),
    ]
    for dtype in (FLOAT16, FLOAT32):
        for image, filters, options in convolutions:
            x, bias = values(rng, image, dtype), values(rng, filters[0], dtype)
            w = weights(rng, filters, dtype, int(np.prod(filters[1:])))
            yield Case("conv", x, w, bias, tolerance=SUMS[dtype], **options)
    yield Case("conv", *(values(rng, x, np.int32) for x in ((1, 2, 5, 5), (2, 1, 2, 2))), groups=2)

    for dtype in FLOATS:
        x, w = values(rng, (2, 4, 5, 3), dtype), weights(rng, (4, 3, 3, 2), dtype, 12)
        bias, groups, output_padding = values(rng, 6, dtype), 2, (1, 0)
        strides, pads, dilations = (2, 3), (1, 0, 0, 1), (1, 2)
        geometry = strides, pads, dilations, groups, output_padding
        yield Case("conv_transpose", x, w, bias, *geometry, tolerance=SUMS[dtype])
    x, w = values(rng, (1, 8, 33), FLOAT32), weights(rng, (8, 4, 16), FLOAT32, 16)
    yield Case("conv_transpose", x, w, strides=8, pads=4, tolerance=SUMS[FLOAT32])


def _attention(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in FLOATS:
        q, k, v = (values(rng, (2, 3, n, size), dtype) for n, size in ((9, 32), (41, 32), (41, 64)))
        mask = np.where(values(rng, (2, 1, 1, 41), bool), 0, -np.inf).astype(dtype)
        yield Case("attention", q, k, v, mask, tolerance=SUMS[dtype])
        yield Case("attention", k, k[0], v[0, 0], scale=0.1, causal=True, tolerance=SUMS[dtype])
        if dtype == FLOAT16:  # odd heads
            yield Case("attention", q[..., :21], k[..., :21], v[..., :5], tolerance=SUMS[dtype])


def _caches(rng: np.random.Generator) -> Iterator[Case]:
    lengths = np.array([133, 12], np.int32)
    sizes = (FLOAT16, 1, 64, 140), (FLOAT16, 9, 40, 140), (FLOAT32, 3, 12, 270)
    for dtype, queries, size, rows in sizes:
        q, cache = values(rng, (2, 6, queries, size), dtype), values(rng, (2, 2, rows, size), dtype)
        cache[0, :, 133:] = cache[1, :, 12:] = np.nan
        options: dict[str, Any] = {"causal": True, "offset": lengths - queries, "lengths": lengths}
        if dtype == FLOAT32:
            options |= {"window": 70, "softcap": 2.0, "sinks": values(rng, 6, dtype)}
        yield Case("attention", q, cache, cache, **options, tolerance=SUMS[dtype])
        yield Case("write_cache", cache, q[:, :2], lengths - queries, tolerance=EXACT)
    yield Case("write_cache", values(rng, (3, 9), np.int8), values(rng, (3, 2), np.int8), 7, -1)

    for dtype in FLOATS:
        x, angles = values(rng, (2, 3, 5, 20), dtype), values(rng, (9, 8), dtype)
        cos, sin, positions = np.cos(angles), np.sin(angles), rng.integers(0, 9, (2, 1, 5))
        yield Case("rotary_embedding", x[..., :16], cos[:5], sin[:5], tolerance=SUMS[dtype])
        yield Case("rotary_embedding", x, cos, sin, positions, True, tolerance=SUMS[dtype])


def _softmax_and_norms(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in FLOATS:
        x, weight, bias = (values(rng, shape, dtype) for shape in ((2, 5, 132), 132, 132))
        yield Case("softmax", 4 * x)
        yield Case("log_softmax", 4 * x[..., :13], axis=1)
        yield Case("layer_norm", x, weight, bias)
        yield Case("rms_norm", x[..., :3], weight[:3])

    special = [[0, -np.inf, 1], [-np.inf] * 3, [np.inf, 0, 1], [0, np.nan, 1], [1e4, -1e4, 1e4]]
    for function in ("softmax", "log_softmax"):
        yield Case(function, np.array(special, FLOAT32))
    yield Case("softmax", values(rng, (3, 197), FLOAT32), padding=1)
    yield Case("softmax", values(rng, (2, 50257), FLOAT32))
    yield Case("layer_norm", values(rng, (3, 4, 6), FLOAT32) + 1e4, axis=1)
    yield Case("layer_norm", values(rng, (3, 4, 6), FLOAT32), bias=2, axis=1, padding=1)
    for function in ("softmax", "layer_norm"):
        yield Case(function, values(rng, (3, 0), FLOAT32))


def _channel_norms(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in FLOATS:
        x, weight, bias = (values(rng, shape, dtype) for shape in ((2, 6, 5, 4), 6, 6))
        yield Case("instance_norm", x, weight, bias)
        yield Case("group_norm", x, 3, weight, bias)
    far_from_zero = values(rng, (2, 4, 33), FLOAT32) + 1e4
    yield Case("instance_norm", far_from_zero, padding=1)
    yield Case("group_norm", far_from_zero, 2, bias=2, padding=1)
    yield Case("group_norm", values(rng, (3, 8), FLOAT32), 2)
    yield Case("group_norm", values(rng, (2, 4, 0), FLOAT32), 4)


def _batch_norms(rng: np.random.Generator) -> Iterator[Case]:
    for dtype, axis in ((FLOAT32, 1), (FLOAT32, -1), (FLOAT16, 1)):
        x = values(rng, (2, 3, 5, 7), dtype)
        mean, variance, scale = rng.uniform(0.5, 2, (3, x.shape[axis])).astype(dtype)
        bias = np.zeros_like(mean) if dtype == FLOAT16 else -mean
        yield Case("batch_norm", x, mean, variance, scale, bias, axis=axis, padding=1)
    image = values(rng, (3, 6, 8), FLOAT16)
    yield Case("normalize_planar_yuv", image, *rng.uniform(0.5, 2, (2, 3)).astype(FLOAT16))


def _pools(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in NUMBERS:
        yield Case("max_pool", extremes(rng, (2, 3, 9, 8), dtype), (1, 3), 2, 1, tolerance=EXACT)
    for dtype in FLOATS:
        yield Case("average_pool", values(rng, (2, 3, 9, 8), dtype), 3, 2, (1, 0, 2, 1), padding=1)
        yield Case("local_response_norm", 10 * values(rng, (2, 7, 3, 4), dtype), 4, alpha=0.1)

    signal, plane, volume = (values(rng, (2, 3, *s), FLOAT32) for s in ((23,), (8, 8), (5, 6, 7)))
    yield Case("max_pool", signal, 3, 2, "same_lower", 2, tolerance=EXACT)
    yield Case("max_pool", volume, 2, ceil_mode=True, tolerance=EXACT)
    yield Case("average_pool", plane, 3, 2, 1, ceil_mode=True, count_include_pad=True)
    yield Case("average_pool", plane, 7, 1)
    yield Case("max_pool", plane[:0], 2)


def _lstm(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in FLOATS:
        # The projected input is rounded to float16 before the recurrence.
        tolerance = Tolerance(2e-3, 2e-3) if dtype == FLOAT16 else None
        for directions, units in ((1, 5), (2, 36)):
            gates, state = (directions, 4 * units), (directions, 3, units)
            shapes = [(7, 3, 6), (*gates, 6), (*gates, units), gates, state, state]
            inputs = [values(rng, shape, dtype) / 4 for shape in shapes]
            yield Case("lstm", *inputs, tolerance=tolerance)
    # Too many units for one workgroup: in vector loads and not, and with a batch that takes a GEMM.
    for batch, units in ((5, 132), (1, 131), (500, 132)):
        shapes = [(3, batch, 2), (2, 4 * units, 2), (2, 4 * units, units)]
        yield Case("lstm", *(values(rng, shape, FLOAT32) / 16 for shape in shapes))
    for length, padding in ((0, None), (1, None), (4, 1)):
        shapes = [(length, 2, 3), (2, 16, 3), (2, 16, 4)]
        yield Case("lstm", *(values(rng, shape, FLOAT32) for shape in shapes), padding=padding)


def _gru_and_rnn(rng: np.random.Generator) -> Iterator[Case]:
    def layer(gates: int, directions: int, units: int, dtype: DType) -> list[NumpyArray]:
        rows = directions, gates * units
        shapes = [(7, 3, 6), (*rows, 6), (*rows, units), rows, (directions, 3, units), rows]
        return [values(rng, shape, dtype) / 8 for shape in shapes]

    for dtype in FLOATS:
        tolerance = Tolerance(2e-3, 2e-3) if dtype == FLOAT16 else None
        yield Case("gru", *layer(3, 2, 5, dtype), tolerance=tolerance)
        yield Case("gru", *layer(3, 1, 36, dtype), tolerance=tolerance, linear_before_reset=True)
        yield Case("rnn", *layer(1, 2, 36, dtype)[:5], tolerance=tolerance)
    yield Case("rnn", *layer(1, 1, 5, FLOAT32)[:5], activation="relu")
    for function, gates in (("gru", 3), ("rnn", 1)):
        x, *matrices = layer(gates, 2, 4, FLOAT32)[:3]
        yield Case(function, x[:0], *matrices)
        yield Case(function, x[:4], *matrices, padding=1)
