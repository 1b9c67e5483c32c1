"""`gcops verify` reaches the fast paths."""

import numpy as np
import pytest
from planning import built_in_shaders, planning_only

from gcops.core import tuning
from gcops.core.capabilities import FEATURES, Capabilities
from gcops.core.dtypes import FLOAT16, FLOAT32
from gcops.ops.linalg import tiles
from gcops.testing.cases import all_cases
from gcops.testing.compare import assert_same
from gcops.testing.large_cases import large_cases
from gcops.testing.program_cases import program_cases

LARGE_GPU = {
    "tuning": tuning.GPU,
    "compute_units": 132,
    "features": FEATURES,
    "shared_bytes": 48 << 10,
    "subgroup_size": 32,
    "matrix_shapes": frozenset({(16, 16, 16)}),
    "bfloat16_matrix_shapes": frozenset({(16, 16, 16)}),
}


@pytest.fixture
def planned(device):
    with planning_only(device) as steps:
        yield steps


@pytest.mark.extended
def test_a_large_gpus_cases_reach_every_shader(device, planned, monkeypatch):
    monkeypatch.setattr(device, "capabilities", Capabilities(**LARGE_GPU))
    cases = [*all_cases(), *program_cases(), *large_cases(device.capabilities)]
    planned.clear()  # of the cases that were only considered
    for case in cases:
        case.run(device)
    # Attention takes VK_KHR_cooperative_matrix only where NVIDIA's extension is missing.
    device.capabilities = Capabilities(
        **LARGE_GPU | {"features": FEATURES - {"cooperative_matrix2"}}
    )
    device._executables.clear()
    for case in large_cases(device.capabilities, functions={"attention"}):
        case.run(device)

    assert {step.shader.name for step in planned} == built_in_shaders()


@pytest.mark.extended
@pytest.mark.parametrize(
    "gpu",
    [
        Capabilities(**LARGE_GPU),
        Capabilities(tuning=tuning.INTEL, compute_units=12),
        Capabilities(tuning=tuning.MOBILE, compute_units=12),
    ],
    ids=["large", "integrated", "mobile"],
)
def test_the_cases_reach_each_tile_that_a_gpu_chooses(gpu, rng):
    def chosen(rows, k, columns, dtype):
        problem = tiles.Problem(1, rows, columns, k, dtype)
        return dtype, tiles.choose(problem, gpu)[0].name

    matrices = [case.arguments for case in large_cases(gpu, functions={"matmul"})]
    reached = {chosen(*a.shape, b.shape[1], a.dtype) for a, b in matrices if a.ndim == 2}
    sizes = (8 * np.exp2(rng.uniform(0, 9, (300, 3))).astype(int)).tolist()
    assert {chosen(*size, dtype) for size in sizes for dtype in (FLOAT32, FLOAT16)} <= reached


def test_a_functions_cases_do_not_depend_on_the_others():
    device = Capabilities(compute_units=4)
    alone = list(large_cases(device, 3, {"sum"}))
    among = [x for x in large_cases(device, 3, {"argmax", "sum"}) if x.function == "sum"]
    assert len(alone) > 1
    for ours, theirs in zip(alone, among, strict=True):
        assert_same(ours.arguments[0], theirs.arguments[0])


def check(case, device):
    for got, want in zip(case.run(device), case.expected(), strict=True):
        assert_same(got, want, case.tolerance)


@pytest.mark.extended
@pytest.mark.parametrize("case", list(program_cases()), ids=str)
def test_program_case(case, device):
    check(case, device)


@pytest.mark.slow
def test_large_cases_under_a_gpus_plans(device, pretend):
    # lavapipe takes a minute to compile a program on cooperative matrices.
    pretend(tuning=tuning.GPU, compute_units=4, without="cooperative_matrix")
    for case in (*program_cases(), *large_cases(device.capabilities)):
        check(case, device)
