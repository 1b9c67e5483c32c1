"""A call of a public function, from words on the command line. Its signature is the grammar."""

import difflib
import inspect
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args, get_origin

import numpy as np

from gcops.cli.arrays import load_arrays
from gcops.core.array import Array
from gcops.core.dtypes import NumpyArray, as_dtype
from gcops.core.errors import ArgumentError
from gcops.core.tensor_info import Border
from gcops.ops.registry import FUNCTIONS

CONSTANTS = {"true": True, "false": False, "none": None, "...": ...}


def function_named(name: str) -> Callable[..., Any]:
    if name not in FUNCTIONS:
        close = " or ".join(difflib.get_close_matches(name, FUNCTIONS))
        hint = f"Did you mean {close}?" if close else f"There is {', '.join(sorted(FUNCTIONS))}"
        raise ArgumentError(f"no operator is named '{name}'. {hint}")
    return FUNCTIONS[name]


def parse_call(name: str, words: Sequence[str]) -> inspect.BoundArguments:
    """Flags set parameters by name. The arrays in the files fill the other tensor parameters."""
    signature = inspect.signature(function_named(name), eval_str=True)
    parameters = {key: x for key, x in signature.parameters.items() if key != "device"}
    call = signature.bind_partial()
    arrays: list[NumpyArray] = []
    pending = iter(words)
    for word in pending:
        if not word.startswith("--"):
            arrays += load_arrays(Path(word)).values()
            continue
        flag, equals, text = word.partition("=")
        parameter = parameters.get(flag[2:].replace("-", "_"))
        if parameter is None or parameter.kind is parameter.VAR_POSITIONAL:
            known = ", ".join(_flag(key) for key, x in parameters.items() if not _is_list(x))
            raise ArgumentError(f"{name}: has no {flag}; it takes {known or 'no flags'}")
        if not equals:
            text = "true" if parameter.annotation is bool else next(pending, "")
        try:
            call.arguments[parameter.name] = _parsed(text, parameter)
        except (TypeError, ValueError):
            raise ArgumentError(f"{name}: {flag} can't be '{text}'") from None

    array_count = len(arrays)
    for key, parameter in parameters.items():
        if key in call.arguments:
            continue
        if _is_list(parameter):
            call.arguments[key], arrays = arrays, []
        elif _is_tensor(parameter.annotation) and arrays:
            call.arguments[key] = arrays.pop(0)
        elif parameter.default is parameter.empty:
            needed = f"a file for {key}" if _is_tensor(parameter.annotation) else _flag(key)
            raise ArgumentError(f"{name}: needs {needed}")
    if arrays:
        raise ArgumentError(
            f"{name}: takes {array_count - len(arrays)} array(s), got {array_count}"
        )
    return call


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def _is_tensor(annotation: Any) -> bool:
    return annotation is Array or Array in get_args(annotation)


def _is_list(parameter: inspect.Parameter) -> bool:
    annotation = parameter.annotation
    if get_origin(annotation) in (Iterable, Sequence):
        return _is_tensor(get_args(annotation)[0])
    return parameter.kind is parameter.VAR_POSITIONAL and _is_tensor(annotation)


def _parsed(text: str, parameter: inspect.Parameter) -> Any:
    if parameter.annotation in (int, float, str):
        return parameter.annotation(text)
    if parameter.name.endswith("dtype"):
        return as_dtype(text)
    value = _value(text)
    if isinstance(value, tuple):
        np.shape(value)  # refuses rows of different lengths
    if Border in get_args(parameter.annotation) and isinstance(value, tuple):
        return Border(*value)
    if parameter.annotation is bool and not isinstance(value, bool):
        raise ValueError(text)
    return value


def _value(text: str) -> Any:
    """A number, a constant, a slice, a file's array or a word. Commas and then `/` make tuples."""
    if text.lower().endswith(".npy"):
        return next(iter(load_arrays(Path(text)).values()))
    if not text:
        raise ValueError(text)
    for separator in "/,":
        if separator in text:
            return tuple(_value(item.strip()) for item in text.split(separator) if item.strip())
    if ":" in text:
        return slice(*(int(bound) if bound else None for bound in text.split(":")))
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return CONSTANTS.get(text.lower(), text)
