// One physical device: what it offers, and a logical device with all of that turned on.
#pragma once

#include <map>
#include <set>

#include "loader.hpp"

namespace gcops {

struct AdapterInfo {
    std::string name, kind, driver;
    uint32_t vendor = 0, driver_version = 0, api_version = 0;
    std::vector<uint8_t> cache_uuid;
    std::map<std::string, uint64_t> limits;
    std::set<std::string> features;
    std::vector<std::array<uint32_t, 3>> matrix_shapes;  // M, N, K for float16 into float32
    float nanoseconds_per_tick = 0;
};

class Adapter {
  public:
    Adapter(const Instance& instance, vk::PhysicalDevice handle);
    Adapter(const Adapter&) = delete;

    vk::UniqueDevice open() const;

    // If not, a pipeline that requires full subgroups gets the one size that the device reports.
    bool has_subgroup_sizes() const {
        return info.limits.at("min_subgroup_size") < info.limits.at("max_subgroup_size");
    }

    const vk::PhysicalDevice handle;
    uint32_t queue_family = 0;
    AdapterInfo info;

  private:
    bool offers(const char* extension) const { return offered_.contains(extension); }
    void query_features();
    void query_properties();
    void query_subgroups();
    void query_float_controls();
    void query_memory();
    void query_matrix_shapes(const Instance& instance);

    std::set<std::string> offered_;
    std::vector<const char*> extensions_;

    // One pNext chain: filled by the query, then handed to vkCreateDevice.
    vk::PhysicalDeviceFeatures2 core_;
    vk::PhysicalDevice16BitStorageFeatures storage16_;
    vk::PhysicalDevice8BitStorageFeatures storage8_;
    vk::PhysicalDeviceShaderFloat16Int8Features small_arithmetic_;
    vk::PhysicalDeviceShaderSubgroupExtendedTypesFeatures subgroup_types_;
    vk::PhysicalDeviceSubgroupSizeControlFeatures subgroup_size_;
    vk::PhysicalDeviceScalarBlockLayoutFeatures scalar_layout_;
    vk::PhysicalDeviceShaderAtomicInt64Features atomic_int64_;
    vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT atomic_float_;
    vk::PhysicalDeviceShaderIntegerDotProductFeatures dot_product_;
    vk::PhysicalDeviceVulkanMemoryModelFeatures memory_model_;
    vk::PhysicalDeviceMaintenance4Features maintenance4_;
    vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics_;
#ifdef VK_KHR_cooperative_matrix
    vk::PhysicalDeviceCooperativeMatrixFeaturesKHR matrices_;
#endif
#ifdef VK_NV_cooperative_matrix2
    vk::PhysicalDeviceCooperativeMatrix2FeaturesNV matrices2_;
#endif
};

}  // namespace gcops
