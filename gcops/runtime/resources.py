"""Translates what a user's kernel binds beyond storage buffers, once the device is known."""

from gcops_native import vulkan

from gcops.core.errors import UnsupportedError
from gcops.lowering.ir import DescriptorValue, Resources
from gcops.runtime.device import Device
from gcops.runtime.formats import FEATURE_FOR, VULKAN_FORMATS, FormatFeature
from gcops.runtime.image import ADDRESS_MODES, FILTERS
from gcops.spirv.descriptors import Binding
from gcops.spirv.shader import Shader

# As VkBorderColor.
FLOAT_ZEROS, INTEGER_ZEROS = 0, 1


def native_resources(
    device: Device, name: str, shader: Shader, resources: Resources
) -> vulkan.Resources:
    """`shader` is the one that runs, to which the sanitizer may have added buffers."""
    descriptors = shader.interface.descriptors
    added = [DescriptorValue()] * (len(descriptors) - len(resources.descriptors))
    values = []
    for binding, value in zip(descriptors, [*resources.descriptors, *added], strict=True):
        if value.format:
            _check_format(device, f"{name}: {binding}", binding, value)
        vulkan_format = VULKAN_FORMATS.get(value.format, 0)
        values.append(
            vulkan.DescriptorValue(vulkan_format, _sampler(binding, value), value.uniforms)
        )
    addresses = [vulkan.AddressField(x.block, x.byte) for x in resources.addresses]
    return vulkan.Resources(values, addresses, resources.indirect)


def _check_format(device: Device, what: str, binding: Binding, value: DescriptorValue) -> None:
    of_images, of_buffers = device._queue.format_features(VULKAN_FORMATS[value.format])
    needed = [FEATURE_FOR[binding.type]]
    if value.filter == "linear":
        needed.append(FormatFeature.LINEAR_FILTERING)
    for feature in needed:
        if not feature & (of_images if binding.type.is_image else of_buffers):
            words = str(feature.name).lower().replace("_", " ")
            raise UnsupportedError(f"{what}: this device has no {words} in {value.format}")


def _sampler(binding: Binding, value: DescriptorValue) -> tuple[int, int, int] | None:
    if not value.filter:
        return None
    border = INTEGER_ZEROS if binding.image and binding.image.texels != "f" else FLOAT_ZEROS
    return FILTERS.index(value.filter), ADDRESS_MODES.index(value.address), border
