"""Rules that draw element-wise arithmetic, casts, data movement and reductions."""

import numpy as np

from random_programs.memory_rules import constant, meddle

FLOATS = ("float16", "float32", "float64")
INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
DTYPES = ("bool", *INTEGERS, *FLOATS)


def binary(d):
    x = d.pick()
    functions = {
        "b": ["logical_and", "logical_xor"],
        "f": ["add", "subtract", "multiply", "multiply", "divide", "maximum", "minimum"],
    }.get(x.dtype.kind, ["add", "subtract", "multiply", "floor_divide", "remainder", "bitwise_xor"])
    operands = [x, d.like(x) if d.chance(0.5) else d.beside(x)]
    d.random.shuffle(operands)
    d.let(f"gc.{d.one(*functions)}({operands[0]}, {operands[1]})")


def unary(d):
    x = d.pick("if")
    functions = ["negative", "abs", "relu", "square", "sign"]
    if x.dtype.kind == "f":
        functions += ["floor", "round", "reciprocal", "sqrt", "tanh", "sigmoid", "exp", "gelu"]
    d.let(f"gc.clip({x}, -1, 2)" if d.chance(0.1) else f"gc.{d.one(*functions)}({x})")


def cast(d):
    x = d.pick()
    y = d.let(f"gc.astype({x}, '{d.one(*DTYPES, *FLOATS)}')")
    if d.chance(0.5):
        back = d.let(f"gc.astype({y}, '{x.dtype}')")
        if x.dtype != bool and d.chance(0.5):
            d.let(f"{back} - {x}")


def select(d):
    x = d.pick("iuf")
    mask = d.let(f"{x} {d.one('<', '>', '==', '!=')} {d.one(d.like(x), d.beside(x))}")
    d.let(d.one(f"gc.where({mask}, {x}, {d.beside(x)})", f"gc.astype({mask}, '{x.dtype}') * {x}"))


def false_identity(d):
    """Algebra that holds for real numbers, and not for NaN, infinities or -0.0."""
    x = d.pick("f")
    forms = ["{0} * 0", "{0} - {0}", "{0} + 0", "0 - {0}", "{0} / {0}", "{0} / 0", "0 / {0}"]
    forms += ["{0} / -0.0", "{0} == {0}", "{0} * 4 / 4", "gc.isnan({0} * 0)", "1 / ({0} * 0)"]
    d.let(d.one(*forms).format(x))


def float16_chain(d):
    """Each operator rounds to float16, and the last shows whether it did."""
    x = d.pick("f")
    x = x if x.dtype == np.float16 else d.let(f"gc.astype({x}, 'float16')")
    y = d.let(d.one(f"{x} * 10", f"{x} + 1000", f"{x} * {x}", f"{x} / 3", f"{x} * 6e4"))
    meddle(d, x, y)
    if d.chance(0.3):
        y = d.let(f"gc.nextafter({y}, {d.like(y)})")
    ends = [f"gc.floor({y})", f"{y} - 1000", f"{y} - {x}", f"{y} / 6e4", f"{y} * 3 > {x}"]
    d.let(d.one(*ends, f"gc.astype({y}, 'float32')"))


def long_chain(d):
    """More inputs or more functions than one fused expression holds."""
    x = d.pick("f")
    terms = [d.array(d.sample(x.shape, x.dtype)) for _ in range(d.one(1, 5))]
    name = d.new_name()
    loop = f"for term in [{', '.join(terms)}] * {5 // len(terms)}:"
    d.do(f"{name} = {x}\n{loop}\n    {name} = abs({name} + term) - {name}")
    d.offer(name)


def repeated_constant(d):
    """Equal bytes, as one array or as several, and with another shape or dtype."""
    x = d.pick("iuf")
    values = d.sample(x.shape[-1:], x.dtype)
    first = d.array(values)
    y = d.let(f"{x} * {first} + {d.one(first, d.array(values.copy()))}")
    nearly = d.array(np.where(values == 0, -values, values))  # equal, but for the sign of zeros
    d.let(d.one(f"{y} * {nearly}", f"{y}[..., None] * {d.array(values.reshape(-1, 1))}"))


def host_argument(d):
    x = d.pick("iuf")
    d.let(f"{x} + {d.argument(lambda: d.sample(x.shape, x.dtype), on_host=True)}")


def concat(d):
    x = d.pick()
    parts = [x, d.like(x), *d.one([], [x], [d.array(d.sample(x.shape, x.dtype))])]
    d.random.shuffle(parts)
    joined = d.let(f"gc.{d.one('concat', 'concat', 'stack')}([{', '.join(parts)}], {d.axis(x)})")
    meddle(d, x, joined)  # a part may have been placed inside the result


def depth_concat(d):
    x = d.pick(ranks=(3, 4))
    d.let(f"gc.depth_concat([{x}, {d.like(x)}{d.one('', '[..., 1:-1, 1:-1]')}])")


def movement(d):
    x = d.pick(ranks=(2, 3, 4))
    d.let(
        d.one(
            f"gc.pad({x}, 1, '{d.one('constant', 'edge')}')",
            f"gc.asarray({x}, padding=1)",
            f"gc.take({x}, np.int32([1, 0, 0]), {d.axis(x)})",
            f"gc.tile({x}, 2)",
            f"gc.tril({x})",
        )
    )


def reduction(d):
    x = d.pick("iuf")
    axis = d.axis(x)
    d.let(
        d.one(
            f"gc.{d.one('sum', 'max', 'mean', 'argmax')}({x}, {axis}, keepdims=True)",
            f"gc.{d.one('sum', 'min')}({x}, {axis})",
            f"gc.cumulative_sum({x}, {axis})",
            f"gc.top_k({x}, 2, {axis})[{d.one(0, 1)}]",
        )
    )


ARITHMETIC = [binary, binary, binary, unary, unary, cast, cast, select, constant]
ROUNDING = [false_identity, false_identity, float16_chain, float16_chain, long_chain]
OTHERS = [repeated_constant, host_argument, concat, concat, depth_concat, movement, reduction]
