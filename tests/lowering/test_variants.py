"""What a plan asks of a device: never more than it has."""

from dataclasses import replace

import numpy as np
import pytest

import gcops as gc
from gcops.core.capabilities import FEATURES, Capabilities
from gcops.core.tensor_info import dense_info
from gcops.lowering.ir import dispatches
from gcops.lowering.plan import lower
from gcops.spirv.opcodes import ExecutionMode, Op
from gcops.spirv.requirements import requirements_of
from gcops.spirv.shader import INSTALLED, Shader

GPU = Capabilities()
SMALLEST = replace(GPU, invocations=128, workgroup=(128, 128, 64), shared_bytes=16384)
ROW_OPERATORS = [gc.ops.Sum(1), gc.ops.Softmax(1), gc.ops.Argmax(1), gc.ops.TopK(5)]


def planned(op, device, dtype="float32", shape=(64, 768)):
    return list(dispatches(lower(op, [dense_info(shape, np.dtype(dtype))], None, device).steps))


def needs(step):
    return requirements_of(step.shader, step.specialization)


@pytest.mark.parametrize("op", ROW_OPERATORS, ids=lambda op: op.name)
def test_a_shader_that_uses_subgroups_requires_their_size(op):
    for step in planned(op, replace(GPU, subgroup_size=16)):
        assert ("subgroups" in needs(step).features, step.subgroup_size) == (True, 16)


@pytest.mark.parametrize("op", ROW_OPERATORS, ids=lambda op: op.name)
@pytest.mark.parametrize(
    "device",
    [
        replace(GPU, features=GPU.features - {"subgroup_size_control"}),
        replace(GPU, subgroup_size=4, workgroup_subgroups=4),
    ],
    ids=["no size control", "too many subgroups"],
)
def test_where_the_size_cannot_be_required_no_shader_uses_subgroups(op, device):
    for step in planned(op, device):
        assert ("subgroups" in needs(step).features, step.subgroup_size) == (False, 0)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [(gc.ops.Sort(), "int64"), (gc.ops.TopK(2000), "float32"), (gc.ops.TopK(2000), "int64")],
    ids=str,
)
def test_sorting_takes_smaller_kernels_on_a_small_device(op, dtype):
    def most_shared(device):
        return max(needs(x).shared_bytes for x in planned(op, device, dtype, (2, 50_000)))

    assert most_shared(SMALLEST) <= SMALLEST.shared_bytes < most_shared(GPU)


def test_a_kernel_past_a_limit_is_refused():
    with pytest.raises(gc.LimitError, match=r"exp: .* 6 storage buffers, and the limit is 4"):
        planned(gc.ops.Exp(), replace(GPU, bindings=4))


@pytest.mark.parametrize(("dtype", "widths"), [("float32", [32]), ("float64", [32, 64])])
def test_nan_is_preserved_in_the_widths_that_a_device_offers(dtype, widths):
    def preserved(device):
        (step,) = planned(gc.ops.Exp(), device, dtype)
        modes = step.shader.module.others[Op.EXECUTION_MODE]
        return [x[2] for x in modes if x[1] == ExecutionMode.SIGNED_ZERO_INF_NAN_PRESERVE]

    assert preserved(replace(GPU, nan_widths=(16, 32, 64))) == widths
    assert preserved(GPU) == []


@pytest.mark.extended
def test_plans_check_every_feature_that_a_built_in_shader_needs():
    for file in (INSTALLED / "spirv").rglob("*.spv"):
        features = requirements_of(Shader(file.name, file.read_bytes())).features
        unchecked = features - FEATURES - {"storage8", "storage16"}
        if "cooperative_matrix" in features:
            unchecked -= {"memory_model", "vulkan1.3"}  # discovery offers it only with these
            unchecked -= {"bfloat16", "bfloat16_cooperative_matrix"}  # likewise their matrix shapes
        assert not unchecked, file.name
