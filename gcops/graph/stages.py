"""A program's segments, as a tree that branches on the values read back between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gcops.core.array import Array
from gcops.core.cache import LruCache
from gcops.core.dtypes import NumpyArray
from gcops.core.tensor_info import TensorInfo
from gcops.graph.segment import Segment

MOST_BRANCHES = 8


@dataclass(eq=False)
class Stage:
    """A segment, and where its tensors stand among a run's numbered registers."""

    segment: Segment
    captured: dict[int, Array]  # Tensors that the function closes over
    reads: list[int]
    writes: list[int]
    drops: list[int] = field(default_factory=list)
    guard: int | None = None  # the register whose values choose the next stage
    result: Any = None  # in the last stage: the function's result, with positions for tensors
    branches: LruCache[bytes, Stage] = field(default_factory=lambda: LruCache(MOST_BRANCHES))

    @property
    def output_infos(self) -> list[TensorInfo]:
        return [info for _, info in self.segment.executable.schedule.results]


class Run:
    """One call's progress. Where the tree ends, tracing carries on from here."""

    def __init__(self, inputs: Sequence[Array], rehearsal: bool = False) -> None:
        self.inputs = inputs
        self.rehearsal = rehearsal  # on examples, so the caller's Tensors must stay as they are
        self.registers = dict(enumerate(inputs))
        self.done: list[tuple[Stage, NumpyArray]] = []  # each with its guard's values

    def arguments(self, stage: Stage) -> list[Array]:
        self.registers.update(stage.captured)
        return [self.registers[n] for n in stage.reads]

    def advance(self, stage: Stage) -> Stage | None:
        """Runs a stage that has a guard, and returns the next one if it is known."""
        assert stage.guard is not None
        results = stage.segment.run(self.arguments(stage))
        self.registers.update(zip(stage.writes, results, strict=True))
        values = self.registers[stage.guard].numpy()
        for register in stage.drops:
            del self.registers[register]
        self.done.append((stage, values))
        return stage.branches.get(values.tobytes())
