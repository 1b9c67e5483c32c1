#include "adapter.hpp"

#include <algorithm>
#include <span>

namespace gcops {
namespace {

template <typename Head, typename Next>
void chain(Head& head, Next& next) {
    next.pNext = std::exchange(head.pNext, &next);
}

}  // namespace

Adapter::Adapter(const Instance& instance, vk::PhysicalDevice handle)
    : handle(handle), features_(handle) {
    // On an H200, a submit to a queue without graphics costs 6 us, and to one with graphics 11.
    const auto families = handle.getQueueFamilyProperties();
    const auto preference = [](const vk::QueueFamilyProperties& family) {
        if (!(family.queueFlags & vk::QueueFlagBits::eCompute)) return 0;
        return family.queueFlags & vk::QueueFlagBits::eGraphics ? 1 : 2;
    };
    queue_family = std::ranges::max_element(families, {}, preference) - families.begin();
    info.features = features_.names;
    query_properties();
    query_subgroups();
    query_memory();
    info.limits["timestamp_bits"] = families[queue_family].timestampValidBits;
    query_matrix_shapes(instance);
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
        {"descriptor_sets", limits.maxBoundDescriptorSets},
        {"uniform_blocks", limits.maxPerStageDescriptorUniformBuffers},
        {"uniform_bytes", limits.maxUniformBufferRange},
        {"sampled_images", limits.maxPerStageDescriptorSampledImages},
        {"storage_images", limits.maxPerStageDescriptorStorageImages},
        {"samplers", limits.maxPerStageDescriptorSamplers},
        {"texels", limits.maxTexelBufferElements},
        {"texel_alignment", limits.minTexelBufferOffsetAlignment},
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
    const bool has_choice = features_.can_choose_subgroup_size &&
                            (sizes.requiredSubgroupSizeStages & compute) &&
                            sizes.minSubgroupSize < sizes.maxSubgroupSize;
    info.limits["subgroup_size"] = subgroups.subgroupSize;
    info.limits["min_subgroup_size"] = has_choice ? sizes.minSubgroupSize : subgroups.subgroupSize;
    info.limits["max_subgroup_size"] = has_choice ? sizes.maxSubgroupSize : subgroups.subgroupSize;
    info.limits["workgroup_subgroups"] = has_choice
                                             ? sizes.maxComputeWorkgroupSubgroups
                                             : all.properties.limits.maxComputeWorkGroupInvocations;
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
    if (!info.features.contains("cooperative_matrix")) return;
    const auto query = instance.extension<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
        "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    uint32_t count = 0;
    if (query(handle, &count, nullptr) != VK_SUCCESS) return;
    std::vector<VkCooperativeMatrixPropertiesKHR> shapes(
        count, {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
    if (query(handle, &count, shapes.data()) != VK_SUCCESS) return;
    for (const auto& shape : shapes) {
        if (shape.scope != VK_SCOPE_SUBGROUP_KHR || shape.AType != shape.BType ||
            shape.CType != VK_COMPONENT_TYPE_FLOAT32_KHR) {
            continue;
        }
        const std::array sizes{shape.MSize, shape.NSize, shape.KSize};
        if (shape.AType == VK_COMPONENT_TYPE_FLOAT16_KHR) info.matrix_shapes.push_back(sizes);
#ifdef VK_KHR_shader_bfloat16
        if (shape.AType == VK_COMPONENT_TYPE_BFLOAT16_KHR) {
            info.bfloat16_matrix_shapes.push_back(sizes);
        }
#endif
    }
#endif
}

vk::UniqueDevice Adapter::open() const {
    const float priority = 1;
    const vk::DeviceQueueCreateInfo queue({}, queue_family, 1, &priority);
    return handle.createDeviceUnique(
        vk::DeviceCreateInfo({}, queue, {}, features_.extensions).setPNext(&features_.chain));
}

}  // namespace gcops
