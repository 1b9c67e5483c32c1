"""Compiles ResNet-50 and a transformer, and reports what the driver made of each kernel."""

from functools import cache

import numpy as np

import gcops as gc
from gcops.core.array import operand
from gcops.ops.linalg.integer_products import integer_conv, integer_matmul
from gcops.runtime.statistics import pipeline_statistics
from gcops.spirv.requirements import requirements_of
from gcops.testing.program_cases import decoder_step, gated_mlp


@cache
def weights(*shape):
    """Layers of one shape share theirs: the kernels don't depend on the values."""
    return np.random.default_rng(0).random(shape, np.float32)


def conv(x, outputs, size, stride=1):
    filters = weights(outputs, x.shape[1], size, size)
    return gc.conv(x, filters, weights(outputs), strides=stride, pads=size // 2)


def linear(x, outputs):
    return gc.linear(x, weights(outputs, x.shape[-1]), weights(outputs))


def resnet50(image):
    x = gc.max_pool(gc.relu(conv(image, 64, 7, stride=2)), 3, strides=2, pads=1)
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = gc.relu(conv(x, width, 1))
            y = gc.relu(conv(y, width, 3, stride))
            shortcut = conv(x, 4 * width, 1, stride) if block == 0 else x
            x = gc.relu(conv(y, 4 * width, 1) + shortcut)
    return gc.softmax(linear(gc.mean(x, axis=(2, 3)), 1000))


def transformer(x, mask):
    """A layer as BERT's, with heads of 64, and a causal one with heads of 128."""
    batch, length, width = x.shape

    def norm(x):
        return gc.layer_norm(x, weights(width), weights(width))

    for head_size, causal in (64, False), (128, True):
        projected = gc.reshape(linear(x, 3 * width), (batch, length, 3, -1, head_size))
        q, k, v = (gc.permute_dims(projected[:, :, n], (0, 2, 1, 3)) for n in range(3))
        heads = gc.attention(q, k, v, None if causal else mask, causal=causal)
        x = norm(x + linear(gc.reshape(gc.permute_dims(heads, (0, 2, 1, 3)), x.shape), width))
        x = norm(x + linear(gc.gelu(linear(x, 4 * width)), width))
    return gc.tanh(linear(x[:, 0], width))


def quantized_mlp(token, prompts):
    """For one row, a few and many."""
    packed = np.zeros((2048, 64, 16), np.uint8), weights(2048, 64)
    twin = packed[0] + 1, packed[1]
    rows = token, prompts[:3], prompts
    return [gated_mlp(x, weights(2048), *packed, *twin, *packed) for x in rows]


def cached_attention(token, prompt, cache):
    """A decoder's step, and then a few queries and many, on small heads and large."""
    position, results = gc.astype(token[:, 0, 0, 0], np.int32), []
    for size in (64, 128):
        x, rows, past = (gc.astype(y[..., :size], np.float16) for y in (token, prompt, cache))
        results.append(decoder_step(x, past, position, *[x[:, :1, :, : size // 2]] * 2))
        for q in (rows[:, :, :2], rows):
            results.append(gc.attention(q, past, past, causal=True, offset=position))
    return results


def int8_layers(token, image):
    """A product of one row, and a convolution, as `quantize_dynamic` writes them."""

    def layer(x, product, *shape):
        levels, scale, zero = gc.dynamic_quantize_linear(x)
        sums = product(levels, operand(np.ones(shape, np.int8)), zero, None)
        return gc.gelu(gc.astype(sums, np.float32) * scale)

    return layer(token, integer_matmul, 2048, 512), layer(image, integer_conv, 256, 64, 3, 3)


NETWORKS = {
    "cached_attention": (cached_attention, [(1, 10, 1, 128), (1, 8, 512, 128), (1, 2, 4096, 128)]),
    "int8_layers": (int8_layers, [(1, 2048), (4, 64, 56, 56)]),
    "quantized_mlp": (quantized_mlp, [(1, 2048), (512, 2048)]),
    "resnet50": (resnet50, [(1, 3, 224, 224)]),
    "transformer": (transformer, [(4, 128, 768), (4, 1, 1, 128)]),
}


def kernels(network, precision):
    """For each pipeline: its shader's name, the limits that it passes, and its spills."""
    device, found = gc.default_device(), set()
    build = device._pipelines.get

    def recording(*key):
        found.add(key)
        return build(*key)

    function, shapes = NETWORKS[network]
    device._pipelines.get = recording
    try:
        gc.compile(function, *(weights(*shape) for shape in shapes), precision=precision)
    finally:
        device._pipelines.get = build

    for shader, specialization, subgroup_size in found:
        needs = requirements_of(shader, specialization)
        passed = [limit.message for limit in needs.excesses(device.capabilities)]
        passed += filter(None, [needs.lacking(device.capabilities)])
        spills = pipeline_statistics(device, shader, specialization, subgroup_size).spills
        yield shader.name, passed, spills
