// What the driver says of a pipeline that it compiled: VK_KHR_pipeline_executable_properties.
#pragma once

#include <variant>

#include "pipeline.hpp"

namespace gcops {

using Statistic = std::variant<bool, int64_t, uint64_t, double>;
using Statistics = std::map<std::string, Statistic>;

inline Statistic value_of(const vk::PipelineExecutableStatisticKHR& statistic) {
    using Format = vk::PipelineExecutableStatisticFormatKHR;
    switch (statistic.format) {
        case Format::eBool32:
            return statistic.value.b32 != 0;
        case Format::eInt64:
            return statistic.value.i64;
        case Format::eFloat64:
            return statistic.value.f64;
        default:
            return statistic.value.u64;
    }
}

// Each executable's subgroup size (0 if it has none) and its statistics, by the driver's names.
// `pipeline` must have been built with `capture_statistics`.
inline auto statistics_of(const Pipeline& pipeline) {
    const vk::Device device = *pipeline.context->device;
    const vk::Pipeline handle = pipeline.algorithm.pipeline();
    // Loaded from this device: the default dispatcher's instance may have lacked the extension.
    auto calls = VULKAN_HPP_DEFAULT_DISPATCHER;
    calls.init(device);

    std::vector<std::pair<uint32_t, Statistics>> executables;
    for (const auto& executable : device.getPipelineExecutablePropertiesKHR({handle}, calls)) {
        const vk::PipelineExecutableInfoKHR which(handle, executables.size());
        auto& values = executables.emplace_back(executable.subgroupSize, Statistics()).second;
        for (const auto& statistic : device.getPipelineExecutableStatisticsKHR(which, calls)) {
            values[statistic.name.data()] = value_of(statistic);
        }
    }
    return executables;
}

}  // namespace gcops
