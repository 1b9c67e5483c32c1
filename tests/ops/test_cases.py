"""The case tables, which `gcops verify` runs too."""

import pytest

from gcops.core.tuning import GPU
from gcops.ops.registry import FUNCTIONS
from gcops.testing.cases import all_cases
from gcops.testing.compare import assert_same

CASES = list(all_cases())


@pytest.mark.parametrize("case", CASES, ids=str)
def test_case(case, device):
    for got, want in zip(case.run(device), case.expected(), strict=True):
        assert_same(got, want, case.tolerance)


@pytest.mark.extended
@pytest.mark.parametrize("case", CASES, ids=str)
def test_case_under_a_gpus_plans(case, device, pretend):
    pretend(tuning=GPU, compute_units=64)
    test_case(case, device)


def test_every_function_has_a_case():
    # Every case uses asarray, and empty has no values to compare.
    assert set(FUNCTIONS) - {case.function for case in CASES} == {"asarray", "empty", "empty_like"}
