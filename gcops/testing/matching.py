"""One call that runs a function or a kernel beside its reference."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gcops.core.backend import Reference
from gcops.core.errors import ArgumentError
from gcops.core.tensor_info import Border
from gcops.ops.creation import asarray
from gcops.runtime.device import Device, as_device
from gcops.runtime.kernel import Kernel
from gcops.testing.compare import Tolerance, mismatch
from gcops.testing.kernel_matching import on_host, run_kernel


def assert_matches(
    function: Callable[..., Any],
    /,
    *inputs: Any,
    reference: Callable[..., Any] | None = None,
    tolerance: Tolerance | None = None,
    device: Device | None = None,
    **options: Any,
) -> None:
    """Runs `function` on a device and `reference` in NumPy, and compares as `assert_same` does.

    Both get `inputs` and `options`. A function of gcops operators is its own reference by default.

    For a Kernel, `options` are its groups, push constants and uniforms, and the reference gets only
    `inputs`. Those go to its bindings, then to the buffer references that `options` leaves out. The
    reference's n results stand for the last n of them that are writable. Where `inputs` leaves
    those out, they start as poison.
    """
    __tracebackhide__ = True
    device = as_device(device)
    for what, value in (("function", function), ("reference", reference or function)):
        if not callable(value):
            raise ArgumentError(f"assert_matches: {what} must be callable, got {value!r}")
    if isinstance(function, Kernel):
        if reference is None:
            raise ArgumentError(f"{function.name}: a Kernel needs reference=, a NumPy function")
        wanted = listed(reference(*on_host(inputs)))
        results, wanted = run_kernel(function, inputs, wanted, device, options)
    else:
        results = listed(function(*sent(list(inputs), device), **sent(options, device)))
        if reference is None:
            with Reference().active():
                wanted = listed(function(*inputs, **options))
        else:
            wanted = listed(reference(*inputs, **options))
    device.scheduler.sync()  # empty results are read with no wait

    if not wanted or len(results) != len(wanted):
        raise AssertionError(f"got {len(results)} result(s), and {len(wanted)} from the reference")
    for n, (got, want) in enumerate(zip(results, wanted, strict=True)):
        if report := mismatch(got, want, tolerance):
            raise AssertionError(f"result {n}: {report}" if len(wanted) > 1 else report)


def sent(x: Any, device: Device, padding: int | Border | None = None) -> Any:
    """`x` with its NumPy arrays on `device`, those with planes inside `padding`."""
    if isinstance(x, dict):
        return {name: sent(item, device, padding) for name, item in x.items()}
    if isinstance(x, list):
        return [sent(item, device, padding) for item in x]
    if not isinstance(x, np.ndarray):
        return x
    return asarray(x, device, padding if x.ndim >= 2 else None)


def listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple | list) else [results]
