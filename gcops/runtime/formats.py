"""The formats of images and texel buffers, by the names of GLSL's layout qualifiers."""

from enum import IntFlag

from gcops.core.dtypes import DType
from gcops.core.errors import DTypeError
from gcops.spirv.descriptors import DescriptorType, ImageType

CHANNELS = {1: "r", 2: "rg", 4: "rgba"}

# Each has its number as SPIR-V's ImageFormat, and as a VkFormat.
_NUMBERS = {
    "r8": (15, 9), "rg8": (13, 16), "rgba8": (4, 37),
    "r8_snorm": (20, 10), "rg8_snorm": (18, 17), "rgba8_snorm": (5, 38),
    "r8ui": (39, 13), "rg8ui": (37, 20), "rgba8ui": (32, 41),
    "r8i": (29, 14), "rg8i": (27, 21), "rgba8i": (23, 42),
    "r16": (14, 70), "rg16": (12, 77), "rgba16": (10, 91),
    "r16_snorm": (19, 71), "rg16_snorm": (17, 78), "rgba16_snorm": (16, 92),
    "r16ui": (38, 74), "rg16ui": (36, 81), "rgba16ui": (31, 95),
    "r16i": (28, 75), "rg16i": (26, 82), "rgba16i": (22, 96),
    "r16f": (9, 76), "rg16f": (7, 83), "rgba16f": (2, 97),
    "r32ui": (33, 98), "rg32ui": (35, 101), "rgba32ui": (30, 107),
    "r32i": (24, 99), "rg32i": (25, 102), "rgba32i": (21, 108),
    "r32f": (3, 100), "rg32f": (6, 103), "rgba32f": (1, 109),
    "rgb10_a2": (11, 64), "rgb10_a2ui": (34, 68), "r11f_g11f_b10f": (8, 122),
}  # fmt: skip
VULKAN_FORMATS = {name: vulkan for name, (_, vulkan) in _NUMBERS.items()}
_DECLARED = {spirv: name for name, (spirv, _) in _NUMBERS.items()}
_PACKED = "rgb10_a2", "rgb10_a2ui", "r11f_g11f_b10f"  # a texel is one uint32

# By the kind of the dtype, and of what the shader sees. Integers seen as floats are normalized.
_SUFFIXES = {"ff": "f", "ii": "i", "uu": "ui", "uf": "", "if": "_snorm"}


class FormatFeature(IntFlag):
    """Numbered as VkFormatFeatureFlagBits."""

    SAMPLED_IMAGE = 0x1
    STORAGE_IMAGE = 0x2
    UNIFORM_TEXEL_BUFFER = 0x8
    STORAGE_TEXEL_BUFFER = 0x10
    LINEAR_FILTERING = 0x1000


FEATURE_FOR = {
    DescriptorType.COMBINED_IMAGE_SAMPLER: FormatFeature.SAMPLED_IMAGE,
    DescriptorType.SAMPLED_IMAGE: FormatFeature.SAMPLED_IMAGE,
    DescriptorType.STORAGE_IMAGE: FormatFeature.STORAGE_IMAGE,
    DescriptorType.UNIFORM_TEXEL_BUFFER: FormatFeature.UNIFORM_TEXEL_BUFFER,
    DescriptorType.STORAGE_TEXEL_BUFFER: FormatFeature.STORAGE_TEXEL_BUFFER,
}


def format_of(dtype: DType, channels: int, seen_as: str) -> str | None:
    """None if there is no such format."""
    suffix = _SUFFIXES.get(dtype.kind + seen_as)
    name = f"{CHANNELS[channels]}{8 * dtype.itemsize}{suffix}"
    return name if name in _NUMBERS else None


def channels_of(name: str) -> int:
    """The array elements in one texel."""
    return 1 if name in _PACKED else len(name) - len(name.lstrip("rgba"))


def declared_format(image: ImageType) -> str | None:
    return _DECLARED.get(image.format)


def view_format(what: str, image: ImageType, dtype: DType, channels: int) -> str:
    """The format in which a binding of type `image` sees such texels."""
    declared, natural = declared_format(image), format_of(dtype, channels, image.texels)
    if declared in _PACKED and format_of(dtype, channels, dtype.kind) == "r32ui":
        return declared
    if natural is None or declared not in (None, natural):
        kinds = {"f": "floats", "i": "signed integers", "u": "unsigned integers"}
        wanted = f"is declared {declared}" if declared else f"reads {kinds[image.texels]}"
        raise DTypeError(f"{what} {wanted}, got {channels} channel(s) of {dtype}")
    return natural
