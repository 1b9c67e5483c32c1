"""One call that runs a function or a kernel beside its reference."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gcops.core.backend import Reference
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError
from gcops.core.tensor_info import Border
from gcops.ops.creation import asarray
from gcops.runtime.device import Device, as_device
from gcops.runtime.kernel import Kernel
from gcops.testing.compare import Tolerance, mismatch, poison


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

    For a Kernel, `options` are its groups and push constants, and the reference gets only `inputs`.
    Its n results stand for the kernel's last n writable bindings. Where `inputs` leaves those out,
    they start as poison.
    """
    __tracebackhide__ = True
    device = as_device(device)
    for what, value in (("function", function), ("reference", reference or function)):
        if not callable(value):
            raise ArgumentError(f"assert_matches: {what} must be callable, got {value!r}")
    if isinstance(function, Kernel):
        if reference is None:
            raise ArgumentError(f"{function.name}: a Kernel needs reference=, a NumPy function")
        wanted = [np.asarray(x) for x in listed(reference(*map(np.array, inputs)))]
        results = _run_kernel(function, inputs, wanted, device, options)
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


def _run_kernel(
    kernel: Kernel,
    inputs: Sequence[Any],
    wanted: Sequence[NumpyArray],
    device: Device,
    options: dict[str, Any],
) -> list[Any]:
    count = len(kernel.bindings)
    writable = [n for n, binding in enumerate(kernel.bindings) if not binding.readonly]
    if len(wanted) > len(writable) or len(inputs) not in (count, count - len(wanted)):
        raise ArgumentError(
            f"{kernel.name}: has {count} binding(s), {len(writable)} of them writable; "
            f"got {len(inputs)} input(s), and {len(wanted)} result(s) from the reference"
        )
    outputs = writable[len(writable) - len(wanted) :]
    arrays = list(inputs)
    if len(arrays) < count:
        for position, want in zip(outputs, wanted, strict=True):
            arrays.insert(position, poison(want.shape, want.dtype))
    tensors = [asarray(x, device) for x in arrays]
    kernel(*tensors, **options)
    return [tensors[n] for n in outputs]
