"""Range analysis for half precision: how large a value gets, and whether it needs float32."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gcops.core.array import compacted
from gcops.core.constant import Constant
from gcops.core.dtypes import FLOAT16, STORAGE_ONLY, DType
from gcops.ops.elementwise.expression import Expression, Input, Literal, Operand

LARGEST_HALF = float(np.finfo(FLOAT16).max)
SMALLEST_HALF = float(np.finfo(FLOAT16).tiny)  # below it, float16 loses bits
LARGEST_CONSTANT = 2048  # past it, float16 skips whole numbers


class Range(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    # It derives from positions, or from constants that float16 can't hold: masks, epsilons.
    needs_float32: bool = False
    # What constants have scaled it by, where an activation counts as 1. It estimates the size of
    # a value that has no bounds.
    gain: float = 1
    # The bounds only say that an activation is float16, and may be far from its true size.
    is_assumed: bool = False

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)


UNKNOWN = Range()
ZERO = Range(0, 0, gain=0)
PROBABILITY = Range(0, 1)
_SIGNED_UNIT = Range(-1, 1)

# These bound whatever they are given.
_BOUNDED = {
    **dict.fromkeys(("equal", "not_equal", "less", "less_equal", "isnan", "isinf"), PROBABILITY),
    **dict.fromkeys(("sin", "cos", "tanh", "erf", "sign"), _SIGNED_UNIT),
    "sigmoid": PROBABILITY,
}


def of_number(number: float) -> Range:
    return _between(number, number) if math.isfinite(number) else UNKNOWN


def of_constant(constant: Constant) -> Range:
    """An infinity needs no float32."""
    if constant.size == 0:
        return ZERO
    low, high = constant.extremes
    if math.isfinite(low) and math.isfinite(high):
        return _between(low, high)
    values = compacted(constant.values)
    return Range(needs_float32=of_constant(Constant(values[np.isfinite(values)])).needs_float32)


def _between(low: float, high: float) -> Range:
    """A tiny bias needs no float32. An epsilon does, and has one sign."""
    magnitude = max(-low, high)
    is_epsilon = 0 < magnitude < SMALLEST_HALF and (low >= 0 or high <= 0)
    # Of several factors, the mildest counts. An outlier says little of the whole tensor.
    gain = min(max(1, low, -high), magnitude)
    return Range(low, high, is_epsilon or magnitude > LARGEST_CONSTANT, gain)


def of_integers(dtype: DType) -> Range:
    """Bools and bytes are masks and pixels, which float16 holds. The rest may be positions."""
    if dtype.kind == "b":
        return PROBABILITY
    limits = np.iinfo(np.uint8 if dtype in STORAGE_ONLY else dtype)  # an expression decodes those
    return Range(limits.min, limits.max, needs_float32=dtype.itemsize > 1, gain=limits.max)


def union(*ranges: Range) -> Range:
    return Range(
        min(x.low for x in ranges),
        max(x.high for x in ranges),
        any(x.needs_float32 for x in ranges),
        max(x.gain for x in ranges),
        any(x.is_assumed for x in ranges),
    )


def stored_in_half(value: Range) -> Range:
    low, high = max(value.low, -LARGEST_HALF), min(value.high, LARGEST_HALF)
    is_assumed = value.is_assumed or value.magnitude > LARGEST_HALF
    return Range(low, high, gain=value.gain, is_assumed=is_assumed)


def is_bounded(expression: Expression) -> bool:
    return bool(expression.instructions) and expression.functions[-1] in _BOUNDED


def of_expression(expression: Expression, inputs: Sequence[Range]) -> Range:
    results: list[Range] = []

    def of_operand(operand: Operand) -> Range:
        if isinstance(operand, Literal):
            return of_number(float(operand.text))
        return (inputs if isinstance(operand, Input) else results)[operand.index]

    for function, operands, *_ in expression.instructions:
        results.append(_of_function(function, [of_operand(x) for x in operands]))
    return of_operand(expression.result)


def _of_function(function: str, operands: list[Range]) -> Range:
    if function in _BOUNDED:
        return _BOUNDED[function]
    if function == "where":
        return union(*operands[1:])
    if function in ("maximum", "minimum"):
        # A limit that is never reached, such as a clip at float32's largest, changes nothing.
        for kept, limit in (operands, operands[::-1]):
            sign = 1 if function == "minimum" else -1
            if limit.low == limit.high and sign * limit.low > LARGEST_HALF:
                return kept
    ends = _interval(function, operands)
    if not ends or any(map(math.isnan, ends)):
        ends = [-math.inf, math.inf]
    result = union(*operands)._replace(
        low=min(ends), high=max(ends), gain=_gain(function, operands)
    )
    is_scaled_far = result.gain > LARGEST_CONSTANT or 0 < result.gain < SMALLEST_HALF
    is_too_large = not result.is_assumed and LARGEST_HALF < result.magnitude < math.inf
    return result._replace(needs_float32=result.needs_float32 or is_scaled_far or is_too_large)


def _gain(function: str, operands: list[Range]) -> float:
    a, b = operands[0], operands[-1]
    match function:
        case "multiply":
            return a.gain * b.gain
        case "divide" if b.gain:
            return a.gain / b.gain
        case "identity" | "negative" | "abs" | "gelu":
            return a.gain
        case "add" | "subtract" | "maximum" | "minimum":
            # A constant shift or limit scales nothing.
            return max((x.gain for x in operands if x.low != x.high), default=1)
    return 1


def _interval(function: str, operands: list[Range]) -> list[float]:
    """Numbers between which the result lies, or none where that is not known."""
    a, b = operands[0], operands[-1]
    match function:
        case "identity":
            return [a.low, a.high]
        case "negative":
            return [-a.low, -a.high]
        case "abs":
            return [0, a.magnitude]
        case "gelu":
            return [min(a.low, 0), max(a.high, 0)]
        case "add":
            return [a.low + b.low, a.high + b.high]
        case "subtract":
            return [a.low - b.high, a.high - b.low]
        case "multiply":
            return [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        case "divide" if b.low > 0 or b.high < 0:
            return [x / y for x in (a.low, a.high) for y in (b.low, b.high)]
        case "maximum":
            return [max(a.low, b.low), max(a.high, b.high)]
        case "minimum":
            return [min(a.low, b.low), min(a.high, b.high)]
    return []
