"""Operators on drivers with few lanes, few threads, little shared memory and few types."""

import json
import re

import pytest
from small_devices import FAMILIES

ROW_CASES = """[
    case
    for family in ("reduction", "nn", "sorting")
    for case in cases_of(family)
    if case.function in ("sum", "softmax", "layer_norm", "cumulative_sum", "argmax", "top_k")
    and case.arguments[0].dtype == np.float32
    and "float64" not in str(case)
]"""


def script(chosen, prelude="plan_for_the_smallest_gpu()"):
    lines = "import json", "from small_devices import *", prelude
    return "\n".join([*lines, f"print(json.dumps(outcomes({chosen})))"])


@pytest.fixture
def on_lavapipe(python, pytestconfig):
    def run(code, lanes, disable=""):
        variables = {"LP_NATIVE_VECTOR_WIDTH": str(32 * lanes), "GCOPS_DISABLE": disable}
        tests = str(pytestconfig.rootpath / "tests")
        printed = python(code, timeout=900, GCOPS_DEVICE="lavapipe", PYTHONPATH=tests, **variables)
        return json.loads(printed)

    return run


def only_64_bit_kernels(refused):
    pattern = r"(float64|complex128) needs|(matmul|max_pool): .* 'int64'"
    return all(re.search(pattern, message) for message in refused)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_sample_on_swiftshader(family, python_on):
    """It takes seconds to compile a kernel. It has subgroups of 4, and only 32-bit types."""
    printed = python_on("swiftshader", script(f"cases_of('{family}', most=4)"))
    matches, refused, wrong = json.loads(printed)
    assert wrong == []
    assert only_64_bit_kernels(refused)
    assert matches >= 2


@pytest.mark.parametrize("disable", ["", "narrow_storage,int64,float64"])
def test_every_case_with_subgroups_of_4(disable, on_lavapipe):
    every_case = "[case for family in FAMILIES for case in cases_of(family)]"
    prelude = (
        "plan_for_the_smallest_gpu(); assert gc.default_device().capabilities.subgroup_size == 4"
    )
    matches, refused, wrong = on_lavapipe(script(every_case, prelude), 4, disable)
    assert wrong == []
    assert only_64_bit_kernels(refused) if disable else refused == []
    assert matches > 700


def test_a_driver_that_runs_fewer_lanes_than_it_reports(on_lavapipe):
    """Asked for 32 lanes, lavapipe reports them and runs 16, as Intel's driver does unasked."""
    crashing = "int64,float64,cooperative_matrix"  # lavapipe itself, at this width
    matches, refused, wrong = on_lavapipe(
        script(ROW_CASES), 32, f"{crashing},subgroup_size_control"
    )
    assert (refused, wrong) == ([], [])
    assert matches > 20

    # It also claims to keep a required size. Believed, it shows what these kernels depend on.
    assert on_lavapipe(script(ROW_CASES), 32, crashing)[2]


@pytest.mark.parametrize(("target", "size"), [("iris-xe", 16), ("adreno-740", 64), ("m1", 32)])
def test_a_compiler_keeps_the_subgroup_size_that_a_pipeline_requires(target, size, python_on):
    printed = python_on(
        target,
        """
        import json
        from gcops.core.tensor_info import dense_info
        from gcops.lowering.ir import dispatches
        from gcops.lowering.plan import lower
        from gcops.runtime.statistics import pipeline_statistics

        device, ops = gc.default_device(), gc.ops
        x = dense_info((64, 768), np.dtype("float32"))
        sizes = []
        for op in ops.Sum(1), ops.Softmax(1), ops.CumulativeSum(1), ops.Argmax(1), ops.TopK(5):
            for step in dispatches(lower(op, [x], None, device.capabilities).steps):
                pipeline = step.shader, step.specialization, step.subgroup_size
                sizes += step.subgroup_size, pipeline_statistics(device, *pipeline).subgroup_size
        print(json.dumps(sizes))
        """,
    )
    assert set(json.loads(printed)) == {size}
