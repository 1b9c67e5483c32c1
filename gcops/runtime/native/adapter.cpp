#include "adapter.hpp"

#include <algorithm>
#include <span>

namespace gcops {
namespace {

constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";
constexpr const char* kFloatControls = "VK_KHR_shader_float_controls";

template <typename Head, typename Next>
void chain(Head& head, Next& next) {
    next.pNext = std::exchange(head.pNext, &next);
}

}  // namespace

Adapter::Adapter(const Instance& instance, vk::PhysicalDevice handle) : handle(handle) {
    for (const auto& extension : handle.enumerateDeviceExtensionProperties()) {
        offered_.insert(extension.extensionName.data());
    }
    // On an H200, a submit to a queue without graphics costs 6 us, and to one with graphics 11.
    const auto families = handle.getQueueFamilyProperties();
    const auto preference = [](const vk::QueueFamilyProperties& family) {
        if (!(family.queueFlags & vk::QueueFlagBits::eCompute)) return 0;
        return family.queueFlags & vk::QueueFlagBits::eGraphics ? 1 : 2;
    };
    queue_family = std::ranges::max_element(families, {}, preference) - families.begin();
    query_features();
    query_properties();
    query_subgroups();
    query_float_controls();
    query_memory();
    info.limits["timestamp_bits"] = families[queue_family].timestampValidBits;
    // A layered driver such as MoltenVK offers this, and then it must be enabled.
    if (offers(kPortabilitySubset)) extensions_.push_back(kPortabilitySubset);
    query_matrix_shapes(instance);
}

void Adapter::query_features() {
    const auto ask = [&](const char* extension, auto& features) {
        if (!offers(extension)) return;
        extensions_.push_back(extension);
        chain(core_, features);
    };
    chain(core_, storage16_);
    ask("VK_KHR_8bit_storage", storage8_);
    ask("VK_KHR_shader_float16_int8", small_arithmetic_);
    ask("VK_KHR_shader_subgroup_extended_types", subgroup_types_);
    ask("VK_EXT_subgroup_size_control", subgroup_size_);
    ask("VK_EXT_scalar_block_layout", scalar_layout_);
    ask("VK_KHR_shader_atomic_int64", atomic_int64_);
    ask("VK_EXT_shader_atomic_float", atomic_float_);
    ask("VK_KHR_shader_integer_dot_product", dot_product_);
    ask("VK_KHR_vulkan_memory_model", memory_model_);
    ask("VK_KHR_maintenance4", maintenance4_);
    ask("VK_KHR_pipeline_executable_properties", statistics_);
#ifdef VK_KHR_cooperative_matrix
    ask("VK_KHR_cooperative_matrix", matrices_);
#endif
#ifdef VK_NV_cooperative_matrix2
    ask("VK_NV_cooperative_matrix2", matrices2_);
#endif
    handle.getFeatures2(&core_);

    // Robust access stays off: it costs time, and hides stray accesses from the validation layer.
    core_.features = vk::PhysicalDeviceFeatures()
                         .setShaderInt16(core_.features.shaderInt16)
                         .setShaderInt64(core_.features.shaderInt64)
                         .setShaderFloat64(core_.features.shaderFloat64);

    const auto list = [&](const char* name, bool present) {
        if (present) info.features.insert(name);
    };
    list("int8", small_arithmetic_.shaderInt8);
    list("int16", core_.features.shaderInt16);
    list("int64", core_.features.shaderInt64);
    list("float16", small_arithmetic_.shaderFloat16);
    list("float64", core_.features.shaderFloat64);
    list("narrow_storage",
         storage8_.storageBuffer8BitAccess && storage16_.storageBuffer16BitAccess);
    list("int64_atomics", atomic_int64_.shaderBufferInt64Atomics);
    list("float_atomics", atomic_float_.shaderBufferFloat32AtomicAdd);
    list("integer_dot_product", dot_product_.shaderIntegerDotProduct);
    list("scalar_layout", scalar_layout_.scalarBlockLayout);
    list("storage8", storage8_.storageBuffer8BitAccess);
    list("storage16", storage16_.storageBuffer16BitAccess);
    list("uniform8", storage8_.uniformAndStorageBuffer8BitAccess);
    list("uniform16", storage16_.uniformAndStorageBuffer16BitAccess);
    list("push8", storage8_.storagePushConstant8);
    list("push16", storage16_.storagePushConstant16);
    list("memory_model", memory_model_.vulkanMemoryModel);
    list("pipeline_statistics", statistics_.pipelineExecutableInfo);
#ifdef VK_KHR_cooperative_matrix
    matrices_.cooperativeMatrixRobustBufferAccess = false;
    list("cooperative_matrix", matrices_.cooperativeMatrix);
#endif
#ifdef VK_NV_cooperative_matrix2
    list("cooperative_matrix2", matrices2_.cooperativeMatrixWorkgroupScope &&
                                    matrices2_.cooperativeMatrixFlexibleDimensions &&
                                    matrices2_.cooperativeMatrixReductions &&
                                    matrices2_.cooperativeMatrixConversions &&
                                    matrices2_.cooperativeMatrixPerElementOperations &&
                                    matrices2_.cooperativeMatrixTensorAddressing);
#endif
}

void Adapter::query_properties() {
    vk::PhysicalDeviceProperties2 all;
    vk::PhysicalDeviceDriverProperties driver;
    vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia;
    vk::PhysicalDeviceShaderCoreProperties2AMD amd;
    if (offers("VK_KHR_driver_properties")) chain(all, driver);
    if (offers("VK_NV_shader_sm_builtins")) chain(all, nvidia);
    if (offers("VK_AMD_shader_core_properties2")) chain(all, amd);
    handle.getProperties2(&all);

    const auto& device = all.properties;
    info.name = device.deviceName.data();
    info.kind = vk::to_string(device.deviceType);
    info.driver = std::string(driver.driverName.data()) + " " + driver.driverInfo.data();
    info.vendor = device.vendorID;
    info.driver_version = device.driverVersion;
    info.api_version = device.apiVersion;
    info.cache_uuid.assign(device.pipelineCacheUUID.begin(), device.pipelineCacheUUID.end());
    info.nanoseconds_per_tick = device.limits.timestampPeriod;

    const auto& limits = device.limits;
    info.limits = {
        {"binding_bytes", limits.maxStorageBufferRange},
        {"binding_alignment", limits.minStorageBufferOffsetAlignment},
        {"bindings", limits.maxPerStageDescriptorStorageBuffers},
        {"allocations", limits.maxMemoryAllocationCount},
        {"push_bytes", limits.maxPushConstantsSize},
        {"shared_bytes", limits.maxComputeSharedMemorySize},
        {"invocations", limits.maxComputeWorkGroupInvocations},
        {"compute_units", nvidia.shaderSMCount + amd.activeComputeUnitCount},
    };
    for (int axis = 0; axis < 3; ++axis) {
        info.limits[std::string("groups_") + "xyz"[axis]] = limits.maxComputeWorkGroupCount[axis];
        info.limits[std::string("size_") + "xyz"[axis]] = limits.maxComputeWorkGroupSize[axis];
    }
}

void Adapter::query_subgroups() {
    vk::PhysicalDeviceProperties2 all;
    vk::PhysicalDeviceSubgroupProperties subgroups;
    vk::PhysicalDeviceSubgroupSizeControlProperties sizes;
    chain(all, subgroups);
    if (offers("VK_EXT_subgroup_size_control")) chain(all, sizes);
    handle.getProperties2(&all);

    // A pipeline may require full subgroups of any size in this range.
    const auto compute = vk::ShaderStageFlagBits::eCompute;
    const bool has_choice = subgroup_size_.subgroupSizeControl &&
                            (sizes.requiredSubgroupSizeStages & compute) &&
                            sizes.minSubgroupSize < sizes.maxSubgroupSize;
    info.limits["subgroup_size"] = subgroups.subgroupSize;
    info.limits["min_subgroup_size"] = has_choice ? sizes.minSubgroupSize : subgroups.subgroupSize;
    info.limits["max_subgroup_size"] = has_choice ? sizes.maxSubgroupSize : subgroups.subgroupSize;
    info.limits["workgroup_subgroups"] =
        has_choice ? sizes.maxComputeWorkgroupSubgroups
                   : all.properties.limits.maxComputeWorkGroupInvocations;
    if (subgroup_size_.computeFullSubgroups) info.features.insert("subgroup_size_control");
    if (!(subgroups.supportedStages & compute)) return;

    using Subgroup = vk::SubgroupFeatureFlagBits;
    const auto wanted = Subgroup::eBasic | Subgroup::eVote | Subgroup::eArithmetic |
                        Subgroup::eBallot | Subgroup::eShuffle;
    if ((subgroups.supportedOperations & wanted) == wanted) info.features.insert("subgroups");
    for (const auto& [name, bit] : {std::pair{"subgroup_clustered", Subgroup::eClustered},
                                    {"subgroup_quad", Subgroup::eQuad},
                                    {"subgroup_shuffle_relative", Subgroup::eShuffleRelative}}) {
        if (subgroups.supportedOperations & bit) info.features.insert(name);
    }
}

void Adapter::query_float_controls() {
    if (!offers(kFloatControls)) return;
    extensions_.push_back(kFloatControls);
    vk::PhysicalDeviceProperties2 all;
    vk::PhysicalDeviceFloatControlsProperties floats;
    chain(all, floats);
    handle.getProperties2(&all);
    if (floats.shaderSignedZeroInfNanPreserveFloat16) info.features.insert("preserve_nan16");
    if (floats.shaderSignedZeroInfNanPreserveFloat32) info.features.insert("preserve_nan32");
    if (floats.shaderSignedZeroInfNanPreserveFloat64) info.features.insert("preserve_nan64");
}

void Adapter::query_memory() {
    vk::PhysicalDeviceProperties2 all;
    vk::PhysicalDeviceMaintenance3Properties allocation;
    chain(all, allocation);
    handle.getProperties2(&all);
    info.limits["allocation_bytes"] = allocation.maxMemoryAllocationSize;

    const auto memory = handle.getMemoryProperties();
    uint64_t& largest_heap = info.limits["memory_bytes"];
    for (const auto& heap : std::span(memory.memoryHeaps.data(), memory.memoryHeapCount)) {
        if (heap.flags & vk::MemoryHeapFlagBits::eDeviceLocal) {
            largest_heap = std::max<uint64_t>(largest_heap, heap.size);
        }
    }
}

void Adapter::query_matrix_shapes([[maybe_unused]] const Instance& instance) {
#ifdef VK_KHR_cooperative_matrix
    if (!matrices_.cooperativeMatrix) return;
    const auto query = instance.extension<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
        "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    uint32_t count = 0;
    if (query(handle, &count, nullptr) != VK_SUCCESS) return;
    std::vector<VkCooperativeMatrixPropertiesKHR> shapes(
        count, {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
    if (query(handle, &count, shapes.data()) != VK_SUCCESS) return;
    for (const auto& shape : shapes) {
        if (shape.scope == VK_SCOPE_SUBGROUP_KHR && shape.AType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
            shape.BType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
            shape.CType == VK_COMPONENT_TYPE_FLOAT32_KHR) {
            info.matrix_shapes.push_back({shape.MSize, shape.NSize, shape.KSize});
        }
    }
#endif
}

vk::UniqueDevice Adapter::open() const {
    const float priority = 1;
    const vk::DeviceQueueCreateInfo queue({}, queue_family, 1, &priority);
    return handle.createDeviceUnique(
        vk::DeviceCreateInfo({}, queue, {}, extensions_).setPNext(&core_));
}

}  // namespace gcops
