"""Dispatches the GEMM kernels, and the others that are built on shaders/include/gemm.glsl."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gcops.core.constant import strided
from gcops.core.dims import divisible, is_dim, same
from gcops.core.dtypes import DType, NumpyArray, compute_dtype, value_type
from gcops.core.shapes import Shape, ceil_div, next_power_of_two, round_up
from gcops.lowering.ir import View, transposed
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.expression import encode
from gcops.ops.linalg import tiles
from gcops.ops.linalg.blockings import DIRECT_SHADER, Tile
from gcops.ops.linalg.epilogue import MAX_EPILOGUE_INPUTS, Epilogue, RowNorm
from gcops.ops.nn.window import Window, xyz

# How a kernel reads an epilogue input along a row, as in gemm.glsl.
ABSENT, BROADCAST, CONTIGUOUS, VECTORIZED = range(4)
NORM_THREADS = 256  # the most that share a row in split_k_norm.comp
ROW_RUN = 32  # as in gemm.glsl


class Packing(NamedTuple):
    """What a kernel binds and is told, where `b` only stands for a matrix of packed weights."""

    tensors: dict[str, View]
    constants: dict[str, Any]


@dataclass(frozen=True)
class GemmOperands:
    """`c = epilogue(a @ b)`. Every view is (outer batch, inner batch, rows, columns).

    With a `window` it is an implicit GEMM: `a` is (image, group, pixel, channel), and the rows of
    `c` are the pixels of all output images, which have the extents `output_size`. If `c` is
    column-major, it is (image, group, pixel, channel) too.
    """

    a: View | None  # None for the kernels that only add up rows of `b`
    b: View
    c: View
    epilogue: Epilogue
    window: Window | None = None
    output_size: Shape = ()
    packing: Packing | None = None
    column_major_c: bool = False

    @property
    def shape(self) -> Shape:
        """(outer batch, inner batch, M, N)."""
        outer, inner, rows, columns = self.c.shape
        if self.window and self.column_major_c:
            return 1, inner, outer * rows, columns
        return self.c.shape

    @property
    def row_norm(self) -> RowNorm | None:
        """The epilogue's norm, if the reduction of split-K can compute it."""
        outer, inner, _, _ = self.shape
        return self.epilogue.norm if same(outer * inner, 1) else None

    @property
    def k(self) -> int:
        """Either matrix may have been padded with zeros."""
        if self.a is None or self.window:
            return self.b.shape[-2]
        return min(self.a.shape[-1], self.b.shape[-2])


def is_column_major(view: View) -> bool:
    *_, down, across = view.strides
    return view.shape[-2] > 1 and same(down, 1) and (view.shape[-1] == 1 or not same(across, 1))


def as_epilogue_input(plan: Plan, view: View) -> View:
    """`view`, or a copy that the kernels can read: one batch stride, rows dense or broadcast."""
    outer, inner, rows, columns = view.shape
    one_batch_stride = view.info.reshaped((outer * inner, rows, columns)) is not None
    if one_batch_stride and (columns == 1 or view.strides[-1] in (0, 1)) and plan.fits(view):
        return view
    return plan.contiguous(view)


def swapped(plan: Plan, gemm: GemmOperands) -> GemmOperands:
    """The transpose of the whole product, in which the operands trade places."""
    assert gemm.a is not None
    inputs = tuple(as_epilogue_input(plan, transposed(x)) for x in gemm.epilogue.inputs)
    a, b, c = map(transposed, (gemm.b, gemm.a, gemm.c))
    epilogue = gemm.epilogue._replace(inputs=inputs)
    return GemmOperands(a, b, c, epilogue, column_major_c=not same(c.strides[-1], 1))


def dispatch_gemm(plan: Plan, gemm: GemmOperands) -> None:
    """Picks a kernel and its tile, with split-K where the tiles would not fill the device."""
    *_, rows, columns = gemm.shape
    has_few_columns = not is_dim(columns) and columns <= tiles.MAX_GEMV_ROWS and columns < rows
    can_swap = not gemm.window and len(gemm.epilogue.inputs) <= MAX_EPILOGUE_INPUTS
    if has_few_columns and can_swap and plan.tuning.tiled_gemm and gemm.k > tiles.SHORT_K:
        gemm = swapped(plan, gemm)  # for the matrix-vector kernel
    outer, inner, rows, columns = gemm.shape
    problem = tiles.Problem(
        outer * inner,
        rows,
        columns,
        gemm.k,
        gemm.b.dtype,
        column_major_b=is_column_major(gemm.b),
        implicit=gemm.window is not None,
        normalized=gemm.row_norm is not None,
    )
    dispatch_tiles(plan, gemm, problem, *tiles.choose(problem, plan.capabilities))


def dispatch_tiles(
    plan: Plan, gemm: GemmOperands, problem: tiles.Problem, tile: Tile, splits: int
) -> None:
    """Runs `gemm` on this tile, with K in at most `splits` parts."""
    b, c, k = gemm.b, gemm.c, problem.k
    outer, inner, rows, columns = gemm.shape
    k_per_split = round_up(ceil_div(max(k, 1), splits), tile.k)
    if splits > 1:
        splits = ceil_div(max(k, 1), k_per_split)

    first_pass = gemm
    if splits > 1:
        partials = plan.empty((splits * outer, inner, rows, columns), compute_dtype(b.dtype))
        first_pass = replace(gemm, c=partials, epilogue=Epilogue(), column_major_c=False)
    swizzle_rows = tiles.SWIZZLE_ROWS if b.nbytes > tiles.CACHED_BYTES else 1
    dispatch_kernel(
        plan,
        tile.shader,
        first_pass,
        {**tile.constants, **_layouts(gemm, tile), "SWIZZLE_ROWS": swizzle_rows},
        load_width=tile.load_width,
        k_per_split=k_per_split,
        batches=outer * inner,
        groups=ceil_div(problem.tile_count(tile) * splits, tile.per_workgroup),
        subgroup_size=tile.subgroup_size,
        flops=2 * c.size * k,
    )
    if splits > 1:
        # One row for each split, which holds a whole matrix of partial sums.
        sums = first_pass.c.reshaped(splits, outer, inner, rows * columns).permuted((1, 2, 0, 3))
        window = gemm.window if gemm.column_major_c else None
        _add_splits(plan, replace(gemm, a=None, b=sums, packing=None, window=window))


