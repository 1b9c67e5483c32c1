"""What a shader asks of a device, held against what the device offers."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.errors import ShaderError, UnsupportedError
from gcops.core.shapes import round_up
from gcops.spirv.module import Module, Op, Storage, reading, vulkan_version
from gcops.spirv.reflect import local_size_operands
from gcops.spirv.shader import Shader, Specialization
from gcops.spirv.spec_constants import Constants

# SPIR-V capabilities, by number. Vulkan 1.1 guarantees the first set to compute shaders.
GUARANTEED = frozenset({0, 1, 40, 43, 44, 46, 47, 49, 50, 51, 61, 4437})
FEATURE_CAPABILITIES = {
    "buffer_device_address": (5347,),
    "cooperative_matrix": (6022,),
    "cooperative_matrix2": (5430, 5431, 5432, 5433, 5439),
    "float16": (9,),
    "float64": (10,),
    "float_atomics": (6033,),
    "int8": (39,),
    "int16": (22,),
    "int64": (11,),
    "int64_atomics": (12,),
    "integer_dot_product": (6016, 6017, 6018, 6019),
    "memory_model": (5345, 5346),
    "push8": (4450,),
    "push16": (4435,),
    "storage8": (4448,),
    "storage16": (4433,),
    "subgroup_clustered": (67,),
    "subgroup_quad": (68,),
    "subgroup_shuffle_relative": (66,),
    "subgroups": (62, 63, 64, 65),
    "uniform8": (4449,),
    "uniform16": (4434,),
    "variable_pointers": (4441, 4442),
}
_FEATURES = {n: name for name, numbers in FEATURE_CAPABILITIES.items() for n in numbers}


class Demands(NamedTuple):
    workgroup: tuple[int, ...]
    shared_bytes: int
    push_bytes: int
    bindings: int
    features: frozenset[str]

    def excesses(self, limits: Capabilities) -> Iterator[tuple[str, str]]:
        """The limits that are passed: the GLSL word that asks for each, and a message."""
        size, invocations = "x".join(map(str, self.workgroup)), math.prod(self.workgroup)
        if min(self.workgroup) < 1:
            yield "local_size", f"a workgroup of {size} is empty"
        elif invocations > limits.invocations:
            message = f"a workgroup of {size} has {invocations:,} invocations"
            yield "local_size", f"{message}, and the limit is {limits.invocations:,}"
        elif any(map(int.__gt__, self.workgroup, limits.workgroup)):
            most = "x".join(map(str, limits.workgroup))
            yield "local_size", f"a workgroup of {size} passes the limit of {most} on an axis"
        for word, used, limit, what in (
            ("shared", self.shared_bytes, limits.shared_bytes, "bytes of shared memory"),
            ("push_constant", self.push_bytes, limits.push_bytes, "bytes of push constants"),
            ("buffer", self.bindings, limits.bindings, "storage buffers"),
        ):
            if used > limit:
                yield word, f"it has {used:,} {what}, and the limit is {limit:,}"

    def lacking(self, device: Capabilities) -> str | None:
        """A message on the features that it needs and `device` lacks."""
        if missing := sorted(self.features - device.features - device.shader_features):
            return f"it needs {', '.join(missing)}, which this device lacks or gcops leaves off"
        return None


def demands_of(
    shader: Shader, specialization: Specialization = (), features: frozenset[str] = frozenset()
) -> Demands:
    """`features` are needs that are already known."""
    interface = shader.interface
    needed = {
        _FEATURES.get(n, f"SPIR-V capability {n}") for n in interface.capabilities - GUARANTEED
    }
    with reading(shader.name):
        needed |= {vulkan_version(shader.spirv)} - {"vulkan1.1"}
        module = Module(shader.spirv)
        constants = Constants(module, dict(specialization))
        try:
            _check_array_lengths(module, constants)
            sizes, literal = local_size_operands(module)
            workgroup = sizes if literal else tuple(map(constants.integer, sizes))
            shared_bytes = _shared_bytes(module, constants)
        except ZeroDivisionError:
            raise ShaderError("with these specialization constants, a size divides by 0") from None
    bindings = len(interface.bindings)
    return Demands(workgroup, shared_bytes, interface.push_bytes, bindings, features | needed)


def _check_array_lengths(module: Module, constants: Constants) -> None:
    for op, _, words in module.definitions.values():
        with suppress(UnsupportedError):  # only the driver knows a cooperative matrix's length
            if op == Op.TYPE_ARRAY and (length := constants.integer(words[1])) < 1:
                raise ShaderError(f"with these specialization constants, an array is {length} long")


def _shared_bytes(module: Module, constants: Constants) -> int:
    """Vulkan bounds the need by laying the variables out in order, as in a std430 block."""

    def laid_out(members: list[int]) -> tuple[int, int]:
        end, widest = 0, 1
        for size, alignment in map(measure, members):
            end, widest = round_up(end, alignment) + size, max(widest, alignment)
        return end, widest

    @cache
    def measure(type_id: int) -> tuple[int, int]:
        """Size and alignment."""
        op, _, words = module.definitions[type_id]
        if op == Op.TYPE_STRUCT:
            size, alignment = laid_out(list(words))
            return round_up(size, alignment), alignment
        if op == Op.TYPE_VECTOR:
            size, _ = measure(words[0])
            return size * words[1], size * round_up(words[1], 2)
        if op in (Op.TYPE_ARRAY, Op.TYPE_MATRIX):
            size, alignment = measure(words[0])
            count = constants.integer(words[1]) if op == Op.TYPE_ARRAY else words[1]
            return round_up(size, alignment) * count, alignment
        size = {Op.TYPE_BOOL: 4, Op.TYPE_POINTER: 8}.get(Op(op)) or words[0] // 8
        return size, size

    shared = [kind for _, storage, kind in module.variables() if storage == Storage.WORKGROUP]
    return laid_out(shared)[0]
