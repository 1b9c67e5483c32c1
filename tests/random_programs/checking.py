"""Runs a program eagerly and compiled, and compares all that its caller can see."""

import numpy as np

import gcops as gc
from gcops.core.tuning import CPU, GPU
from random_programs.backend import NumpyBackend
from random_programs.drawing import draw
from random_programs.interpreter import interpreting_compiler
from random_programs.program import run


def check(program, *, tensor=gc.asarray, compile=gc.compile, kernels=False):
    """Raises unless eager agrees with NumPy and compiled with eager, on the active backend.

    `tensor(array, padding=None)` makes the caller's tensors. `compile` is called as `gc.compile`
    is. With `kernels`, some writes go through a `gc.Kernel`, which needs a device and glslang.
    """
    try:
        wanted = {label: expected.values for label, expected in program.expected.items()}
        eager = observe(program, "eager", wanted, run(program, tensor, None, kernels))
        observe(program, "compiled", eager, run(program, tensor, compile, kernels))
    except Exception as error:
        error.add_note(program.listing())
        raise


def check_on_numpy(seed):
    """Checks the tracer and the passes, with no device. Odd seeds decompose as for a GPU."""
    with NumpyBackend().active():
        check(draw(seed), compile=interpreting_compiler(GPU if seed % 2 else CPU))


def observe(program, how, wanted, observations):
    seen = {}
    for label, x in observations:
        expected = program.expected[label]
        seen[label] = x.numpy(padded=True) if expected.padded else np.array(x)
        compare(f"{how}: {label}", seen[label], wanted[label], expected.bounds)
    assert seen.keys() == wanted.keys(), f"{how}: lacks {wanted.keys() - seen.keys()}"
    return seen


def compare(label, got, want, bounds):
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        raise AssertionError(f"{label} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}")
    if got.tobytes() == want.tobytes():
        return
    agrees = got == want
    if want.dtype.kind == "f":
        agrees &= np.signbit(got) == np.signbit(want)
        agrees |= np.isnan(got) & np.isnan(want)
        with np.errstate(all="ignore"):
            # Each of the two may be a whole bound away from NumPy's value.
            agrees |= (bounds > 0) & (abs(got.astype(float) - want) <= 2 * bounds)
    if not agrees.all():
        first = tuple(np.argwhere(~agrees)[0].tolist())
        raise AssertionError(
            f"{label} differs in {np.count_nonzero(~agrees)} of {got.size} elements: "
            f"{list(first)} is {got[first]}, not {want[first]} within {2 * bounds[first]:.2g}"
        )
