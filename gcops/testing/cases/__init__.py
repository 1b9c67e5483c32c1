"""The case tables that `gcops verify` and the tests both run: one module for each family.

A module has a generator `cases(rng)`. Its arrays are small, since all are made at once.
"""

import importlib
import pkgutil
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import gcops
from gcops.core.dtypes import NumpyArray
from gcops.ops.registry import FUNCTIONS
from gcops.runtime.device import Device
from gcops.testing.compare import Tolerance
from gcops.testing.inputs import SEED
from gcops.testing.matching import listed, sent


class Case:
    """One call of a public function. Its NumPy arguments go to the device, with `padding`.

    With `binding_bytes`, the call is planned for bindings that small, so that its work is split.
    """

    def __init__(
        self,
        function: str,
        *arguments: Any,
        tolerance: Tolerance | None = None,
        padding: int | gcops.Border | None = None,
        binding_bytes: int | None = None,
        **options: Any,
    ) -> None:
        self.function, self.arguments, self.options = function, arguments, options
        self.tolerance, self.padding, self.binding_bytes = tolerance, padding, binding_bytes

    def __str__(self) -> str:
        settings = {"padding": self.padding, "binding_bytes": self.binding_bytes}
        options = {**self.options, **{name: x for name, x in settings.items() if x}}
        words = [*map(_brief, self.arguments), *(f"{k}={_brief(v)}" for k, v in options.items())]
        return f"{self.function}({', '.join(words)})"

    def expected(self) -> list[NumpyArray]:
        return listed(getattr(gcops.reference, self.function)(*self.arguments, **self.options))

    def run(self, device: Device) -> list[NumpyArray]:
        arguments = sent(list(self.arguments), device, self.padding)
        options = sent(self.options, device, self.padding)
        if "device" in FUNCTIONS[self.function].__annotations__:
            options["device"] = device
        real = device.capabilities
        device.capabilities = replace(real, binding_bytes=self.binding_bytes or real.binding_bytes)
        try:
            results = FUNCTIONS[self.function](*arguments, **options)
        finally:
            device.capabilities = real
        # What fill_border computes is the padding.
        return [x.numpy(padded=self.function == "fill_border") for x in listed(results)]


def all_cases(seed: int = SEED) -> Iterator[Case]:
    for module in pkgutil.iter_modules(__path__):
        rng = np.random.default_rng([seed, zlib.crc32(module.name.encode())])
        yield from importlib.import_module(f"{__name__}.{module.name}").cases(rng)


def _brief(x: Any) -> str:
    if isinstance(x, np.ndarray):
        return f"{x.dtype}{list(x.shape)}".replace(" ", "")
    if isinstance(x, list):
        return f"[{', '.join(map(_brief, x))}]"
    return x.__name__ if isinstance(x, type) else str(x)
