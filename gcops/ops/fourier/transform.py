"""The FFT of any length: one pass where a workgroup holds it, else several, else Bluestein's."""

import math
from typing import NamedTuple

import numpy as np

from gcops.core.dtypes import DType, compute_dtype
from gcops.core.errors import LimitError
from gcops.core.shapes import Shape, merge_axes
from gcops.core.tensor_info import dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import Part, split, stand_in
from gcops.ops.creation import fill
from gcops.ops.fourier.factors import chirps, convolution_length, passes_of
from gcops.ops.fourier.kernels import (
    MAX_BATCH_RANK,
    Form,
    Source,
    Target,
    fft_pass,
    is_strided,
    unpack_spectrum,
)
from gcops.ops.fourier.workgroups import capacity

MAX_POINTS = 1 << 28  # the kernels compute with four times an index


class Transform(NamedTuple):
    """Between views of (batch..., samples, parts), where a real signal has one part.

    A short input is padded with zeros and a long one cropped. A real result is made from the first
    half of a spectrum. The result of a real input may have just the first half.
    """

    points: int
    inverse: bool = False
    scale: float = 1
    # Exported models find a phase as atan(imaginary / real), which an exact 0 / 0 makes NaN. With
    # this, a real signal's bin that cancels keeps a rounding error, as it would in a direct sum.
    avoids_zero: bool = False

    def lower(self, plan: Plan, x: View, result: View, window: View | None = None) -> None:
        if self.points > MAX_POINTS:
            raise LimitError(
                f"{plan.name}: takes {MAX_POINTS:,} points at most, got {self.points:,}"
            )
        if x.size == 0:
            fill(plan, result, np.zeros((), result.dtype))
            return
        merged = _with_merged_batch(x, result)
        if merged[0].ndim - 2 > MAX_BATCH_RANK or not all(_is_bindable(plan, y) for y in merged):
            dense = plan.allocate(result.info.dense())  # rare enough to pay for copies
            self.lower(plan, plan.contiguous(x), dense, window)
            plan.copy(dense, result)
            return
        source, target = self._ends(merged[0], merged[1], window)
        fft = _Fft.of(plan, source, target)

        def bound(part: Part) -> list[View]:
            scratch = [] if fft.is_direct else [stand_in((*part.shape, fft.points, 2), fft.dtype)]
            return [part.of(source.view), part.of(target.view), *scratch]

        for part in split(plan, target.view.shape[:-2], bound):
            views = bound(part)
            fft.run(source._replace(view=views[0]), target._replace(view=views[1]))

    def _ends(self, x: View, result: View, window: View | None) -> tuple[Source, Target]:
        """The inverse transform is the conjugate of the conjugate's. Reals need no conjugation."""
        from_real, to_real = x.shape[-1] == 1, result.shape[-1] == 1
        packs = self.points % 2 == 0 and (from_real or to_real)
        forms: tuple[Form, Form] = "plain", "plain"
        if to_real:
            forms = ("packed hermitian", "packed real") if packs else ("hermitian", "plain")
        elif packs:
            forms = "packed real", "packed hermitian"
        points = self.points // 2 if packs else self.points
        source = Source(x, points, forms[0], self.inverse, window)
        kept = x.sliced(x.ndim - 2, 0, min(x.shape[-2], source.needed))
        conjugated = self.inverse and not to_real
        target = Target(result, forms[1], conjugated, self.scale, None, self.avoids_zero)
        return source._replace(view=kept), target


def _with_merged_batch(x: View, result: View) -> list[View]:
    order = [axis for axis in result.info.memory_order if axis < result.ndim - 2]
    shape, strides = merge_axes(
        tuple(result.shape[axis] for axis in order),
        [tuple(view.strides[axis] for axis in order) for view in (x, result)],
    )
    return [
        view.seen_as(view.info.strided((*shape, *view.shape[-2:]), (*outer, *view.strides[-2:])))
        for view, outer in zip((x, result), strides, strict=True)
    ]


def _is_bindable(plan: Plan, signals: View) -> bool:
    """Whether one signal fits a binding, or no copy would bring its samples closer together."""
    rank = signals.ndim - 2
    return signals.info.is_dense or plan.fits(Part((0,) * rank, (1,) * rank).of(signals))


class _Fft(NamedTuple):
    plan: Plan
    dtype: DType
    passes: Shape
    convolves: bool  # the passes are those of Bluestein's convolution

    @staticmethod
    def of(plan: Plan, source: Source, target: Target) -> "_Fft":
        dtype = compute_dtype(target.view.dtype)
        held, tuning = capacity(plan.capabilities, dtype), plan.tuning
        alone = capacity(plan.capabilities, dtype, split=True)
        among_others, convolved = held // tuning.fft_min_columns, alone
        # A workgroup that reads across signals needs several of them, to use what it fetches. But
        # the four passes of a convolution would cost more than its loads waste.
        if is_strided(source.view) or is_strided(target.view):
            alone, convolved = among_others, held
        direct = passes_of(source.points, alone, among_others, tuning)
        length = convolution_length(source.points)
        passes = direct or passes_of(length, convolved, among_others, tuning)
        assert passes is not None
        return _Fft(plan, dtype, passes, convolves=direct is None)

    @property
    def points(self) -> int:
        return math.prod(self.passes)

    @property
    def is_direct(self) -> bool:
        """Whether one workgroup ends up with all the bins of a signal, and nothing is padded."""
        return len(self.passes) == 1 and not self.convolves

    def run(self, source: Source, target: Target) -> None:
        if target.form == "packed hermitian" and not self.is_direct:
            packed = self._scratch(target, source.points)
            self.run(source, Target(packed))
            unpack_spectrum(self.plan, Source(packed, source.points), target, self.dtype)
        elif self.convolves:
            self._bluestein(source, target)
        else:
            self._stockham(source, target)

    def _scratch(self, target: Target, points: int) -> View:
        """Complex signals, in the memory order of the result."""
        *batch, _, _ = target.view.shape
        order = [axis for axis in target.view.info.memory_order if axis <= len(batch)]
        info = dense_info((*batch, points, 2), self.dtype)
        return self.plan.allocate(info.stored_in_order([*order, len(batch) + 1]))

    def _stockham(self, source: Source, target: Target) -> None:
        for index in range(len(self.passes)):
            is_last = index == len(self.passes) - 1
            step = target if is_last else Target(self._scratch(target, self.points))
            fft_pass(self.plan, source, step, self.passes, index, self.dtype)
            source = Source(step.view, self.points)

    def _bluestein(self, source: Source, target: Target) -> None:
        """A DFT is a convolution with a chirp, between two products with its conjugate."""
        before, kernel, after = map(self.plan.constant, chirps(source.points, self.dtype))
        source = source._replace(factors=before)
        target = target._replace(factors=after, conjugated=not target.conjugated)
        if len(self.passes) == 1:
            fft_pass(self.plan, source, target, self.passes, 0, self.dtype, kernel)
            return
        spectrum = self._scratch(target, self.points)
        self._stockham(source, Target(spectrum))
        self._stockham(Source(spectrum, self.points, conjugated=True, factors=kernel), target)
