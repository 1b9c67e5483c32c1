"""The constants of the cost model by which GEMM tiles are chosen. `gcops tune` refits them."""

from dataclasses import dataclass
from typing import NamedTuple


class TileCost(NamedTuple):
    """Microseconds."""

    compute: float  # how long one iteration of one workgroup's K loop occupies a compute unit
    latency: float  # in each iteration, for all the workgroups that share the unit at one time
    overhead: float  # one workgroup's prologue and epilogue
    launch: float = 0  # once in a dispatch


class ReductionCost(NamedTuple):
    """Microseconds, for the pass that adds the partial sums of split-K."""

    launch: float
    per_split: float
    per_byte: float  # of the partial sums, on one compute unit


BUILT_IN_REDUCTION = ReductionCost(launch=3.1, per_split=0.03, per_byte=1 / 30_000)


@dataclass(frozen=True)
class GemmModel:
    """By default, each tile has its built-in cost, which was fitted on an H100."""

    tiles: tuple[tuple[str, TileCost], ...] = ()  # as measured, by name; then no other is chosen
    wrong: tuple[str, ...] = ()  # tiles that this device got wrong, or could not build
    reduction: ReductionCost = BUILT_IN_REDUCTION
    compute_units: int = 0  # that the costs were fitted with; 0 takes the device's


BUILT_IN_MODEL = GemmModel()
