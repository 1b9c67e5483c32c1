"""Lines: the runs of elements that are reduced, scanned or normalized, and their teams of threads.

shaders/include/team.glsl is the other half.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gcops.core.capabilities import MAX_BINDING_BYTES, Capabilities
from gcops.core.shapes import Shape, ceil_div, next_power_of_two
from gcops.lowering.copy import merged
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan

MAX_MERGED_RANK = 4

WIDEST_COLUMNS = 32
NARROWEST_COLUMNS = 8  # fewer would use only a part of each memory transaction
LONGEST_NARROWED_LINE = 1024  # longer ones are better cut into parts
GROUPS_TO_FILL_A_UNIT = 2  # with fewer for each compute unit, teams grow and columns narrow
GROUPS_TO_SATURATE_A_UNIT = 16  # with fewer, long lines are cut into parts
MOST_STEPS_IN_A_PART = 1024  # bounds the rounding error, and stays within lavapipe's loop limit


class Lines(NamedTuple):
    """One operand's axes, merged: those that lead from line to line, and those along a line."""

    across: View
    along: View

    @property
    def whole(self) -> View:
        across, along = self.across.info, self.along.info
        info = across.strided(across.shape + along.shape, across.strides + along.strides)
        return self.across.seen_as(info)

    @property
    def side_by_side(self) -> bool:
        """Whether the next line is nearer in memory than a line's next element."""
        if self.across.size == 1 or self.along.size == 1:
            return self.across.size > 1
        return 0 < abs(self.across.strides[-1]) < abs(self.along.strides[-1])

    @property
    def starts_aligned(self) -> bool:
        """Whether lines are contiguous, and start where four elements can be accessed at once."""
        return self.along.rows_aligned(4) and _keeps_alignment(self.across)

    @property
    def quads_along(self) -> bool:
        return self.starts_aligned and self.along.shape[-1] % 4 == 0

    @property
    def quads_across(self) -> bool:
        return Lines(self.along, self.across).quads_along


def _keeps_alignment(view: View) -> bool:
    return view.size == 1 or all(stride % 4 == 0 for stride in view.strides)


def lines_of(views: Sequence[View], axes: Shape) -> list[Lines]:
    """The lines along `axes` of views of one shape, in the memory order of the last."""
    others = [axis for axis in range(views[-1].ndim) if axis not in axes]
    across = merged([view.permuted(others) for view in views])
    along = merged([view.permuted(axes) for view in views])
    return list(map(Lines, across, along))


def oversized_axis(plan: Plan, *views: View) -> int | None:
    """The axis to halve, if one of `views` is too large for a binding or for 32-bit counts."""
    for view in views:
        if not plan.fits(view) or view.size > MAX_BINDING_BYTES:
            return next(axis for axis in view.info.memory_order if view.shape[axis] > 1)
    return None


class Teams(NamedTuple):
    """`size` threads share a line, `columns` teams are interleaved, a workgroup has `threads`."""

    size: int
    columns: int
    threads: int

    @property
    def constants(self) -> dict[str, int]:
        return {"TEAM": self.size, "COLUMNS": self.columns, "THREADS": self.threads}

    def groups(self, teams: int) -> int:
        return ceil_div(teams * self.size, self.threads)


def share_out(
    device: Capabilities, lines: int, units: int, side_by_side: bool, batch: int
) -> tuple[Teams, int]:
    """Teams for lines of `units`, and the units in each part of a line: all, unless that is slow.

    A thread takes `batch` units at a time.
    """
    if not device.tuning.workgroup_reductions:
        # One subgroup needs no barriers, which are slow here.
        teams = Teams(
            1 if side_by_side else device.subgroup_size, 1, device.tuning.reduction_threads
        )
    else:
        teams = _gpu_teams(device, lines, units, side_by_side, batch)
    steps = ceil_div(units, teams.size)
    wanted = device.compute_units * GROUPS_TO_SATURATE_A_UNIT // teams.groups(lines)
    worthwhile = steps // device.tuning.reduction_min_iterations
    parts = max(min(wanted, worthwhile), ceil_div(steps, MOST_STEPS_IN_A_PART))
    return teams, ceil_div(steps, parts * batch) * batch * teams.size


def _gpu_teams(
    device: Capabilities, lines: int, units: int, side_by_side: bool, batch: int
) -> Teams:
    threads = min(device.tuning.reduction_threads, device.invocations)
    enough = device.compute_units * GROUPS_TO_FILL_A_UNIT * threads
    columns = min(next_power_of_two(lines), WIDEST_COLUMNS) if side_by_side else 1
    size = min(next_power_of_two(ceil_div(units, batch)), threads // columns)
    while size < units and lines * size < enough:
        if size * columns == threads:
            if columns <= NARROWEST_COLUMNS or units > LONGEST_NARROWED_LINE:
                break
            columns //= 2
        size *= 2
    return Teams(size, columns if size > 1 else 1, threads)
