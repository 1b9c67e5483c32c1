"""The case tables that `gcops verify` and the tests both run: one module for each family.

A module has a generator `cases(rng)`. Its arrays are small, since all are made at once.
"""

import importlib
import pkgutil
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

import gcops
from gcops.core.dtypes import NumpyArray
from gcops.runtime.device import Device
from gcops.testing.compare import Tolerance
from gcops.testing.inputs import SEED
from gcops.testing.matching import listed, sent


class Case:
    """One call of a public function. Its NumPy arguments go to the device, with `padding`."""

    def __init__(
        self,
        function: str,
        *arguments: Any,
        tolerance: Tolerance | None = None,
        padding: int | gcops.Border | None = None,
        **options: Any,
    ) -> None:
        self.function, self.arguments, self.options = function, arguments, options
        self.tolerance, self.padding = tolerance, padding

    def __str__(self) -> str:
        options = {**self.options, **({"padding": self.padding} if self.padding else {})}
        words = [*map(_brief, self.arguments), *(f"{k}={_brief(v)}" for k, v in options.items())]
        return f"{self.function}({', '.join(words)})"

    def expected(self) -> list[NumpyArray]:
        return listed(getattr(gcops.reference, self.function)(*self.arguments, **self.options))

    def run(self, device: Device) -> list[NumpyArray]:
        arguments = sent(list(self.arguments), device, self.padding)
        options = sent(self.options, device, self.padding)
        if "device" in getattr(gcops, self.function).__annotations__:
            options["device"] = device
        results = getattr(gcops, self.function)(*arguments, **options)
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
