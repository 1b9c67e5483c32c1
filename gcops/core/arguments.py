"""Checks of an operator's scalar arguments. Those of shapes and axes are in shapes.py."""

import math
from collections.abc import Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

from gcops.core.dtypes import BFLOAT16
from gcops.core.errors import ArgumentError

_REAL = Real, BFLOAT16.type  # ml_dtypes registers no scalar as a Real


def as_float(name: str, what: str, value: Any) -> float:
    if not isinstance(value, _REAL):
        raise ArgumentError(f"{name}: {what} must be a number, got {value!r}")
    try:
        return float(value)
    except OverflowError:
        # Python refuses to print an integer of thousands of digits.
        raise ArgumentError(f"{name}: {what} must be within float64's range of 1.8e308") from None


def as_finite(name: str, what: str, value: Any) -> float:
    with suppress(OverflowError):  # an integer past float64's range
        if isinstance(value, _REAL) and math.isfinite(value):
            return float(value)
    raise ArgumentError(f"{name}: {what} must be a finite number, got {value!r}")


def as_bool(name: str, what: str, value: Any) -> bool:
    try:
        return bool(value)
    except (TypeError, ValueError):
        raise ArgumentError(f"{name}: {what} must be True or False, got {value!r}") from None


def check_choice(name: str, what: str, value: Any, choices: Sequence[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise ArgumentError(f"{name}: {what} is one of {tuple(choices)}, got {value!r}")
