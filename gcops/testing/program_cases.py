"""Cases of compiled programs: fusion, the arena, and the kernels that no eager call runs."""

import os
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

import numpy as np

import gcops as gc
from gcops.core.array import Array, operand
from gcops.core.backend import Reference, apply, apply_all
from gcops.core.dtypes import FLOAT32, INT32, NumpyArray
from gcops.ops.linalg.integer_products import integer_conv, integer_matmul
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.cache import ExtendedCache
from gcops.ops.nn.decode_step import DecodeStep
from gcops.ops.nn.rotary import RotaryEmbedding
from gcops.ops.sorting.nms import Suppress
from gcops.runtime.device import Device
from gcops.testing.cases import Case
from gcops.testing.cases.linalg import packed_weights, weights
from gcops.testing.compare import Tolerance
from gcops.testing.inputs import SEED, values

COMPILE = "compile"
# For results of about 1, after three or four layers.
LAYERS = {"fp32": Tolerance(1e-4, 1e-4), "fp16": Tolerance(2e-2, 2e-2)}
DIVIDING_MILLISECONDS = "1e-4"  # less than any GPU is taken to need for a dispatch


class ProgramCase(Case):
    """`network(x, *constants)`, compiled. It first runs on `before`, which is by default -x."""

    def __init__(
        self,
        network: Callable[..., Array],
        x: NumpyArray,
        *constants: NumpyArray,
        precision: str = "fp32",
        before: NumpyArray | None = None,
    ) -> None:
        super().__init__(COMPILE, x, *constants, tolerance=LAYERS[precision])
        self.network, self.precision = network, precision
        self.before = -x if before is None else before

    def __str__(self) -> str:
        return f"{COMPILE}({self.network.__name__}, precision={self.precision})"

    def expected(self) -> list[NumpyArray]:
        with Reference().active():
            return [self.network(*self.arguments).numpy()]

    def run(self, device: Device) -> list[NumpyArray]:
        x, *constants = self.arguments
        program = gc.compile(lambda x: self.network(x, *constants), precision=self.precision)
        program(gc.asarray(self.before, device))
        return [program(gc.asarray(x, device)).numpy()]


class DividedCase(ProgramCase):
    """Its dispatches are cut into pieces, as long ones are on a slow GPU."""

    def run(self, device: Device) -> list[NumpyArray]:
        with patch.dict(os.environ, GCOPS_SUBMIT_MS=DIVIDING_MILLISECONDS):
            impatient = Device(device.info, validate=device.validate, sanitize=device.sanitize)
        impatient.capabilities = device.capabilities
        return super().run(impatient)


def divided_dispatches(x: Any) -> Array:
    return gc.sum(gc.arange(1 << 16, dtype=INT32) % 1021 * x[0], keepdims=True)


def residual_block(x: Any, first: Any, second: Any, statistics: Any) -> Array:
    hidden = gc.relu(gc.batch_norm(gc.conv(x, first, pads=1), *statistics))
    return gc.max_pool(gc.relu(gc.conv(hidden, second) + x), 2, 2)


