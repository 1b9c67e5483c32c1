"""`gcops run` reads its grammar from the signatures, so each public function must suit it."""

import inspect
from contextlib import suppress

import numpy as np
import pytest

import gcops as gc
from gcops.cli.attributes import parse_call
from gcops.core.backend import Meta
from gcops.ops.registry import FUNCTIONS
from gcops.testing.cases import all_cases

CASES = {case.function: case for case in reversed(list(all_cases()))}
NONSENSE = ["word", "-7", "0", "1.5", "none", "1,2,3", "x,y", "1,2/3", "1:2", "nan"]


def words_for(case):
    signature = inspect.signature(FUNCTIONS[case.function])
    words = []
    for name, value in signature.bind(*case.arguments, **case.options).arguments.items():
        if signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL:
            value = list(value)
        listed = value if isinstance(value, list) else [value]
        if isinstance(listed[0], np.ndarray):
            for n, array in enumerate(listed):
                np.save(f"{name}{n}", array)
                words += [f"--{name}"] * (listed is not value) + [f"{name}{n}.npy"]
        elif signature.parameters[name].default is signature.empty:
            words += [f"--{name}", "int32" if name == "dtype" else "1"]
    return words


@pytest.mark.parametrize("name", sorted(CASES))
def test_any_value_of_any_flag_is_taken_or_refused_with_a_message(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = words_for(CASES[name])
    parse_call(name, words)
    crashes = []
    for flag in inspect.signature(FUNCTIONS[name]).parameters:
        for value in NONSENSE:
            try:
                with suppress(gc.GcopsError), Meta().active():
                    call = parse_call(name, [*words, f"--{flag}={value}"])
                    FUNCTIONS[name](*call.args, **call.kwargs)
            except Exception as error:
                crashes.append(f"--{flag}={value}: {error!r}")
    assert not crashes
