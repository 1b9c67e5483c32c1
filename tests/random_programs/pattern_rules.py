"""Rules that draw what the passes rewrite, near misses of it, and what half precision can lose."""

import math

import numpy as np

from random_programs.memory_rules import meddle, write_to


def image(d):
    return d.pick("f", ranks=(3, 4))


def matrix(d):
    return d.pick("f", ranks=(2, 3, 4))


def convolve(d, x):
    channels = x.shape[1]
    groups, side = d.one(1, 1, channels), d.one(1, 1, 3)
    count = channels if groups > 1 else 4
    weights = d.weights(x.dtype, count, channels // groups, *[side] * (x.ndim - 2))
    bias = d.one(None, d.weights(x.dtype, count))
    return d.let(f"gc.conv({x}, {weights}, {bias}, pads={side // 2}, groups={groups})")


def project(d, x):
    return d.let(f"{x} @ {d.weights(x.dtype, x.shape[-1], 4)}")


def per_channel(x):
    return (x.shape[1], *[1] * (x.ndim - 2))


def convolution_with_affine(d):
    x = image(d)
    y = convolve(d, x)
    for _ in range(d.one(1, 2)):
        meddle(d, x, y)
        factor = d.array(d.sample(per_channel(y), y.dtype)) if d.chance(0.8) else d.beside(y)
        y = d.let(f"{y} {d.one('*', '*', '+', '-')} {factor}")


def convolution_with_batch_norm(d):
    y = convolve(d, image(d))
    mean, scale, bias = (d.weights(y.dtype, y.shape[1]) for _ in range(3))
    variance = d.array(abs(d.sample(y.shape[1:2], y.dtype, "quarters")) + 1)
    d.let(f"gc.batch_norm({y}, {mean}, {variance}, {scale}, {bias})")


def scale_that_overflows_weights(d):
    """The scaled weights are past float16, although no value of the program is."""
    x = image(d)
    if d.chance(0.5):
        x = d.let(f"gc.astype({x}, 'float16')")
    weights = d.sample((4, x.shape[1], *[1] * (x.ndim - 2)), x.dtype, "quarters") * 300
    y = d.let(f"gc.conv({x} * {2**-10}, {d.array(weights)})")
    d.let(f"{y} * {d.array(np.full(per_channel(y), 300, y.dtype))}")


def write_to_a_product(d):
    """A compiled convolution picks its own layout, in which a reshape is no view."""
    y = convolve(d, image(d)) if d.chance(0.7) else project(d, matrix(d))
    write_to(d, d.let(f"gc.reshape({y}, -1)") if d.chance(0.5) else y)
    d.let(f"{y} + 1")


def epilogue(d):
    x = d.pick("if", ranks=(2, 3, 4))
    y = d.let(f"{x} @ gc.matrix_transpose({d.like(x)})") if d.chance(0.3) else project(d, x)
    meddle(d, x, y)
    y = d.let(f"{y} {d.one('+', '*')} {d.one(d.beside(y), d.like(y))}")
    d.let(d.one(f"gc.relu({y})", f"{y} * 0", f"gc.astype({y}, 'float16')", f"{y} + {d.like(y)}"))


def dense_block(d):
    x = image(d)
    parts = [d.let(f"gc.relu({x})")]
    for _ in range(2):
        joined = d.let(f"gc.concat([{', '.join(parts)}], 1)")
        weights = d.weights(x.dtype, 4, joined.shape[1], *[1] * (x.ndim - 2))
        parts.append(d.let(f"gc.conv({joined}, {weights})"))
        meddle(d, joined, *parts)
    d.let(f"gc.concat([{', '.join(parts)}], 1)")


def gelu(d):
    x = d.pick("f")
    rise = d.let(f"gc.erf({x} / {d.one(math.sqrt(2), math.sqrt(2), 1.5)}) + 1")
    meddle(d, x, rise)
    x = d.one(x, x, d.like(x))
    d.let(d.one(f"{x} * {rise} * 0.5", f"{x} * 0.5 * {rise}", f"{x} * ({rise} * 0.5)"))


def over_root_mean_square(d, x):
    squares = d.one(f"{x} * {x}", f"gc.square({x})", f"{x} ** 2")
    mean = d.let(f"gc.mean({squares}, {d.one(-1, -1, -1, 0)}, keepdims=True)")
    meddle(d, x, mean)
    root = f"gc.sqrt({mean} + {d.one(0.125, 1e-5, 1e-12)})"
    return d.let(d.one(f"{x} / {root}", f"{x} / {root}", f"{x} * gc.reciprocal({root})"))


def standardize(d, x):
    mean = f"gc.mean({d.one(x, x, x, d.like(x))}, {d.one(-1, -1, -1, 0)}, keepdims=True)"
    return over_root_mean_square(d, d.let(f"{x} - {mean}"))


def row_weights(d, x):
    return d.weights(x.dtype, x.shape[-1]) if d.chance(0.8) else d.beside(x)


def layer_norm(d):
    y = standardize(d, matrix(d))
    if d.chance(0.6):
        d.let(f"{y} * {row_weights(d, y)} + {row_weights(d, y)}")


def rms_norm(d):
    y = over_root_mean_square(d, matrix(d))
    if d.chance(0.6):
        d.let(f"{y} * {row_weights(d, y)}")


def group_norm(d):
    x = image(d)
    far = " + 1000" if x.dtype != np.float16 and d.chance(0.3) else ""
    y = standardize(d, d.let(f"gc.reshape({x}{far}, ({x.shape[0]}, 2, -1))"))
    d.let(f"gc.reshape({y}, {x.shape}) * {d.weights(x.dtype, *per_channel(x))}")


def mask_values(d, shape, dtype, hidden):
    return np.where(d.rng.random(shape) < 0.3, hidden, 0).astype(dtype)


def attention(d):
    q = matrix(d)
    k, v = d.like(q), d.like(q)
    scores = d.let(f"({q}{d.one('', ' * 0.5')}) @ gc.matrix_transpose({k}) / {d.one(4.0, -8.0)}")
    meddle(d, q, k, scores)
    if d.chance(0.5):
        hidden = d.one(-np.inf, -1e4 if q.dtype == np.float16 else -1e9)
        mask = d.array(mask_values(d, scores.shape[-2:], q.dtype, hidden))
        scores = d.let(f"{scores} + {d.one(mask, mask, d.beside(scores))}")
    d.let(f"gc.softmax({scores}, {d.one(-1, -1, -1, -2)}) @ {v}")


def composite(d):
    x = matrix(d)
    width = x.shape[-1]
    y = d.let(
        d.one(
            f"gc.softmax({x}, {d.axis(x)})",
            f"gc.layer_norm({x}, {d.weights(x.dtype, width)})",
            f"gc.rms_norm({x})",
            f"gc.group_norm({x}, 2)",
            f"gc.attention({x}, {d.like(x)}, {d.like(x)}, causal={d.chance(0.5)})",
            f"gc.linear({x}, {d.weights(x.dtype, 4, width)}, {d.weights(x.dtype, 4)})",
        )
    )
    meddle(d, x, y)


def pool(d):
    x = d.pick("f", ranks=(4,))
    d.let(d.one(f"gc.max_pool({x}, (2, 2))", f"gc.average_pool({x}, (3, 3), pads=1)"))


# What precision="fp16" must leave in float32


def single_matrix(d):
    return d.pick(ranks=(2, 3, 4), where=lambda x: x.dtype == np.float32)


def masked_scores(d):
    y = project(d, single_matrix(d))

    def make():
        mask = mask_values(d, y.shape, y.dtype, -1e9)
        mask.reshape(-1, y.shape[-1])[0] = -1e9  # in float16, this row's softmax would be NaN
        return mask

    masked = f"{y} + {d.argument(make) if d.chance(0.5) else d.array(make())}"
    masked = d.one(masked, f"gc.concat([{masked}, {masked}], -1)", f"gc.flip({masked}, 0) * 0.5")
    d.let(f"gc.softmax({masked})")


def positions(d):
    dtype = d.one(np.int32, np.int64)
    whole = d.argument(lambda: d.rng.integers(3000, 5000, (4, 1)).astype(dtype))
    place = f"gc.astype({whole}, 'float32')"
    rates = d.array(np.float32([[1, 0.3, 0.1, 0.01]]))
    y = project(d, single_matrix(d))
    if d.chance(0.3):
        d.let(f"gc.reshape({y}, (-1, 4))[:1] + {place}")
    else:
        wave = d.let(f"gc.{d.one('sin', 'cos')}({place} {d.one('@', '*')} {rates})")
        d.let(f"{y} * {wave}[0]")


def tiny_epsilon(d):
    x = single_matrix(d)
    kept = np.ones((*x.shape[:-1], 1), np.float32)
    kept.flat[0] = 0
    y = project(d, d.let(f"{x} * {d.array(kept)}"))
    size = d.one(f"gc.max(abs({y}), -1, keepdims=True)", f"gc.sum(abs({y}), -1, keepdims=True)")
    d.let(f"{y} / ({size} + {d.one(1e-9, 1e-12)})")


def large_constant(d):
    y = project(d, single_matrix(d))
    large = d.array(np.resize(np.float32([100_000, 2049, -70_000, 1]), y.shape))
    d.let(
        d.one(
            f"gc.concat([{y}, {large}], {d.axis(y)})",
            f"{y} + {large}",
            f"{y} * 1e5",
            f"gc.maximum({y}, {large})",
            f"gc.where({d.array(d.sample(y.shape, bool))}, {y}, -1e9)",
        )
    )


def large_queries(d):
    """They fit float16 only once they are scaled."""
    k = single_matrix(d)
    q = d.argument(lambda: d.sample(k.shape, k.dtype) * np.float32(1e5))
    d.let(f"gc.softmax(({q} / 1e5) @ gc.matrix_transpose({k})) @ {d.like(k)}")


PATTERNS = [
    convolution_with_affine,
    convolution_with_affine,
    convolution_with_batch_norm,
    scale_that_overflows_weights,
    write_to_a_product,
    epilogue,
    epilogue,
    dense_block,
    gelu,
    layer_norm,
    rms_norm,
    group_norm,
    attention,
    composite,
    composite,
    pool,
]
HALF_PRECISION = [masked_scores, positions, tiny_epsilon, large_constant, large_queries]
