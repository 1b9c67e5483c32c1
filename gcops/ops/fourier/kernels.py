"""Launches the FFT's kernels. A signal is a view of (batch..., points, 1 or 2 parts)."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from gcops.core.dims import divisible, hint, same
from gcops.core.dtypes import DType, bit_words, value_type
from gcops.core.shapes import Shape, ceil_div
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.fourier.factors import twiddles
from gcops.ops.fourier.workgroups import choose_workgroup

# In the order of shaders/fourier/signals.glsl, which describes them.
Form = Literal["plain", "packed real", "hermitian", "packed hermitian"]
FORMS: tuple[Form, ...] = "plain", "packed real", "hermitian", "packed hermitian"

MAX_BATCH_RANK = 3  # the kernels' fourth axis numbers columns
NO_COLUMN_AXIS = 4
SIGN_BIT = 1 << 31


class Source(NamedTuple):
    """A signal of `points`, and what is done to it as it loads."""

    view: View
    points: int
    form: Form = "plain"
    conjugated: bool = False
    window: View | None = None
    factors: View | None = None

    @property
    def needed(self) -> int:
        """The elements that make up the signal. Those that the view lacks are zeros."""
        return {
            "packed real": 2 * self.points,
            "hermitian": self.points // 2 + 1,
            "packed hermitian": self.points + 1,
        }.get(self.form, self.points)


class Target(NamedTuple):
    """Where bins go, and what is done to them first. Those that the view lacks are dropped."""

    view: View
    form: Form = "plain"  # "packed hermitian" for the spectrum of a packed real signal
    conjugated: bool = False
    scale: float = 1
    factors: View | None = None
    avoids_zero: bool = False


class _Axis(NamedTuple):
    extent: int
    source_stride: int
    target_stride: int
    is_column: bool = False


def is_strided(signal: View) -> bool:
    """Whether neighbours in memory belong to different signals."""
    step = abs(hint(signal.strides[-2]))
    axes = zip(signal.shape[:-2], signal.strides, strict=False)
    return any(hint(extent) > 1 and 0 < abs(hint(stride)) < step for extent, stride in axes)


def _steps(view: View, form: Form) -> Shape:
    step, part = view.strides[-2:]
    return (2 * step, step) if form == "packed real" else (step, part)


def _is_vectorized(view: View, form: Form, dtype: DType) -> bool:
    step, part = _steps(view, form)
    strides = (s for n, s in zip(view.shape[:-2], view.strides, strict=False) if not same(n, 1))
    has_pairs = divisible(view.shape[-2], 2) if form == "packed real" else view.shape[-1] == 2
    is_aligned = all(divisible(x, 2) for x in (view.info.offset, step, *strides))
    return has_pairs and is_aligned and same(part, 1) and view.dtype == dtype


def _axes(source: Source, target: Target, column: _Axis) -> list[_Axis]:
    """The axes that number rows. The innermost in the source comes first."""
    batch = map(_Axis, source.view.shape[:-2], source.view.strides, target.view.strides)
    axes = [axis for axis in (column, *batch) if not same(axis.extent, 1)]
    return sorted(axes, key=lambda x: abs(hint(x.source_stride)) or math.inf) or [_Axis(1, 0, 0)]


def _signal_arguments(
    source: Source, target: Target, axes: list[_Axis], dtype: DType
) -> tuple[dict[str, View | None], dict[str, Any], dict[str, Any]]:
    """The tensors, specialization constants and push constants of signals.glsl."""
    x, result = source.view, target.view
    columns = [n for n, axis in enumerate(axes) if axis.is_column]
    tensors = {
        "x": x,
        "window": source.window,
        "input_factors": source.factors,
        "result_factors": target.factors,
        "result": result,
    }
    constants = {
        "INPUT_FORM": FORMS.index(source.form),
        "REAL_INPUT": x.shape[-1] == 1,
        "REAL_RESULT": result.shape[-1] == 1 and target.form == "plain",
        "MIRRORED": target.form == "packed hermitian" and result.shape[-2] > source.points + 1,
        "PADDED": x.shape[-2] < source.needed,
        "SCALED": target.scale != 1,
        "WINDOWED": source.window is not None,
        "HAS_INPUT_FACTORS": source.factors is not None,
        "HAS_RESULT_FACTORS": target.factors is not None,
        "VECTORIZED_INPUT": _is_vectorized(x, source.form, dtype),
        "VECTORIZED_RESULT": _is_vectorized(result, target.form, dtype),
        "RANK": len(axes),
        "COLUMN_AXIS": columns[0] if columns else NO_COLUMN_AXIS,
        "AVOIDS_ZERO": target.avoids_zero,
    }
    push = {
        "shape": [axis.extent for axis in axes],
        "x_strides": [0 if axis.is_column else axis.source_stride for axis in axes],
        "result_strides": [0 if axis.is_column else axis.target_stride for axis in axes],
        "x_steps": _steps(x, source.form),
        "result_steps": _steps(result, target.form),
        "scale": bit_words(np.array(target.scale, dtype)),
        "rows": math.prod(axis.extent for axis in axes),
        "points": source.points,
        "samples": x.shape[-2],
        "bins": _bins(target),
        "input_sign": SIGN_BIT if source.conjugated else 0,
        "result_sign": SIGN_BIT if target.conjugated else 0,
    }
    return tensors, constants, push


def _bins(target: Target) -> int:
    return target.view.shape[-2] // (2 if target.form == "packed real" else 1)


def fft_pass(
    plan: Plan,
    source: Source,
    target: Target,
    passes: Shape,
    index: int,
    dtype: DType,
    kernel: View | None = None,
) -> None:
    """One of the `passes` of a transform, whose length is their product.

    With a `kernel`, it goes on to transform the product of that and the conjugated bins.
    """
    total, points, combined = math.prod(passes), passes[index], math.prod(passes[:index])
    columns, unpacks = total // points, target.form == "packed hermitian"
    source_step, target_step = (_steps(x.view, x.form)[0] for x in (source, target))
    column = _Axis(columns, source_step, target_step * (1 if index else points), is_column=True)
    axes = _axes(source, target, column)
    strided_input = 0 < abs(hint(axes[0].source_stride)) < abs(hint(source_step)) * columns
    strided_result = 0 < abs(hint(axes[0].target_stride)) < abs(hint(target_step)) * combined
    workgroup = choose_workgroup(
        plan.capabilities,
        points,
        dtype,
        strided_input=strided_input,
        strided_result=strided_result,
        shares_bins=unpacks or kernel is not None,
    )
    tensors, constants, push = _signal_arguments(source, target, axes, dtype)
    plan.dispatch(
        "fourier/fft",
        {
            **tensors,
            "twiddles": plan.constant(twiddles(workgroup.radices, dtype)),
            "kernel": kernel,
        },
        groups=ceil_div(push["rows"], workgroup.rows),
        loads=push["rows"] * points * sum(workgroup.radices),
        variant={"VALUE": value_type(dtype)},
        constants={
            **constants,
            **workgroup.constants,
            "STRIDED_INPUT": strided_input,
            "STRIDED_RESULT": strided_result,
            "LATER_PASS": index > 0,
            "UNPACKS": unpacks,
            "CONVOLVES": kernel is not None,
            "CROPPED": not unpacks and _bins(target) < total,
        },
        push={**push, "columns": columns, "combined": combined},
    )


def unpack_spectrum(plan: Plan, source: Source, target: Target, dtype: DType) -> None:
    """The spectrum of a real signal from `source`, that of its packed form."""
    steps = source.view.strides[-2], target.view.strides[-2]
    axes = _axes(source, target, _Axis(source.points // 2 + 1, *steps, is_column=True))
    tensors, constants, push = _signal_arguments(source, target, axes, dtype)
    plan.dispatch(
        "fourier/unpack_spectrum",
        tensors,
        threads=push["rows"],
        variant={"VALUE": value_type(dtype)},
        constants=constants,
        push={**push, "columns": 0, "combined": 0},
    )
