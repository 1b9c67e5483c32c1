"""Calls one program on a series of shapes, and compares each call with a fresh trace."""

import json
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

import gcops as gc
from gcops.core.errors import FaultError
from random_shapes.series import FORMS, arguments

# Of a result's largest magnitude, or of 1. A class of shapes may use other kernels than one shape.
TOLERANCES = {"fp32": 1e-4, "fp16": 2e-2}


@dataclass
class Tally:
    """What became of the calls. A program that always traces anew would be right too."""

    new_shapes: int = 0  # that worked, after a program's first two
    reused: int = 0  # those of them that needed no trace
    errors: int = 0
    reasons: Counter = field(default_factory=Counter)  # for the traces


def check(case, tally=None):
    tally = tally or Tally()
    (run, describe), seen, compiled = case.open(), set(), 0
    for number, sizes in enumerate(case.series):
        arrays = {name: arguments(sizes, number)[name] for name in case.forms}
        try:
            want = _outcome(case.open()[0], arrays, case.forms)
            _compare(_outcome(run, arrays, case.forms), want, TOLERANCES[case.precision])
            events = json.loads(json.dumps(describe()))["compilations"]
            reasons = [x["reason"] for x in events[compiled:] if x["work"] == "trace"]
            assert isinstance(want, Exception) or not any(map(_is_needless_fallback, reasons)), (
                reasons
            )
        except Exception as error:
            calls = [tuple(x) for x in case.series[: number + 1]]
            error.add_note(f"{case.listing()}\nat {sizes}, the last of {calls}")
            raise
        shapes, compiled = tuple(x.shape for x in arrays.values()), len(events)
        if isinstance(want, Exception):
            tally.errors += 1
        elif shapes not in seen:
            seen.add(shapes)
            if len(seen) > 2:
                tally.new_shapes += 1
                tally.reused += not reasons
                tally.reasons.update(reasons)


def _is_needless_fallback(reason):
    """Tracing with ints instead gives right results, and so would hide a bug."""
    return "symbolic extents failed" in reason and "in place before a read-back" not in reason


def _outcome(run, arrays, forms):
    """The results and then the arguments, which may have been written. Or else the error."""
    given = {name: FORMS[forms[name]](x) for name, x in arrays.items()}
    try:
        results = [np.array(x) for x in run(given)]
    except (gc.ValidationError, gc.DeviceError):
        raise
    except (gc.GcopsError, ZeroDivisionError) as error:
        return error
    return [*results, *map(np.array, given.values())]


def _compare(got, want, tolerance):
    if isinstance(got, FaultError) and isinstance(want, gc.ArgumentError):
        # With ints, indices may be constants. The host then finds the fault, and names the node.
        assert str(got) in str(want)
    elif isinstance(got, Exception) or isinstance(want, Exception):
        if (type(got), str(got)) != (type(want), str(want)):
            got_text, want_text = (
                repr(x) if isinstance(x, Exception) else "results" for x in (got, want)
            )
            cause = got if isinstance(got, Exception) else want
            raise AssertionError(f"got {got_text}; a fresh trace gives {want_text}") from cause
    else:
        _compare_arrays(got, want, tolerance)


def _compare_arrays(got, want, tolerance):
    for number, (x, y) in enumerate(zip(got, want, strict=True)):
        scale = np.max(abs(y), where=np.isfinite(y), initial=1)
        np.testing.assert_allclose(
            x, y, rtol=0, atol=tolerance * scale, strict=True, err_msg=f"result {number}"
        )
