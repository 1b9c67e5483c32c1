"""gcops's own shaders under the sanitizer. `gcops verify --sanitize` runs all their cases."""

import dataclasses

import pytest
from planning import built_in_shaders, planning_only

import gcops as gc
from gcops.core.tuning import GPU
from gcops.testing.cases import all_cases
from gcops.testing.compare import assert_same
from gcops.testing.large_cases import large_cases
from gcops.testing.program_cases import program_cases

pytestmark = pytest.mark.extended

# Only GPUs run the others.
SHADERS = sorted(name for name in built_in_shaders() if not name.endswith(("coopmat2", "bfloat16")))


@pytest.fixture(scope="module")
def as_a_gpu():
    device = gc.Device(sanitize=True)
    device.capabilities = dataclasses.replace(device.capabilities, tuning=GPU)
    return device


@pytest.fixture(scope="module")
def case_for(as_a_gpu):
    """For each shader, the case that reaches it with the fewest dispatches."""
    cases = [*all_cases(), *program_cases(), *large_cases(as_a_gpu.capabilities)]
    reaching = {}
    with planning_only(as_a_gpu) as steps:
        for case in cases:
            steps.clear()
            case.run(as_a_gpu)
            for step in steps:
                reaching.setdefault(step.shader.name, []).append((len(steps), case))
    return {name: min(found, key=lambda x: x[0])[1] for name, found in reaching.items()}


@pytest.mark.parametrize("shader", SHADERS)
def test_it_has_no_finding(shader, as_a_gpu, case_for, caplog):
    if shader.endswith("coopmat") and "cooperative_matrix" not in as_a_gpu.capabilities.features:
        pytest.skip("this driver has no cooperative matrices")
    case = case_for[shader]
    for got, want in zip(case.run(as_a_gpu), case.expected(), strict=True):
        assert_same(got, want, case.tolerance)
    assert caplog.messages == []


@pytest.mark.parametrize("function", ["sqrt", "asin", "acosh", "log", "pow", "remainder"])
def test_a_function_outside_its_domain_is_no_undefined_arithmetic(function, as_a_gpu):
    case = next(x for x in all_cases() if x.function == function)
    for got, want in zip(case.run(as_a_gpu), case.expected(), strict=True):
        assert_same(got, want, case.tolerance)
