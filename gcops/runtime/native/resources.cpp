#include "resources.hpp"

#include <cstring>

namespace gcops {

BoundResources::BoundResources(const Dispatch& dispatch, const Arguments& arguments,
                               std::span<const vk::DescriptorBufferInfo> ranges, Pool& host_pool)
    : push(dispatch.push), context_(*dispatch.pipeline->context) {
    const auto& descriptors = dispatch.pipeline->descriptors;
    const Resources& resources = *dispatch.resources;
    const auto slab_of = [&](size_t n) -> const Slab& {
        return *dispatch.operands[n].buffer(arguments).lease->slab;
    };

    std::vector<DescriptorValue> values = resources.descriptors;
    size_t operand = descriptors.size();
    for (const auto& [block, byte] : resources.addresses) {
        const vk::DeviceAddress address = address_of(slab_of(operand), ranges[operand]);
        std::string& bytes = block ? values.at(*block).uniforms : push;
        bytes.replace(byte, sizeof address, reinterpret_cast<const char*>(&address),
                      sizeof address);
        ++operand;
    }
    if (resources.indirect) group_counts = ranges.back();

    allocate_sets(*dispatch.pipeline);
    for (size_t n = 0; n < descriptors.size(); ++n) {
        const bool is_uniform = descriptors[n].type == vk::DescriptorType::eUniformBuffer;
        write_descriptor(descriptors[n], values[n], slab_of(n),
                         is_uniform ? copy_to_host(values[n].uniforms, host_pool) : ranges[n]);
    }
}

void BoundResources::allocate_sets(const Pipeline& pipeline) {
    // A pool may not be empty.
    std::vector<vk::DescriptorPoolSize> sizes{{vk::DescriptorType::eStorageBuffer, 1}};
    for (const auto& descriptor : pipeline.descriptors) {
        const auto size = std::ranges::find(sizes, descriptor.type, &vk::DescriptorPoolSize::type);
        if (size == sizes.end()) {
            sizes.emplace_back(descriptor.type, 1);
        } else {
            ++size->descriptorCount;
        }
    }
    const auto& layouts = pipeline.algorithm.setLayouts();
    pool_ = context_.device->createDescriptorPoolUnique(
        {{}, static_cast<uint32_t>(layouts.size()), sizes});
    sets = context_.device->allocateDescriptorSets({*pool_, layouts});
}

void BoundResources::write_descriptor(const Pipeline::Descriptor& place,
                                      const DescriptorValue& value, const Slab& slab,
                                      const vk::DescriptorBufferInfo& range) {
    using Type = vk::DescriptorType;
    using Usage = vk::ImageUsageFlagBits;
    vk::DescriptorImageInfo image({}, {}, vk::ImageLayout::eGeneral);
    vk::BufferView texels;
    if (value.sampler) image.sampler = context_.sampler(*value.sampler);
    if (slab.image) {
        const Usage usage = place.type == Type::eStorageImage ? Usage::eStorage : Usage::eSampled;
        image.imageView = slab.image->view(value.format, usage);
    }
    if (place.type == Type::eUniformTexelBuffer || place.type == Type::eStorageTexelBuffer) {
        texels = texel_view(range, value.format);
    }
    // Vulkan reads only the one of the three that suits the type.
    const vk::WriteDescriptorSet write(sets[place.set], place.binding, place.element, 1, place.type,
                                       &image, &range, &texels);
    context_.device->updateDescriptorSets(write, nullptr);
}

// Each recording of a dispatch has its own copy, so a uniform block is never a hazard.
vk::DescriptorBufferInfo BoundResources::copy_to_host(const std::string& block, Pool& host_pool) {
    const Lease& lease =
        *uniform_blocks_.emplace_back(host_pool.allocate(block.size(), false)).lease;
    std::memcpy(lease.slab->mapped + lease.offset, block.data(), block.size());
    return {*lease.slab->buffer, lease.offset, block.size()};
}

vk::BufferView BoundResources::texel_view(const vk::DescriptorBufferInfo& range,
                                          vk::Format format) {
    const uint64_t alignment = context_.adapter.info.limits.at("texel_alignment");
    if (range.offset % alignment != 0) {
        throw Error("ArgumentError",
                    fmt::format("a texel buffer must start at a multiple of {} bytes", alignment));
    }
    return *texel_views_.emplace_back(context_.device->createBufferViewUnique(
        {{}, range.buffer, format, range.offset, range.range}));
}

// The validation layer accepts an address inside any buffer that has one. So under validation, only
// buffers that end with their operands do.
vk::DeviceAddress BoundResources::address_of(const Slab& slab,
                                             const vk::DescriptorBufferInfo& range) {
    if (!context_.instance.validating) return context_.address_of(range.buffer) + range.offset;
    auto [buffer, offset] = slab.exact_buffer(range.offset, range.offset + range.range,
                                              vk::BufferUsageFlagBits::eShaderDeviceAddress);
    return context_.address_of(*exact_buffers_.emplace_back(std::move(buffer))) + offset;
}

}  // namespace gcops
