"""Compares an ONNX model with the NumPy reference, node by node."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gcops.core.array import Array, ArrayLike, HostArray
from gcops.core.backend import Reference
from gcops.core.dtypes import FLOAT32, NumpyArray
from gcops.core.errors import ArgumentError
from gcops.core.operator import Operator

if TYPE_CHECKING:  # onnx is optional
    from gcops.onnx import InferenceSession
    from gcops.onnx.interpreter import Node

# Sums cancel, so an error is judged as a share of its tensor's largest value.
SHARES = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-10}
FREE_EXTENT = 32


@dataclass
class ModelReport:
    compared: int = 0  # nodes; those that fold to constants or draw random numbers are left out
    largest_error: float = 0
    first_difference: str | None = None


def verify_model(
    session: InferenceSession,
    feeds: Mapping[str, ArrayLike] | None = None,
    progress: Callable[[Sequence[Any]], Iterable[Any]] = iter,
) -> ModelReport:
    """Runs each node on the device and through the reference, up to the first that differs.

    Both get the reference's inputs, so errors don't add up. Without `feeds`, some are made up.
    """
    from gcops.onnx.session import runner_of

    runner = runner_of(session)
    given = runner.checked_feeds(example_feeds(session) if feeds is None else feeds)
    report, fed = ModelReport(), set(given)
    ticks = iter(progress(runner.graph.nodes))

    def step(node: Node, scope: Mapping[str, Array]) -> Mapping[str, Array]:
        next(ticks)
        with (reference := _Watched()).active():
            wanted = node.run(scope)
        names = list(fed.intersection(node.reads()))
        if names or reference.is_random:
            fed.update(wanted)
        if not names or reference.is_random:
            return wanted

        def alone(*inputs: Array) -> Mapping[str, Array]:
            return node.run({**scope, **dict(zip(names, inputs, strict=True))})

        results = runner.compile(alone, "fp32").run([scope[x] for x in names], to_host=True)
        report.compared += 1
        for name, got in results.items():
            error = relative_error(got, wanted[name].numpy())
            report.largest_error = max(report.largest_error, error)
            if error > SHARES.get(got.dtype.name, 0):
                report.first_difference = (
                    f"{node.label}: its output {name!r} differs by {error:.2g} of its largest value"
                )
                raise _DifferenceError
        return wanted

    with suppress(_DifferenceError):
        runner.graph.run({name: HostArray(x.numpy()) for name, x in given.items()}, step=step)
    return report


class _DifferenceError(Exception):
    pass


class _Watched(Reference):
    is_random = False

    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> list[HostArray]:
        self.is_random |= not op.foldable
        return super().apply(op, inputs, device)


def relative_error(got: NumpyArray, want: NumpyArray) -> float:
    """The largest difference, as a share of `want`'s largest finite value. Two NaNs are alike."""
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return np.inf
    unlike = (got != want) & ((got == got) | (want == want))
    if not unlike.any():
        return 0
    largest = abs(want[np.isfinite(want)].astype(float)).max(initial=0)
    with np.errstate(all="ignore"):
        error = abs(got[unlike].astype(float) - want[unlike]).max() / largest
    # A float64 can round away the difference between two 64-bit integers.
    return float(np.inf if np.isnan(error) else max(error, np.finfo(float).tiny))


def example_feeds(session: InferenceSession, seed: int = 0) -> dict[str, NumpyArray]:
    """Normal floats, and for the rest ones, which suit a mask, a token and a length alike."""
    rng, feeds = np.random.default_rng(seed), {}
    for wanted in session.get_inputs():
        if wanted.shape is None:
            raise ArgumentError(f"the model gives no shape for {wanted.name!r}, so it needs feeds")
        free = [1] + [FREE_EXTENT] * len(wanted.shape)
        shape = [n if isinstance(n, int) else free[axis] for axis, n in enumerate(wanted.shape)]
        dtype = FLOAT32 if wanted.dtype is None else wanted.dtype
        values = rng.standard_normal(shape) if dtype.kind == "f" else np.ones(shape)
        feeds[wanted.name] = values.astype(dtype)
    return feeds
