"""Launches shaders/nn/pool.comp."""

from gcops.core.dtypes import (
    bit_words,
    compute_dtype,
    value_type,
)
from gcops.core.shapes import Shape, ceil_div
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.nn.window import Window, xyz
from gcops.ops.reduction.launch import rows_of
from gcops.ops.reduction.reduce_kernel import (
    Combination,
    combination_code,
    identity_of,
)

MAX_SHARED_TAPS = 49  # in windows that share a thread, whose loop is unrolled


def _rows_per_thread(plan: Plan, window: Window, windows: int) -> int:
    """Several where small windows overlap by half, and are enough to fill the device."""
    shares_loads = (
        window.dilations == (1, 1)
        and 2 * window.strides[0] <= window.kernel[0]
        and window.taps <= MAX_SHARED_TAPS
    )
    return plan.items_to_fill(windows, plan.tuning.pool_rows) if shares_loads else 1


def dispatch_pool(
    plan: Plan, how: Combination, window: Window, constants: dict[str, bool], x: View, result: View
) -> None:
    channels, result_channels = (rows_of([view], (1,))[0] for view in (x, result))
    dtype = (x if "RETURNS_INDICES" in constants else result).dtype
    channels_last = channels.reduced.size > 1 and not channels.is_strided
    width = 4 if channels.vectorizable and "RETURNS_INDICES" not in constants else 1
    rows = (
        1
        if "RETURNS_INDICES" in constants
        else _rows_per_thread(plan, window, result.size // width)
    )
    threads, taps, iterations = result.size // width, window.taps, 1
    if rows == 1:
        iterations = ceil_div(taps, plan.tuning.pool_loads)
    else:
        images, _, height, columns = result.shape
        threads = images * (x.shape[1] // width) * ceil_div(height, rows) * columns
        taps += (rows - 1) * window.strides[0] * window.kernel[1]

    def strides(view: View) -> Shape:
        return *xyz(view.strides[2:]), view.strides[1]

    plan.dispatch(
        "nn/pool",
        {"x": x, "result": result},
        threads=threads,
        loads=threads * taps,
        variant={"VALUE": value_type(dtype)},
        constants={
            **window.constants(),
            **constants,
            "HOW": combination_code(how),
            "CHANNELS_LAST": channels_last,
            "WIDTH": width,
            "VEC4_RESULT": width == 4 and result_channels.vectorizable,
            "LOADS": ceil_div(taps, iterations),
            "ROWS": rows,
        },
        push={
            "x_strides": strides(x),
            "result_strides": strides(result),
            "x_image_stride": x.strides[0],
            "result_image_stride": result.strides[0],
            "size": xyz(window.extents),
            "padded_size": xyz(window.padded),
            "result_size": xyz(result.shape[2:]),
            "channel_vectors": x.shape[1] // width,
            "identity_bits": bit_words(identity_of(how, dtype).astype(compute_dtype(dtype))),
            "threads": threads,
        },
    )
