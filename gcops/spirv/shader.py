"""Compiled shaders, and the ones that come with gcops."""

import glob
import re
import struct
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import gcops_native

from gcops.core.dims import Dim
from gcops.spirv.float_controls import with_special_values_preserved
from gcops.spirv.module import Module
from gcops.spirv.reflect import reflect

INSTALLED = Path(gcops_native.__file__).parent

# Specialization constants as the driver takes them: (ID, bytes), sorted.
Specialization: TypeAlias = tuple[tuple[int, bytes], ...]

ITERATION: Any = object()  # as a push constant: the iteration of the innermost `plan.repeat`


class Shader:
    def __init__(self, name: str, spirv: bytes) -> None:
        self.name, self.spirv, self.module = name, spirv, Module(spirv)
        self.interface = reflect(self.module)

    def specialize(self, values: Mapping[str, Any]) -> Specialization:
        declared = self.interface.constants
        packed = ((declared[k].id, struct.pack(declared[k].format, v)) for k, v in values.items())
        return tuple(sorted(packed))

    def pack(self, values: Mapping[str, Any], holes: list[tuple[int, Any]] | None = None) -> bytes:
        """The push constants. A sequence may be shorter than its array; the rest stays zero.

        A Dim or ITERATION in a 32-bit integer is left zero, and added to `holes` with its byte.
        """
        block = bytearray(self.interface.push_bytes)
        for name, (code, offsets, _) in self.interface.push.items():
            value = values[name]
            scalars = value if isinstance(value, tuple | list) else (value,)
            for offset, scalar in zip(offsets[: len(scalars)], scalars, strict=True):
                if (
                    holes is not None
                    and (type(scalar) is Dim or scalar is ITERATION)
                    and code in "iI"
                ):
                    holes.append((offset, scalar))
                else:
                    struct.pack_into(code, block, offset, scalar)
        return bytes(block)


@cache
def built_variants(name: str) -> dict[str, set[str]] | None:
    """The values of each macro that varies in shaders/`name`.comp. None if it was not built."""
    files = glob.glob(f"{name}.*", root_dir=INSTALLED / "spirv")  # noqa: PTH207 (pathlib is slower)
    values: dict[str, set[str]] = {}
    for file in files:
        for macro, value in re.findall(r"(\w+)=(\w+)", file):
            values.setdefault(macro, set()).add(value)
    return values if files else None


@cache
def builtin(name: str, values: tuple[object, ...], nan_widths: tuple[int, ...] = ()) -> Shader:
    """shaders/`name`.comp, with a value for each macro of its `built_variants`.

    It preserves NaN, infinities and signed zeros in floats of `nan_widths` bits.
    """
    macros = zip(built_variants(name) or (), values, strict=True)
    variant = "".join(f".{macro}={value}" for macro, value in macros)
    spirv = (INSTALLED / "spirv" / f"{name}{variant}.spv").read_bytes()
    return Shader(Path(name).name, with_special_values_preserved(spirv, nan_widths))


@cache
def symbols(include: str) -> dict[str, int]:
    """The `const uint NAME = number;` lines of shaders/include/`include`.glsl."""
    source = (INSTALLED / "include" / f"{include}.glsl").read_text(encoding="utf-8")
    return {k: int(v) for k, v in re.findall(r"^const uint (\w+) = (\d+);", source, re.MULTILINE)}
