"""Dispatches shaders/elementwise/dynamic_quantize.comp."""

from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dims import upper_bound
from gcops.core.dtypes import FLOAT32
from gcops.core.shapes import ceil_div, next_power_of_two
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan

FEW_ELEMENTS = 1 << 14  # one launch serves all symbolic sizes up to here
MAX_THREADS = 1024
MAX_LOADS = 8  # that a thread issues at a time
MAX_REPEATS = 32  # workgroups that each read the whole tensor; more would saturate the cache
MIN_WORKERS = 128
MAX_ITERATIONS = 256  # for each thread, which stays within lavapipe's loop limit


class Launch(NamedTuple):
    groups: int
    threads: int
    workers: int  # those of the threads that go on to quantize
    loads: int


def _in_one_dispatch(device: Capabilities, vectors: int) -> Launch | None:
    """Each workgroup finds the range for itself, if that takes less time than a barrier."""
    threads = min(MAX_THREADS, device.max_threads)
    if vectors > threads * device.tuning.repeated_range_loads:
        return None
    threads = min(max(next_power_of_two(ceil_div(vectors, 4)), MIN_WORKERS), threads)
    workers = min(max(next_power_of_two(ceil_div(vectors, MAX_REPEATS)), MIN_WORKERS), threads)
    loads = ceil_div(vectors, threads)
    batches = ceil_div(loads, MAX_LOADS)
    return Launch(ceil_div(vectors, workers), threads, workers, ceil_div(loads, batches))


def _in_two_dispatches(device: Capabilities, vectors: int) -> Launch:
    tuning = device.tuning
    threads = min(tuning.reduction_threads, device.max_threads)
    threads = threads if tuning.workgroup_reductions else max(device.subgroup_size, 4)
    to_fill = min(ceil_div(vectors, threads), 4 * device.compute_units)
    groups = max(to_fill, ceil_div(vectors, threads * MAX_ITERATIONS))
    loads = min(ceil_div(vectors, groups * threads), tuning.reduction_loads)
    return Launch(groups, threads, threads, loads)


def dynamic_quantize(plan: Plan, x: View, y: View, scale: View, zero_point: View) -> None:
    """All four are contiguous."""
    device, vectors = plan.capabilities, ceil_div(upper_bound(x.size, FEW_ELEMENTS), 4)
    alone = _in_one_dispatch(device, vectors)
    launch = alone or _in_two_dispatches(device, vectors)

    def dispatch(tensors: dict[str, View], extremes: View, name: str) -> None:
        plan.dispatch(
            "elementwise/dynamic_quantize",
            {**tensors, "extremes": extremes},
            name=name,
            groups=launch.groups,
            variant={"NARROW": "NATIVE" if "narrow_storage" in device.features else "PACKED"},
            constants={
                "THREADS": launch.threads,
                "WORKERS": launch.workers,
                "LOADS": launch.loads if extremes is x else 1,
                "PARTIAL": "y" not in tensors,
            },
            push={"x_count": x.size, "extremes_count": extremes.size, "groups": launch.groups},
        )

    extremes = x
    if not alone and launch.groups > 1:
        extremes = plan.empty((2 * launch.groups,), FLOAT32)
        dispatch({"partial_extremes": extremes}, x, f"{plan.name}.range")
    dispatch({"x": x, "y": y, "scale": scale, "zero_point": zero_point}, extremes, plan.name)
