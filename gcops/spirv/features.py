"""The device features that a shader needs, by the names of runtime/native/features.cpp."""

from gcops.spirv.module import Module, literal_string
from gcops.spirv.opcodes import Capability, ExecutionMode, Op, Storage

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
    "bfloat16": (Capability.BFLOAT16_TYPE,),
    "bfloat16_cooperative_matrix": (Capability.BFLOAT16_COOPERATIVE_MATRIX,),
    "bfloat16_dot_product": (Capability.BFLOAT16_DOT_PRODUCT,),
    "buffer_device_address": (Capability.PHYSICAL_STORAGE_BUFFER_ADDRESSES,),
    "cooperative_matrix": (Capability.COOPERATIVE_MATRIX,),
    "cooperative_matrix2": (
        Capability.COOPERATIVE_MATRIX_REDUCTIONS,
        Capability.COOPERATIVE_MATRIX_CONVERSIONS,
        Capability.COOPERATIVE_MATRIX_PER_ELEMENT_OPERATIONS,
        Capability.COOPERATIVE_MATRIX_TENSOR_ADDRESSING,
        Capability.TENSOR_ADDRESSING,
    ),
    "cooperative_matrix_block_loads": (Capability.COOPERATIVE_MATRIX_BLOCK_LOADS,),
    "descriptor_indexing": (Capability.SHADER_NON_UNIFORM,),
    "expect_assume": (Capability.EXPECT_ASSUME,),
    "float16": (Capability.FLOAT16,),
    "float16_atomics": (Capability.ATOMIC_FLOAT16_ADD,),
    "float64": (Capability.FLOAT64,),
    "float64_atomics": (Capability.ATOMIC_FLOAT64_ADD,),
    "float8": (Capability.FLOAT8,),
    "float8_cooperative_matrix": (Capability.FLOAT8_COOPERATIVE_MATRIX,),
    "float_atomic_min_max": (Capability.ATOMIC_FLOAT32_MIN_MAX,),
    "float_atomics": (Capability.ATOMIC_FLOAT32_ADD,),
    "image_gather_extended": (Capability.IMAGE_GATHER_EXTENDED,),
    "image_read_without_format": (Capability.STORAGE_IMAGE_READ_WITHOUT_FORMAT,),
    "image_write_without_format": (Capability.STORAGE_IMAGE_WRITE_WITHOUT_FORMAT,),
    "int16": (Capability.INT16,),
    "int64": (Capability.INT64,),
    "int64_atomics": (Capability.INT64_ATOMICS,),
    "int8": (Capability.INT8,),
    "integer_dot_product": (
        Capability.DOT_PRODUCT_INPUT_ALL,
        Capability.DOT_PRODUCT_INPUT_4X8_BIT,
        Capability.DOT_PRODUCT_INPUT_4X8_BIT_PACKED,
        Capability.DOT_PRODUCT,
    ),
    "memory_model": (Capability.VULKAN_MEMORY_MODEL, Capability.VULKAN_MEMORY_MODEL_DEVICE_SCOPE),
    "nonuniform_sampled_images": (Capability.SAMPLED_IMAGE_ARRAY_NON_UNIFORM_INDEXING,),
    "nonuniform_storage_buffers": (Capability.STORAGE_BUFFER_ARRAY_NON_UNIFORM_INDEXING,),
    "nonuniform_storage_images": (Capability.STORAGE_IMAGE_ARRAY_NON_UNIFORM_INDEXING,),
    "nonuniform_texel_buffers": (
        Capability.UNIFORM_TEXEL_BUFFER_ARRAY_NON_UNIFORM_INDEXING,
        Capability.STORAGE_TEXEL_BUFFER_ARRAY_NON_UNIFORM_INDEXING,
    ),
    "nonuniform_uniform_blocks": (Capability.UNIFORM_BUFFER_ARRAY_NON_UNIFORM_INDEXING,),
    "push16": (Capability.STORAGE_PUSH_CONSTANT_16,),
    "push8": (Capability.STORAGE_PUSH_CONSTANT_8,),
    "sampled_image_indexing": (Capability.SAMPLED_IMAGE_ARRAY_DYNAMIC_INDEXING,),
    "shared_blocks": (Capability.WORKGROUP_MEMORY_EXPLICIT_LAYOUT,),
    "shared_blocks16": (Capability.WORKGROUP_MEMORY_EXPLICIT_LAYOUT_16_BIT_ACCESS,),
    "shared_blocks8": (Capability.WORKGROUP_MEMORY_EXPLICIT_LAYOUT_8_BIT_ACCESS,),
    "storage16": (Capability.STORAGE_BUFFER_16_BIT_ACCESS,),
    "storage8": (Capability.STORAGE_BUFFER_8_BIT_ACCESS,),
    "storage_buffer_indexing": (Capability.STORAGE_BUFFER_ARRAY_DYNAMIC_INDEXING,),
    "storage_image_indexing": (Capability.STORAGE_IMAGE_ARRAY_DYNAMIC_INDEXING,),
    "subgroup_clustered": (Capability.GROUP_NON_UNIFORM_CLUSTERED,),
    "subgroup_quad": (Capability.GROUP_NON_UNIFORM_QUAD,),
    "subgroup_rotate": (Capability.GROUP_NON_UNIFORM_ROTATE,),
    "subgroup_shuffle_relative": (Capability.GROUP_NON_UNIFORM_SHUFFLE_RELATIVE,),
    "subgroups": (
        Capability.GROUP_NON_UNIFORM_VOTE,
        Capability.GROUP_NON_UNIFORM_ARITHMETIC,
        Capability.GROUP_NON_UNIFORM_BALLOT,
        Capability.GROUP_NON_UNIFORM_SHUFFLE,
    ),
    "texel_buffer_indexing": (
        Capability.UNIFORM_TEXEL_BUFFER_ARRAY_DYNAMIC_INDEXING,
        Capability.STORAGE_TEXEL_BUFFER_ARRAY_DYNAMIC_INDEXING,
    ),
    "uniform16": (Capability.UNIFORM_AND_STORAGE_BUFFER_16_BIT_ACCESS,),
    "uniform8": (Capability.UNIFORM_AND_STORAGE_BUFFER_8_BIT_ACCESS,),
    "uniform_block_indexing": (Capability.UNIFORM_BUFFER_ARRAY_DYNAMIC_INDEXING,),
    "unsized_descriptor_arrays": (Capability.RUNTIME_DESCRIPTOR_ARRAY,),
    "variable_buffer_pointers": (Capability.VARIABLE_POINTERS_STORAGE_BUFFER,),
    "variable_pointers": (Capability.VARIABLE_POINTERS,),
}
# A float control needs a feature for each width, which its execution mode gives.
FLOAT_CONTROLS: dict[int, str] = {
    ExecutionMode.DENORM_PRESERVE: "preserve_denormals",
    ExecutionMode.DENORM_FLUSH_TO_ZERO: "flush_denormals",
    ExecutionMode.SIGNED_ZERO_INF_NAN_PRESERVE: "preserve_nan",
    ExecutionMode.ROUNDING_MODE_RTE: "round_to_even",
    ExecutionMode.ROUNDING_MODE_RTZ: "round_to_zero",
}
_FLOAT_CONTROL_CAPABILITIES = frozenset(
    range(Capability.DENORM_PRESERVE, Capability.ROUNDING_MODE_RTZ + 1)
)
_FEATURES: dict[int, str] = {
    n: name for name, numbers in FEATURE_CAPABILITIES.items() for n in numbers
}


def features_of(module: Module) -> set[str]:
    """A capability that gcops never enables goes by its own name, which no device offers."""
    capabilities = {words[0] for words in module.others[Op.CAPABILITY]}
    optional = capabilities - GUARANTEED - _FLOAT_CONTROL_CAPABILITIES
    needed = {_FEATURES.get(x) or _name_of(x, module) for x in optional}
    for _, mode, *operands in module.others[Op.EXECUTION_MODE]:
        if mode in FLOAT_CONTROLS:
            needed.add(f"{FLOAT_CONTROLS[mode]}{operands[0]}")
    for variable, storage, _ in module.variables:
        _, *initializer = module.definitions[variable].words
        if storage == Storage.WORKGROUP and initializer:
            needed.add("zero_initialized_shared")
    return needed


def _name_of(capability: int, module: Module) -> str:
    try:
        return Capability(capability).name.lower()
    except ValueError:
        extensions = [literal_string(words) for words in module.others[Op.EXTENSION]]
        return f"a capability of {' or '.join(extensions) or 'a newer SPIR-V'}"
