"""If, Loop and Scan. They unroll as they are traced. A data-dependent condition is read back."""

from collections.abc import Sequence

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.constant import Constant
from gcops.core.errors import LimitError, ModelError, ShapeError
from gcops.core.shapes import Shape, as_axis
from gcops.onnx.interpreter import Subgraph
from gcops.onnx.registry import converter, number
from gcops.ops.movement.views import move_axis

MAX_ITERATIONS = 20_000


@converter("If")
def if_(condition: Array, *, then_branch: Subgraph, else_branch: Subgraph) -> list[Array]:
    return then_branch() if condition else else_branch()


@converter("Loop")
def loop(
    count: Array | None = None, condition: Array | None = None, *carried: Array, body: Subgraph
) -> list[Array]:
    most = None if count is None else number(count)
    if condition is None:
        _check_iterations(MAX_ITERATIONS + 1 if most is None else most)
    keep_going = Constant(True) if condition is None else condition
    state, rows = list(carried), list[list[Array]]()
    while (most is None or len(rows) < most) and (condition is None or keep_going):
        _check_iterations(len(rows) + 1)
        keep_going, *state = body(Constant(np.int64(len(rows))), keep_going, *state)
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
        scanned[n] = move_axis(scanned[n], as_axis("scan", axis, scanned[n].ndim), 0)
    state, stacks = _scan(body, state, _flipped(scanned, scan_input_directions))
    stacks = _flipped(stacks, scan_output_directions)
    for n, axis in enumerate(scan_output_axes):
        stacks[n] = move_axis(stacks[n], 0, as_axis("scan", axis, stacks[n].ndim))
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
        last, stacks = _scan(body, [x[row] for x in state], parts)
        padded = (gc.pad(x, [(0, longest - len(x))] + [(0, 0)] * (x.ndim - 1)) for x in stacks)
        rows.append([*last, *padded])
    return _stacked(rows, body, skipped=0)


def _scan(
    body: Subgraph, state: list[Array], scanned: Sequence[Array]
) -> tuple[list[Array], list[Array]]:
    if len({len(x) for x in scanned}) > 1:
        raise ShapeError(f"needs sequences of one length, got {[len(x) for x in scanned]}")
    _check_iterations(len(scanned[0]))
    rows = []
    for items in zip(*scanned, strict=True):
        results = body(*state, *items)
        state, row = results[: len(state)], results[len(state) :]
        rows.append(row)
    return state, _stacked(rows, body, skipped=len(state))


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


def _check_iterations(count: int) -> None:
    if count > MAX_ITERATIONS:
        raise LimitError(f"a loop is unrolled, so it runs at most {MAX_ITERATIONS:,} iterations")
