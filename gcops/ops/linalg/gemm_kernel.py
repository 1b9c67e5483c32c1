"""Dispatches the GEMM kernels, and the others that are built on shaders/include/gemm.glsl."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from gcops.core.dims import divisible
from gcops.core.dtypes import FLOAT16, DType, compute_dtype, value_type
from gcops.core.shapes import Shape, ceil_div, round_up
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.expression import encode
from gcops.ops.linalg import tiles
from gcops.ops.linalg.blockings import Tile
from gcops.ops.linalg.epilogue import Epilogue
from gcops.ops.nn.window import Window, xyz

# How a kernel reads an epilogue input along a row, as in gemm.glsl.
ABSENT, BROADCAST, CONTIGUOUS, VECTORIZED = range(4)


class Packing(NamedTuple):
    """What a kernel binds and is told, where `b` only stands for a matrix of packed weights."""

    tensors: dict[str, View]
    constants: dict[str, Any]


@dataclass(frozen=True)
class GemmOperands:
    """`c = epilogue(a @ b)`. Every view is (outer batch, inner batch, rows, columns).

    With a `window` it is an implicit GEMM: `a` is (image, group, pixel, channel), and the rows of
    `c` are the pixels of all output images, which have the extents `output_size`.
    """

    a: View | None  # None for the kernels that only add up rows of `b`
    b: View
    c: View
    epilogue: Epilogue
    window: Window | None = None
    output_size: Shape = ()
    packing: Packing | None = None


def as_epilogue_input(plan: Plan, view: View) -> View:
    """`view`, or a copy that the kernels can read: one batch stride, rows dense or broadcast."""
    outer, inner, rows, columns = view.shape
    one_batch_stride = view.info.reshaped((outer * inner, rows, columns)) is not None
    if one_batch_stride and (columns == 1 or view.strides[-1] in (0, 1)) and plan.fits(view):
        return view
    return plan.contiguous(view)


def dispatch_gemm(plan: Plan, gemm: GemmOperands) -> None:
    """Picks a kernel and its tile, with split-K where the tiles would not fill the device."""
    a, b, c = gemm.a, gemm.b, gemm.c
    assert a is not None
    outer, inner, rows, columns = c.shape
    k = b.shape[-2]
    aligned_float16 = (
        gemm.window is None and c.dtype == FLOAT16 and all(x.vectorizable(8) for x in (a, b, c))
    )
    problem = tiles.Problem(outer * inner, rows, columns, k, b.dtype, aligned_float16)
    dispatch_tiles(plan, gemm, problem, *tiles.choose(problem, plan.capabilities))


def dispatch_tiles(
    plan: Plan, gemm: GemmOperands, problem: tiles.Problem, tile: Tile, splits: int
) -> None:
    """Runs `gemm` on this tile, with K in at most `splits` parts."""
    b, c, k = gemm.b, gemm.c, problem.k
    outer, inner, rows, columns = c.shape
    k_per_split = round_up(ceil_div(max(k, 1), splits), tile.k)
    if splits > 1:
        splits = ceil_div(max(k, 1), k_per_split)

    first_pass = gemm
    if splits > 1:
        partials = plan.empty((splits * outer, inner, rows, columns), compute_dtype(b.dtype))
        first_pass = replace(gemm, c=partials, epilogue=Epilogue())
    swizzle_rows = tiles.SWIZZLE_ROWS if b.nbytes > tiles.CACHED_BYTES else 1
    dispatch_kernel(
        plan,
        tile.shader,
        first_pass,
        {**tile.constants, "SWIZZLE_ROWS": swizzle_rows},
        load_width=tile.load_width,
        k_per_split=k_per_split,
        batches=outer * inner,
        groups=problem.tile_count(tile) * splits,
        subgroup_size=tile.subgroup_size,
        flops=2 * c.size * k,
    )
    if splits > 1:
        # One row for each split, which holds a whole matrix of partial sums.
        sums = first_pass.c.reshaped(splits, outer, inner, rows * columns).permuted((1, 2, 0, 3))
        dispatch_per_vec4(
            plan,
            "linalg/split_k_reduce",
            GemmOperands(None, sums, c, gemm.epilogue),
            {"VECTORIZED_B": divisible(columns, 4)},
            name=f"{plan.name}.split_k_reduce",
        )


def dispatch_per_vec4(
    plan: Plan, shader: str, gemm: GemmOperands, constants: Mapping[str, Any], **launch: Any
) -> None:
    """Runs a kernel that has one thread for each four columns of `c`."""
    outer, inner, rows, columns = gemm.c.shape
    threads = outer * inner * rows * ceil_div(columns, 4)
    dispatch_kernel(plan, shader, gemm, constants, batches=outer * inner, threads=threads, **launch)


def dispatch_kernel(
    plan: Plan,
    shader: str,
    gemm: GemmOperands,
    constants: Mapping[str, Any],
    *,
    batches: int,  # without the splits, which the outer axis of `c` also counts under split-K
    load_width: int = 4,
    k_per_split: int = 0,
    variant: Mapping[str, object] = {},
    input_names: str = "ef",  # the bindings of the epilogue's inputs
    works_in: DType | None = None,  # the epilogue's dtype, if not that of `b`
    **launch: Any,
) -> None:
    packing = gemm.packing or Packing({}, {})
    a, b, c, window = gemm.a, gemm.b, gemm.c, gemm.window
    outer, inner, rows, columns = c.shape
    encoded = encode(gemm.epilogue.expression, b.dtype if works_in is None else works_in)
    epilogue_inputs = {
        name: view.reshaped(outer * inner, rows, columns)
        for name, view in zip(input_names, gemm.epilogue.inputs, strict=False)
    }
    literals = None if encoded.literals is None else plan.constant(encoded.literals)
    plan.dispatch(
        shader,
        {"a": a, "b": b, "c": c, "literals": literals, **epilogue_inputs, **packing.tensors},
        variant={"VALUE": _variant(b.dtype), "QUANTIZED": int(bool(gemm.packing)), **variant},
        constants={
            **encoded.constants,
            **(window.constants() if window else {}),
            **{f"{name.upper()}_ACCESS": _access(x) for name, x in epilogue_inputs.items()},
            "BATCHED": outer * inner > 1,
            "VECTORIZED_A": a is not None and a.vectorizable(load_width),
            "VECTORIZED_B": b.vectorizable(load_width),
            "VECTORIZED_C": c.vectorizable(4),
            **packing.constants,
            **constants,
        },
        push={
            "M": rows,
            "N": columns,
            "K": b.shape[-2],
            "a_strides": shader_strides(a),
            "b_strides": shader_strides(b),
            "c_strides": shader_strides(c)[1:],
            "e_strides": shader_strides(epilogue_inputs.get("e"))[1:],
            "f_strides": shader_strides(epilogue_inputs.get("f"))[1:],
            "input_size": xyz(window.extents) if window else (),
            "output_size": xyz(gemm.output_size) if window else (),
            "batches": batches,
            "inner_batches": inner,
            "k_per_split": k_per_split,
        },
        **launch,
    )


def _variant(dtype: DType) -> str:
    # Signed and unsigned sums of products wrap to the same bits, so they share a shader.
    return value_type(dtype).replace("I", "U")


def shader_strides(view: View | None) -> Shape:
    """Strides from the innermost axis out. An axis of extent 1 may have any stride, and gets 0."""
    if view is None:
        return ()
    strides = [s if n > 1 else 0 for n, s in zip(view.shape, view.strides, strict=True)]
    return tuple(reversed(strides))


def _access(view: View) -> int:
    if view.shape[-1] == 1 or view.strides[-1] == 0:
        return BROADCAST
    return VECTORIZED if view.vectorizable(4) else CONTIGUOUS
