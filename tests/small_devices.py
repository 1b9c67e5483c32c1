"""Runs the case tables in a process whose driver a test has chosen."""

import dataclasses
import importlib
import pkgutil

import numpy as np

import gcops as gc
from gcops.core.tuning import GPU
from gcops.testing import cases
from gcops.testing.compare import mismatch

FAMILIES = [module.name for module in pkgutil.iter_modules(cases.__path__)]


def plan_for_the_smallest_gpu():
    """A GPU's plans, within the threads and shared memory that Vulkan guarantees."""
    device = gc.default_device()
    device.capabilities = dataclasses.replace(
        device.capabilities,
        tuning=GPU,
        compute_units=16,
        invocations=128,
        workgroup=(128, 128, 64),
        shared_bytes=16384,
    )


def cases_of(family, most=None):
    """All, or `most` of them from end to end of the table."""
    table = importlib.import_module(f"{cases.__name__}.{family}")
    every = list(table.cases(np.random.default_rng(0)))
    if most is None or most >= len(every):
        return every
    return [every[n * (len(every) - 1) // (most - 1)] for n in range(most)]


def outcomes(chosen):
    """How many cases match, the messages of those that are refused, and those that are wrong."""
    matches, refused, wrong = 0, [], []
    for case in chosen:
        try:
            pairs = zip(case.run(gc.default_device()), case.expected(), strict=True)
        except gc.UnsupportedError as error:
            refused.append(str(error))
            continue
        if any(mismatch(*pair, case.tolerance) for pair in pairs):
            wrong.append(str(case))
        else:
            matches += 1
    return matches, refused, wrong
