"""What a shader requires of a device, and the comparison with the device's limits."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.errors import ShaderError, UnsupportedError
from gcops.core.shapes import round_up
from gcops.spirv.blocks import Layouts
from gcops.spirv.descriptors import DescriptorType, array_length, element_type
from gcops.spirv.features import features_of
from gcops.spirv.module import Module, reading, vulkan_version
from gcops.spirv.opcodes import Op, Storage
from gcops.spirv.reflect import local_size_operands
from gcops.spirv.shader import Shader, Specialization
from gcops.spirv.spec_constants import Constants

UNIFORM_ALIGNMENT = 16  # a device may read a uniform block in whole vec4s

# The descriptors that count against each limit, by its name in Requirements and in Capabilities.
COUNTED = {
    "bindings": (DescriptorType.STORAGE_BUFFER,),
    "uniform_blocks": (DescriptorType.UNIFORM_BLOCK,),
    "sampled_images": (
        DescriptorType.COMBINED_IMAGE_SAMPLER,
        DescriptorType.SAMPLED_IMAGE,
        DescriptorType.UNIFORM_TEXEL_BUFFER,
    ),
    "storage_images": (DescriptorType.STORAGE_IMAGE, DescriptorType.STORAGE_TEXEL_BUFFER),
    "samplers": (DescriptorType.SAMPLER, DescriptorType.COMBINED_IMAGE_SAMPLER),
}


class ExceededLimit(NamedTuple):
    keyword: str  # the GLSL word that asks for the resource
    message: str


class Requirements(NamedTuple):
    workgroup: tuple[int, ...]
    shared_bytes: int
    push_bytes: int
    bindings: int  # of storage buffers
    features: frozenset[str]
    uniform_blocks: int = 0
    uniform_bytes: int = 0  # of the largest
    sampled_images: int = 0  # this and the next include texel buffers, as Vulkan's limits do
    storage_images: int = 0
    samplers: int = 0
    descriptor_sets: int = 1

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
            ("uniform", self.uniform_blocks, limits.uniform_blocks, "uniform blocks"),
            ("uniform", self.uniform_bytes, limits.uniform_bytes, "bytes in a uniform block"),
            ("uniform", self.sampled_images, limits.sampled_images, "sampled images"),
            ("uniform", self.storage_images, limits.storage_images, "storage images"),
            ("uniform", self.samplers, limits.samplers, "samplers"),
            ("set", self.descriptor_sets, limits.descriptor_sets, "descriptor sets"),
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
    with reading(shader.name):
        needed = features_of(module) | ({vulkan_version(shader.spirv)} - {"vulkan1.1"})
        constants = Constants(module, dict(specialization))
        try:
            _check_array_lengths(module, constants)
            sizes, literal = local_size_operands(module)
            workgroup = sizes if literal else tuple(map(constants.integer, sizes))
            shared_bytes = _shared_bytes(module, constants)
            descriptors = _descriptor_needs(shader, dict(specialization))
        except ZeroDivisionError:
            raise ShaderError("with these specialization constants, a size divides by 0") from None
    return Requirements(
        workgroup, shared_bytes, interface.push_bytes, features=features | needed, **descriptors
    )


def _descriptor_needs(shader: Shader, specialization: dict[int, bytes]) -> dict[str, int]:
    """An array whose length only a call gives counts as one."""
    module, bindings = shader.module, shader.interface.bindings
    counts: Counter[DescriptorType] = Counter()
    for binding in bindings:
        counts[binding.type] += array_length(module, binding.variables[0], specialization) or 1
    blocks = (x.variables[0] for x in bindings if x.type is DescriptorType.UNIFORM_BLOCK)
    sizes = (Layouts(module, specialization).size(element_type(module, x)) for x in blocks)
    return {name: sum(counts[x] for x in types) for name, types in COUNTED.items()} | {
        "uniform_bytes": round_up(max(sizes, default=0), UNIFORM_ALIGNMENT),
        "descriptor_sets": bindings[-1].set + 1 if bindings else 1,
    }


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
