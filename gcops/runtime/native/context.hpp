// An open device. Everything made from it holds it, so it closes last.
#pragma once

#include <compare>
#include <map>
#include <memory>

#include "adapter.hpp"

namespace gcops {

struct Slab;

struct SamplerState {
    auto operator<=>(const SamplerState&) const = default;

    vk::Filter filter;
    vk::SamplerAddressMode address_mode;
    vk::BorderColor border;
};

struct Context {
    Context(size_t adapter_index, bool validate, const std::string& cached_pipelines)
        : instance(validate),
          adapter(instance, instance.adapters().at(adapter_index)),
          device(adapter.open()),
          queue(device->getQueue(adapter.queue_family, 0)),
          pipeline_cache(device->createPipelineCacheUnique(
              {{}, cached_pipelines.size(), cached_pipelines.data()})) {}

    // A forked child has none of the driver's threads: any call on the device would hang.
    bool inherited() const { return opened_at_depth != fork_depth(); }

    // There are few, so they last as long as the device.
    vk::Sampler sampler(const SamplerState& state) {
        vk::UniqueSampler& sampler = samplers[state];
        if (!sampler) {
            const auto mode = state.address_mode;
            sampler = device->createSamplerUnique(
                vk::SamplerCreateInfo({}, state.filter, state.filter, {}, mode, mode, mode)
                    .setBorderColor(state.border));
        }
        return *sampler;
    }

    // An extension's function, so it is looked up for this device and not in the shared table.
    vk::DeviceAddress address_of(vk::Buffer buffer) const {
        const auto get_address = reinterpret_cast<PFN_vkGetBufferDeviceAddress>(
            device->getProcAddr("vkGetBufferDeviceAddressKHR"));
        const VkBufferDeviceAddressInfo info = vk::BufferDeviceAddressInfo(buffer);
        return get_address(*device, &info);
    }

    Instance instance;
    const Adapter adapter;
    const vk::UniqueDevice device;
    const vk::Queue queue;
    const vk::UniquePipelineCache pipeline_cache;
    std::map<SamplerState, vk::UniqueSampler> samplers;
    const unsigned opened_at_depth = fork_depth();
    size_t slabs = 0, slab_bytes = 0;  // in either pool, or still held by running work
    std::weak_ptr<Slab> shadow;        // the sanitizer's; the batches that use it keep it alive
};

// make_shared for owners of Vulkan handles. A forked child leaks them, since freeing would hang.
template <typename T, typename... Arguments>
std::shared_ptr<T> make_fork_safe(Arguments&&... arguments) {
    return {new T(std::forward<Arguments>(arguments)...), [depth = fork_depth()](T* owner) {
                if (depth == fork_depth()) delete owner;
            }};
}

}  // namespace gcops
