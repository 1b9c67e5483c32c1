"""What a shader requires of a device, and the comparison with the device's limits."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.errors import ShaderError, UnsupportedError
from gcops.core.shapes import round_up
from gcops.spirv.module import Module, reading, vulkan_version
from gcops.spirv.opcodes import Capability, Op, Storage
from gcops.spirv.reflect import local_size_operands
from gcops.spirv.shader import Shader, Specialization
from gcops.spirv.spec_constants import Constants

# Vulkan 1.1 guarantees these to compute shaders.
GUARANTEED = frozenset(
    {
        Capability.MATRIX,
        Capability.SHADER,
        Capability.INPUT_ATTACHMENT,
        Capability.SAMPLED_1D,
        Capability.IMAGE_1D,
        Capability.SAMPLED_BUFFER,
        Capability.IMAGE_BUFFER,
        Capability.STORAGE_IMAGE_EXTENDED_FORMATS,
        Capability.IMAGE_QUERY,
        Capability.DERIVATIVE_CONTROL,
        Capability.GROUP_NON_UNIFORM,
        Capability.DEVICE_GROUP,
    }
)
FEATURE_CAPABILITIES = {
    "buffer_device_address": (Capability.PHYSICAL_STORAGE_BUFFER_ADDRESSES,),
    "cooperative_matrix": (Capability.COOPERATIVE_MATRIX,),
    "cooperative_matrix2": (
        Capability.COOPERATIVE_MATRIX_REDUCTIONS,
        Capability.COOPERATIVE_MATRIX_CONVERSIONS,
        Capability.COOPERATIVE_MATRIX_PER_ELEMENT_OPERATIONS,
        Capability.COOPERATIVE_MATRIX_TENSOR_ADDRESSING,
        Capability.TENSOR_ADDRESSING,
    ),
    "float16": (Capability.FLOAT16,),
    "float64": (Capability.FLOAT64,),
    "float_atomics": (Capability.ATOMIC_FLOAT32_ADD,),
    "int8": (Capability.INT8,),
    "int16": (Capability.INT16,),
    "int64": (Capability.INT64,),
    "int64_atomics": (Capability.INT64_ATOMICS,),
    "integer_dot_product": (
        Capability.DOT_PRODUCT_INPUT_ALL,
        Capability.DOT_PRODUCT_INPUT_4X8_BIT,
        Capability.DOT_PRODUCT_INPUT_4X8_BIT_PACKED,
        Capability.DOT_PRODUCT,
    ),
    "memory_model": (Capability.VULKAN_MEMORY_MODEL, Capability.VULKAN_MEMORY_MODEL_DEVICE_SCOPE),
    "preserve_nan32": (Capability.SIGNED_ZERO_INF_NAN_PRESERVE,),
    "push8": (Capability.STORAGE_PUSH_CONSTANT_8,),
    "push16": (Capability.STORAGE_PUSH_CONSTANT_16,),
    "storage8": (Capability.STORAGE_BUFFER_8_BIT_ACCESS,),
    "storage16": (Capability.STORAGE_BUFFER_16_BIT_ACCESS,),
    "subgroup_clustered": (Capability.GROUP_NON_UNIFORM_CLUSTERED,),
    "subgroup_quad": (Capability.GROUP_NON_UNIFORM_QUAD,),
    "subgroup_shuffle_relative": (Capability.GROUP_NON_UNIFORM_SHUFFLE_RELATIVE,),
    "subgroups": (
        Capability.GROUP_NON_UNIFORM_VOTE,
        Capability.GROUP_NON_UNIFORM_ARITHMETIC,
        Capability.GROUP_NON_UNIFORM_BALLOT,
        Capability.GROUP_NON_UNIFORM_SHUFFLE,
    ),
    "uniform8": (Capability.UNIFORM_AND_STORAGE_BUFFER_8_BIT_ACCESS,),
    "uniform16": (Capability.UNIFORM_AND_STORAGE_BUFFER_16_BIT_ACCESS,),
    "variable_pointers": (
        Capability.VARIABLE_POINTERS_STORAGE_BUFFER,
        Capability.VARIABLE_POINTERS,
    ),
}
_FEATURES: dict[int, str] = {
    n: name for name, numbers in FEATURE_CAPABILITIES.items() for n in numbers
}


class ExceededLimit(NamedTuple):
    keyword: str  # the GLSL word that asks for the resource
    message: str


class Requirements(NamedTuple):
    workgroup: tuple[int, ...]
    shared_bytes: int
    push_bytes: int
    bindings: int
    features: frozenset[str]

    def excesses(self, limits: Capabilities) -> Iterator[ExceededLimit]:
        size, invocations = "x".join(map(str, self.workgroup)), math.prod(self.workgroup)
        if min(self.workgroup) < 1:
            yield ExceededLimit("local_size", f"a workgroup of {size} is empty")
        elif invocations > limits.invocations:
            message = f"a workgroup of {size} has {invocations:,} invocations"
            yield ExceededLimit("local_size", f"{message}, and the limit is {limits.invocations:,}")
        elif any(n > limit for n, limit in zip(self.workgroup, limits.workgroup, strict=False)):
            most = "x".join(map(str, limits.workgroup))
            yield ExceededLimit(
                "local_size", f"a workgroup of {size} passes the limit of {most} on an axis"
            )
        for word, used, limit, what in (
            ("shared", self.shared_bytes, limits.shared_bytes, "bytes of shared memory"),
            ("push_constant", self.push_bytes, limits.push_bytes, "bytes of push constants"),
            ("buffer", self.bindings, limits.bindings, "storage buffers"),
        ):
            if used > limit:
                yield ExceededLimit(word, f"it has {used:,} {what}, and the limit is {limit:,}")

    def lacking(self, device: Capabilities) -> str | None:
        """A message on the features that it needs and `device` lacks."""
        if missing := sorted(self.features - device.features - device.shader_features):
            return f"it needs {', '.join(missing)}, which this device lacks or gcops leaves off"
        return None


def requirements_of(
    shader: Shader, specialization: Specialization = (), features: frozenset[str] = frozenset()
) -> Requirements:
    """`features` are those that the caller already knows it to need."""
    interface, module = shader.interface, shader.module
    needed = {
        _FEATURES.get(n, f"SPIR-V capability {n}") for n in interface.capabilities - GUARANTEED
    }
    with reading(shader.name):
        needed |= {vulkan_version(shader.spirv)} - {"vulkan1.1"}
        constants = Constants(module, dict(specialization))
        try:
            _check_array_lengths(module, constants)
            sizes, literal = local_size_operands(module)
            workgroup = sizes if literal else tuple(map(constants.integer, sizes))
            shared_bytes = _shared_bytes(module, constants)
        except ZeroDivisionError:
            raise ShaderError("with these specialization constants, a size divides by 0") from None
    bindings = len(interface.bindings)
    return Requirements(workgroup, shared_bytes, interface.push_bytes, bindings, features | needed)


def _check_array_lengths(module: Module, constants: Constants) -> None:
    for _, length_id in module.arrays:
        with suppress(UnsupportedError):  # only the driver knows a cooperative matrix's length
            if (length := constants.integer(length_id)) < 1:
                raise ShaderError(f"with these specialization constants, an array is {length} long")


def _shared_bytes(module: Module, constants: Constants) -> int:
    """Vulkan bounds the need by laying the variables out in order, as in a std430 block."""

    def laid_out(members: list[int]) -> tuple[int, int]:
        end, largest = 0, 1
        for size, alignment in map(measure, members):
            end, largest = round_up(end, alignment) + size, max(largest, alignment)
        return end, largest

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

    shared = [kind for _, storage, kind in module.variables if storage == Storage.WORKGROUP]
    return laid_out(shared)[0]
