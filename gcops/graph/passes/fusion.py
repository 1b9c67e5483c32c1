"""Fuses chains of element-wise operators, and then each chain into the GEMM that feeds it."""

from functools import lru_cache
from typing import TypeAlias

from gcops.core.dims import same
from gcops.core.dtypes import BOOL, FLOAT32, HALVES, compute_dtype, is_float, value_type
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.expressions import Fused
from gcops.graph.passes.options import Options
from gcops.graph.passes.rewriter import Rewriter
from gcops.ops.elementwise.expression import (
    IDENTITY,
    MAX_INPUTS,
    MAX_INSTRUCTIONS,
    Expression,
    nth_input,
)
from gcops.ops.linalg.epilogue import MAX_EPILOGUE_INPUTS, EpilogueOperator, WithEpilogue
from gcops.ops.linalg.integer_products import IntegerProduct
from gcops.ops.linalg.matmul import MatMul

LONGEST_LABEL = 80  # casts add no instruction, so a chain of them has no other bound
MAX_REMEMBERED = 1024  # of fused expressions, which a model's layers repeat

# For each input of an operator: its place in the fused node, or None for the value fused away.
Places: TypeAlias = tuple[int | None, ...]


def fuse_chains(graph: Graph) -> None:
    rewriter = Rewriter(graph)
    for node in rewriter:
        while isinstance(node.op, Fused) and any(
            _absorb(rewriter, node, node.op, value) for value in node.inputs
        ):
            pass


def _absorb(rewriter: Rewriter, node: Node, op: Fused, value: Value) -> bool:
    """Has `node` compute one of its inputs itself."""
    source = rewriter.private_producer(value, node)
    if source is None or not isinstance(inner := source.op, Fused):
        return False
    if value.shape != node.outputs[0].shape:  # it would be computed once for each repeat
        return False
    # Any other conversion happens only in a store.
    held = (BOOL, *HALVES, FLOAT32) if op.works_in == FLOAT32 else (BOOL, op.works_in)
    if inner.works_in != op.works_in or inner.dtype not in held:
        return False
    inputs = list(dict.fromkeys([*source.inputs, *(x for x in node.inputs if x is not value)]))
    if len(inputs) > MAX_INPUTS:
        return False
    inner_places = tuple(map(inputs.index, source.inputs))
    places = tuple([None if x is value else inputs.index(x) for x in node.inputs])
    if (chain := _chained(inner, inner_places, op, places)) is None:
        return False
    rewriter.replace(node, chain, inputs)
    return True


@lru_cache(maxsize=MAX_REMEMBERED)
def _chained(inner: Fused, inner_places: Places, outer: Fused, places: Places) -> Fused | None:
    computed = _applied(inner.body, inner_places)
    body = _applied(
        outer.body, places, computed.rounded_to(inner.dtype) if inner.rounds else computed
    )
    if len(body.instructions) > MAX_INSTRUCTIONS:
        return None
    label = f"{inner.label}+{outer.label}"[-LONGEST_LABEL:]
    return Fused(label, body, outer.works_in, outer.dtype, outer.rounds)


@lru_cache(maxsize=MAX_REMEMBERED)
def _applied(body: Expression, places: Places, absorbed: Expression = IDENTITY) -> Expression:
    return body.substituted([absorbed if n is None else nth_input(n) for n in places])


def fuse_epilogues(graph: Graph, options: Options) -> None:
    rewriter = Rewriter(graph)
    position = {node: n for n, node in enumerate(graph.nodes)}
    fused: set[Node] = set()
    for node in rewriter:
        if not isinstance(op := node.op, Fused):
            continue
        gemms = [
            source
            for value in node.inputs
            if (source := rewriter.private_producer(value, node)) is not None
            and isinstance(source.op, EpilogueOperator | WithEpilogue)
            and (is_float(op.dtype) or isinstance(source.op, IntegerProduct))  # it requantizes
            and source not in fused
            and value.shape == node.outputs[0].shape
            and compute_dtype(value.dtype) == op.works_in
        ]
        # Of two GEMMs that are added, the later takes the addition and so waits for the earlier.
        # The earlier waits for nothing new, and can overlap with the work between the two.
        gemm = max(gemms, key=position.__getitem__, default=None)
        if gemm is not None and _fuse_epilogue(rewriter, gemm, node, op, options):
            fused.add(node)


def _fuse_epilogue(rewriter: Rewriter, gemm: Node, node: Node, op: Fused, options: Options) -> bool:
    (result,) = gemm.outputs
    others = [x for x in node.inputs if x is not result]
    others.sort(key=lambda x: _is_column_constant(x, result))
    if value_type(op.works_in, [x.dtype for x in others]) != value_type(op.works_in):
        return False  # only the element-wise kernel has that variant
    places = tuple([None if x is result else 1 + others.index(x) for x in node.inputs])
    # The precision pass wraps the GEMMs that it narrows.
    narrowed = isinstance(gemm.op, WithEpilogue)
    rounds = result.dtype in HALVES and (options.repeatable if narrowed else options.rounds_halves)
    epilogue = _applied(op.body, places, IDENTITY.rounded_to(result.dtype) if rounds else IDENTITY)
    base = gemm.op.base if isinstance(gemm.op, WithEpilogue) else gemm.op
    assert isinstance(base, EpilogueOperator)
    biases = base.biases(len(gemm.inputs))  # a bias takes an input and an instruction
    count = biases + len(others)
    if count > MAX_EPILOGUE_INPUTS and type(base) is MatMul and len(gemm.inputs[1].shape) > 1:
        count -= _is_column_constant(gemm.inputs[-1] if biases else others[-1], result)
    if count > MAX_EPILOGUE_INPUTS or biases + len(epilogue.instructions) > MAX_INSTRUCTIONS:
        return False
    rewriter.replace(
        node, WithEpilogue(base, len(gemm.inputs), epilogue, op.dtype), [*gemm.inputs, *others]
    )
    return True


def _is_column_constant(value: Value, result: Value) -> bool:
    """Whether it is a constant float for each column of `result`, as a bias or a layer scale is."""
    if value.constant is None or not value.shape or not is_float(value.dtype):
        return False
    return 1 < value.info.size == value.shape[-1] and same(value.shape[-1], result.shape[-1])
