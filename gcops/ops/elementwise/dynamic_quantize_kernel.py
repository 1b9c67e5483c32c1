"""Dispatches shaders/elementwise/dynamic_quantize.comp."""

from gcops.core.dims import upper_bound
from gcops.core.dtypes import FLOAT32
from gcops.core.shapes import ceil_div, next_power_of_two
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan

FEW_ELEMENTS = 1 << 16  # one launch serves all symbolic sizes up to here
MAX_THREADS = 1024
MAX_ITERATIONS = 256  # for each thread, which stays within lavapipe's loop limit


def dynamic_quantize(plan: Plan, x: View, y: View, scale: View, zero_point: View) -> None:
    """All four are contiguous."""
    device, tuning = plan.capabilities, plan.tuning
    most = upper_bound(x.size, FEW_ELEMENTS)
    vectors = ceil_div(most, 4)
    threads = device.subgroup_size
    if tuning.workgroup_reductions:
        threads = min(max(next_power_of_two(vectors), threads), MAX_THREADS, device.max_threads)
    to_fill = min(ceil_div(vectors, threads), 2 * device.compute_units)
    groups = max(to_fill, ceil_div(vectors, threads * MAX_ITERATIONS))

    def dispatch(tensors: dict[str, View], extremes: View, name: str) -> None:
        plan.dispatch(
            "elementwise/dynamic_quantize",
            {**tensors, "extremes": extremes},
            name=name,
            groups=groups,
            variant={"NARROW": "NATIVE" if "narrow_storage" in device.features else "PACKED"},
            constants={
                "THREADS": threads,
                "THREADS_PER_ROW": threads,
                "LOADS": tuning.reduction_loads,
                "PARTIAL": "y" not in tensors,
            },
            push={"x_count": x.size, "extremes_count": extremes.size, "groups": groups},
        )

    extremes = x
    if groups > 1 and vectors > threads * tuning.repeated_range_loads:
        extremes = plan.empty((2 * groups,), FLOAT32)
        dispatch({"partial_extremes": extremes}, x, f"{plan.name}.range")
    dispatch({"x": x, "y": y, "scale": scale, "zero_point": zero_point}, extremes, plan.name)
