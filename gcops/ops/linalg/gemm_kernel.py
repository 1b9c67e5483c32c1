"""The GEMM core: binds a product to the kernels of shaders/linear."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from gcops.core.dtypes import FLOAT16, DType, compute_dtype, value_type
from gcops.core.shapes import Shape, ceil_div, round_up
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.expression import encode
from gcops.ops.linalg import tiles
from gcops.ops.linalg.epilogue import Epilogue
from gcops.ops.nn.window import Window, xyz

ABSENT, REPEATED, CONTIGUOUS, WIDE = range(4)  # as in product.glsl


@dataclass(frozen=True)
class Product:
    """Every view is (outer batch, inner batch, rows, columns), the epilogue's extras too.

    With a `window`, `a` is (image, group, pixel, channel), and the rows of `c` are the pixels of
    all images, of extents `output_size`.
    """

    a: View | None
    b: View
    c: View
    epilogue: Epilogue
    window: Window | None = None
    output_size: Shape = ()


def is_wide(view: View | None, width: int) -> bool:
    """Whether every row of `view` divides into aligned runs of `width` elements."""
    if view is None or view.strides[-1] != 1:
        return False
    strides = (s for n, s in zip(view.shape[:-1], view.strides, strict=False) if n > 1)
    return math.gcd(width, view.shape[-1], view.info.offset, *strides) == width


def is_extra(view: View) -> bool:
    """Whether an epilogue can read `view`: its batches form one axis, and its rows are simple."""
    outer, inner, rows, columns = view.shape
    flat = view.info.reshaped((outer * inner, rows, columns))
    return flat is not None and (columns == 1 or view.strides[-1] in (0, 1))


def multiply(plan: Plan, product: Product) -> None:
    """Picks a kernel for `product`, and splits k where the tiles would not fill the device."""
    a, b, c = product.a, product.b, product.c
    assert a is not None
    outer, inner, rows, columns = c.shape
    depth = b.shape[-2]
    plain = product.window is None and c.dtype == FLOAT16 and all(is_wide(x, 8) for x in (a, b, c))
    problem = tiles.Problem(outer * inner, rows, columns, depth, b.dtype, plain)
    tile, splits = tiles.choose(problem, plan.capabilities)
    per_split = round_up(ceil_div(max(depth, 1), splits), tile.depth)
    splits = ceil_div(max(depth, 1), per_split)

    first = product
    if splits > 1:
        partials = plan.empty((splits * outer, inner, rows, columns), compute_dtype(b.dtype))
        first = replace(product, c=partials, epilogue=Epilogue())
    dispatch(
        plan,
        tile.shader,
        first,
        {**tile.constants, "BAND": tiles.BAND if b.nbytes > tiles.CACHED_BYTES else 1},
        width=tile.load_width,
        push={"k_per_split": per_split, "batches": outer * inner},
        groups=tile.count(problem) * splits,
        subgroup_size=tile.subgroup_size,
        flops=2 * c.size * depth,
    )
    if splits > 1:
        # Seen from the first row of each batch; the shader moves on to its own.
        sums = first.c.reshaped(splits, outer, inner, rows * columns).permuted((1, 2, 0, 3))
        merge = Product(None, sums, c, product.epilogue)
        for_each_quad(plan, "merge", merge, {"WIDE_B": columns % 4 == 0}, name=f"{plan.name}.merge")


def for_each_quad(
    plan: Plan, shader: str, product: Product, constants: Mapping[str, Any], **launch: Any
) -> None:
    """Runs a kernel that has one thread for each four columns of `c`."""
    *outer, columns = product.c.shape
    threads = math.prod(outer) * ceil_div(columns, 4)
    dispatch(plan, shader, product, constants, width=4, push={}, threads=threads, **launch)


def dispatch(
    plan: Plan,
    shader: str,
    product: Product,
    constants: Mapping[str, Any],
    width: int,
    push: Mapping[str, Any],
    **launch: Any,
) -> None:
    a, b, c, window = product.a, product.b, product.c, product.window
    outer, inner, rows, columns = c.shape
    encoded = encode(product.epilogue.expression, b.dtype)
    extras = {
        name: view.reshaped(outer * inner, rows, columns)
        for name, view in zip("ef", product.epilogue.inputs, strict=False)
    }
    literals = None if encoded.literals is None else plan.constant(encoded.literals)
    plan.dispatch(
        f"linear/{shader}",
        {"a": a, "b": b, "c": c, "literals": literals, **extras},
        variant={"VALUE": _variant(b.dtype)},
        constants={
            **encoded.constants,
            **(window.constants() if window else {}),
            **{f"{name.upper()}_FORM": _form(view) for name, view in extras.items()},
            "BATCHED": outer * inner > 1,
            "WIDE_A": is_wide(a, width),
            "WIDE_B": is_wide(b, width),
            "WIDE_C": is_wide(c, 4),
            **constants,
        },
        push={
            "M": rows,
            "N": columns,
            "K": b.shape[-2],
            "a_strides": steps(a),
            "b_strides": steps(b),
            "c_strides": steps(c)[1:],
            "e_strides": steps(extras.get("e"))[1:],
            "f_strides": steps(extras.get("f"))[1:],
            "input_size": xyz(window.extents) if window else (),
            "output_size": xyz(product.output_size) if window else (),
            "batches": outer * inner,
            "inner_batches": inner,
            "k_per_split": 0,
            **push,
        },
        **launch,
    )


def _variant(dtype: DType) -> str:
    # Sums of products wrap alike, signed or not.
    return value_type(dtype).replace("I", "U")


def steps(view: View | None) -> Shape:
    """Strides from the innermost out. That of a single step may be anything, so it is dropped."""
    if view is None:
        return ()
    return tuple(s if n > 1 else 0 for n, s in zip(view.shape, view.strides, strict=True))[::-1]


def _form(view: View) -> int:
    if view.shape[-1] == 1 or view.strides[-1] == 0:
        return REPEATED
    return WIDE if is_wide(view, 4) else CONTIGUOUS