def _add_splits(plan: Plan, gemm: GemmOperands) -> None:
    (*_, rows, columns), norm = gemm.shape, gemm.row_norm
    constants: dict[str, Any] = {"VECTORIZED_B": divisible(columns, 4)}
    if norm is None:
        name = f"{plan.name}.split_k_reduce"
        dispatch_per_vec4(plan, "linalg/split_k_reduce", gemm, constants, name=name)
        return
    threads = min(next_power_of_two(columns // 4), NORM_THREADS, plan.capabilities.max_threads)
    constants |= {
        "THREADS": threads,
        "THREADS_PER_ROW": threads,
        "ITEMS": ceil_div(columns // 4, threads),
        "CENTRED": norm.centred,
        "PARAMETERS": len(norm.parameters),
        "EPSILON": norm.epsilon,
    }
    tensors = dict(zip(("weight", "bias"), norm.parameters, strict=False), normalized=norm.result)
    name = f"{plan.name}.split_k_norm"
    launch: dict[str, Any] = {"batches": 1, "groups": rows, "tensors": tensors, "name": name}
    dispatch_kernel(plan, "linalg/split_k_norm", gemm, constants, **launch)


def _layouts(gemm: GemmOperands, tile: Tile) -> dict[str, bool]:
    """The constants that have a kernel load its operands down their columns, where that suits."""
    a, b = gemm.a, gemm.b
    assert a is not None
    constants: dict[str, bool] = {}
    stages_a = tile.shader != DIRECT_SHADER and gemm.window is None
    if stages_a and is_column_major(a) and transposed(a).vectorizable(tile.load_width):
        constants |= {"COLUMN_MAJOR_A": True, "VECTORIZED_A": True}
    if is_column_major(b) and not gemm.packing:
        vectorized = transposed(b).vectorizable(tile.load_width)
        constants |= {"COLUMN_MAJOR_B": True, "VECTORIZED_B": vectorized}
    return constants


def dispatch_per_vec4(
    plan: Plan, shader: str, gemm: GemmOperands, constants: Mapping[str, Any], **launch: Any
) -> None:
    """Runs a kernel that has one thread for each four columns of `c`."""
    outer, inner, rows, columns = gemm.shape
    runs = round_up(outer * inner * rows, ROW_RUN if gemm.column_major_c else 1)
    threads = runs * ceil_div(columns, 4)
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
    tensors: Mapping[str, View] = {},  # the shader's own
    works_in: DType | None = None,  # the epilogue's dtype, if not that of `b`
    **launch: Any,
) -> None:
    packing = gemm.packing or Packing({}, {})
    a, b, c, window = gemm.a, gemm.b, gemm.c, gemm.window
    outer, inner, rows, columns = gemm.shape
    stored = transposed(c) if gemm.column_major_c else c
    encoded = encode(gemm.epilogue.expression, b.dtype if works_in is None else works_in)
    epilogue_inputs = {
        name: view.reshaped(outer * inner, rows, columns)
        for name, view in zip(input_names, gemm.epilogue.inputs, strict=False)
    }
    table, vector_start = encoded.literals, 0
    if len(gemm.epilogue.inputs) > MAX_EPILOGUE_INPUTS:
        table, vector_start = _with_vector(plan, table, gemm.epilogue.inputs[-1], b.dtype)
    literals = None if table is None else plan.constant(table)
    plan.dispatch(
        shader,
        {
            "a": a,
            "b": b,
            "c": c,
            "literals": literals,
            **epilogue_inputs,
            **packing.tensors,
            **tensors,
        },
        variant={"VALUE": _variant(b.dtype), "QUANTIZED": int(bool(gemm.packing)), **variant},
        constants={
            **encoded.constants,
            **(window.constants() if window else {}),
            **{f"{name.upper()}_ACCESS": _access(x) for name, x in epilogue_inputs.items()},
            "G_START": vector_start,
            "BATCHED": outer * inner > 1,
            "VECTORIZED_A": a is not None and a.vectorizable(load_width),
            "VECTORIZED_B": b.vectorizable(load_width),
            "VECTORIZED_C": stored.vectorizable(4),
            "COLUMN_MAJOR_C": gemm.column_major_c,
            **packing.constants,
            **constants,
        },
        push={
            "M": rows,
            "N": columns,
            "K": gemm.k,
            "a_strides": shader_strides(a),
            "b_strides": shader_strides(b),
            "c_strides": shader_strides(stored)[1:],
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


def _with_vector(
    plan: Plan, literals: NumpyArray | None, rows: View, dtype: DType
) -> tuple[NumpyArray, int]:
    """The literals, then the constant vector that `rows` repeats, and where that starts."""
    constant, columns = rows.buffer.constant, rows.shape[-1]
    assert constant is not None
    plan.constants_read.append(rows.buffer)
    start = round_up(1 if literals is None else len(literals), 4)
    table = np.zeros(start + round_up(columns, 4), compute_dtype(dtype))
    if literals is not None:
        table[: len(literals)] = literals
    row = rows.info.strided((columns,), rows.strides[-1:])
    table[start : start + columns] = strided(constant.row_major().values, row)
    return table, start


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