def transformer_block(x: Any, projection: Any, up: Any, down: Any, bias: Any) -> Array:
    tokens, width = x.shape
    heads = gc.reshape(gc.layer_norm(x) @ projection, (tokens, 3, 2, width // 2))
    q, k, v = (gc.permute_dims(heads[:, n], (1, 0, 2)) for n in range(3))
    x = x + gc.reshape(gc.permute_dims(gc.attention(q, k, v), (1, 0, 2)), (tokens, width))
    return gc.tanh((gc.gelu(gc.layer_norm(x) @ up + bias) @ down + x) * 0.5)


def deep_product_and_norm(x: Any, down: Any, weight: Any, bias: Any) -> Array:
    rows = x @ down + x[:, : down.shape[1]]
    return gc.add(gc.layer_norm(rows, weight, bias), rows)


def transposed_operands(x: Any) -> Array:
    """With rows of whole vectors, and then ragged ones."""
    whole = gc.flip(x.mT * x + gc.flip(x.mT, 0), 1)
    return gc.sum(gc.maximum(whole[:, 1:, 1:].mT, x[:, :-1, :-1]), axis=0)


def quantized_block(x: Any, filters: Any, matrix: Any, zero_points: Any, scales: Any) -> Array:
    levels, scale, zero = gc.dynamic_quantize_linear(x)
    sums = integer_conv(levels, operand(filters), zero, operand(zero_points), pads=1)
    levels = gc.quantize_linear(gc.astype(sums, FLOAT32) * (scale * scales), 0.125, 128)
    return integer_matmul(levels, operand(matrix), zero, None)


def gated_mlp(x: Any, norm_weight: Any, *packed: Any) -> Array:
    gate, up, down = packed[:2], packed[2:4], packed[4:]
    normalized = gc.rms_norm(x, norm_weight)
    gated = gc.quantized_matmul(normalized, *gate)
    hidden = gated * gc.sigmoid(gated) * gc.quantized_matmul(normalized, *up)
    return gc.add(x, gc.quantized_matmul(hidden, *down))


def decoder_step(x: Any, past: Any, position: Any, cos: Any, sin: Any) -> Array:
    rows = past.shape[2]
    step = DecodeStep(Attention(causal=True), ExtendedCache(rows), RotaryEmbedding(), rows)
    others = map(operand, (past, past, position, cos, sin))
    result, keys, values = apply_all(step, *gc.split(x, [6, 8], 1), *others)
    return gc.concat([gc.reshape(y, -1) for y in (result, keys, values)])


def changing_shape(x: Any) -> Array:
    rows = gc.resize(gc.pad(x, ((2, 1), (0, 0)), "reflect"), scales=2, axes=0)
    _, sums = gc.scan(lambda total, row: (0.5 * total + row,) * 2, rows[0], rows)
    return gc.tanh(sums)


def fresh_draws(x: Any) -> Array:
    """True for each iteration whose random numbers differ from those of the one before."""
    _, draws = gc.scan(lambda carry, row: (carry, row + gc.random_uniform(row.shape)), x[0], x)
    return gc.any(draws[1:] != draws[:-1], axis=1)


def suppression(boxes: Any, order: Any, eligible: Any, limit: Any) -> Array:
    return apply(Suppress(), *map(operand, (boxes, order, eligible, limit)))


def program_cases(seed: int = SEED) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    image = values(rng, (1, 32, 28, 28), FLOAT32)
    filters = [weights(rng, (32, 32, n, n), FLOAT32, 32 * n * n) for n in (3, 1)]
    statistics = rng.uniform(0.5, 1.5, (4, 32)).astype(FLOAT32)
    tokens, bias = values(rng, (72, 128), FLOAT32), values(rng, 256, FLOAT32)
    matrices = [weights(rng, x, FLOAT32, x[0]) for x in ((128, 384), (128, 256), (256, 128))]
    for precision in LAYERS:
        yield ProgramCase(residual_block, image, *filters, statistics, precision=precision)
        yield ProgramCase(transformer_block, tokens, *matrices, bias, precision=precision)

    deep = values(rng, (3, 8192), FLOAT32), weights(rng, (8192, 72), FLOAT32, 8192)
    for precision in LAYERS:
        yield ProgramCase(deep_product_and_norm, *deep, bias[:72], bias[-72:], precision=precision)

    for dtype in (FLOAT32, np.dtype(np.int16)):
        yield ProgramCase(transposed_operands, rng.integers(-9, 9, (2, 72, 72)).astype(dtype))

    integers = (rng.integers(-128, 128, x, np.int8) for x in ((12, 32, 3, 3), (28, 9), 12))
    scales = rng.uniform(1e-3, 3e-3, (12, 1, 1)).astype(FLOAT32)
    yield ProgramCase(quantized_block, image, *integers, scales)

    packed = [x for _ in range(3) for x in packed_weights(rng, 256, 256, FLOAT32)]
    yield ProgramCase(gated_mlp, values(rng, (1, 256), FLOAT32), bias, *packed)

    shapes = (2, 10, 1, 32), (2, 2, 270, 32), (2, 1, 1, 16)
    token, past, angles = (values(rng, shape, FLOAT32) for shape in shapes)
    positions = np.array([261, 5], INT32)
    yield ProgramCase(decoder_step, token, past, positions, np.cos(angles), np.sin(angles))

    rows = values(rng, (37, 24), FLOAT32)
    yield ProgramCase(changing_shape, rows, before=rows[:30])
    yield ProgramCase(fresh_draws, np.zeros_like(rows))

    # With small whole corners, no overlap is within rounding of the limit.
    boxes = rng.integers(0, 16, (1, 600, 4)).astype(FLOAT32)
    order = rng.random((1, 2, 600)).argsort().astype(INT32)
    yield ProgramCase(suppression, boxes, order, np.ones_like(order), np.array(0.5001, FLOAT32))

    yield DividedCase(divided_dispatches, np.array([3], INT32))
