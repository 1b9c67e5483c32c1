"""Launches shaders/movement/concat.comp, which copies several tensors in one dispatch."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gcops.core.dtypes import INT32, is_complex, storage_code
from gcops.core.shapes import Shape, ceil_div
from gcops.core.tensor_info import is_symbolic
from gcops.lowering.copy import in_vectors, merged, transposed_axis, vector_width
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan

# The shader's SOURCES variants, each with the fewest pieces that repay the writing of its bindings.
BATCH_SIZES = {4: 2, 28: 5, 124: 57}
OTHER_BINDINGS = 4  # the table of pieces, the target, and the sanitizer's two
MAX_RANK = 4
THREADS = 128
SMALL_PIECE = 1 << 14  # all pieces of up to this many elements are in one size class
LARGE_PIECE = 1 << 20  # from here on, a tiled transpose repays a dispatch of its own


class Piece(NamedTuple):
    source: View
    target: View


def copy_pieces(plan: Plan, pieces: Sequence[Piece], whole: View) -> None:
    """Copies each source to its target, which is a part of `whole`."""
    offered = [*BATCH_SIZES] if plan.tuning.large_concat_batches else [*BATCH_SIZES][:-1]
    sizes = [n for n in offered if n + OTHER_BINDINGS <= plan.capabilities.bindings]
    symbolic = any(is_symbolic(view.info) for piece in pieces for view in piece)
    has_fields = whole.dtype.names or is_complex(whole.dtype)
    may_batch = sizes and not symbolic and not has_fields and plan.fits(whole)
    # Each piece of a batch gets the workgroups that the largest needs, so they are of like size.
    classes = defaultdict(list)
    for piece in pieces:
        if may_batch and _is_batchable(plan, flat := Piece(*merged([*piece]))):
            classes[max(flat.source.size, SMALL_PIECE).bit_length() // 2].append(flat)
        else:
            plan.copy(*piece, plan.name)
    for alike in classes.values():
        while len(alike) > 1:
            sources = max(n for n in sizes if BATCH_SIZES[n] <= len(alike))
            _dispatch(plan, alike[:sources], whole, sources)
            del alike[:sources]
        for piece in alike:
            plan.copy(*piece, plan.name)


def _is_batchable(plan: Plan, piece: Piece) -> bool:
    source, target = piece
    return (
        source.size > 0
        and source.ndim <= MAX_RANK
        and plan.fits(source)
        and (source.size < LARGE_PIECE or transposed_axis(plan, source, target) is None)
    )


def _dispatch(plan: Plan, batch: Sequence[Piece], whole: View, sources: int) -> None:
    width = vector_width(*(view for piece in batch for view in piece))
    bound_target, items = _binding_of(plan, whole), plan.tuning.copy_loads
    tensors = {"target": bound_target}
    table: list[Shape] = []
    for n, (source, target) in enumerate(batch):
        bound_source = tensors[f"source{n}"] = _binding_of(plan, source)
        shape, source_strides = in_vectors(source, width)
        _, target_strides = in_vectors(target, width)
        source_start = (source.info.offset - bound_source.info.offset) // width
        target_start = (target.info.offset - bound_target.info.offset) // width
        counts = source.size // width, source_start, target_start
        table += map(_as_ivec4, (shape, source_strides, target_strides, counts))
    most_vectors = max(piece.source.size for piece in batch) // width
    plan.dispatch(
        "movement/concat",
        {**tensors, "pieces": plan.constant(np.array(table, INT32))},
        groups=len(batch) * ceil_div(most_vectors, THREADS * items),
        variant={"SOURCES": sources},
        constants={
            # Also those that are unused, so that one pipeline serves any number of pieces.
            **{f"source{n}_DTYPE": storage_code(whole.dtype) for n in range(sources)},
            "RANK": max(piece.source.ndim for piece in batch),
            "WIDTH": width,
            "ITEMS": items,
        },
        push={"count": len(batch)},
    )


def _as_ivec4(numbers: Shape) -> Shape:
    return *numbers, *(1,) * (4 - len(numbers))


def _binding_of(plan: Plan, view: View) -> View:
    """All the elements that are bound with `view`, as a vector."""
    bound, itemsize = plan.range(view), view.dtype.itemsize
    first, end = bound.begin // itemsize, bound.end // itemsize
    return view.seen_as(view.info.strided((end - first,), (1,), first))
