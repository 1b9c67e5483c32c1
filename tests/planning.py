"""Finds which kernels a call would run, without running them."""

from contextlib import contextmanager

import numpy as np
import pytest

import gcops as gc
from gcops.lowering.builder import PlanBuilder
from gcops.testing.checks import OWN_SHADERS


def built_in_shaders():
    """Their names. The sanitizer's library is never dispatched."""
    return {path.name.partition(".")[0] for path in OWN_SHADERS.rglob("*.spv")} - {"library"}


@contextmanager
def planning_only(device):
    """Gives a list of the dispatches that are planned from now on. None is built or run."""
    steps, dispatch = [], PlanBuilder.dispatch

    def record(plan, *arguments, **options):
        dispatch(plan, *arguments, **options)
        steps.append(plan.steps[-1])
        plan.steps[-1] = plan.steps[-1]._replace(groups=(0, 0, 0))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PlanBuilder, "dispatch", record)
        # nonzero plans its second part from a count that it reads back.
        patch.setattr(gc.Tensor, "numpy", lambda x, padded=False: np.ones(x.shape, x.dtype))
        device._executables.clear()
        try:
            yield steps
        finally:
            device._executables.clear()
