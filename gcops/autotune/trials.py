"""Runs one GEMM on one tile: to check its result, or to time it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gcops.autotune.fit import Sample
from gcops.core.array import HostArray
from gcops.core.dtypes import DType, NumpyArray
from gcops.core.gemm_model import GemmModel
from gcops.core.shapes import Shape
from gcops.core.tensor_info import dense_info
from gcops.lowering.ir import dispatches
from gcops.lowering.plan import Plan, lower
from gcops.lowering.schedule import schedule
from gcops.ops.linalg.blockings import COOPMAT_SHADER, TILED_SHADER, VECTOR_HALVES, Tile
from gcops.ops.linalg.epilogue import Epilogue
from gcops.ops.linalg.gemm_kernel import GemmOperands, dispatch_tiles
from gcops.ops.linalg.matmul import reference_matmul
from gcops.ops.linalg.tiles import Problem, split_options
from gcops.ops.nn.conv import Conv
from gcops.runtime.device import Device
from gcops.runtime.replay import Replay
from gcops.runtime.statistics import pipeline_statistics
from gcops.runtime.tensor import Tensor, to_device

SHORTEST_TIME = 0.1  # microseconds; a coarse clock may give 0


def matrix_problem(
    rows: int, columns: int, k: int, dtype: DType, column_major_b: bool = False
) -> Problem:
    """Of dense matrices, whose `columns` and `k` are whole vectors."""
    return Problem(1, rows, columns, k, dtype, column_major_b)


class Check(NamedTuple):
    """A plan on one tile, its inputs, and NumPy's result."""

    replay: Replay
    inputs: list[NumpyArray]
    expected: NumpyArray


class Trials:
    def __init__(self, device: Device) -> None:
        self.device = device
        self._rng = np.random.default_rng(0)
        self._operands: dict[DType, Tensor] = {}

    def time(
        self, problem: Problem, tile: Tile, splits: int, repeats: int = 3, warm_up: bool = False
    ) -> Sample:
        operand = self._operand(problem.k * max(problem.rows, problem.columns), problem.dtype)
        replay = self._matmul(problem, tile, splits)
        seconds = replay.time_dispatches([operand, operand], (), repeats, warm_up)
        return Sample(problem, tile, splits, *(max(x * 1e6, SHORTEST_TIME) for x in seconds))

    def checks(self, tile: Tile, dtype: DType, column_major_b: bool) -> list[Check]:
        """Builds the pipelines. The last check's has the most to keep in registers."""
        # Whole tiles and partial ones, along every axis.
        rows = tile.rows + 5 if tile.rows > 4 else tile.rows
        k = 3 * tile.k + VECTOR_HALVES
        problem = matrix_problem(rows, tile.columns + VECTOR_HALVES, k, dtype, column_major_b)
        checks = []
        for splits in split_options(problem, tile, self.device.capabilities)[:2]:
            a, b = self._values((rows, k), dtype), self._values((k, problem.columns), dtype)
            inputs = [a, b.T.copy() if column_major_b else b]
            replay = self._matmul(problem, tile, splits)
            checks.append(Check(replay, inputs, reference_matmul(a, b)))
        if tile.shader in (TILED_SHADER, COOPMAT_SHADER):
            checks.append(self._convolution(tile, dtype))
        return checks

    def passes(self, check: Check) -> bool:
        (result,) = check.replay.run([self._upload(x) for x in check.inputs])
        return np.array_equal(result.numpy().reshape(check.expected.shape), check.expected)

    def spills(self, check: Check) -> int:
        """0 also where the driver doesn't say."""
        if "pipeline_statistics" not in self.device.info.features:
            return 0
        steps = dispatches(check.replay.schedule.steps)
        gemm = next(step for step in steps if step.flops)
        pipeline = gemm.shader, gemm.specialization, gemm.subgroup_size
        return pipeline_statistics(self.device, *pipeline).spills or 0

    def _matmul(self, problem: Problem, tile: Tile, splits: int) -> Replay:
        rows, columns, k, dtype = problem.rows, problem.columns, problem.k, problem.dtype
        plan = Plan(self.device.capabilities)
        plan.name = "matmul"
        order = (0, 1, 3, 2) if problem.column_major_b else (0, 1, 2, 3)
        a = plan.external(dense_info((1, 1, rows, k), dtype))
        b = plan.external(dense_info((1, 1, k, columns), dtype).stored_in_order(order))
        c = plan.empty((1, 1, rows, columns), dtype)
        dispatch_tiles(plan, GemmOperands(a, b, c, Epilogue()), problem, tile, splits)
        return Replay(self.device, schedule(plan.steps, plan.externals, [c]))

    def _convolution(self, tile: Tile, dtype: DType) -> Check:
        """With padding, a bias and no aligned operand, which all take other paths in the kernel."""
        capabilities, op = self.device.capabilities, Conv(pads=1)
        only_tile = replace(capabilities.tuning, gemm_model=GemmModel(((tile.name, tile.cost),)))
        inputs = [self._values(x, dtype) for x in ((1, 3, 13, 11), (37, 3, 3, 3), (37,))]
        infos = [dense_info(x.shape, dtype) for x in inputs]
        planned = lower(op, infos, None, replace(capabilities, tuning=only_tile))
        return Check(Replay(self.device, planned), inputs, op.reference(*inputs))

    def _values(self, shape: Shape, dtype: DType) -> NumpyArray:
        """Small integers, whose sums of products are exact in any order."""
        return self._rng.integers(-3, 4, shape).astype(dtype)

    def _operand(self, size: int, dtype: DType) -> Tensor:
        """One tensor's first elements are the operands of every timed shape."""
        if dtype not in self._operands or self._operands[dtype].size < size:
            values = self._rng.standard_normal(2**16).astype(dtype)
            self._operands[dtype] = self._upload(np.resize(values, size))
        return self._operands[dtype]

    def _upload(self, values: NumpyArray) -> Tensor:
        return to_device(HostArray(values), self.device)
