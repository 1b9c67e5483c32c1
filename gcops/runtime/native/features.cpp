#include "features.hpp"

namespace gcops {

Features::Features(vk::PhysicalDevice handle) : handle_(handle) {
    for (const auto& extension : handle.enumerateDeviceExtensionProperties()) {
        offered_.insert(extension.extensionName.data());
    }
    add_core();
    add_types();
    add_atomics();
    add_memory();
    add_descriptor_indexing();
    add_subgroups();
    add_matrices();
    add_float_controls();

    enable<vk::PhysicalDeviceMaintenance4Features>("VK_KHR_maintenance4");
    const auto& statistics = enable<vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR>(
        "VK_KHR_pipeline_executable_properties");
    list("pipeline_statistics", statistics.pipelineExecutableInfo);
    enable("VK_KHR_shader_non_semantic_info");
#ifdef VK_KHR_shader_expect_assume
    const auto& hints =
        enable<vk::PhysicalDeviceShaderExpectAssumeFeaturesKHR>("VK_KHR_shader_expect_assume");
    list("expect_assume", hints.shaderExpectAssume);
#endif
    // A layered driver such as MoltenVK offers this, and then it must be enabled.
    enable("VK_KHR_portability_subset");
}

void Features::list(const char* name, bool present) {
    if (present) names.insert(name);
}

bool Features::enable(const char* extension) {
    if (!offers(extension)) return false;
    extensions.push_back(extension);
    return true;
}

// A null `extension` stands for Vulkan 1.1 itself.
template <typename Struct>
Struct& Features::enable(const char* extension) {
    const auto features = std::make_shared<Struct>();
    structs_.push_back(features);
    if (!extension || enable(extension)) {
        vk::PhysicalDeviceFeatures2 query;
        query.pNext = features.get();
        handle_.getFeatures2(&query);
        features->pNext = std::exchange(chain.pNext, features.get());
    }
    return *features;
}

// Robust access stays off: it costs time, and hides stray accesses from the validation layer.
void Features::add_core() {
    using Core = vk::PhysicalDeviceFeatures;
    const Core offered = handle_.getFeatures();
    for (const auto& [name, feature] : {
             std::pair{"int16", &Core::shaderInt16},
             {"int64", &Core::shaderInt64},
             {"float64", &Core::shaderFloat64},
             {"image_gather_extended", &Core::shaderImageGatherExtended},
             {"image_read_without_format", &Core::shaderStorageImageReadWithoutFormat},
             {"image_write_without_format", &Core::shaderStorageImageWriteWithoutFormat},
             {"uniform_block_indexing", &Core::shaderUniformBufferArrayDynamicIndexing},
             {"storage_buffer_indexing", &Core::shaderStorageBufferArrayDynamicIndexing},
             {"sampled_image_indexing", &Core::shaderSampledImageArrayDynamicIndexing},
             {"storage_image_indexing", &Core::shaderStorageImageArrayDynamicIndexing},
         }) {
        chain.features.*feature = offered.*feature;
        list(name, offered.*feature);
    }
    chain.features.shaderStorageImageExtendedFormats = offered.shaderStorageImageExtendedFormats;
}

void Features::add_types() {
    const auto& storage16 = enable<vk::PhysicalDevice16BitStorageFeatures>(nullptr);
    const auto& storage8 = enable<vk::PhysicalDevice8BitStorageFeatures>("VK_KHR_8bit_storage");
    list("narrow_storage", storage8.storageBuffer8BitAccess && storage16.storageBuffer16BitAccess);
    list("storage8", storage8.storageBuffer8BitAccess);
    list("storage16", storage16.storageBuffer16BitAccess);
    list("uniform8", storage8.uniformAndStorageBuffer8BitAccess);
    list("uniform16", storage16.uniformAndStorageBuffer16BitAccess);
    list("push8", storage8.storagePushConstant8);
    list("push16", storage16.storagePushConstant16);

    const auto& narrow =
        enable<vk::PhysicalDeviceShaderFloat16Int8Features>("VK_KHR_shader_float16_int8");
    list("int8", narrow.shaderInt8);
    list("float16", narrow.shaderFloat16);
    const auto& dot = enable<vk::PhysicalDeviceShaderIntegerDotProductFeatures>(
        "VK_KHR_shader_integer_dot_product");
    list("integer_dot_product", dot.shaderIntegerDotProduct);
#ifdef VK_KHR_shader_bfloat16
    const auto& bfloat =
        enable<vk::PhysicalDeviceShaderBfloat16FeaturesKHR>("VK_KHR_shader_bfloat16");
    list("bfloat16", bfloat.shaderBFloat16Type);
    list("bfloat16_dot_product", bfloat.shaderBFloat16DotProduct);
    list("bfloat16_cooperative_matrix", bfloat.shaderBFloat16CooperativeMatrix);
#endif
#ifdef VK_EXT_shader_float8
    const auto& float8 = enable<vk::PhysicalDeviceShaderFloat8FeaturesEXT>("VK_EXT_shader_float8");
    list("float8", float8.shaderFloat8);
    list("float8_cooperative_matrix", float8.shaderFloat8CooperativeMatrix);
#endif
}

void Features::add_atomics() {
    const auto& wide =
        enable<vk::PhysicalDeviceShaderAtomicInt64Features>("VK_KHR_shader_atomic_int64");
    list("int64_atomics", wide.shaderBufferInt64Atomics);
    const auto& sums =
        enable<vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT>("VK_EXT_shader_atomic_float");
    list("float_atomics", sums.shaderBufferFloat32AtomicAdd);
    list("float64_atomics", sums.shaderBufferFloat64AtomicAdd);
    const auto& more =
        enable<vk::PhysicalDeviceShaderAtomicFloat2FeaturesEXT>("VK_EXT_shader_atomic_float2");
    list("float16_atomics", more.shaderBufferFloat16AtomicAdd);
    list("float_atomic_min_max", more.shaderBufferFloat32AtomicMinMax);
}

void Features::add_memory() {
    const auto& scalar =
        enable<vk::PhysicalDeviceScalarBlockLayoutFeatures>("VK_EXT_scalar_block_layout");
    list("scalar_layout", scalar.scalarBlockLayout);
    const auto& model =
        enable<vk::PhysicalDeviceVulkanMemoryModelFeatures>("VK_KHR_vulkan_memory_model");
    list("memory_model", model.vulkanMemoryModel);
    const auto& pointers = enable<vk::PhysicalDeviceVariablePointersFeatures>(nullptr);
    list("variable_buffer_pointers", pointers.variablePointersStorageBuffer);
    list("variable_pointers", pointers.variablePointers);

    auto& addresses =
        enable<vk::PhysicalDeviceBufferDeviceAddressFeatures>("VK_KHR_buffer_device_address");
    addresses.setBufferDeviceAddressCaptureReplay(false).setBufferDeviceAddressMultiDevice(false);
    list("buffer_device_address", addresses.bufferDeviceAddress);

    const auto& zeroed = enable<vk::PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures>(
        "VK_KHR_zero_initialize_workgroup_memory");
    list("zero_initialized_shared", zeroed.shaderZeroInitializeWorkgroupMemory);
    const auto& blocks = enable<vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR>(
        "VK_KHR_workgroup_memory_explicit_layout");
    list("shared_blocks", blocks.workgroupMemoryExplicitLayout);
    list("shared_blocks8", blocks.workgroupMemoryExplicitLayout8BitAccess);
    list("shared_blocks16", blocks.workgroupMemoryExplicitLayout16BitAccess);
}

void Features::add_descriptor_indexing() {
    using Indexing = vk::PhysicalDeviceDescriptorIndexingFeatures;
    const auto& indexing = enable<Indexing>("VK_EXT_descriptor_indexing");
    list("descriptor_indexing", offers("VK_EXT_descriptor_indexing"));
    list("unsized_descriptor_arrays", indexing.runtimeDescriptorArray);
    list("texel_buffer_indexing", indexing.shaderUniformTexelBufferArrayDynamicIndexing &&
                                      indexing.shaderStorageTexelBufferArrayDynamicIndexing);
    list("nonuniform_uniform_blocks", indexing.shaderUniformBufferArrayNonUniformIndexing);
    list("nonuniform_storage_buffers", indexing.shaderStorageBufferArrayNonUniformIndexing);
    list("nonuniform_sampled_images", indexing.shaderSampledImageArrayNonUniformIndexing);
    list("nonuniform_storage_images", indexing.shaderStorageImageArrayNonUniformIndexing);
    list("nonuniform_texel_buffers", indexing.shaderUniformTexelBufferArrayNonUniformIndexing &&
                                         indexing.shaderStorageTexelBufferArrayNonUniformIndexing);
}

void Features::add_subgroups() {
    enable<vk::PhysicalDeviceShaderSubgroupExtendedTypesFeatures>(
        "VK_KHR_shader_subgroup_extended_types");
    const auto& sizes =
        enable<vk::PhysicalDeviceSubgroupSizeControlFeatures>("VK_EXT_subgroup_size_control");
    list("subgroup_size_control", sizes.computeFullSubgroups);
    can_choose_subgroup_size = sizes.subgroupSizeControl;
    enable<vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR>(
        "VK_KHR_shader_subgroup_uniform_control_flow");
#ifdef VK_KHR_shader_maximal_reconvergence
    enable<vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR>(
        "VK_KHR_shader_maximal_reconvergence");
#endif
#ifdef VK_KHR_shader_subgroup_rotate
    const auto& rotate =
        enable<vk::PhysicalDeviceShaderSubgroupRotateFeaturesKHR>("VK_KHR_shader_subgroup_rotate");
    list("subgroup_rotate", rotate.shaderSubgroupRotate);
#endif
}

void Features::add_matrices() {
#ifdef VK_KHR_cooperative_matrix
    auto& first =
        enable<vk::PhysicalDeviceCooperativeMatrixFeaturesKHR>("VK_KHR_cooperative_matrix");
    first.cooperativeMatrixRobustBufferAccess = false;
    list("cooperative_matrix", first.cooperativeMatrix);
#endif
#ifdef VK_NV_cooperative_matrix2
    const auto& second =
        enable<vk::PhysicalDeviceCooperativeMatrix2FeaturesNV>("VK_NV_cooperative_matrix2");
    list("cooperative_matrix2",
         second.cooperativeMatrixWorkgroupScope && second.cooperativeMatrixFlexibleDimensions &&
             second.cooperativeMatrixReductions && second.cooperativeMatrixConversions &&
             second.cooperativeMatrixPerElementOperations &&
             second.cooperativeMatrixTensorAddressing);
    list("cooperative_matrix_block_loads", second.cooperativeMatrixBlockLoads);
#endif
}

void Features::add_float_controls() {
    if (!enable("VK_KHR_shader_float_controls")) return;
    vk::PhysicalDeviceFloatControlsProperties floats;
    vk::PhysicalDeviceProperties2 all;
    all.pNext = &floats;
    handle_.getProperties2(&all);
    list("preserve_nan16", floats.shaderSignedZeroInfNanPreserveFloat16);
    list("preserve_nan32", floats.shaderSignedZeroInfNanPreserveFloat32);
    list("preserve_nan64", floats.shaderSignedZeroInfNanPreserveFloat64);
    list("preserve_denormals16", floats.shaderDenormPreserveFloat16);
    list("preserve_denormals32", floats.shaderDenormPreserveFloat32);
    list("preserve_denormals64", floats.shaderDenormPreserveFloat64);
    list("flush_denormals16", floats.shaderDenormFlushToZeroFloat16);
    list("flush_denormals32", floats.shaderDenormFlushToZeroFloat32);
    list("flush_denormals64", floats.shaderDenormFlushToZeroFloat64);
    list("round_to_even16", floats.shaderRoundingModeRTEFloat16);
    list("round_to_even32", floats.shaderRoundingModeRTEFloat32);
    list("round_to_even64", floats.shaderRoundingModeRTEFloat64);
    list("round_to_zero16", floats.shaderRoundingModeRTZFloat16);
    list("round_to_zero32", floats.shaderRoundingModeRTZFloat32);
    list("round_to_zero64", floats.shaderRoundingModeRTZFloat64);
}

}  // namespace gcops
