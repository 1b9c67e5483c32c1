"""Launch shapes for kernels that work on rows: reductions, scans, softmax and the norms.

A row is the elements along the reduced axes, at one position on the outer axes.
shaders/include/rows.glsl is the shaders' side of this module.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dims import CLASS_RATIO, is_dim, same, typical, upper_bound
from gcops.core.shapes import Shape, ceil_div, next_power_of_two
from gcops.lowering.copy import merged
from gcops.lowering.ir import View

MAX_MERGED_RANK = 4  # shaders hold a shape in a uvec4

MAX_INTERLEAVED_ROWS = 32
MIN_INTERLEAVED_ROWS = 8  # fewer would use only a part of each memory transaction
# A strided row up to this long gets more threads by interleaving fewer rows. Longer ones are split.
LONGEST_UNSPLIT_ROW = 1024
SHORTEST_RAGGED_ROW = 128  # in a shorter one, the edges cost more than vector loads save

# Where these are symbolic, one launch serves all rows up to this long, and up to this many of them.
SHORT_ROW = 256
FEW_ROWS = 4096

# Workgroups for each compute unit.
GROUPS_TO_FILL = 2  # with fewer, each row gets more threads
GROUPS_TO_SATURATE = 8  # with fewer, long rows are split into parts

# For each thread. This bounds the rounding error, and stays within lavapipe's loop limit.
MAX_ITERATIONS = 1024


class Rows(NamedTuple):
    """One operand as two views with merged axes: its outer axes, and its reduced axes."""

    outer: View
    reduced: View

    @property
    def whole(self) -> View:
        """The operand with its outer axes first."""
        outer, reduced = self.outer.info, self.reduced.info
        info = outer.strided(outer.shape + reduced.shape, outer.strides + reduced.strides)
        return self.outer.seen_as(info)

    @property
    def is_strided(self) -> bool:
        """Whether the next row is nearer in memory than a row's next element, as in column sums."""
        if self.outer.size == 1 or self.reduced.size == 1:
            return self.outer.size > 1
        return 0 < abs(self.outer.strides[-1]) < abs(self.reduced.strides[-1])

    @property
    def adjacent_rows(self) -> int:
        """How many rows lie side by side, as far as a workgroup can use that. 1 unless strided."""
        if not self.is_strided:
            return 1
        run = self.outer.shape[-1]
        is_short = self.outer.ndim > 1 and not is_dim(run) and run < MAX_INTERLEAVED_ROWS
        return next_power_of_two(run) if is_short else MAX_INTERLEAVED_ROWS

    @property
    def vectorizable(self) -> bool:
        """Whether each row divides into aligned vec4s."""
        return self.whole.vectorizable(4)

    @property
    def is_ragged(self) -> bool:
        """Whether each row is long and contiguous, and so has aligned vec4s between its edges."""
        length = self.reduced.size
        # The first class of symbolic lengths reaches down to 1.
        shortest = SHORT_ROW + 1 if is_dim(length) else SHORTEST_RAGGED_ROW
        is_contiguous = self.reduced.ndim == 1 and same(self.reduced.strides[0], 1)
        return is_contiguous and upper_bound(length, SHORT_ROW) >= shortest

    @property
    def outer_vectorizable(self) -> bool:
        """Whether a vec4 can hold one element from each of four neighbouring rows."""
        return Rows(self.reduced, self.outer).vectorizable


def rows_of(views: Sequence[View], axes: Shape) -> list[Rows]:
    """The rows along `axes` of views of one shape, in the memory order of the last view."""
    others = [axis for axis in range(views[-1].ndim) if axis not in axes]
    outer = merged([view.permuted(others) for view in views])
    reduced = merged([view.permuted(axes) for view in views])
    return list(map(Rows, outer, reduced))


class RowLaunch(NamedTuple):
    """How a workgroup's threads are assigned to rows. All three are powers of two."""

    threads_per_row: int
    interleaved_rows: int  # neighbouring threads take this many different rows, to coalesce loads
    workgroup_size: int

    @property
    def constants(self) -> dict[str, int]:
        return {
            "THREADS_PER_ROW": self.threads_per_row,
            "INTERLEAVED_ROWS": self.interleaved_rows,
            "THREADS": self.workgroup_size,
        }

    def groups(self, rows: int) -> int:
        return ceil_div(rows * self.threads_per_row, self.workgroup_size)


def choose_launch(
    device: Capabilities, rows: int, vectors: int, adjacent_rows: int, loads: int
) -> tuple[RowLaunch, int]:
    """The launch for `rows` rows of `vectors` vectors each, and the vectors in a part of a row.

    A vector is what one load brings: a vec4 or a single element. A thread issues `loads` at a time.
    A row is split into parts where there are too few rows to fill the device, or it is very long.
    """
    vectors = upper_bound(vectors, SHORT_ROW)
    rows = typical(rows, FEW_ROWS if vectors <= SHORT_ROW else CLASS_RATIO)
    if not device.tuning.workgroup_reductions:
        # One subgroup needs no barriers, which are slow on such a device.
        threads_per_row = 1 if adjacent_rows > 1 else device.subgroup_size
        launch = RowLaunch(threads_per_row, 1, device.tuning.reduction_threads)
    else:
        launch = _workgroup_launch(device, rows, vectors, adjacent_rows, loads)
    iterations = ceil_div(vectors, launch.threads_per_row)
    wanted = device.compute_units * GROUPS_TO_SATURATE // launch.groups(rows)
    worthwhile = iterations // device.tuning.reduction_min_iterations
    parts = max(min(wanted, worthwhile), ceil_div(iterations, MAX_ITERATIONS))
    return launch, ceil_div(iterations, parts * loads) * loads * launch.threads_per_row


def _workgroup_launch(
    device: Capabilities, rows: int, vectors: int, adjacent_rows: int, loads: int
) -> RowLaunch:
    """Gives each thread one batch of loads, then adds threads to each row to fill the device."""
    workgroup = min(device.tuning.reduction_threads, device.max_threads)
    enough = device.compute_units * GROUPS_TO_FILL * workgroup
    interleaved = min(next_power_of_two(rows), adjacent_rows)
    per_row = next_power_of_two(ceil_div(vectors, loads))
    if adjacent_rows == 1 and per_row > device.subgroup_size:
        per_row //= 2  # a second batch costs less than one more barrier
    per_row = min(per_row, workgroup // interleaved)
    while per_row < vectors and rows * per_row < enough:
        if per_row * interleaved == workgroup:
            if interleaved <= MIN_INTERLEAVED_ROWS or vectors > LONGEST_UNSPLIT_ROW:
                break
            interleaved //= 2
        per_row *= 2
    return RowLaunch(per_row, interleaved if per_row > 1 else 1, workgroup)
