"""If, Loop and Scan. If reads back a data-dependent condition.

A loop's body is compiled once. It is unrolled only if the loop is short, if it reads values back,
or if a carry changes its shape. The reference runs each iteration too, and so sees each operator.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.backend import Reference, constant_of, current, read_extents
from gcops.core.constant import Constant
from gcops.core.dtypes import BOOL, INT64
from gcops.core.errors import ModelError, ShapeError
from gcops.core.shapes import Shape, as_axis
from gcops.graph.loops.tracing import BodyArray, LoopTracer, UntraceableError
from gcops.onnx.interpreter import Subgraph
from gcops.onnx.registry import converter, number
from gcops.ops.movement.axes import moveaxis

MAX_UNROLLED = 4  # so short a loop gains more by folding and fusing across its iterations
TRUE = Constant(True)


@converter("If")
def if_(condition: Array, *, then_branch: Subgraph, else_branch: Subgraph) -> list[Array]:
    return then_branch() if condition else else_branch()


@converter("Loop")
def loop(
    count: Array | None = None, condition: Array | None = None, *carried: Array, body: Subgraph
) -> list[Array]:
    if count is None and condition is None:
        raise ModelError("has neither a trip count nor a condition, so it would never end")
    if len(body.graph.outputs) <= len(carried):
        raise ModelError(f"its body must give a condition and {len(carried)} carried values")
    known = None if count is None else constant_of(count)
    is_short = known is not None and number(known) <= MAX_UNROLLED
    # Inside another loop's body, a value that differs between iterations can't be read.
    is_nested = isinstance(count, BodyArray) or isinstance(condition, BodyArray)
    begins = is_nested or condition is None or bool(condition)
    if is_short or not begins or isinstance(current(), Reference):
        return _unrolled_loop(count, condition, carried, body)

    tracer = LoopTracer("Loop", carried, [], INT64)
    results = _trace(tracer, body, tracer.iteration, TRUE, *tracer.carried)
    if results is None or not _are_alike(results[1 : 1 + len(carried)], carried):
        return _unrolled_loop(count, condition, carried, body)
    again = TRUE if condition is None else results[0]
    following, rows = results[1 : 1 + len(carried)], results[1 + len(carried) :]

    if count is not None and not is_nested and tracer.constant_of(again):
        (most,) = read_extents(count)
        if most <= 0:
            return _unrolled_loop(count, condition, carried, body)
        last, stacks = tracer.scan(most, following, rows)
        return [*last, *stacks]

    first = _goes_on(TRUE if condition is None else condition, Constant(np.int64(0)), count)
    with tracer.active():
        again = _goes_on(again, tracer.iteration + 1, count)
    last, stacks = tracer.while_true(first, again, following, rows)
    return [*last, *stacks]


def _goes_on(condition: Array, iteration: Array, count: Array | None) -> Array:
    flag = gc.astype(gc.reshape(condition, ()), BOOL)
    return flag if count is None else flag & (iteration < gc.astype(gc.reshape(count, ()), INT64))


def _unrolled_loop(
    count: Array | None, condition: Array | None, carried: Sequence[Array], body: Subgraph
) -> list[Array]:
    most = None if count is None else number(count)
    keep_going = TRUE if condition is None else condition
    state, rows = list(carried), list[list[Array]]()
    while (most is None or len(rows) < most) and (condition is None or keep_going):
        iteration = Constant(np.int64(len(rows)))
        keep_going, *state = body.at(iteration)(iteration, TRUE, *state)
        rows.append(state[len(carried) :])
        del state[len(carried) :]
    return [*state, *_stacked(rows, body, skipped=1 + len(carried))]


@converter("Scan")
def scan(
    *inputs: Array | None,
    body: Subgraph,
    num_scan_inputs: int,
    directions: Shape = (),
    scan_input_axes: Shape = (),
    scan_input_directions: Shape = (),
    scan_output_axes: Shape = (),
    scan_output_directions: Shape = (),
    opset: int,
) -> list[Array]:
    given = [x for x in (inputs if opset > 8 else inputs[1:]) if x is not None]
    if not 0 < num_scan_inputs <= len(given):
        raise ModelError(f"num_scan_inputs is {num_scan_inputs}, of {len(given)} inputs")
    state, scanned = given[:-num_scan_inputs], given[-num_scan_inputs:]
    if opset == 8:
        return _scan_batches(body, inputs[0], state, scanned, directions)

    for n, axis in enumerate(scan_input_axes):
        scanned[n] = moveaxis(scanned[n], as_axis("scan", axis, scanned[n].ndim), 0)
    state, stacks = _scan(body, state, _flipped(scanned, scan_input_directions))
    stacks = _flipped(stacks, scan_output_directions)
    for n, axis in enumerate(scan_output_axes):
        stacks[n] = moveaxis(stacks[n], 0, as_axis("scan", axis, stacks[n].ndim))
    return [*state, *stacks]


def _scan_batches(
    body: Subgraph,
    lengths: Array | None,
    state: Sequence[Array],
    scanned: Sequence[Array],
    directions: Shape,
) -> list[Array]:
    """Opset 8 has a batch axis in front, and each of its rows may be shorter than the others."""
    batch, longest = scanned[0].shape[:2]
    row_lengths = [longest] * batch if lengths is None else lengths.numpy().tolist()
    rows = []
    for row, length in enumerate(row_lengths):
        parts = _flipped([x[row, :length] for x in scanned], directions)
        last, stacks = _scan(body.at(row), [x[row] for x in state], parts)
        padded = (gc.pad(x, [(0, longest - len(x))] + [(0, 0)] * (x.ndim - 1)) for x in stacks)
        rows.append([*last, *padded])
    return _stacked(rows, body, skipped=0)


def _scan(
    body: Subgraph, state: list[Array], scanned: Sequence[Array]
) -> tuple[list[Array], list[Array]]:
    if any(x.ndim == 0 for x in scanned):
        raise ShapeError(f"needs sequences, got shapes {[x.shape for x in scanned]}")
    count, *others = lengths = [x.shape[0] for x in scanned]
    if any(length != count for length in others):
        raise ShapeError(f"needs sequences of one length, got {lengths}")
    if count > MAX_UNROLLED and not isinstance(current(), Reference):
        tracer = LoopTracer("Scan", state, scanned, INT64)
        results = _trace(tracer, body, *tracer.carried, *tracer.rows)
        if results is not None and _are_alike(results[: len(state)], state):
            return tracer.scan(count, results[: len(state)], results[len(state) :])

    rows = []
    for n in range(count):
        results = body.at(Constant(np.int64(n)))(*state, *(x[n] for x in scanned))
        state, row = results[: len(state)], results[len(state) :]
        rows.append(row)
    return state, _stacked(rows, body, skipped=len(state))


def _trace(tracer: LoopTracer, body: Subgraph, *inputs: Array) -> list[Array] | None:
    """The body's outputs, or None if it reads back a value that differs between iterations."""
    with suppress(UntraceableError), tracer.active():
        return body.at(tracer.iteration)(*inputs)
    return None


def _are_alike(following: Sequence[Array], carried: Sequence[Array]) -> bool:
    return [(x.shape, x.dtype) for x in following] == [(x.shape, x.dtype) for x in carried]


def _flipped(sequences: Sequence[Array], directions: Shape) -> list[Array]:
    """Reverses each sequence whose direction is 1."""
    flags = directions or (0,) * len(sequences)
    return [gc.flip(x, 0) if flag else x for x, flag in zip(sequences, flags, strict=True)]


def _stacked(rows: Sequence[Sequence[Array]], body: Subgraph, skipped: int) -> list[Array]:
    """Each column of `rows` as one tensor. They are the body's outputs after the `skipped` ones."""
    if rows:
        return [gc.stack(column) for column in zip(*rows, strict=True)]
    empty = []
    for output in body.graph.outputs[skipped:]:
        if output.dtype is None:
            raise ModelError(f"runs no iteration, so its body must give the type of {output}")
        extents = [n if isinstance(n, int) else 0 for n in output.shape or ()]
        empty.append(gc.zeros((0, *extents), output.dtype))
    return empty
