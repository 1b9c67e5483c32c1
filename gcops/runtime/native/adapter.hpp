// One physical device: what it offers, and a logical device with all of that turned on.
#pragma once

#include <map>
#include <set>

#include "features.hpp"

namespace gcops {

struct AdapterInfo {
    std::string name, kind, driver;
    uint32_t vendor = 0, driver_version = 0, api_version = 0;
    std::vector<uint8_t> cache_uuid;
    std::map<std::string, uint64_t> limits;
    std::set<std::string> features;
    std::vector<std::array<uint32_t, 3>> matrix_shapes;  // M, N, K for float16 into float32
    std::vector<std::array<uint32_t, 3>> bfloat16_matrix_shapes;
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

    bool has_device_addresses() const { return info.features.contains("buffer_device_address"); }

    const vk::PhysicalDevice handle;
    uint32_t queue_family = 0;
    AdapterInfo info;

  private:
    bool offers(const char* extension) const { return features_.offers(extension); }
    void query_properties();
    void query_subgroups();
    void query_memory();
    void query_matrix_shapes(const Instance& instance);

    const Features features_;
};

}  // namespace gcops
